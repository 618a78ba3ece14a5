-- Planning an outlier job, taking its snapshot, and what leaves for the provider.

-- The answer has columns called tag and strict, so mined columns of those names leave under others.
CREATE OR REPLACE MACRO _dbaudit_sent_names(cols) AS
    list_transform(cols, lambda c: CASE WHEN _dbaudit_text(lower(c)) IN ('tag', 'strict') THEN c || ' (value)' ELSE c END);

-- A query for (vals) of the user's table. It passes over what has no distance, which dbaudit_tag refuses by its id.
CREATE OR REPLACE MACRO _dbaudit_unchecked_values(source, cols) AS
    'SELECT ' || _dbaudit_each(cols, 'CASE WHEN abs(_dbaudit_present(t.?)) < 1e150 THEN _dbaudit_present(t.?) END')
    || ' AS vals' || _dbaudit_from(source) || ' t';

-- A row for dbaudit_jobs, whose plan is the OutlierPlan of dbaudit/outliers/plans.py. It is made from three relations
-- of one row: `facts` (rows, dropped, types, definition), `ranges`, and `scaling`, which is frozen here.
-- An answer that mislabels a share `tolerance` of the decoys' kind of row, at random, is to hit a decoy with
-- probability `confidence`: (1 - tolerance) ^ decoys <= 1 - confidence.
CREATE OR REPLACE MACRO _dbaudit_plan_points(job_name, facts, ranges, scaling, confidence, tolerance, data_format) AS TABLE
    WITH _plan AS (
        SELECT to_json({
            'definition': f.definition::JSON, 'rows': f.rows, 'dropped': f.dropped,
            'columns': {'names': s.columns, 'types': f.types},
            'scaling': {'columns': s.columns, 'method': s.method, 'gaps': s.gaps, 'fill': s.fill, 'centre': s.centre, 'spread': s.spread},
            'coordinates': {
                'names': _dbaudit_sent_names(s.columns), 'low': r.low, 'high': r.high, 'whole': r.whole,
                'is_float32': _dbaudit_are_float32(f.types),
                'types': if(s.spread IS NULL, f.types, list_transform(f.types, lambda t: 'DOUBLE'))},
            'decoys': {'confidence': confidence::DOUBLE, 'tolerance': tolerance::DOUBLE, 'wanted': w.decoys}
        }) AS plan
        FROM query_table(facts) f, query_table(ranges) r, query_table(scaling) s,
             (SELECT greatest(1, ceil(ln(1 - _dbaudit_fraction(confidence, 'confidence'))
                                      / ln(1 - _dbaudit_fraction(tolerance, 'tolerance')) - 1e-9))::BIGINT AS decoys) w
        WHERE dbaudit_require(w.decoys <= 20000, 'this confidence and tolerance need ' || w.decoys
                              || ' decoys of each kind, and the limit is 20000; raise the tolerance')
          AND dbaudit_require(_dbaudit_text(data_format) IN ('parquet', 'csv'), 'the data format of an outlier job must be parquet or csv')
    )
    FROM _dbaudit_new_job(job_name, 'outliers', '_plan', data_format);

-- The same from the user's table.
CREATE OR REPLACE MACRO dbaudit_plan_outliers(
    job_name, source, cols, p, d, confidence := 0.99, tolerance := 0.01, neighbours := NULL, scale := 'none', nulls := 'error',
    data_format := 'parquet'
) AS TABLE
    WITH _raw AS NOT MATERIALIZED (FROM query(_dbaudit_unchecked_values(source, cols))),
         _types AS MATERIALIZED (
             FROM _dbaudit_types(source, cols) t
             WHERE dbaudit_require(list_bool_and(list_transform(t.types, lambda each: _dbaudit_is_numeric(each))),
                                   'column ' || list_filter(cols, lambda c, i: NOT _dbaudit_is_numeric(t.types[i]))[1] || ' is not a number')),
         _scaling AS MATERIALIZED (FROM _dbaudit_scaling('_raw', cols, scale, nulls)),
         _counted AS NOT MATERIALIZED (
             SELECT _dbaudit_scaled(t.vals, s) AS vals FROM _raw t, _scaling s WHERE nulls <> 'drop' OR list_count(t.vals) = len(t.vals)),
         _ranges AS (FROM _dbaudit_ranges('_counted')),
         _size AS MATERIALIZED (
             SELECT count(*) AS rows, (SELECT count(*) FROM _raw) - count(*) AS dropped FROM _counted
             HAVING dbaudit_require(count(*) > 0, 'the table has no rows')),
         _facts AS (
             SELECT *, to_json({'kind': 'radius', 'd': _dbaudit_radius(d), 'min_far': _dbaudit_min_far(p, neighbours, rows),
                                'share': p::VARCHAR, 'fewest_near': neighbours::BIGINT}) AS definition
             FROM _size, _types),
         _result AS (FROM _dbaudit_plan_points(job_name, '_facts', '_ranges', '_scaling', confidence, tolerance, data_format))
    FROM _dbaudit_gate('_result', ['_types', '_size', '_scaling']);

-- An outlier job's plan as columns, with the number of rows of each kind that the ledger holds.
-- Decoys can add at most one far row each. So a row that reaches min_far_strict in the table sent is an outlier of the
-- original, and one under min_far is not.
CREATE OR REPLACE MACRO _dbaudit_outlier_job(job_name) AS TABLE
    SELECT j.prefix, j.inner_pad, j.outer_pad, j.data_format, held.*, j.p.rows, j.p.scaling, j.p.columns.names AS columns,
           unnest(j.p.coordinates), unnest(j.p.definition), j.p.decoys.wanted AS decoys_wanted,
           j.p.definition.min_far + held.far_decoys + held.near_decoys AS min_far_strict
    FROM (SELECT *, from_json(plan, '{
              "rows": "BIGINT", "definition": {"d": "DOUBLE", "min_far": "BIGINT"}, "columns": {"names": ["VARCHAR"]},
              "coordinates": {"names": ["VARCHAR"], "types": ["VARCHAR"], "low": ["DOUBLE"], "high": ["DOUBLE"], "whole": "BOOLEAN",
                              "is_float32": "BOOLEAN"},
              "scaling": {"columns": ["VARCHAR"], "gaps": "VARCHAR", "fill": ["DOUBLE"], "centre": ["DOUBLE"], "spread": ["DOUBLE"]},
              "decoys": {"wanted": "BIGINT"}}') AS p
          FROM _dbaudit_job(job_name, 'outliers')) j,
         (SELECT count(*) FILTER (r.kind = 'real') AS real_rows, count(*) FILTER (r.kind = 'far') AS far_decoys,
                 count(*) FILTER (r.kind = 'near') AS near_decoys
          FROM dbaudit_rows r WHERE r.job = _dbaudit_text(job_name)) held;

-- The same, or an error unless the ledger holds the job's whole snapshot. Every public macro that reads one checks this.
CREATE OR REPLACE MACRO _dbaudit_tagged_job(job_name) AS TABLE
    FROM _dbaudit_outlier_job(job_name) j WHERE _dbaudit_whole(job_name, j.rows, j.real_rows, 'rows', 'dbaudit_tag');

-- What the first row of a snapshot says of the columns that are stored as text, and of the rows that were dropped.
CREATE OR REPLACE MACRO _dbaudit_header(ids, id_type, kept, kept_types, dropped) AS
    to_json({'ids': ids, 'id_type': id_type, 'kept': kept::VARCHAR[], 'kept_types': kept_types::VARCHAR[], 'dropped': dropped})::VARCHAR;

-- Rows for dbaudit_rows, from the relation `points`. `told` is one row: the job's prefix and pads, and its header.
CREATE OR REPLACE MACRO _dbaudit_real_rows(job_name, points, told) AS TABLE
    SELECT job_name AS job, t.row_number, 'real' AS kind, t.id::VARCHAR AS id, _dbaudit_row_tag(j, t.row_number, 'real', t.vals) AS tag,
           t.vals, t.original, t.kept, CASE WHEN t.row_number = 1 THEN j.header END AS header
    FROM query_table(points) t, query_table(told) j;

-- The same for the rows of a reference, from the relation `points` (row_number, vals).
CREATE OR REPLACE MACRO _dbaudit_reference_rows(job_name, points) AS TABLE
    SELECT job_name AS job, t.row_number, 'reference' AS kind, NULL::VARCHAR AS id, _dbaudit_row_tag(j, t.row_number, 'reference', t.vals) AS tag,
           t.vals, NULL::DOUBLE[] AS original, NULL::VARCHAR[] AS kept, NULL::VARCHAR AS header
    FROM query_table(points) t, _dbaudit_job(job_name) j;

-- The source's rows, for dbaudit_rows. The columns `keep` are stored for the owner's result, and never leave.
CREATE OR REPLACE MACRO dbaudit_tag(job_name, source, id_name, cols, keep := []) AS TABLE
    WITH _planned AS MATERIALIZED (
        FROM _dbaudit_outlier_job(job_name) j
        WHERE dbaudit_require(_dbaudit_bits(j.columns) = _dbaudit_bits(cols::VARCHAR[]),
                              'job ' || job_name || ' was planned for another table')
    ),
    _raw AS NOT MATERIALIZED (FROM _dbaudit_values(source, id_name, cols, keep)),
    _scaling AS MATERIALIZED (SELECT unnest(scaling) FROM _planned),
    _table AS MATERIALIZED (FROM _dbaudit_points('_raw', '_scaling')),
    _job AS MATERIALIZED (
        SELECT j.prefix, j.inner_pad, j.outer_pad
        FROM _planned j, _dbaudit_count_points('_table') n
        WHERE dbaudit_require(j.real_rows = 0, 'job ' || job_name || ' already has its rows')
          AND dbaudit_require(j.rows = n.rows, 'job ' || job_name || ' was planned for another table')
          AND dbaudit_require(NOT list_contains(list_transform(cols, lambda c: lower(c)), _dbaudit_text(lower(id_name))),
                              'the id column cannot also be mined')
    ), _told AS MATERIALIZED (
        SELECT j.*, _dbaudit_header([id_name], (SELECT typeof(any_value(id)) FROM (FROM _raw LIMIT 1)), keep, k.types,
                                    (SELECT coalesce(list(id::VARCHAR), []) FROM _dbaudit_dropped('_raw', '_scaling'))) AS header
        FROM _job j, _dbaudit_types(source, keep) k
    ), _result AS MATERIALIZED (
        FROM _dbaudit_real_rows(job_name, '_table', '_told')
    )
    FROM _dbaudit_gate('_result', ['_job']);

-- data.parquet. Tags are pseudo-random, so their order is a secret shuffle. Columns are DOUBLE unless `types` is given.
CREATE OR REPLACE MACRO _dbaudit_row_outbox(job_name, cols, types) AS TABLE
    WITH _job AS MATERIALIZED (
        SELECT j.rows FROM _dbaudit_outlier_job(job_name) j
        WHERE dbaudit_require(_dbaudit_bits(j.names) = _dbaudit_bits(_dbaudit_sent_names(cols::VARCHAR[])),
                              'job ' || job_name || ' has the columns ' || j.names::VARCHAR)
    ), _leaving AS NOT MATERIALIZED (
        SELECT r.tag::UUID AS tag, r.vals FROM _job j LEFT JOIN dbaudit_rows r ON r.job = _dbaudit_text(job_name)
    )
    FROM query('SELECT l.tag::VARCHAR AS tag, ' || _dbaudit_spread(_dbaudit_sent_names(cols), types)
               || ' FROM _leaving l ORDER BY l.tag ASC');

-- The fields that an outlier job adds to request.json. They are NULL for the plan of any other job.
-- A job has min_far only if one threshold holds for all its rows. The columns `by` and `reference` are sent last.
CREATE OR REPLACE MACRO _dbaudit_outlier_request(plan, rows_sent) AS list_transform(
    [from_json(plan, '{
        "rows": "BIGINT", "coordinates": {"names": ["VARCHAR"]}, "group_column": "VARCHAR", "reference_column": "VARCHAR",
        "definition": {"d": "DOUBLE", "min_far": "BIGINT", "share": "VARCHAR", "fewest_near": "BIGINT", "count": "BIGINT", "top_share": "VARCHAR"}}')],
    lambda j: {
        'columns': j.coordinates.names[1 : len(j.coordinates.names) - list_count([j.group_column, j.reference_column])],
        'd': j.definition.d, 'min_far': nullif(j.definition.min_far, 0),
        'min_far_strict': nullif(j.definition.min_far, 0) + rows_sent - j.rows,
        'p': if(j.definition.min_far > 0, NULL, j.definition.share),
        'neighbours': if(j.definition.min_far > 0, NULL, j.definition.fewest_near),
        'top': j.definition.count, 'top_share': j.definition.top_share, 'by': j.group_column, 'reference': j.reference_column
    })[1];

-- The lines of README.txt for the request `r`, if it is for outliers.
CREATE OR REPLACE MACRO _dbaudit_outlier_readme(r, data_format) AS CASE WHEN r.task = 'outliers' THEN list_filter([
    format('data.{} has {} rows: a text column, tag, and the numeric columns listed in request.json.', data_format, r.rows),
    if(data_format = 'csv', 'Read every digit: in pandas, with float_precision="round_trip".', NULL),
    format('Rows with the same number in the column {} are a group. Treat each group as a table of its own.', r.by),
    format('Rows with 1 in the column {} are the reference. Judge only the other rows, and measure them only against the reference.', r.reference),
    format('Two rows are far apart when the sum of their squared differences, in float64, is above {0} * {0}.', r.d),
    if(r.d IS NULL, NULL, 'A row at exactly that distance is near. ' || if(r.reference IS NULL, 'A row is near itself, and equal', 'Equal') || ' rows count separately.'),
    if(r.d IS NULL, format('Sort the Euclidean distances from a row to the other rows. Its score is number {} from the nearest.', r.neighbours), NULL),
    '',
    'Return a table (Parquet or CSV) with the tag of ' || CASE
        WHEN r.min_far IS NOT NULL THEN format('each row that has at least {} far rows.', r.min_far)
        WHEN r.p IS NOT NULL THEN format('each row that is far from at least {} of the rows that it is measured against.', r.p)
        WHEN r.d IS NOT NULL THEN format('each row that has fewer than {} other rows near it.', r.neighbours)
        WHEN r.top IS NOT NULL THEN format('the {} rows with the greatest scores.', r.top)
        ELSE format('the {} of the rows, rounded up, with the greatest scores.', r.top_share) END,
    if(r.d IS NULL, 'Break ties as you like. You may add a column, score.', NULL),
    format('You may add a boolean column, strict, that is true where a row has at least {}.', r.min_far_strict),
    'You may also return the rows'' values, unchanged. Return each row once.',
    '',
    'The answer is checked row by row, so mine exactly: do not sample, scale or round.'
], lambda line: line IS NOT NULL) END;
