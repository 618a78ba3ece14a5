-- Planning an itemset job and mapping its items to tokens. Each step has a form that reads the user's table, over a
-- form that takes the relations of sql/itemsets/baskets.sql. Items under the threshold cannot affect the result and never leave.

-- A row for dbaudit_jobs, whose plan is the ItemsetPlan of dbaudit/itemsets/plans.py.
CREATE OR REPLACE MACRO _dbaudit_plan_coded(job_name, names, goal, scheme, k, shared, fakes, extra, max_growth, data_format) AS TABLE
    WITH _plan AS (
        SELECT to_json({
            'baskets': g.total, 'least_count': g.min_count, 'item_type': n.item_type, 'items': n.items, 'entries': n.entries,
            'mask': {
                'kind': scheme, 'group_size': if(scheme = 'padded', k::BIGINT, 1),
                'shared_tokens': if(scheme = 'one-to-n', shared::BIGINT, 0), 'fake_tokens': if(scheme = 'one-to-n', fakes::BIGINT, 0),
                'mean_extra_tokens': if(scheme = 'one-to-n', extra::DOUBLE, 0), 'greatest_growth': least(max_growth::DOUBLE, 1e18)}
        }) AS plan
        FROM query_table(goal) g, (
            SELECT typeof(any_value(x.item)) AS item_type, count(x.item) FILTER (x.support >= y.min_count) AS items,
                   coalesce(sum(x.support) FILTER (x.support >= y.min_count), 0)::BIGINT AS entries
            FROM query_table(names) x, query_table(goal) y) n
        WHERE dbaudit_require(_dbaudit_text(scheme) IN ('padded', 'one-to-n', 'one-to-one'), 'scheme must be padded, one-to-n or one-to-one')
          AND dbaudit_require(k BETWEEN 2 AND 10000, 'k must be from 2 to 10000')
          AND dbaudit_require(shared BETWEEN 1 AND 10000 AND fakes BETWEEN 0 AND 10000, 'shared and fakes must be at most 10000, and shared at least 1')
          AND dbaudit_require(extra > 0 AND extra <= 100, 'extra must be above 0 and at most 100')
          AND dbaudit_require(max_growth >= 1, 'max_growth must be at least 1')
          AND dbaudit_require(_dbaudit_text(data_format) IN ('parquet', 'csv', 'fimi'), 'the data format must be parquet, csv or fimi')
    )
    FROM _dbaudit_new_job(job_name, 'itemsets', '_plan', data_format);

-- A row for dbaudit_jobs.
CREATE OR REPLACE MACRO dbaudit_plan_itemsets(
    job_name, source, basket_name, item_name, min_support := NULL, min_count := NULL, scheme := 'padded', k := 10,
    shared := 2, fakes := 10, extra := 0.5, max_growth := 20, data_format := 'parquet'
) AS TABLE
    WITH _entries AS MATERIALIZED (FROM _dbaudit_entries(source, basket_name, item_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _coded AS MATERIALIZED (FROM _dbaudit_coded('_entries', '_names')),
         _counted AS MATERIALIZED (FROM _dbaudit_counted_names('_coded', '_names')),
         _goal AS MATERIALIZED (FROM _dbaudit_goal('_coded', min_support, min_count, 'all', NULL, ${RESULT_LIMIT})),
         _result AS (FROM _dbaudit_plan_coded(job_name, '_counted', '_goal', scheme, k, shared, fakes, extra, max_growth, data_format))
    FROM _dbaudit_gate('_result', ['_goal']);

-- An itemset job's plan as columns. Its tokens start at `base`, which differs from job to job and lies above any
-- column position, so that neither another job's tokens nor positions pass for them.
CREATE OR REPLACE MACRO _dbaudit_itemset_job(job_name) AS TABLE
    SELECT j.inner_pad, j.outer_pad, _dbaudit_padded_hmac(j.inner_pad, j.outer_pad, 'salt'::BLOB) AS salt,
           (1000000 + ('0x' || j.prefix)::BIGINT % 8000000)::INTEGER AS base,
           (j.plan ->> 'baskets')::BIGINT AS baskets, (j.plan ->> 'least_count')::BIGINT AS min_count,
           (j.plan ->> 'items')::BIGINT AS items, (j.plan ->> 'entries')::BIGINT AS entries, j.mask ->> 'kind' AS scheme,
           (j.mask ->> 'group_size')::BIGINT AS k, (j.mask ->> 'shared_tokens')::BIGINT AS shared,
           (j.mask ->> 'fake_tokens')::BIGINT AS fakes, (j.mask ->> 'mean_extra_tokens')::DOUBLE AS extra,
           (j.mask ->> 'greatest_growth')::DOUBLE AS max_growth
    FROM (SELECT *, plan -> 'mask' AS mask FROM _dbaudit_job(job_name, 'itemsets')) j;

-- Tokens are dealt in a secret random order, so a token's value shows neither its rank nor its kind.
-- Padding: items in order of support are cut into groups of k, the last taking the rest, and each is raised to the
-- support of its group's first. With fewer than k items, fake tokens fill the one group.
-- One-to-n: each item also gets one of the shared tokens. Its own token makes the mapping admissible.
CREATE OR REPLACE MACRO _dbaudit_map_names(job_name, names, labels) AS TABLE
    WITH _job AS MATERIALIZED (
        FROM _dbaudit_itemset_job(job_name)
        WHERE dbaudit_require(_dbaudit_text(job_name) NOT IN (SELECT job FROM dbaudit_items), 'job ' || job_name || ' already has its item map')
    ), _meanings AS (
        SELECT 'own' AS kind, n.code AS number, n.item::VARCHAR AS item, n.support, l.label
        FROM query_table(names) n LEFT JOIN query_table(labels) l ON _dbaudit_item_text(l.item) = _dbaudit_item_text(n.item), _job j
        WHERE n.support >= j.min_count
        UNION ALL SELECT 'shared', unnest(range(least(shared, items))), NULL, 0, NULL FROM _job
        UNION ALL SELECT 'fake', unnest(range(if(items = 0, 0, greatest(fakes, k - items)))), NULL, 0, NULL FROM _job
    ), _tokens AS MATERIALIZED (
        SELECT m.*, j.k, j.shared,
               (j.base - 1 + row_number() OVER (ORDER BY _dbaudit_draw(j, m.kind || m.number) ASC))::INTEGER AS token,
               row_number() OVER (PARTITION BY m.kind ORDER BY _dbaudit_draw(j, 'share ' || m.number) ASC) - 1 AS turn,
               least((row_number() OVER (ORDER BY m.support DESC, m.number ASC) - 1) // j.k, count(*) OVER () // j.k - 1) AS cohort
        FROM _meanings m, _job j
    )
    SELECT job_name AS job, token, kind, item, if(kind = 'own', number, NULL)::INTEGER AS code,
           max(support) OVER (PARTITION BY cohort) - support AS padding, label
    FROM _tokens WHERE true QUALIFY kind <> 'shared'
    UNION ALL
    SELECT job_name, s.token, 'shared', o.item, o.number::INTEGER, 0, NULL
    FROM _tokens o JOIN _tokens s ON s.kind = 'shared' AND s.number = o.turn % greatest(o.shared, 1)
    WHERE o.kind = 'own';

-- Rows for dbaudit_items. `label` is a column that names the items, for the owner's result.
CREATE OR REPLACE MACRO dbaudit_map_items(job_name, source, basket_name, item_name, label := NULL) AS TABLE
    WITH _entries AS MATERIALIZED (FROM _dbaudit_entries(source, basket_name, item_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _coded AS MATERIALIZED (FROM _dbaudit_coded('_entries', '_names')),
         _counted AS MATERIALIZED (FROM _dbaudit_counted_names('_coded', '_names')),
         _labels AS (FROM dbaudit_labels(source, item_name, label)),
         _planned AS (FROM _dbaudit_itemset_job(job_name)),
         _result AS (FROM _dbaudit_map_names(job_name, '_counted', '_labels'))
    FROM _dbaudit_gate('_result', ['_planned']);

-- One row: the item map as lists, which lambdas can index. By code from 1: `own` token and other `shares`.
-- By token from `first`: the `owner` of an own token, and that item's other tokens, its `partners`.
CREATE OR REPLACE MACRO _dbaudit_item_lists(job_name) AS TABLE
    WITH _map AS MATERIALIZED (
        SELECT m.code, any_value(m.token) FILTER (m.kind = 'own') AS own, any_value(m.item) AS item,
               coalesce(list(m.token) FILTER (m.kind = 'shared'), []) AS shares
        FROM dbaudit_items m WHERE m.job = _dbaudit_text(job_name) AND m.code IS NOT NULL GROUP BY m.code
    ), _all_tokens AS MATERIALIZED (
        SELECT DISTINCT m.token FROM dbaudit_items m WHERE m.job = _dbaudit_text(job_name)
    )
    FROM (SELECT coalesce(list(m.own ORDER BY c.code ASC), []) AS own, coalesce(list(coalesce(m.shares, []) ORDER BY c.code ASC), []) AS shares,
                 coalesce(list(m.item ORDER BY c.code ASC), []) AS items
          FROM (SELECT unnest(range(max(code) + 1)) AS code FROM _map) c LEFT JOIN _map m USING (code)),
         (SELECT coalesce(min(t.token), 0) AS first, count(*) AS tokens, coalesce(list(m.code ORDER BY t.token ASC), []) AS owner,
                 coalesce(list(m.shares ORDER BY t.token ASC), []) AS partners
          FROM _all_tokens t LEFT JOIN _map m ON m.own = t.token);

-- The plan with the number of fake baskets, once the snapshot is whole.
CREATE OR REPLACE MACRO _dbaudit_masked_job(job_name) AS TABLE
    SELECT j.*, held.fake_baskets, j.baskets + held.fake_baskets AS rows
    FROM _dbaudit_itemset_job(job_name) j,
         (SELECT count(*) FILTER (NOT b.fake) AS real_baskets, count(*) FILTER (b.fake) AS fake_baskets
          FROM dbaudit_baskets b WHERE b.job = _dbaudit_text(job_name)) held
    WHERE _dbaudit_whole(job_name, j.baskets, held.real_baskets, 'baskets', 'dbaudit_mask');

-- data.parquet. The order depends on the tokens alone, so it says nothing of the source or of which baskets are fake.
CREATE OR REPLACE MACRO _dbaudit_basket_outbox(job_name) AS TABLE
    SELECT b.items FROM dbaudit_baskets b WHERE b.job = _dbaudit_text(job_name) ORDER BY hash(b.items) ASC;

-- The field that an itemset job adds to request.json. It is NULL for the plan of any other job.
CREATE OR REPLACE MACRO _dbaudit_itemset_request(plan) AS {'min_count': (plan ->> 'least_count')::BIGINT};

-- The lines of README.txt for the request `r`, if it is for itemsets.
CREATE OR REPLACE MACRO _dbaudit_itemset_readme(r, data_format) AS CASE WHEN r.task = 'itemsets' THEN [
    CASE data_format
        WHEN 'fimi' THEN format('data.dat has {} baskets, one a line, with spaces between items. Some may be empty.', r.rows)
        ELSE format('data.{} has {} baskets, one a row, in the list column items. Some may be empty.', data_format, r.rows) END,
    '',
    format('Return every itemset that is in at least {} baskets, single items included, with no length cap.', r.min_count),
    format('If your miner wants a fraction, give it ({} - 0.5) / {}, which no rounding can move.', r.min_count, r.rows),
    'Return a table (Parquet or CSV) with the columns items and count, or the miner''s own output file.',
    'List the items themselves, not their column positions.',
    '',
    'Every itemset and every count is checked.'
] END;
