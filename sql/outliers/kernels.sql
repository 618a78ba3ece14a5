-- What `register` puts in the place of the plain SQL counting loops. Each macro gathers its input into lists and
-- makes one call to a Python function; the contracts are those of the macros they shadow.

-- The kernels draw their coins from the operating system.
CREATE OR REPLACE MACRO _dbaudit_coins(digest) AS 'system';

CREATE OR REPLACE MACRO _dbaudit_far_counts(points, probes, limits) AS TABLE
    SELECT unnest(_dbaudit_far_counts_kernel(t.rows, q.rows, l.d, l.floor), recursive := true)
    FROM (SELECT list(x.vals) AS rows FROM query_table(points) x, (SELECT 1 FROM query_table(probes) LIMIT 1)) t,
         (SELECT list({'row_number': x.row_number, 'vals': x.vals}) AS rows FROM query_table(probes) x) q,
         query_table(limits) l
    WHERE t.rows IS NOT NULL AND q.rows IS NOT NULL;

CREATE OR REPLACE MACRO _dbaudit_disputed(points, test) AS TABLE
    SELECT unnest(_dbaudit_disputed_kernel(t.rows, l.d, l.min_far, l.risk)) AS row_number
    FROM (SELECT list({'row_number': x.row_number, 'vals': x.vals, 'claimed': x.claimed}) AS rows FROM query_table(points) x) t,
         query_table(test) l
    WHERE t.rows IS NOT NULL;

-- (p, neighbours, d, outliers): thresholds that give about `target` outliers. The search has no plain SQL form.
CREATE OR REPLACE MACRO dbaudit_suggest(
    source, cols, target, scale := 'none', nulls := 'error', metric := 'euclidean', categories := [], "by" := [], reference := NULL
) AS TABLE
    WITH _raw AS NOT MATERIALIZED (FROM _dbaudit_values(source, NULL, cols)),
         _scaling AS MATERIALIZED (FROM _dbaudit_scaling('_raw', cols, scale, nulls)),
         _result AS (
             SELECT unnest(_dbaudit_suggest_kernel(t.rows, target), recursive := true)
             FROM (SELECT list(x.vals) AS rows FROM _dbaudit_points('_raw', '_scaling') x) t
             WHERE dbaudit_require(t.rows IS NOT NULL, 'the table has no rows')),
         _answered AS (
             FROM _dbaudit_asked_suggestions(source, cols, categories, "by", reference, {'target': target, 'metric': metric, 'scale': scale, 'nulls': nulls}))
    FROM _dbaudit_gate(if(_dbaudit_is_plain(cols, NULL, metric, categories, "by", reference), '_result', '_answered'),
                       if(_dbaudit_is_plain(cols, NULL, metric, categories, "by", reference), ['_scaling'], []));
