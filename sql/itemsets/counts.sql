-- The counting loops in plain SQL. `register` puts kernels in the place of _dbaudit_frequent, _dbaudit_result_size,
-- _dbaudit_item_supports and _dbaudit_supports.
-- `coded` is a relation (items) of baskets, with a number (a code) for each item. `goal` is one row, from _dbaudit_goal,
-- that says which itemsets are wanted. Its column `most` is the number of itemsets past which a result is refused.

CREATE OR REPLACE MACRO _dbaudit_too_many(most) AS
    'the result would pass the limit of ' || most || ' itemsets; raise min_support or min_count, or set max_length';

-- (items, count): all frequent itemsets, level by level (AprioriTid). A level has a row for each basket of each of
-- its itemsets. Two rows of one basket that differ only in their last item make a candidate for the next.
CREATE OR REPLACE MACRO _dbaudit_apriori(coded, goal) AS TABLE
    WITH RECURSIVE _first AS MATERIALIZED (
        SELECT b.basket, []::INTEGER[] AS prefix, b.item, count(*) OVER (PARTITION BY b.item) AS count
        FROM (SELECT basket, unnest(list_distinct(items))::INTEGER AS item
              FROM (SELECT row_number() OVER () AS basket, c.items FROM query_table(coded) c)) b, query_table(goal) g
        QUALIFY count >= g.min_count
    ), _limits AS MATERIALIZED (
        -- Equal baskets that are frequent by themselves show a blow-up before any of it is computed.
        SELECT g.min_count, g.most, if(g.kind = 'all', g.max_length, ${NO_CAP}) AS max_length
        FROM query_table(goal) g
        WHERE dbaudit_require(2 ** least(if(g.kind = 'all', g.max_length, 99), 99, coalesce((
            SELECT max(len(items)) FROM (
                SELECT items, count(*) AS copies FROM (SELECT _dbaudit_sorted(list(item)) AS items FROM _first GROUP BY basket)
                GROUP BY items) WHERE copies >= g.min_count), 0)) - 1 <= g.most, _dbaudit_too_many(g.most))
    ), _level AS (
        SELECT f.* FROM _limits l JOIN _first f ON f.count >= l.min_count
        UNION ALL
        SELECT basket, prefix, item, count(*) OVER (PARTITION BY prefix, item) AS count
        FROM (SELECT basket, list_append(prefix, unnest(items)) AS prefix, items, generate_subscripts(items, 1) AS i, min_count
              FROM (SELECT v.basket, v.prefix, _dbaudit_sorted(list(v.item)) AS items, any_value(l.min_count) AS min_count,
                           any_value(l.most) AS most, sum(count(*) * (count(*) - 1) // 2) OVER () AS candidates
                    FROM _level v, _limits l WHERE len(v.prefix) + 1 < l.max_length GROUP BY v.basket, v.prefix)
              WHERE dbaudit_require(candidates <= 5e7, 'this is too much for plain SQL; raise min_support or min_count, '
                                    || 'set max_length, or use the kernels of dbaudit.register')),
             unnest(items[i + 1:]) later(item)
        QUALIFY count >= min_count
    )
    SELECT DISTINCT list_append(prefix, item) AS items, count FROM _level;

-- (items, count, closed, maximal) for `frequent`, a relation with all frequent itemsets.
CREATE OR REPLACE MACRO _dbaudit_condense(frequent) AS TABLE
    SELECT f.items, f.count, f.count > coalesce(s.count, 0) AS closed, s.count IS NULL AS maximal
    FROM query_table(frequent) f LEFT JOIN (
        SELECT list_filter(items, lambda c: c <> gone) AS items, max(count) AS count
        FROM (SELECT x.items, x.count, unnest(x.items) AS gone FROM query_table(frequent) x) GROUP BY 1
    ) s USING (items);

-- (items, count): the itemsets that `goal` asks for, each with its codes ascending.
CREATE OR REPLACE MACRO _dbaudit_frequent(coded, goal) AS TABLE
    WITH _all AS MATERIALIZED (FROM _dbaudit_apriori(coded, goal)),
         _to_condense AS MATERIALIZED (SELECT a.* FROM _all a, query_table(goal) g WHERE g.kind <> 'all')
    SELECT a.items, a.count FROM _all a, query_table(goal) g
    WHERE g.kind = 'all' AND dbaudit_require((SELECT count(*) FROM _all) <= g.most, _dbaudit_too_many(g.most))
    UNION ALL
    SELECT c.items, c.count FROM _dbaudit_condense('_to_condense') c, query_table(goal) g
    WHERE if(g.kind = 'closed', c.closed, c.maximal) AND len(c.items) <= g.max_length;

-- One row, (size): how many frequent itemsets there are. Past `most` a kernel may give up and say one more.
CREATE OR REPLACE MACRO _dbaudit_result_size(coded, goal) AS TABLE
    WITH _unlimited AS (SELECT * REPLACE (greatest(most, ${RESULT_LIMIT}) AS most) FROM query_table(goal))
    SELECT count(*) AS size FROM _dbaudit_apriori(coded, '_unlimited');

-- (code, support)
CREATE OR REPLACE MACRO _dbaudit_item_supports(coded) AS TABLE
    SELECT code, count(*) AS support FROM (SELECT unnest(list_distinct(c.items)) AS code FROM query_table(coded) c) GROUP BY code;

-- (code, item, support): the relation `names`, which has the item of each code, with how many baskets hold each.
CREATE OR REPLACE MACRO _dbaudit_counted_names(coded, names) AS TABLE
    SELECT n.code, n.item, s.support FROM query_table(names) n JOIN _dbaudit_item_supports(coded) s USING (code);

-- (items, count): how many baskets hold each of the distinct, non-empty itemsets in the relation `asked` (items).
CREATE OR REPLACE MACRO _dbaudit_supports(coded, asked) AS TABLE
    SELECT a.items, count(*) FILTER (list_has_all(b.items, a.items)) AS count
    FROM query_table(asked) a
    LEFT JOIN (SELECT c.items, unnest(list_distinct(c.items)) AS item FROM query_table(coded) c) b ON b.item = a.items[-1]
    GROUP BY a.items;
