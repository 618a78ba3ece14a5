-- What to know of baskets before choosing a threshold.

-- One row of statistics. The relation `names` (item, support) says how many baskets hold each item. The relation
-- `sizes` (basket, entries, items) says how long each basket is, with its repeats (`entries`) and without (`items`).
-- A basket is very long past five times the mean and twenty items: those are the ones that blow a result up.
CREATE OR REPLACE MACRO _dbaudit_profile_of(names, sizes) AS TABLE
    WITH _baskets AS MATERIALIZED (
        SELECT count(*) AS baskets, count(*) FILTER (s.items = 0) AS empty_baskets, sum(s.items)::BIGINT AS entries,
               round(avg(s.items), 2) AS mean_length, quantile_disc(s.items, 0.5) AS median_length, max(s.items) AS longest,
               sum(s.entries - s.items)::BIGINT AS repeats, count(*) FILTER (s.entries > s.items) AS baskets_with_repeats
        FROM query_table(sizes) s
    ), _items AS (
        SELECT count(*) AS items, count(*) FILTER (n.support = 1) AS items_seen_once,
               coalesce(min_by({'item': n.item, 'baskets': n.support}, (-n.support, _dbaudit_bits(n.item)), 10), []) AS commonest
        FROM query_table(names) n
    ), _long AS (
        SELECT count(*) AS very_long_baskets,
               coalesce(min_by({'basket': s.basket, 'items': s.items}, (-s.items, _dbaudit_bits(s.basket)), 5), []) AS very_long_examples
        FROM query_table(sizes) s, _baskets b WHERE s.items > greatest(5 * b.mean_length, 20)
    ), _alike AS (
        SELECT count(*) AS lookalikes, coalesce(min_by(spellings, (-support, _dbaudit_bits(spellings)), 10), []) AS lookalike_examples
        FROM (SELECT list(n.item ORDER BY n.support DESC, _dbaudit_bits(n.item) ASC) AS spellings, sum(n.support) AS support
              FROM query_table(names) n
              GROUP BY _dbaudit_text(_dbaudit_lookalike_key(n.item::VARCHAR)) HAVING count(*) > 1)
    )
    FROM _baskets, _items, _long, _alike;

-- The same from the user's table.
CREATE OR REPLACE MACRO dbaudit_profile(source, basket_name, item_name) AS TABLE
    WITH _entries AS MATERIALIZED (FROM _dbaudit_entries(source, basket_name, item_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _coded AS MATERIALIZED (FROM _dbaudit_coded('_entries', '_names')),
         _counted AS MATERIALIZED (FROM _dbaudit_counted_names('_coded', '_names')),
         _sizes AS MATERIALIZED (
             SELECT any_value(e.basket) AS basket, count(e.item) AS entries, count(DISTINCT _dbaudit_item_key(e.item)) AS items
             FROM _entries e GROUP BY _dbaudit_exact(e.basket)),
         _result AS (FROM _dbaudit_profile_of('_counted', '_sizes'))
    FROM _dbaudit_gate('_result');
