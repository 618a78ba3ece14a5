-- From claims to findings. These steps serve jobs and plain lists of ids alike, and share three relations:
--   sent      (row_number, kind, id, tag, vals)        the table that was mined
--   returned  (row_number, given, strict, altered)     the answer's rows; row_number is NULL where `given` names no row
--   test      one row, from _dbaudit_outlier_test

-- Whether an honest provider's arithmetic may be coarse: a float32 table may be mined in float32. Small whole numbers are
-- exact even there. `extent` has the fields of _dbaudit_ranges, and is_float32.
CREATE OR REPLACE MACRO _dbaudit_is_coarse(extent, d) AS coalesce(extent.is_float32, false) AND NOT (
    extent.whole AND d = floor(d)
    AND 4 * list_sum(list_transform(extent.low, lambda low, i: greatest(low * low, extent.high[i] * extent.high[i]))) < 2 ** 24);

-- How far, relatively, another program may be off at the distance d from a row of this `length`. The usual sum of
-- products in float32 errs by some units in the last place of the two rows' squared lengths.
CREATE OR REPLACE MACRO _dbaudit_rounding(is_coarse, length, d) AS
    CASE WHEN is_coarse THEN least(greatest(2 ** -21 * (length + d) ** 2 / greatest(d * d, 1e-300), 1e-6), 1e-2) ELSE 1e-9 END;

-- `prefix` starts the job's tags, and is NULL for a list of ids. `least_rounding` is what the metric allows for.
-- Integers up to d * d are exact in float64, and so is the comparison of their root with d while d is at most 2^25;
-- then rounding excuses nothing.
CREATE OR REPLACE MACRO _dbaudit_outlier_test(d, min_far, min_far_strict, whole, is_coarse, least_rounding, prefix, level, risk) AS {
    'd': d, 'min_far': min_far, 'min_far_strict': min_far_strict, 'prefix': prefix::VARCHAR,
    'is_coarse': is_coarse, 'least_rounding': least_rounding::DOUBLE,
    'rounds': is_coarse OR least_rounding > 0 OR NOT (whole AND d = floor(d) AND d <= 2 ** 25),
    'level': CASE WHEN dbaudit_require(_dbaudit_text(level) IN ('sampled', 'exact') OR _dbaudit_text(level) = 'decoys' AND prefix IS NOT NULL,
                                       'level must be sampled or exact, or decoys for a job') THEN level END,
    'risk': CASE WHEN level = 'sampled' THEN _dbaudit_fraction(risk, 'risk')::DOUBLE ELSE 0 END
};

-- One row, (d, floor), for counting so many `probes`. If they are very many, ordinary ones are counted only down to `floor`.
CREATE OR REPLACE MACRO _dbaudit_recount_limits(probes, test) AS TABLE
    SELECT t.d, if(probes <= 10000, 0, greatest(t.min_far - 2, 0)) AS floor FROM query_table(test) t;

-- The relation `counts`, from the far rows that some probes have in the table sent, and among its decoys alone.
CREATE OR REPLACE MACRO _dbaudit_recounted(counted, of_decoys, limits) AS TABLE
    SELECT n.*, n.far - coalesce(x.far, 0) AS far_real, l.floor
    FROM query_table(counted) n LEFT JOIN query_table(of_decoys) x USING (row_number), query_table(limits) l;

-- Counts allow for the rounding of float64. Where the test allows for more, these are the rows that need counting again:
-- those whose claim differs from their count.
CREATE OR REPLACE MACRO _dbaudit_doubted(counts, returned, test) AS TABLE
    SELECT DISTINCT n.row_number
    FROM query_table(counts) n LEFT JOIN query_table(returned) r USING (row_number), query_table(test) t
    WHERE (t.is_coarse OR t.least_rounding > 0)
      AND ((r.row_number IS NOT NULL) <> (n.far >= t.min_far) OR r.strict <> (n.far >= t.min_far_strict));

-- One row, (d, floor), for counting those rows, `doubted` (vals), at the inner (-1) or the outer (1) `side` of their band.
-- The longest of them sets it. A huge row that is claimed rightly is not among them, and so excuses nothing.
CREATE OR REPLACE MACRO _dbaudit_band_limits(doubted, test, side) AS TABLE
    SELECT t.d * (1 + side * greatest(_dbaudit_rounding(t.is_coarse, r.length, t.d), t.least_rounding)) AS d,
           greatest(t.min_far - 1, 0) AS floor
    FROM query_table(test) t, (SELECT coalesce(sqrt(max(list_dot_product(x.vals, x.vals))), 0) AS length FROM query_table(doubted) x) r;

CREATE OR REPLACE MACRO _dbaudit_widened(counts, inside, outside) AS TABLE
    SELECT n.* REPLACE (coalesce(o.far, n.far_least) AS far_least, coalesce(i.far, n.far_most) AS far_most)
    FROM query_table(counts) n LEFT JOIN query_table(inside) i USING (row_number) LEFT JOIN query_table(outside) o USING (row_number);

-- (row_number, far, far_least, far_most, far_real, floor): exact counts for the rows whose claim is disputed and, in a
-- job, for the returned rows, whose status in the original table is needed too. Level decoys disputes nothing
-- and trusts `strict`.
CREATE OR REPLACE MACRO _dbaudit_recount(sent, returned, test) AS TABLE
    WITH _listed AS MATERIALIZED (
        SELECT r.row_number, bool_or(r.strict) AS strict FROM query_table(returned) r WHERE r.row_number IS NOT NULL GROUP BY ALL
    ), _claims AS MATERIALIZED (
        SELECT s.row_number, s.vals,
               CASE WHEN t.level = 'decoys' THEN NULL WHEN r.row_number IS NULL THEN false WHEN t.prefix IS NULL THEN true END
               AS claimed
        FROM query_table(sent) s LEFT JOIN _listed r USING (row_number), query_table(test) t
    ), _sampling AS MATERIALIZED (
        SELECT t.d, t.min_far, t.risk, _dbaudit_coins(a.digest) AS coins
        FROM query_table(test) t,
             (SELECT sha256(coalesce(string_agg(row_number, ' ' ORDER BY row_number ASC), '')) AS digest FROM _listed) a
    ), _probes AS MATERIALIZED (
        SELECT c.row_number, c.vals FROM _claims c
        WHERE c.row_number IN (
            FROM _dbaudit_disputed('_claims', '_sampling')
            UNION ALL
            SELECT r.row_number FROM _listed r, query_table(test) t
            WHERE t.prefix IS NOT NULL AND NOT (t.level = 'decoys' AND r.strict IS TRUE))
    ),
    _limits AS MATERIALIZED (FROM _dbaudit_recount_limits((SELECT count(*) FROM _probes), test)),
    _unlimited AS (SELECT d, 0 AS floor FROM _limits),
    _decoys AS (SELECT s.vals FROM query_table(sent) s WHERE s.kind <> 'real'),
    _counted AS (FROM _dbaudit_far_counts('_claims', '_probes', '_limits')),
    _of_decoys AS (FROM _dbaudit_far_counts('_decoys', '_probes', '_unlimited')),
    _narrow AS MATERIALIZED (FROM _dbaudit_recounted('_counted', '_of_decoys', '_limits')),
    _again AS MATERIALIZED (FROM _probes SEMI JOIN _dbaudit_doubted('_narrow', returned, test) USING (row_number)),
    _inner_limits AS (FROM _dbaudit_band_limits('_again', test, -1)),
    _inside AS (FROM _dbaudit_far_counts('_claims', '_again', '_inner_limits')),
    _outer_limits AS (FROM _dbaudit_band_limits('_again', test, 1)),
    _outside AS (FROM _dbaudit_far_counts('_claims', '_again', '_outer_limits'))
    FROM _dbaudit_widened('_narrow', '_inside', '_outside');

-- Whether a count shows that a claim about `threshold` is wrong, whichever way the provider's distances rounded.
CREATE OR REPLACE MACRO _dbaudit_refutes(counted, claim, threshold, rounds) AS
    CASE WHEN claim THEN if(rounds, counted.far_most, counted.far) < threshold
         WHEN NOT claim THEN if(rounds, counted.far_least, counted.far) >= threshold END;

-- (code, row_number, id, tag, detail, far, far_most): a row for each thing learnt. Two codes are no fault: `outlier`, an
-- outlier of the original table, and `borderline`, a claim that differs from the owner's count only by rounding.
-- A row that is claimed to be strict, and has no count, had that claim confirmed or, at level decoys, trusted.
CREATE OR REPLACE MACRO _dbaudit_outlier_evidence(sent, returned, counts, test) AS TABLE
    WITH _answered AS MATERIALIZED (
        SELECT r.row_number, count(*) AS copies, bool_or(r.strict) AS strict, min(_dbaudit_text(r.altered)) AS altered
        FROM query_table(returned) r WHERE r.row_number IS NOT NULL GROUP BY ALL
    ), _judged AS (
        SELECT s.row_number, s.id, s.tag::VARCHAR AS tag, n.far, n.far_most, a.row_number IS NOT NULL AS claimed,
               format('{}{:,} rows are farther than d; ', if(n.far = n.floor AND n.floor > 0, 'at most ', ''), n.far) AS seen,
               seen || format('an outlier needs {:,}', t.min_far) AS reason,
               [CASE WHEN s.kind = 'far' AND NOT claimed THEN ('missing_decoy', 'it was built as an outlier')
                     WHEN s.kind = 'near' AND claimed THEN ('returned_decoy', 'it was built as an ordinary row')
                     WHEN t.level = 'decoys' THEN NULL
                     WHEN _dbaudit_refutes(n, claimed, t.min_far, t.rounds)
                     THEN (if(claimed, 'false_outlier', 'missing_outlier'), reason)
                     WHEN _dbaudit_refutes(n, a.strict, t.min_far_strict, t.rounds)
                     THEN ('wrong_strict', seen || format('strict needs {:,}', t.min_far_strict))
                     WHEN claimed <> (n.far >= t.min_far) THEN ('borderline', reason) END,
                CASE WHEN a.copies > 1 THEN ('duplicate', format('it is listed {} times', a.copies)) END,
                CASE WHEN a.altered IS NOT NULL THEN ('altered_values', a.altered) END,
                CASE WHEN s.kind = 'real' AND (n.far_real >= t.min_far OR n.row_number IS NULL AND a.strict)
                     THEN ('outlier', '') END]::STRUCT(code VARCHAR, detail VARCHAR)[] AS facts
        FROM query_table(sent) s
        LEFT JOIN _answered a USING (row_number) LEFT JOIN query_table(counts) n USING (row_number), query_table(test) t
        WHERE s.kind = 'far' OR a.row_number IS NOT NULL OR n.row_number IS NOT NULL
    ), _facts AS (
        SELECT unnest(list_filter(facts, lambda f: f IS NOT NULL), recursive := true), row_number, id, tag, far, far_most
        FROM _judged
    ), _foreign AS (
        SELECT coalesce(bool_and(regexp_full_match(r.given, '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}')
                                 AND left(r.given, 8) <> t.prefix) AND count(DISTINCT left(r.given, 8)) = 1
                        AND count(r.given) = count(*), false) AS other_job
        FROM query_table(returned) r, query_table(test) t WHERE t.prefix IS NOT NULL
    )
    SELECT f.* FROM _facts f, _foreign WHERE f.code = 'outlier' OR NOT other_job
    UNION ALL BY NAME
    SELECT CASE WHEN other_job THEN 'wrong_job' WHEN t.prefix IS NULL THEN 'unknown_id' ELSE 'unknown_tag' END AS code,
           if(t.prefix IS NULL, r.given, NULL) AS id, if(t.prefix IS NULL, NULL, r.given) AS tag,
           'no row of the table has it' AS detail
    FROM query_table(returned) r, query_table(test) t, _foreign
    WHERE r.row_number IS NULL;

-- One row, (cause): what most likely went wrong, if all the faults fit one pattern.
CREATE OR REPLACE MACRO _dbaudit_outlier_cause(evidence, returned, test) AS TABLE
    WITH _last AS (
        SELECT max(r.row_number) AS row_number, max(r.given) FILTER (r.row_number IS NOT NULL) AS tag, count(r.row_number) AS rows
        FROM query_table(returned) r
    )
    SELECT CASE
        WHEN bool_and(e.code = 'false_outlier' AND e.far_most >= t.min_far)
        THEN 'Ties were counted as far. A row at exactly d is near.'
        WHEN bool_and(e.code = 'false_outlier' AND e.far = t.min_far - 1)
        THEN 'The threshold is one too low, as when a row is not counted as near itself.'
        WHEN bool_and(e.code = 'missing_outlier' AND e.far = t.min_far)
        THEN 'The threshold is one too high: "more than" was used in place of "at least".'
        WHEN count(*) FILTER (e.code LIKE 'missing%') > 0 AND any_value(l.rows) > 1
             AND count(*) FILTER (e.code NOT LIKE 'missing%') <= 1
             AND bool_and(CASE WHEN e.code LIKE 'missing%' THEN if(t.prefix IS NULL, e.row_number > l.row_number, e.tag > l.tag)
                               ELSE e.code IN ('unknown_tag', 'unknown_id', 'altered_values') END)
        THEN 'The file was cut off, or only the start of the table was mined: every missing row comes after the last one returned.'
        WHEN count(*) > 2 AND bool_and(e.code = 'missing_outlier' AND e.far < t.min_far_strict)
        THEN 'Only the rows that reach min_far_strict were returned. The threshold is min_far.'
        END AS cause
    FROM query_table(evidence) e, query_table(test) t, _last l
    WHERE e.code NOT IN ('outlier', 'borderline');

-- (code, count, at_least, message, cause, examples): a row a kind of fault, and none if the answer is right.
CREATE OR REPLACE MACRO _dbaudit_outlier_findings(evidence, returned, test) AS TABLE
    WITH _codes (rank, code, message) AS (VALUES
        (1, 'wrong_job', 'These tags belong to another job'),
        (2, 'missing_outlier', 'Outliers are missing from the answer'),
        (3, 'false_outlier', 'Ordinary rows were returned as outliers'),
        (4, 'missing_decoy', 'Artificial outliers are missing from the answer'),
        (5, 'returned_decoy', 'Artificial ordinary rows were returned as outliers'),
        (6, 'unknown_tag', 'These tags were never sent'),
        (7, 'unknown_id', 'These ids are not in the table'),
        (8, 'altered_values', 'Rows came back with other values than were sent'),
        (9, 'duplicate', 'Rows are listed more than once'),
        (10, 'wrong_strict', 'The strict column is wrong'),
        (11, 'wrong_score', 'Scores are wrong')
    ), _totals AS (
        SELECT e.code, count(*) AS count,
               min_by({'id': e.id, 'tag': e.tag, 'detail': e.detail}, coalesce(e.row_number, 0), 5) AS examples
        FROM query_table(evidence) e GROUP BY e.code
    )
    SELECT c.code, n.count,
           t.level = 'sampled' AND c.code IN ('missing_outlier', 'false_outlier', 'wrong_strict') AS at_least,
           c.message, w.cause, n.examples
    FROM query_table(test) t LEFT JOIN _totals n ON true LEFT JOIN _codes c USING (code),
         _dbaudit_outlier_cause(evidence, returned, test) w
    WHERE CASE WHEN t.min_far > 0 THEN c.code IS NOT NULL END
    ORDER BY c.rank ASC;

-- The evidence for an answer that was compared with the true outliers. `faults` (code, row_number, detail) has what
-- that showed, and `named` (row_number, id, tag) names the rows. Repeated and unknown rows are found as in any audit.
CREATE OR REPLACE MACRO _dbaudit_compared_evidence(named, returned, faults, test) AS TABLE
    WITH _sent AS (SELECT *, 'real' AS kind FROM query_table(named)),
         _no_counts AS (SELECT 0 AS row_number, 0 AS far, 0 AS far_least, 0 AS far_most, 0 AS far_real, 0 AS floor LIMIT 0),
         _listing AS MATERIALIZED (FROM _dbaudit_outlier_evidence('_sent', returned, '_no_counts', test))
    FROM _listing
    UNION ALL BY NAME
    SELECT f.*, s.id, s.tag::VARCHAR AS tag FROM query_table(faults) f JOIN _sent s USING (row_number)
    WHERE 'wrong_job' NOT IN (SELECT code FROM _listing);
