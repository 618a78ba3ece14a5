-- The counting loops in plain SQL. `register` puts kernels in the place of _dbaudit_far_counts and _dbaudit_disputed.

-- The definition: the float64 sum of squared differences, column by column.
CREATE OR REPLACE MACRO _dbaudit_squared(a, b) AS
    list_reduce(list_transform(a, lambda v, i: (v - b[i]) * (v - b[i])), lambda total, term: total + term);

-- list_distance is much faster but rounds differently, so it decides only pairs that are clear of d.
CREATE OR REPLACE MACRO _dbaudit_is_far(distance, a, b, d) AS
    CASE WHEN distance > d * (1 + 1e-9) THEN true
         WHEN distance < d * (1 - 1e-9) THEN false
         ELSE _dbaudit_squared(a, b) > d * d END;

-- (row_number, far, far_least, far_most) for each of `probes`: how many `points` lie farther than d, and the range that
-- rounding allows. Counts under `floor` are given as `floor`, which lets a kernel stop early.
-- Relations: points (vals), probes (row_number, vals), and limits, one row (d, floor).
CREATE OR REPLACE MACRO _dbaudit_far_counts(points, probes, limits) AS TABLE
    SELECT row_number,
           greatest(count(*) FILTER (_dbaudit_is_far(distance, a, b, d)), any_value(floor)) AS far,
           greatest(count(*) FILTER (distance > d * (1 + 1e-9)), any_value(floor)) AS far_least,
           greatest(count(*) FILTER (distance > d * (1 - 1e-9)), any_value(floor)) AS far_most
    FROM (SELECT q.row_number, q.vals AS a, t.vals AS b, list_distance(q.vals, t.vals) AS distance, l.d, l.floor
          FROM query_table(probes) q, query_table(points) t, query_table(limits) l)
    GROUP BY row_number;

-- The Chernoff exponent for a share `seen` in a sample, where the population's share is `truth`.
CREATE OR REPLACE MACRO _dbaudit_divergence(seen, truth) AS
    CASE WHEN seen = 0 THEN 0 WHEN truth = 0 THEN 1e300 ELSE seen * ln(seen / truth) END
    + CASE WHEN seen = 1 THEN 0 WHEN truth = 1 THEN 1e300 ELSE (1 - seen) * ln((1 - seen) / (1 - truth)) END;

-- Whether `near` of `seen` shuffled rows confirm a claim. A wrong claim is at best one row from being right, and
-- such a row passes a look with probability at most exp(-evidence) (Hoeffding 1963, sampling without replacement).
CREATE OR REPLACE MACRO _dbaudit_confirms(claimed, near, seen, rows, enough, evidence) AS
    CASE WHEN claimed
         THEN near::DOUBLE / seen < enough / rows::DOUBLE AND seen * _dbaudit_divergence(near::DOUBLE / seen, enough / rows::DOUBLE) >= evidence
         ELSE near >= enough OR near::DOUBLE / seen > (enough - 1) / rows::DOUBLE
              AND seen * _dbaudit_divergence(near::DOUBLE / seen, (enough - 1) / rows::DOUBLE) >= evidence END;

-- One look: adds the near rows in the next stretch of `shuffled`, and drops the claims that are now confirmed.
CREATE OR REPLACE MACRO _dbaudit_look(claims, shuffled, plan, look) AS TABLE
    WITH _stretch AS MATERIALIZED (
        SELECT s.vals FROM query_table(shuffled) s, query_table(plan) l
        WHERE s.place > l.ends[look] AND s.place <= l.ends[look + 1]
    ), _found AS (
        SELECT row_number, count(*) AS near
        FROM (SELECT c.row_number, c.vals AS a, s.vals AS b, list_distance(c.vals, s.vals) AS distance, l.d
              FROM query_table(claims) c, _stretch s, query_table(plan) l)
        WHERE NOT _dbaudit_is_far(distance, a, b, d)
        GROUP BY row_number
    )
    SELECT c.row_number, c.vals, c.claimed, c.near + coalesce(f.near, 0) AS near
    FROM query_table(claims) c LEFT JOIN _found f USING (row_number), query_table(plan) l
    WHERE l.ends[look + 1] = l.rows
       OR NOT _dbaudit_confirms(c.claimed, c.near + coalesce(f.near, 0), l.ends[look + 1], l.rows, l.enough, l.evidence);

-- (row_number) of the rows whose claim an exact count refutes. Each wrong claim is missed with probability at most
-- `risk`, which is split over four looks; the fifth reaches the last row. With no risk or no coins the looks only
-- prune the rows that already have enough near ones, and nothing is missed.
-- Relations: points (row_number, vals, claimed), where a NULL claim is not tested, and test, one row (d, min_far, risk, coins).
CREATE OR REPLACE MACRO _dbaudit_disputed(points, test) AS TABLE
    WITH _plan AS MATERIALIZED (
        SELECT t.d, t.coins, n.rows, n.rows - t.min_far + 1 AS enough, t.risk > 0 AND t.coins IS NOT NULL AS sampled,
               CASE WHEN sampled THEN ln(4 / t.risk) ELSE 'inf'::DOUBLE END AS evidence,
               CASE WHEN sampled THEN 128 ELSE greatest(2 * enough, 128) END AS first,
               greatest(2, (n.rows::DOUBLE / first) ** 0.25) AS growth,
               [0] || list_transform(range(4), lambda i: least((first * growth ** i)::BIGINT, n.rows)) || [n.rows] AS ends
        FROM query_table(test) t, (SELECT count(*) AS rows FROM query_table(points)) n
    ), _shuffled AS MATERIALIZED (
        SELECT t.vals, row_number() OVER (ORDER BY sha256(concat(l.coins, ' ', t.row_number)) ASC) AS place
        FROM query_table(points) t, _plan l
    ), _look0 AS MATERIALIZED (
        SELECT t.row_number, t.vals, t.claimed, 0 AS near FROM query_table(points) t WHERE t.claimed IS NOT NULL
    ),
    _look1 AS MATERIALIZED (FROM _dbaudit_look('_look0', '_shuffled', '_plan', 1)),
    _look2 AS MATERIALIZED (FROM _dbaudit_look('_look1', '_shuffled', '_plan', 2)),
    _look3 AS MATERIALIZED (FROM _dbaudit_look('_look2', '_shuffled', '_plan', 3)),
    _look4 AS MATERIALIZED (FROM _dbaudit_look('_look3', '_shuffled', '_plan', 4))
    SELECT c.row_number FROM _dbaudit_look('_look4', '_shuffled', '_plan', 5) c, _plan l
    WHERE c.claimed <> (c.near < l.enough);
