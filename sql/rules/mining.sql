-- Mining rules. Give a NULL `basket_name` if `item_name` is a list column. The relations that these macros pass on:
--   coded     the baskets, with a number (a code) for each item              from _dbaudit_coded
--   goal      one row that says which itemsets are wanted                    from _dbaudit_goal
--   frequent  (items, count), all the frequent itemsets, in codes            from _dbaudit_frequent
--   bar       one row that says which of their rules are wanted              from _dbaudit_bar

-- The rules of `frequent`, in codes, with the measures of dbaudit/formulas.py. Of `goal`, only `total`, the number of
-- baskets, is used.
CREATE OR REPLACE MACRO _dbaudit_measured_rules(frequent, goal, bar) AS TABLE
    SELECT r.antecedent, r.consequent, r.count, r.support, r.confidence,
           _dbaudit_lift(r.confidence, r.consequent_support) AS lift,
           _dbaudit_leverage(r.support, r.antecedent_support, r.consequent_support) AS leverage,
           _dbaudit_conviction(r.confidence, r.consequent_support) AS conviction
    FROM (SELECT s.antecedent, s.consequent, s.count, _dbaudit_support(s.count, g.total) AS support,
                 _dbaudit_confidence(s.count, s.antecedent_count) AS confidence,
                 _dbaudit_support(s.antecedent_count, g.total) AS antecedent_support,
                 _dbaudit_support(s.consequent_count, g.total) AS consequent_support
          FROM _dbaudit_split(frequent, bar) s, query_table(goal) g) r;

-- The same, from the baskets.
CREATE OR REPLACE MACRO _dbaudit_coded_rules(coded, goal, bar) AS TABLE
    WITH _itemsets AS MATERIALIZED (FROM _dbaudit_frequent(coded, goal))
    FROM _dbaudit_measured_rules('_itemsets', goal, bar);

-- The rules `found`, with the item that `names` gives each code. They come by falling confidence, then falling count,
-- and then as _dbaudit_with_ties says.
CREATE OR REPLACE MACRO _dbaudit_surest_first(found, names) AS TABLE
    SELECT _dbaudit_decode(r.antecedent, b.items) AS antecedent, _dbaudit_decode(r.consequent, b.items) AS consequent,
           r.* EXCLUDE (antecedent, consequent, tie)
    FROM _dbaudit_with_ties(found, ['antecedent', 'consequent']) r, _dbaudit_codebook(names) b
    ORDER BY r.confidence DESC, r.count DESC, r.tie ASC;

-- (antecedent, consequent, count, support, confidence, lift, leverage, conviction), surest first.
CREATE OR REPLACE MACRO dbaudit_rules(
    source, basket_name, item_name, min_support := NULL, min_count := NULL, min_confidence := NULL,
    single_consequent := false, max_length := NULL, max_results := ${RESULT_LIMIT}
) AS TABLE
    WITH _entries AS MATERIALIZED (FROM _dbaudit_entries(source, basket_name, item_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _coded AS MATERIALIZED (FROM _dbaudit_coded('_entries', '_names')),
         _goal AS MATERIALIZED (FROM _dbaudit_goal('_coded', min_support, min_count, 'all', max_length, max_results)),
         _bar AS MATERIALIZED (FROM _dbaudit_bar(min_confidence, single_consequent, max_results)),
         _found AS MATERIALIZED (FROM _dbaudit_coded_rules('_coded', '_goal', '_bar')),
         _result AS (FROM _dbaudit_surest_first('_found', '_names'))
    FROM _dbaudit_gate('_result', ['_goal', '_bar']);

-- The same, from `itemsets`: a whole result (items, count, support) of dbaudit_itemsets or dbaudit_recover_itemsets.
CREATE OR REPLACE MACRO dbaudit_rules_from_itemsets(itemsets, min_confidence, single_consequent := false) AS TABLE
    WITH _given AS MATERIALIZED (SELECT row_number() OVER () AS line, i.items, i.count, i.support FROM query_table(itemsets) i),
         _entries AS MATERIALIZED (SELECT line AS basket, unnest(items) AS item FROM _given),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _frequent AS MATERIALIZED (
             SELECT _dbaudit_sorted(list(n.code)) AS items, any_value(g.count)::BIGINT AS count
             FROM _entries e JOIN _names n ON _dbaudit_item_key(n.item) = _dbaudit_item_key(e.item)
             JOIN _given g ON g.line = e.basket GROUP BY e.basket),
         _total AS MATERIALIZED (
             SELECT (SELECT round(max(count) / nullif(max(support), 0)::DOUBLE) FROM _given) AS total
             FROM (SELECT list_filter(items, lambda c: c <> gone) AS items
                   FROM (SELECT items, unnest(items) AS gone FROM _frequent WHERE len(items) > 1)) ANTI JOIN _frequent USING (items)
             HAVING dbaudit_require(count(*) = 0, 'rules need all the frequent itemsets, not just the closed or maximal ones')),
         _whole AS MATERIALIZED (SELECT f.* FROM _frequent f, _total t WHERE t.total > 0),
         _bar AS MATERIALIZED (FROM _dbaudit_bar(min_confidence, single_consequent, ${RESULT_LIMIT})),
         _found AS MATERIALIZED (FROM _dbaudit_measured_rules('_whole', '_total', '_bar')),
         _result AS (FROM _dbaudit_surest_first('_found', '_names'))
    FROM _dbaudit_gate('_result', ['_total', '_bar']);
