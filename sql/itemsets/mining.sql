-- Mining itemsets. Give a NULL `basket_name` if `item_name` is a list column.

-- (items, count, support), commonest first, and then by their items, compared as lists. `_coded` is the baskets with a
-- number (a code) for each item, `_names` has the item of each code, and `_goal` says which itemsets are wanted.
CREATE OR REPLACE MACRO dbaudit_itemsets(
    source, basket_name, item_name, min_support := NULL, min_count := NULL, kind := 'all', max_length := NULL,
    max_results := ${RESULT_LIMIT}
) AS TABLE
    WITH _entries AS MATERIALIZED (FROM _dbaudit_entries(source, basket_name, item_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _coded AS MATERIALIZED (FROM _dbaudit_coded('_entries', '_names')),
         _goal AS MATERIALIZED (FROM _dbaudit_goal('_coded', min_support, min_count, kind, max_length, max_results)),
         _result AS (
             SELECT _dbaudit_decode(f.items, b.items) AS items, f.count, _dbaudit_support(f.count, g.total) AS support
             FROM _dbaudit_frequent('_coded', '_goal') f, _dbaudit_codebook('_names') b, _goal g
             ORDER BY f.count DESC, f.items ASC)
    FROM _dbaudit_gate('_result', ['_goal']);
