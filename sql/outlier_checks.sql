-- Auditing anybody's list of ids.

-- The relation `returned` for a list of ids. Relations: points (nonce, id) and listed (id).
CREATE OR REPLACE MACRO dbaudit_returned_ids(points, listed) AS TABLE
    SELECT t.nonce, left(a.id::VARCHAR, 80) AS given, NULL::BOOLEAN AS strict, NULL::VARCHAR AS altered
    FROM (SELECT l.id, dbaudit_value_text(l.id, own.id) AS text
          FROM query_table(listed) l, (SELECT any_value(t.id) AS id FROM query_table(points) t) own) a
    LEFT JOIN (SELECT t.nonce, dbaudit_value_text(t.id, t.id) AS text FROM query_table(points) t) t USING (text);

-- The relation `listed` (id) less the ids in `dropped`. Those rows are not audited, whether they are listed or not.
CREATE OR REPLACE MACRO dbaudit_audited_ids(listed, dropped) AS TABLE
    SELECT a.id
    FROM (SELECT l.id, dbaudit_value_text(l.id, own.id) AS text
          FROM query_table(listed) l, (SELECT any_value(t.id) AS id FROM query_table(dropped) t) own) a
    ANTI JOIN (SELECT dbaudit_value_text(t.id, t.id) AS text FROM query_table(dropped) t) USING (text);

-- The findings on `answer`, any table with the id column; none if it lists exactly the outliers.
CREATE OR REPLACE MACRO dbaudit_check_outliers(
    source, id_name, cols, answer, p, d, level := 'sampled', risk := 1e-9, neighbours := NULL, scale := 'none', nulls := 'error'
) AS TABLE
    WITH _raw AS NOT MATERIALIZED (FROM dbaudit_values(source, id_name, cols)),
         _scaling AS MATERIALIZED (FROM dbaudit_scaling('_raw', cols, scale, nulls)),
         _table AS MATERIALIZED (SELECT nonce, id, vals FROM dbaudit_points('_raw', '_scaling')),
         _given AS (FROM query('SELECT t.' || dbaudit_quote(id_name) || ' AS id' || dbaudit_from(answer) || ' t')),
         _left_out AS (FROM dbaudit_dropped('_raw', '_scaling')),
         _ids AS (FROM dbaudit_audited_ids('_given', '_left_out')),
         _sent AS NOT MATERIALIZED (
             SELECT t.nonce, 'real' AS kind, t.id::VARCHAR AS id, NULL::UUID AS tag, t.vals FROM _table t),
         _test AS MATERIALIZED (
             SELECT unnest(dbaudit_outlier_test(dbaudit_radius(d), dbaudit_min_far(p, neighbours, n.rows), NULL::BIGINT,
                                                dbaudit_stays_whole(f.whole, s), NULL, level, risk))
             FROM dbaudit_count_points('_table') n, dbaudit_column_facts(source, cols) f, _scaling s),
         _returned AS MATERIALIZED (FROM dbaudit_returned_ids('_table', '_ids')),
         _counts AS MATERIALIZED (FROM dbaudit_recount('_sent', '_returned', '_test')),
         _evidence AS MATERIALIZED (FROM dbaudit_outlier_evidence('_sent', '_returned', '_counts', '_test')),
         _result AS (FROM dbaudit_outlier_findings('_evidence', '_returned', '_test'))
    FROM dbaudit_gate('_result', ['_scaling', '_test']);
