-- What `register` puts in the place of the plain SQL counting loops. Each macro gathers its input into lists and
-- makes one call to a Python function; the contracts are those of the macros they shadow.

-- The kernels draw their coins from the operating system.
CREATE OR REPLACE MACRO dbaudit_coins(digest) AS 'system';

CREATE OR REPLACE MACRO dbaudit_far_counts(points, probes, limits) AS TABLE
    SELECT unnest(dbaudit_far_counts_kernel(t.rows, q.rows, l.d, l.floor), recursive := true)
    FROM (SELECT list(x.vals) AS rows FROM query_table(points) x) t,
         (SELECT list({'nonce': x.nonce, 'vals': x.vals}) AS rows FROM query_table(probes) x) q,
         query_table(limits) l
    WHERE t.rows IS NOT NULL AND q.rows IS NOT NULL;

CREATE OR REPLACE MACRO dbaudit_disputed(points, test) AS TABLE
    SELECT unnest(dbaudit_disputed_kernel(t.rows, l.d, l.min_far, l.risk)) AS nonce
    FROM (SELECT list({'nonce': x.nonce, 'vals': x.vals, 'claimed': x.claimed}) AS rows FROM query_table(points) x) t,
         query_table(test) l
    WHERE t.rows IS NOT NULL;
