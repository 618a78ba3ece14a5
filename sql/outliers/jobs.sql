-- Planning an outlier job, taking its snapshot, and what leaves for the provider.

-- A row for dbaudit_jobs, from the relations `facts`, of _dbaudit_column_facts, and `scaling`, which is frozen here.
-- An answer that mislabels a share `tolerance` of the decoys' kind of row, at random, is to hit a decoy with
-- probability `confidence`: (1 - tolerance) ^ decoys <= 1 - confidence.
-- A caller that has worked out `min_far` gives it, since a share such as 5/6 has no exact form as a number here.
CREATE OR REPLACE MACRO _dbaudit_plan_points(
    job_name, facts, scaling, p, neighbours, d, confidence, tolerance, data_format, min_far := NULL
) AS TABLE
    WITH _spec AS (
        SELECT to_json({
            'columns': s.columns, 'rows': f.rows, 'dropped': f.dropped, 'source_types': f.types,
            'scaling': {'columns': s.columns, 'scale': s.scale, 'nulls': s.nulls, 'fill': s.fill, 'centre': s.centre, 'spread': s.spread},
            'types': if(s.spread IS NULL, f.types, list_transform(f.types, lambda t: 'DOUBLE')),
            'low': _dbaudit_scaled(f.low, s), 'high': _dbaudit_scaled(f.high, s), 'whole': _dbaudit_stays_whole(f.whole, s),
            'p': p::DOUBLE, 'neighbours': neighbours::BIGINT, 'd': _dbaudit_radius(d),
            'min_far': coalesce(min_far::BIGINT, _dbaudit_min_far(p, neighbours, f.rows)),
            'confidence': confidence::DOUBLE, 'tolerance': tolerance::DOUBLE, 'decoys_wanted': w.decoys, 'data_format': data_format
        }) AS spec
        FROM query_table(facts) f, query_table(scaling) s,
             (SELECT greatest(1, ceil(ln(1 - _dbaudit_fraction(confidence, 'confidence'))
                                      / ln(1 - _dbaudit_fraction(tolerance, 'tolerance')) - 1e-9))::BIGINT AS decoys) w
        WHERE dbaudit_require(f.rows > 0, 'the table has no rows')
          AND dbaudit_require(list_bool_and(list_transform(f.types, lambda t: _dbaudit_is_numeric(t))),
                              'column ' || list_filter(s.columns, lambda c, i: NOT _dbaudit_is_numeric(f.types[i]))[1]
                              || ' is not a number')
          AND dbaudit_require(w.decoys <= 20000, 'this confidence and tolerance need ' || w.decoys
                              || ' decoys of each kind, and the limit is 20000; raise the tolerance')
          AND dbaudit_require(_dbaudit_text(data_format) IN ('parquet', 'csv'), 'the data format of an outlier job must be parquet or csv')
    )
    FROM _dbaudit_new_job(job_name, 'outliers', '_spec');

-- The same from the user's table.
CREATE OR REPLACE MACRO dbaudit_plan_outliers(
    job_name, source, cols, p, d, confidence := 0.99, tolerance := 0.01, neighbours := NULL, scale := 'none', nulls := 'error',
    data_format := 'parquet'
) AS TABLE
    WITH _raw AS NOT MATERIALIZED (FROM _dbaudit_values(source, NULL, cols)),
         _scaling AS MATERIALIZED (FROM _dbaudit_scaling('_raw', cols, scale, nulls)),
         _columns AS MATERIALIZED (FROM _dbaudit_column_facts(source, cols, nulls)),
         _result AS (FROM _dbaudit_plan_points(job_name, '_columns', '_scaling', p, neighbours, d, confidence, tolerance, data_format))
    FROM _dbaudit_gate('_result', ['_scaling']);

-- An outlier job's plan as columns, with the number of rows of each kind that the ledger holds.
CREATE OR REPLACE MACRO _dbaudit_outlier_job(job_name) AS TABLE
    SELECT j.prefix, j.inner_pad, j.outer_pad, held.*, unnest(from_json_strict(j.spec, '{
        "columns": ["VARCHAR"], "types": ["VARCHAR"], "low": ["DOUBLE"], "high": ["DOUBLE"], "whole": "BOOLEAN",
        "rows": "BIGINT", "d": "DOUBLE", "min_far": "BIGINT", "decoys_wanted": "BIGINT", "data_format": "VARCHAR",
        "scaling": {"columns": ["VARCHAR"], "nulls": "VARCHAR", "fill": ["DOUBLE"], "centre": ["DOUBLE"], "spread": ["DOUBLE"]}}'))
    FROM _dbaudit_job(job_name, 'outliers') j,
         (SELECT count(*) FILTER (r.kind = 'real') AS real_rows, count(*) FILTER (r.kind = 'far') AS far_decoys,
                 count(*) FILTER (r.kind = 'near') AS near_decoys
          FROM dbaudit_rows r WHERE r.job = _dbaudit_text(job_name)) held;

-- The same, once its snapshot is whole. Decoys can add at most one far row each, so a row that reaches
-- min_far_strict in the table sent is an outlier of the original, and one under min_far is not.
CREATE OR REPLACE MACRO _dbaudit_tagged_job(job_name) AS TABLE
    SELECT j.*, j.min_far + j.far_decoys + j.near_decoys AS min_far_strict
    FROM _dbaudit_outlier_job(job_name) j
    WHERE _dbaudit_whole(job_name, j.rows, j.real_rows, 'rows', 'dbaudit_tag');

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
    ), _header AS MATERIALIZED (
        SELECT to_json({
            'ids': [id_name], 'id_type': (SELECT typeof(any_value(id)) FROM (FROM _raw LIMIT 1)), 'kept': keep::VARCHAR[],
            'kept_types': k.types, 'dropped': (SELECT coalesce(list(id::VARCHAR), []) FROM _dbaudit_dropped('_raw', '_scaling'))
        })::VARCHAR AS header
        FROM query('SELECT ' || CASE WHEN len(keep) = 0 THEN '[]' ELSE _dbaudit_each(keep::VARCHAR[], 'typeof(t.?)') END
                   || ' AS types' || _dbaudit_from(source) || ' t LIMIT 1') k
    ),
         _result AS MATERIALIZED (
             SELECT job_name AS job, t.row_number, 'real' AS kind, t.id::VARCHAR AS id, _dbaudit_row_tag(j, t.row_number, 'real', t.vals) AS tag,
                    t.vals, t.original, t.kept, CASE WHEN t.row_number = 1 THEN j.header END AS header
             FROM _table t, (FROM _job, _header) j)
    FROM _dbaudit_gate('_result', ['_job']);

-- The answer has columns called tag and strict, so mined columns of those names leave under others.
CREATE OR REPLACE MACRO _dbaudit_sent_names(cols) AS
    list_transform(cols, lambda c: CASE WHEN _dbaudit_text(lower(c)) IN ('tag', 'strict') THEN c || ' (value)' ELSE c END);

-- data.parquet. Tags are pseudo-random, so their order is a secret shuffle. Columns are DOUBLE unless `types` is given.
CREATE OR REPLACE MACRO _dbaudit_row_outbox(job_name, cols, types) AS TABLE
    WITH _job AS MATERIALIZED (
        SELECT j.rows FROM _dbaudit_tagged_job(job_name) j
        WHERE dbaudit_require(_dbaudit_bits(j.columns) = _dbaudit_bits(cols::VARCHAR[]),
                              'job ' || job_name || ' has the columns ' || j.columns::VARCHAR)
    ), _leaving AS NOT MATERIALIZED (
        SELECT r.tag::UUID AS tag, r.vals FROM _job j LEFT JOIN dbaudit_rows r ON r.job = _dbaudit_text(job_name)
    )
    FROM query('SELECT l.tag::VARCHAR AS tag, ' || _dbaudit_spread(_dbaudit_sent_names(cols), types)
               || ' FROM _leaving l ORDER BY l.tag ASC');
