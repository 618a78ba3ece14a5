-- Auditing the answer to an outlier job, and recovering the original table's outliers.

-- (line, name, text): every cell of a relation, so that columns can be found by names that only the ledger knows.
CREATE OR REPLACE MACRO _dbaudit_cells(answer) AS TABLE
    SELECT line, _dbaudit_text(lower(trim(substr(name, 2)))) AS name, text
    FROM query('SELECT row_number() OVER () AS line, COLUMNS(''(.*)'')::VARCHAR AS ''_\1''' || _dbaudit_from(answer))
    UNPIVOT INCLUDE NULLS (text FOR name IN (COLUMNS(* EXCLUDE (line))));

-- The relation `returned` for a job. A value is unaltered if it has the same bits, or is what R and spreadsheets
-- write for it: the same number to 15 digits. If it was sent as text, a parser such as pandas' may also have lost digits.
CREATE OR REPLACE MACRO _dbaudit_returned_tags(job_name, answer) AS TABLE
    WITH _cells AS MATERIALIZED (
        FROM _dbaudit_cells(answer)
    ), _lines AS (
        SELECT line, lower(trim(any_value(text) FILTER (name = 'tag'))) AS given,
               TRY_CAST(any_value(text) FILTER (name = 'strict') AS BOOLEAN) AS strict
        FROM _cells GROUP BY line
        HAVING dbaudit_require(bool_or(name = 'tag'), 'the answer has no tag column')
    ), _matched AS MATERIALIZED (
        SELECT l.*, r.row_number, r.vals
        FROM _lines l LEFT JOIN dbaudit_rows r ON r.job = _dbaudit_text(job_name) AND r.tag::UUID = TRY_CAST(l.given AS UUID)
    ), _sent_columns AS (
        SELECT unnest(names) AS name, generate_subscripts(names, 1) AS i, data_format = 'csv' AS parsed, is_float32
        FROM _dbaudit_outlier_job(job_name)
    ), _altered AS (
        SELECT m.line, arg_min(format('{} was sent as {} and came back as {}',
                                      s.name, m.vals[s.i], coalesce(left(c.text, 40), 'NULL')), s.i) AS altered
        FROM _matched m JOIN _cells c USING (line) JOIN _sent_columns s ON lower(trim(s.name)) = c.name
        WHERE m.row_number IS NOT NULL AND (
            TRY_CAST(c.text AS DOUBLE) IN (m.vals[s.i], printf('%.15g', m.vals[s.i])::DOUBLE)
            OR s.is_float32 AND TRY_CAST(c.text AS FLOAT) = m.vals[s.i]
            OR s.parsed AND abs(TRY_CAST(c.text AS DOUBLE) - m.vals[s.i]) <= 1e-11 * abs(m.vals[s.i])) IS NOT TRUE
        GROUP BY m.line
    )
    SELECT m.row_number, left(m.given, 80) AS given, m.strict, a.altered FROM _matched m LEFT JOIN _altered a USING (line);

-- The relation `test` for a job. `planned` is the row of _dbaudit_outlier_job.
CREATE OR REPLACE MACRO _dbaudit_job_test(job_name, planned, level, risk) AS TABLE
    SELECT unnest(_dbaudit_outlier_test(j.d, j.min_far, j.min_far_strict, j.whole, _dbaudit_is_coarse(j, j.d), 0, j.prefix, level, risk))
    FROM query_table(planned) j
    WHERE dbaudit_require(j.min_far > 0, 'job ' || job_name || ' has top, by or reference, so verify it from Python or the command line')
      AND dbaudit_require(level <> 'decoys' OR least(j.far_decoys, j.near_decoys) >= j.decoys_wanted, format(
        'job {} had room for {} far and {} near decoys of the {} wanted, so level decoys cannot vouch for it; '
        || 'use level sampled', job_name, j.far_decoys, j.near_decoys, j.decoys_wanted));

-- `tail`, a query over the steps of a job's audit. With `must_pass`, a rejected answer is an error.
CREATE OR REPLACE MACRO _dbaudit_audit_job(job_name, answer, level, risk, tail, must_pass) AS TABLE
    WITH _sent AS NOT MATERIALIZED (FROM dbaudit_rows r WHERE r.job = _dbaudit_text(job_name)),
         _whole AS MATERIALIZED (FROM _dbaudit_tagged_job(job_name)),
         _test AS MATERIALIZED (FROM _dbaudit_job_test(job_name, '_whole', level, risk)),
         _returned AS MATERIALIZED (FROM _dbaudit_returned_tags(job_name, answer)),
         _counts AS MATERIALIZED (FROM _dbaudit_recount('_sent', '_returned', '_test')),
         _evidence AS MATERIALIZED (FROM _dbaudit_outlier_evidence('_sent', '_returned', '_counts', '_test')),
         _findings AS MATERIALIZED (FROM _dbaudit_outlier_findings('_evidence', '_returned', '_test')),
         _accepted AS (FROM dbaudit_assert('_findings')),
         _result AS (FROM query(tail))
    FROM _dbaudit_gate('_result', if(must_pass, ['_test', '_accepted'], ['_test']));

-- The findings on an answer to a job; none if it is accepted. At level decoys there is one more column, decoys_only,
-- by which dbaudit_verdict knows the level even if there are no rows.
CREATE OR REPLACE MACRO dbaudit_verify_outliers(job_name, answer, level := 'sampled', risk := 1e-9) AS TABLE
    FROM _dbaudit_audit_job(job_name, answer, level, risk,
        if(level = 'decoys', 'SELECT *, true AS decoys_only FROM _findings', 'FROM _findings'), false);

-- The outliers of the original table in its own units, as (id, vals) or, given `cols`, a column each. `keep` names
-- columns that dbaudit_tag kept; they come back as text. An error if the answer is rejected, unless `repair` asks for
-- the right result regardless, which is then counted exactly.
CREATE OR REPLACE MACRO dbaudit_recover_outliers(
    job_name, answer, cols := NULL, level := 'sampled', risk := 1e-9, repair := false, keep := [], explain := false
) AS TABLE
    FROM _dbaudit_audit_job(job_name, answer, if(repair, 'exact', level), risk,
        'WITH _real AS NOT MATERIALIZED (SELECT vals FROM _sent WHERE kind = ''real''),
              _outlying AS MATERIALIZED (FROM _sent WHERE row_number IN (SELECT row_number FROM _evidence WHERE code = ''outlier''))
         SELECT id, ' || coalesce(_dbaudit_spread(cols::VARCHAR[], NULL), 'vals')
        || coalesce(', ' || _dbaudit_commas(list_transform(keep::VARCHAR[], lambda c: format(
            'kept[(SELECT coalesce(list_position((header -> ''kept'')::VARCHAR[], _dbaudit_text({0})),
                                  error(''dbaudit: the job did not keep '' || {0}))
                   FROM _sent WHERE row_number = 1)] AS {1}', _dbaudit_literal(c), _dbaudit_quote(c)))), '')
        || if(explain, ', e.* EXCLUDE (row_number)', '')
        || ' FROM (SELECT row_number, id, coalesce(original, vals) AS vals, kept FROM _outlying) o'
        || if(explain, format(' LEFT JOIN _dbaudit_explain(''_real'', ''_outlying'', ''_test'',
                                  (SELECT columns FROM _dbaudit_outlier_job({}))) e USING (row_number)', _dbaudit_literal(job_name)), '')
        || ' ORDER BY o.row_number ASC', repair IS NOT TRUE);
