-- What `register` puts in the place of the plain SQL counting loops for itemsets and rules, as in
-- sql/outliers/kernels.sql. `coded` is the baskets, with a number for each item. `goal` is one row that says which
-- itemsets are wanted, and `bar` one that says which rules. In both, `most` is the size past which a result is refused.
-- sql/itemsets/counts.sql and sql/rules/splitting.sql say what each macro returns.

-- One row, (sets): all the lists of a relation (items) as one value, since a kernel is a scalar function.
CREATE OR REPLACE MACRO _dbaudit_gathered(relation) AS TABLE
    SELECT list(r.items::INTEGER[]) AS sets FROM query_table(relation) r;

CREATE OR REPLACE MACRO _dbaudit_frequent(coded, goal) AS TABLE
    SELECT unnest(_dbaudit_frequent_kernel(b.sets, g.min_count, g.kind, g.max_length, g.most), max_depth := 2)
    FROM _dbaudit_gathered(coded) b, query_table(goal) g;

CREATE OR REPLACE MACRO _dbaudit_result_size(coded, goal) AS TABLE
    SELECT _dbaudit_size_kernel(b.sets, g.min_count, g.most)[1] AS size FROM _dbaudit_gathered(coded) b, query_table(goal) g;

CREATE OR REPLACE MACRO _dbaudit_item_supports(coded) AS TABLE
    SELECT unnest(_dbaudit_item_supports_kernel(b.sets), max_depth := 2) FROM _dbaudit_gathered(coded) b;

CREATE OR REPLACE MACRO _dbaudit_supports(coded, asked) AS TABLE
    WITH _if_asked AS (SELECT c.items FROM query_table(coded) c, (SELECT 1 FROM query_table(asked) LIMIT 1))
    SELECT unnest(a.sets) AS items, unnest(_dbaudit_supports_kernel(b.sets, a.sets)) AS count
    FROM _dbaudit_gathered('_if_asked') b, _dbaudit_gathered(asked) a
    WHERE len(a.sets) > 0;

CREATE OR REPLACE MACRO _dbaudit_split(frequent, bar) AS TABLE
    SELECT unnest(_dbaudit_split_kernel(f.rows, b.confidence, b.single, b.most), max_depth := 2)
    FROM (SELECT list({'items': x.items, 'count': x.count}) AS rows FROM query_table(frequent) x) f, query_table(bar) b;

-- (min_support, min_count, itemsets, exact): the size of the result at falling thresholds. It has no plain SQL form.
CREATE OR REPLACE MACRO dbaudit_result_sizes(source, basket_name, item_name) AS TABLE
    WITH _entries AS MATERIALIZED (FROM _dbaudit_entries(source, basket_name, item_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _coded AS MATERIALIZED (FROM _dbaudit_coded('_entries', '_names')),
         _result AS (SELECT unnest(_dbaudit_sizes_kernel(b.sets), max_depth := 2) FROM _dbaudit_gathered('_coded') b)
    FROM _dbaudit_gate('_result');
