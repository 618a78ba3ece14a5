-- The attacks are kernels, so this exists only on a registered connection.

-- (attack, knows, top, attacked, items): the shares of the 20 commonest and of all attacked items re-identified.
CREATE OR REPLACE MACRO dbaudit_exposure(job_name, known := 1.0, noise := 0.1, seed := 0) AS TABLE
    WITH _result AS (
             SELECT unnest(_dbaudit_exposure_kernel(job_name, j.plan, m.rows, b.rows, known, noise, seed), max_depth := 2)
             FROM (SELECT x.plan::VARCHAR AS plan FROM _dbaudit_job(job_name) x, _dbaudit_masked_job(job_name) m WHERE m.rows > 0) j,
                  (SELECT list({'token': token, 'kind': kind, 'item': item}) AS rows FROM dbaudit_items WHERE job = _dbaudit_text(job_name)) m,
                  (SELECT list({'fake': fake, 'items': items}) AS rows FROM dbaudit_baskets WHERE job = _dbaudit_text(job_name)) b)
    FROM _dbaudit_gate('_result');
