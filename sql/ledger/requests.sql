-- What a provider is given, for either kind of job.

CREATE OR REPLACE MACRO dbaudit_outbox
    (job_name) AS TABLE (
        WITH _whole AS (FROM _dbaudit_masked_job(job_name)), _result AS (FROM _dbaudit_basket_outbox(job_name))
        FROM _dbaudit_gate('_result', ['_whole'])),
    (job_name, cols, types := NULL) AS TABLE (
        WITH _whole AS (FROM _dbaudit_tagged_job(job_name)), _result AS (FROM _dbaudit_row_outbox(job_name, cols, types))
        FROM _dbaudit_gate('_result', ['_whole']));

-- request.json. The fields of the other task are NULL. A job whose snapshot is not here records how many rows it sent.
CREATE OR REPLACE MACRO dbaudit_request(job_name) AS TABLE
    WITH _result AS (
        SELECT ${FOLDER_FORMAT} AS format, j.task, j.id, coalesce((j.spec ->> 'rows_sent')::BIGINT, r.rows + b.rows) AS rows,
               unnest(_dbaudit_outlier_request(j.plan, coalesce((j.spec ->> 'rows_sent')::BIGINT, r.rows))),
               unnest(_dbaudit_itemset_request(j.plan))
        FROM _dbaudit_job(job_name) j,
             (SELECT count(*) AS rows FROM dbaudit_rows WHERE job = _dbaudit_text(job_name)) r,
             (SELECT count(*) AS rows FROM dbaudit_baskets WHERE job = _dbaudit_text(job_name)) b
        WHERE dbaudit_require(r.rows + b.rows > 0 OR (j.spec ->> 'rows_sent') IS NOT NULL, 'job ' || job_name || ' has no rows yet')
    )
    FROM _dbaudit_gate('_result');

-- README.txt, a line a row.
CREATE OR REPLACE MACRO dbaudit_readme(job_name) AS TABLE
    WITH _result AS (
        SELECT unnest([format('Request {}: {} (format {}; request.json has the same figures)', j.prefix, r.task, r.format), '']
                      || coalesce(_dbaudit_outlier_readme(r, j.data_format), _dbaudit_itemset_readme(r, j.data_format))) AS line
        FROM dbaudit_request(job_name) r, _dbaudit_job(job_name) j
    )
    FROM _dbaudit_gate('_result');
