-- What every kind of job shares.

-- The ledger's key, if this release can use the ledger.
CREATE OR REPLACE MACRO _dbaudit_installed() AS TABLE
    SELECT any_value(l.key) AS key
    FROM dbaudit_ledger l
    HAVING dbaudit_require(count(*) = 1, 'this database has no key; run dbaudit install on it')
       AND dbaudit_require(coalesce(max(l.format) = ${LEDGER_FORMAT}, true), format(
           'these macros are from dbaudit {}, and this ledger comes from {} dbaudit; run dbaudit install on it',
           dbaudit_version(), if(max(l.format) > ${LEDGER_FORMAT}, 'a newer', 'an older')));

-- The secret behind a sample order, bound to the answer so that no two answers share one. NULL without a key.
CREATE OR REPLACE MACRO _dbaudit_coins(digest) AS
    (SELECT _dbaudit_hmac(any_value(l.key), encode('coins ' || digest)) FROM dbaudit_ledger l);

-- What makes a new job's id differ from all others. uuid() repeats after setseed, so the clock is in it too.
CREATE OR REPLACE MACRO _dbaudit_novelty() AS concat_ws(' ', epoch_us(now()), uuid());

-- A row for dbaudit_jobs. `planned` is a relation with one row, (plan), which is JSON.
CREATE OR REPLACE MACRO _dbaudit_new_job(job_name, job_task, planned, data_format) AS TABLE
    WITH _fresh AS MATERIALIZED (
        SELECT left(sha256(concat_ws(' ', nextval('dbaudit_serial'), _dbaudit_novelty(), job_name)), 32) AS id
        WHERE dbaudit_require(trim(job_name) <> '', 'a job needs a name')
          AND dbaudit_require(_dbaudit_text(job_name) NOT IN (SELECT j.name FROM dbaudit_jobs j),
                              'the job name ' || job_name || ' is in use')
    )
    SELECT job_name AS name, f.id, job_task AS task, make_timestamp(epoch_us(now())) AS created,
           unhex(_dbaudit_hmac(l.key, encode('job ' || f.id))) AS key, to_json({'plan': s.plan, 'data_format': data_format})::VARCHAR AS spec
    FROM _fresh f, _dbaudit_installed() l, query_table(planned) s;

-- A job's row, with its key ready for use. An error if there is no such job, or it has another task.
-- The aggregate gives one row in any case; under an outer join, a pushed-down filter could make the job seem absent.
CREATE OR REPLACE MACRO _dbaudit_job(job_name, job_task := NULL) AS TABLE
    SELECT j.id, j.task, j.spec, j.spec -> 'plan' AS plan, j.spec ->> 'data_format' AS data_format, left(j.id, 8) AS prefix,
           _dbaudit_pad(j.key, '36') AS inner_pad, _dbaudit_pad(j.key, '5c') AS outer_pad
    FROM _dbaudit_installed(),
         (SELECT any_value(COLUMNS(*)) FROM dbaudit_jobs WHERE name = _dbaudit_text(job_name)) j
    WHERE dbaudit_require(j.id IS NOT NULL, 'there is no job named ' || job_name)
      AND dbaudit_require(coalesce(j.task = job_task, true), job_name || ' is not a job for ' || job_task);

-- True if the ledger holds all of a job's snapshot, and otherwise an error: a part would accuse an honest provider.
CREATE OR REPLACE MACRO _dbaudit_whole(job_name, planned, held, noun, step) AS dbaudit_require(held = planned, format(
    'job {} was planned for {} {} and holds {}; insert {} once{}', job_name, planned, noun, held, step,
    if(held = 0, '. If it keeps no snapshot here, verify it from Python or the command line; if it was pruned, it is over', '')));

-- A row for dbaudit_verdicts. `findings` is a relation that holds what a verify macro returned. If it has the column
-- decoys_only, the level is decoys whatever `level` says, so that such an audit cannot be recorded as a proof.
CREATE OR REPLACE MACRO dbaudit_verdict(job_name, findings, level := 'sampled') AS TABLE
    WITH _planned AS (
        SELECT j.task FROM _dbaudit_job(job_name) j
        WHERE dbaudit_require(_dbaudit_text(level) IN ('decoys', 'sampled', 'exact'), 'level must be decoys, sampled or exact')
    ), _result AS (
        SELECT job_name AS job, make_timestamp(epoch_us(now())) AS checked,
               CASE WHEN count(_found.code) = 0 THEN 'accepted' ELSE 'rejected' END AS verdict,
               CASE WHEN contains(lower(typeof(any_value(_found))), 'decoys_only') THEN 'decoys' ELSE level END AS level,
               coalesce(to_json(map(list(_found.code), list(_found.count))), '{}')::VARCHAR AS findings
        FROM query_table(findings) _found WHERE _found.code IS NOT NULL
    )
    FROM _dbaudit_gate('_result', ['_planned']);

-- (name, task, created, status): accepted once any answer has been proved right, else rejected or pending.
-- Passing the decoys alone is no proof.
CREATE OR REPLACE MACRO dbaudit_job_list() AS TABLE
    SELECT j.name, j.task, date_trunc('second', j.created) AS created,
           coalesce((SELECT min(v.verdict) FROM dbaudit_verdicts v
                     WHERE _dbaudit_text(v.job) = _dbaudit_text(j.name) AND (v.verdict = 'rejected' OR v.level <> 'decoys')),
                    'pending') AS status
    FROM dbaudit_jobs j ORDER BY j.created ASC;

-- (name) of the jobs that are older than the interval `age` and have a proved answer, or with `force` need none.
CREATE OR REPLACE MACRO dbaudit_old_jobs(age, force := false) AS TABLE
    SELECT j.name FROM dbaudit_job_list() j
    WHERE j.created <= make_timestamp(epoch_us(now())) - age::INTERVAL AND (force OR j.status = 'accepted');
