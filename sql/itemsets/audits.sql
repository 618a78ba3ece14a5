-- Auditing the answer to an itemset job. Claims are judged on the table that was sent.

-- `tail`, a query over the steps of the audit. With `must_pass`, a rejected answer is an error.
-- Tokens are consecutive, so a token's code is its distance from the first.
CREATE OR REPLACE MACRO _dbaudit_audit_itemsets(job_name, answer, tail, must_pass) AS TABLE
    WITH _sent AS NOT MATERIALIZED (SELECT b.items FROM dbaudit_baskets b WHERE b.job = _dbaudit_text(job_name)),
         _mapped AS MATERIALIZED (SELECT m.token AS item FROM dbaudit_items m WHERE m.job = _dbaudit_text(job_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_mapped')),
         _first AS MATERIALIZED (SELECT min(item) AS token FROM _mapped),
         _coded AS NOT MATERIALIZED (SELECT list_transform(s.items, lambda t: t - f.token) AS items FROM _sent s, _first f),
         _goal AS MATERIALIZED (
             SELECT j.rows AS total, j.min_count, 'all' AS kind, ${NO_CAP}::BIGINT AS max_length, ${RESULT_LIMIT}::BIGINT AS most
             FROM _dbaudit_masked_job(job_name) j),
         _listed AS MATERIALIZED (FROM _dbaudit_listed(answer, 'items', NULL)),
         _claims AS MATERIALIZED (FROM _dbaudit_claims('_listed', '_names', false)),
         _tokens AS MATERIALIZED (FROM _dbaudit_true_itemsets('_sent', '_goal')),
         _truth AS MATERIALIZED (SELECT t.* REPLACE (list_transform(t.items, lambda x: x - f.token) AS items) FROM _tokens t, _first f),
         _findings AS MATERIALIZED (FROM _dbaudit_basket_findings('_coded', '_names', '_goal', '_claims', '_truth', job := true)),
         _fakes AS MATERIALIZED (SELECT b.items FROM dbaudit_baskets b WHERE b.job = _dbaudit_text(job_name) AND b.fake),
         _frequent AS MATERIALIZED (
             SELECT t.items, t.count, f.count AS fakes FROM _tokens t JOIN _dbaudit_supports('_fakes', '_tokens') f USING (items)),
         _accepted AS (FROM dbaudit_assert('_findings')),
         _result AS (FROM query(tail))
    FROM _dbaudit_gate('_result', if(must_pass, ['_goal', '_accepted'], ['_goal']));

-- The findings on an answer to a job; none if it is accepted.
CREATE OR REPLACE MACRO dbaudit_verify_itemsets(job_name, answer) AS TABLE
    FROM _dbaudit_audit_itemsets(job_name, answer, 'FROM _findings', false);

-- (items, count, support) in the owner's names. An error if the answer is rejected, unless `repair` is set.
CREATE OR REPLACE MACRO dbaudit_recover_itemsets(job_name, answer, repair := false) AS TABLE
    FROM _dbaudit_audit_itemsets(job_name, answer,
        'FROM _dbaudit_unmask(' || _dbaudit_literal(job_name) || ', ''_frequent'')', repair IS NOT TRUE);
