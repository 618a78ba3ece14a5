-- Auditing anybody's list of ids.

-- The relation `returned` for a list of ids. Relations: points (row_number, id) and listed (id).
CREATE OR REPLACE MACRO _dbaudit_returned_ids(points, listed) AS TABLE
    SELECT t.row_number, left(a.id::VARCHAR, 80) AS given, NULL::BOOLEAN AS strict, NULL::VARCHAR AS altered
    FROM (SELECT l.id, _dbaudit_value_text(l.id, own.id) AS text
          FROM query_table(listed) l, (SELECT any_value(t.id) AS id FROM query_table(points) t) own) a
    LEFT JOIN (SELECT t.row_number, _dbaudit_value_text(t.id, t.id) AS text FROM query_table(points) t) t USING (text);

-- The relation `listed` (id) less the ids in `dropped`. Those rows are not audited, whether they are listed or not.
CREATE OR REPLACE MACRO _dbaudit_audited_ids(listed, dropped) AS TABLE
    SELECT a.id
    FROM (SELECT l.id, _dbaudit_value_text(l.id, own.id) AS text
          FROM query_table(listed) l, (SELECT any_value(t.id) AS id FROM query_table(dropped) t) own) a
    ANTI JOIN (SELECT _dbaudit_value_text(t.id, t.id) AS text FROM query_table(dropped) t) USING (text);

-- The findings on `answer`, any table with the id column; none if it lists exactly the outliers.
CREATE OR REPLACE MACRO dbaudit_check_outliers(
    source, id_name, cols, answer, p := NULL, d := NULL, level := 'sampled', risk := 1e-9, neighbours := NULL, scale := 'none',
    nulls := 'error', top := NULL, metric := 'euclidean', categories := [], "by" := [], reference := NULL
) AS TABLE
    WITH _raw AS NOT MATERIALIZED (FROM _dbaudit_values(source, id_name, cols)),
         _scaling AS MATERIALIZED (FROM _dbaudit_scaling('_raw', cols, scale, nulls)),
         _table AS MATERIALIZED (SELECT row_number, id, vals FROM _dbaudit_points('_raw', '_scaling')),
         _given AS (FROM query('SELECT t.' || _dbaudit_quote(id_name) || ' AS id' || _dbaudit_from(answer) || ' t')),
         _left_out AS (FROM _dbaudit_dropped('_raw', '_scaling')),
         _ids AS (FROM _dbaudit_audited_ids('_given', '_left_out')),
         _sent AS NOT MATERIALIZED (
             SELECT t.row_number, 'real' AS kind, t.id::VARCHAR AS id, NULL::UUID AS tag, t.vals FROM _table t),
         _test AS MATERIALIZED (
             SELECT unnest(_dbaudit_outlier_test(_dbaudit_radius(d), _dbaudit_min_far(p, neighbours, n.rows), NULL::BIGINT,
                                                f.whole, _dbaudit_is_coarse(f, _dbaudit_radius(d)), 0, NULL, level, risk))
             FROM _dbaudit_count_points('_table') n, 
                  (SELECT r.*, _dbaudit_are_float32(t.types) AS is_float32 FROM _dbaudit_ranges('_table') r, _dbaudit_types(source, cols) t) f),
         _returned AS MATERIALIZED (FROM _dbaudit_returned_ids('_table', '_ids')),
         _counts AS MATERIALIZED (FROM _dbaudit_recount('_sent', '_returned', '_test')),
         _evidence AS MATERIALIZED (FROM _dbaudit_outlier_evidence('_sent', '_returned', '_counts', '_test')),
         _result AS (FROM _dbaudit_outlier_findings('_evidence', '_returned', '_test')),
         _answered AS (
             FROM _dbaudit_asked_findings(source, id_name, cols, answer, categories, "by", reference, {
                 'p': p::VARCHAR, 'd': d::DOUBLE, 'neighbours': neighbours, 'top': top::VARCHAR, 'metric': metric, 'scale': scale, 'nulls': nulls, 'level': level, 'risk': risk::DOUBLE}))
    FROM _dbaudit_gate(if(_dbaudit_is_plain(cols, top, metric, categories, "by", reference), '_result', '_answered'),
                       if(_dbaudit_is_plain(cols, top, metric, categories, "by", reference), ['_scaling', '_test'], []));
