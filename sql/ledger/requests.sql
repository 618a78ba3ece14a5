-- What a provider is given, for either kind of job.

CREATE OR REPLACE MACRO dbaudit_outbox
    (job_name) AS TABLE (
        WITH _whole AS (FROM _dbaudit_masked_job(job_name)), _result AS (FROM _dbaudit_basket_outbox(job_name))
        FROM _dbaudit_gate('_result', ['_whole'])),
    (job_name, cols, types := NULL) AS TABLE (
        WITH _result AS (FROM _dbaudit_row_outbox(job_name, cols, types)) FROM _dbaudit_gate('_result'));

-- request.json. The fields of the other task are NULL. A job whose snapshot is not here records how many rows it sent.
CREATE OR REPLACE MACRO dbaudit_request(job_name) AS TABLE
    WITH _result AS (
             SELECT 1 AS format, j.task, coalesce((j.spec ->> 'sent')::BIGINT, r.real + r.decoys + b.baskets) AS rows,
                    _dbaudit_sent_names((j.spec -> 'columns')::VARCHAR[]) AS columns, (j.spec ->> 'd')::DOUBLE AS d,
                    (j.spec ->> 'min_far')::BIGINT AS min_far, (j.spec ->> 'min_far')::BIGINT + rows - (j.spec ->> 'rows')::BIGINT AS min_far_strict,
                    (j.spec ->> 'min_count')::BIGINT AS min_count
             FROM _dbaudit_job(job_name) j,
                  (SELECT count(*) FILTER (kind = 'real') AS real, count(*) FILTER (kind <> 'real') AS decoys
                   FROM dbaudit_rows WHERE job = _dbaudit_text(job_name)) r,
                  (SELECT count(*) AS baskets FROM dbaudit_baskets WHERE job = _dbaudit_text(job_name)) b
             WHERE dbaudit_require(r.real + b.baskets > 0 OR (j.spec ->> 'sent') IS NOT NULL, 'job ' || job_name || ' has no rows yet'))
    FROM _dbaudit_gate('_result');

-- README.txt, a line a row.
CREATE OR REPLACE MACRO dbaudit_readme(job_name) AS TABLE
    WITH _result AS (
             SELECT unnest(CASE r.task WHEN 'outliers' THEN [
                 'Request ' || prefix || ': distance-based outliers (format 1; request.json has the same figures)',
                 '',
                 format('data.{} has {} rows: a text column, tag, and the numeric columns listed in request.json.', data_format, r.rows)
                 || if(data_format = 'csv', chr(10) || 'Read every digit: in pandas, with float_precision="round_trip".', ''),
                 format('Two rows are far apart when the sum of their squared differences, in float64, is above {0} * {0}.', r.d),
                 'A row at exactly that distance is near. A row is near itself, and equal rows count separately.',
                 '',
                 format('Return a table (Parquet or CSV) with the tag of each row that has at least {} far rows.', r.min_far),
                 format('You may add a boolean column, strict, that is true where a row has at least {}.', r.min_far_strict),
                 'You may also return the rows'' values, unchanged. Return each row once.',
                 '',
                 'The answer is checked row by row, so mine exactly: do not sample, scale or round.'
             ] ELSE [
                 'Request ' || prefix || ': frequent itemsets (format 1; request.json has the same figures)',
                 '',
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
             ] END) AS line
             FROM dbaudit_request(job_name) r, (SELECT j.prefix, j.spec ->> 'data_format' AS data_format FROM _dbaudit_job(job_name) j))
    FROM _dbaudit_gate('_result');
