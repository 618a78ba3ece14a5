-- Mining itemsets. Give a NULL `basket_name` if `item_name` is a list column.

-- The relation `found` with one more column, `tie`, which orders rows that are otherwise equal. `sides` names its
-- columns of codes. In a small result `tie` follows those, compared as lists. In a large one, sorting lists would
-- double the time, so it is NULL.
CREATE OR REPLACE MACRO _dbaudit_with_ties(found, sides) AS TABLE
    FROM query(format(
        'SELECT *, CASE WHEN (SELECT _dbaudit_is_fully_ordered(count(*)) {1}) THEN [{0}] END AS tie {1}',
        _dbaudit_commas(sides), _dbaudit_from(found)));

-- (items, count, support), commonest first, and then as _dbaudit_with_ties says. `_coded` is the baskets with a
-- number (a code) for each item, `_names` has the item of each code, and `_goal` says which itemsets are wanted.
CREATE OR REPLACE MACRO dbaudit_itemsets(
    source, basket_name, item_name, min_support := NULL, min_count := NULL, kind := 'all', max_length := NULL,
    max_results := ${RESULT_LIMIT}
) AS TABLE
    WITH _entries AS MATERIALIZED (FROM _dbaudit_entries(source, basket_name, item_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _coded AS MATERIALIZED (FROM _dbaudit_coded('_entries', '_names')),
         _goal AS MATERIALIZED (FROM _dbaudit_goal('_coded', min_support, min_count, kind, max_length, max_results)),
         _found AS MATERIALIZED (FROM _dbaudit_frequent('_coded', '_goal')),
         _result AS (
             SELECT _dbaudit_decode(f.items, b.items) AS items, f.count, _dbaudit_support(f.count, g.total) AS support
             FROM _dbaudit_with_ties('_found', ['items']) f, _dbaudit_codebook('_names') b, _goal g
             ORDER BY f.count DESC, f.tie ASC)
    FROM _dbaudit_gate('_result', ['_goal']);
