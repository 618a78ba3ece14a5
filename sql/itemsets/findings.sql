-- From claims to findings, for itemsets and rules alike. An itemset is a rule with an empty consequent.
-- The relations that these macros pass on:
--   coded      the baskets, with a number (a code) for each item
--   names      the item of each code
--   goal       one row that says which itemsets are wanted, from _dbaudit_goal
--   claims     the given answer, from _dbaudit_claims: (line, items, consequent, unknown, figure, tally, confidence, lift)
--   truth      the right answer: (items, consequent, count, confidence, lift)
--   recounted  how many baskets hold each claim that is not in `truth`: (items, count)
--   evidence   a row for each fault, from _dbaudit_basket_evidence
-- A figure is a count, a fraction or a percentage. A tally is a count that stands beside one. Figures, confidences and
-- lifts are from _dbaudit_written.

CREATE OR REPLACE MACRO _dbaudit_true_itemsets(coded, goal) AS TABLE
    SELECT f.items, []::INTEGER[] AS consequent, f.count, NULL::DOUBLE AS confidence, NULL::DOUBLE AS lift
    FROM _dbaudit_frequent(coded, goal) f;

-- (items) of the claims that are not in `truth`. Their counts say what is wrong with them.
CREATE OR REPLACE MACRO _dbaudit_strays(claims, truth) AS TABLE
    SELECT DISTINCT _dbaudit_sorted(list_distinct(c.items || c.consequent)) AS items
    FROM (FROM query_table(claims) WHERE unknown IS NULL) c ANTI JOIN query_table(truth) USING (items, consequent);

-- An aggregate: the most decimals, and the most significant digits, that any of a column's numbers is written with.
CREATE OR REPLACE MACRO _dbaudit_precision(x) AS {'decimals': max(x.decimals), 'digits': max(x.digits)};

-- Whether `given` can be `truth`, rounded as its column is or held in a float32. Nobody rounds to whole numbers unless
-- they are percentages, so any other column of whole numbers must be right to two decimals.
CREATE OR REPLACE MACRO _dbaudit_agrees(given, truth, written, is_percent) AS coalesce(
    isfinite(given) AND abs(given - truth) <= 1.2e-7 * truth + 0.5 * CASE WHEN coalesce(written.decimals, 0) <= 0 AND NOT is_percent THEN 0.01
        ELSE greatest(0.1 ** greatest(written.decimals, 0),
                      10 ** (floor(log10(greatest(given, 1e-300))) + 1 - greatest(written.digits, 2))) END,
    false);

-- (line, items, consequent, count, code, detail): what is wrong with each claim, and which truths nobody claims.
-- `unit` is count, fraction, percent, or NULL to go by the figures' look. If they then look wrong but would all be
-- right in another unit, that is an error, not a finding. `single` allows only one item in a consequent.
-- `judged` is the length up to which `truth` is complete; longer claims are not in it.
CREATE OR REPLACE MACRO _dbaudit_basket_evidence(recounted, goal, claims, truth, unit, single, judged) AS TABLE
    WITH _style AS MATERIALIZED (
        SELECT count(c.figure.value) > 0 AS figures, count(c.tally) > 0 AS tallies,
               count(c.confidence.value) > 0 AS confidences, count(c.lift.value) > 0 AS lifts,
               _dbaudit_precision(c.figure) AS figure, _dbaudit_precision(c.lift) AS lift,
               _dbaudit_precision(c.confidence) AS confidence, if(median(c.confidence.value) > 1, 100, 1) AS confidence_scale,
               coalesce(unit, CASE
                   WHEN min(c.figure.value) = 1 AND max(c.figure.value) = 1 AND (SELECT min_count FROM query_table(goal)) > 1
                   THEN 'fraction'
                   WHEN avg((c.figure.value % 1 = 0 AND c.figure.value > 1)::INT) > 0.5 OR bool_and(c.figure.value % 1 = 0) THEN 'count'
                   WHEN avg((c.figure.value > 1)::INT) > 0 AND max(c.figure.value) <= 100 THEN 'percent'
                   ELSE 'fraction' END) AS taken
        FROM query_table(claims) c
    ), _pairs AS MATERIALIZED (
        SELECT c.line, items, consequent, c.figure.value AS figure, c.tally, t.count, t.confidence, t.lift,
               c.confidence.value AS claimed_confidence, c.lift.value AS claimed_lift,
               c.line > min(c.line) OVER (PARTITION BY items, consequent) AS repeated,
               {'count': coalesce(c.figure.value = t.count, false),
                'fraction': _dbaudit_agrees(c.figure.value, t.count / g.total::DOUBLE, s.figure, false),
                'percent': _dbaudit_agrees(c.figure.value, 100 * t.count / g.total::DOUBLE, s.figure, true)} AS fits
        FROM (FROM query_table(claims) WHERE unknown IS NULL) c FULL JOIN query_table(truth) t USING (items, consequent),
             query_table(goal) g, _style s
    ), _unit AS MATERIALIZED (
        SELECT s.taken FROM _style s, (
            SELECT list_filter([if(bool_and(fits.count), 'count', NULL), if(bool_and(fits.fraction), 'fraction', NULL),
                                if(bool_and(fits.percent), 'percent', NULL)], lambda u: u IS NOT NULL) AS fitting
            FROM _pairs WHERE line IS NOT NULL AND count IS NOT NULL)
        WHERE dbaudit_require(
            unit IS NOT NULL OR len(fitting) = 0 OR list_contains(fitting, s.taken),
            format('the supports look like a {} but fit as a {}; say which they are with --support-as', s.taken, fitting[1]))
    ), _judged AS (
        SELECT p.line, p.items, p.consequent, coalesce(p.count, r.count) AS count, len(p.items) + len(p.consequent) AS length,
               CASE WHEN p.line IS NULL THEN ('missing', 'it is in ' || _dbaudit_plural(p.count, 'basket'))
                    WHEN p.repeated THEN ('duplicate', 'it is listed again in row ' || p.line)
                    WHEN r.count < g.min_count
                    THEN ('not_frequent', format('it is in {}, and needs {:,}', _dbaudit_plural(r.count, 'basket'), g.min_count))
                    WHEN length > g.max_length OR single AND len(p.consequent) > 1 THEN ('too_long', 'it is beyond the cap')
                    WHEN length > judged THEN NULL
                    WHEN p.count IS NULL AND len(p.consequent) > 0 THEN ('not_confident', 'it is no rule at this confidence')
                    WHEN p.count IS NULL THEN ('not_' || g.kind, 'it has a superset that rules it out')
                    WHEN s.figures AND NOT CASE u.taken WHEN 'count' THEN p.fits.count WHEN 'fraction' THEN p.fits.fraction
                                                        ELSE p.fits.percent END
                    THEN ('wrong_count', format('it is in {:,} of {:,} baskets, and the answer gives the {} {}', p.count, g.total,
                                                u.taken, coalesce(printf('%.15g', p.figure), 'NULL')))
                    WHEN s.tallies AND p.tally IS DISTINCT FROM p.count
                    THEN ('wrong_count', format('it is in {:,} of {:,} baskets, and the answer gives the count {}', p.count, g.total,
                                                coalesce(printf('%.15g', p.tally), 'NULL')))
                    WHEN s.confidences AND p.confidence IS NOT NULL
                         AND NOT _dbaudit_agrees(p.claimed_confidence, p.confidence * s.confidence_scale, s.confidence, s.confidence_scale > 1)
                    THEN ('wrong_measure', concat('its confidence is ', p.confidence, ', not ', p.claimed_confidence))
                    WHEN s.lifts AND p.lift IS NOT NULL AND NOT _dbaudit_agrees(p.claimed_lift, p.lift, s.lift, false)
                    THEN ('wrong_measure', concat('its lift is ', p.lift, ', not ', p.claimed_lift))
               END::STRUCT(code VARCHAR, detail VARCHAR) AS fault
        FROM _pairs p LEFT JOIN query_table(recounted) r
             ON r.items = CASE WHEN p.count IS NULL THEN _dbaudit_sorted(list_distinct(p.items || p.consequent)) END,
             query_table(goal) g, _style s, _unit u
    )
    SELECT line, items, consequent, count, fault.code, fault.detail FROM _judged WHERE fault IS NOT NULL
    UNION ALL
    SELECT c.line, NULL, NULL, NULL, 'unknown_item', format('row {} has the item {}', c.line, left(c.unknown, 80))
    FROM query_table(claims) c WHERE c.unknown IS NOT NULL;

-- One row, (cause): what most likely went wrong, if all the faults fit one pattern.
CREATE OR REPLACE MACRO _dbaudit_basket_cause(goal, claims, truth, evidence) AS TABLE
    WITH _faults AS MATERIALIZED (
        SELECT bool_and(e.code = 'missing') AS only_missing, bool_and(e.code = 'not_frequent') AS only_rare, count(*) AS faults,
               min(e.count) AS rarest, max(e.count) AS commonest, min(len(e.items) + len(e.consequent)) AS shortest,
               min(len(e.consequent)) AS shortest_consequent
        FROM query_table(evidence) e
    ), _given AS MATERIALIZED (
        SELECT t.* FROM query_table(truth) t SEMI JOIN query_table(claims) USING (items, consequent)
        WHERE (SELECT only_missing FROM _faults)
    ), _held AS MATERIALIZED (
        SELECT count(*) AS size, min(count) AS rarest, max(len(items) + len(consequent)) AS longest,
               max(len(consequent)) AS longest_consequent
        FROM _given
    ), _to_compare AS MATERIALIZED (
        SELECT t.items, t.count FROM query_table(truth) t, query_table(goal) g, _faults f, _held h
        WHERE f.only_missing AND g.kind = 'all' AND h.longest_consequent = 0 AND f.shortest < h.longest
          AND (f.faults > 1 OR h.size < 1000)
    ), _shape AS (
        SELECT bool_and(c.closed = (v.items IS NOT NULL)) AS closed, bool_and(c.maximal = (v.items IS NOT NULL)) AS maximal
        FROM _dbaudit_condense('_to_compare') c LEFT JOIN _given v USING (items)
    )
    SELECT CASE
        WHEN f.only_rare AND f.rarest = g.min_count - 1 THEN 'The threshold was rounded down, or is one too low.'
        WHEN NOT f.only_missing OR h.size = 0 THEN NULL
        WHEN s.maximal THEN 'Only the maximal itemsets were returned.'
        WHEN s.closed THEN 'Only the closed itemsets were returned.'
        WHEN f.shortest_consequent > 1 AND h.longest_consequent = 1 THEN 'Only rules with a single consequent were returned.'
        WHEN f.shortest > h.longest THEN format('The miner has a length cap of {} items.', h.longest)
        WHEN f.commonest = g.min_count AND h.rarest > g.min_count
        THEN 'The threshold was rounded up, or "more than" was used in place of "at least".'
        WHEN f.commonest < h.rarest THEN format('The threshold was too high: about {:,} in place of {:,}.', h.rarest, g.min_count)
        END AS cause
    FROM _faults f, _held h, _shape s, query_table(goal) g;

-- (code, count, at_least, message, cause, examples): a row a kind of fault, and none if the answer is right.
-- `job` says that the answer is to an outsourced job, so that its items are tokens.
CREATE OR REPLACE MACRO _dbaudit_recounted_findings(
    recounted, names, goal, claims, truth, unit := NULL, single := false, judged := ${NO_CAP}, job := false
) AS TABLE
    WITH _evidence AS MATERIALIZED (
        FROM _dbaudit_basket_evidence(recounted, goal, claims, truth, unit, single, judged)
    ), _foreign AS (
        SELECT job AND coalesce(bool_and(regexp_full_match(coalesce(c.unknown, ''), '\d{7,8}')), false) AS other_job
        FROM query_table(claims) c
    ), _codes (rank, code, message) AS (VALUES
        (1, 'wrong_job', 'These tokens belong to another job'),
        (2, 'missing', 'Results are missing from the answer'),
        (3, 'not_frequent', 'These are in too few baskets'),
        (4, 'not_closed', 'These are frequent but not closed'),
        (5, 'not_maximal', 'These are frequent but not maximal'),
        (6, 'not_confident', 'These rules are frequent but fall short of the confidence'),
        (7, 'too_long', 'These have more items than were asked for'),
        (8, 'wrong_count', 'These have the wrong count'),
        (9, 'wrong_measure', 'These rules have the wrong confidence or lift'),
        (10, 'unknown_item', 'These have an item that is in no basket'),
        (11, 'duplicate', 'These are listed more than once')
    ), _totals AS (
        SELECT if(other_job, 'wrong_job', e.code) AS code, count(*) AS count,
               min_by(e, (coalesce(e.line, 0), len(e.items) + len(e.consequent), -e.count, e.items), 5) AS examples
        FROM _evidence e, _foreign WHERE NOT other_job OR e.code = 'unknown_item' GROUP BY 1
    )
    SELECT n.code, n.count, judged < ${NO_CAP} AS at_least, c.message, w.cause,
           list_transform(n.examples, lambda e: {
               'items': _dbaudit_decode(e.items, b.items),
               'consequent': _dbaudit_decode(nullif(e.consequent, []), b.items), 'detail': e.detail}) AS examples
    FROM _totals n LEFT JOIN _codes c USING (code), _dbaudit_codebook(names) b,
         _dbaudit_basket_cause(goal, claims, truth, '_evidence') w
    ORDER BY c.rank ASC;

-- The same, recounting in the baskets `coded`.
CREATE OR REPLACE MACRO _dbaudit_basket_findings(coded, names, goal, claims, truth, single := false, job := false) AS TABLE
    WITH _strays AS MATERIALIZED (FROM _dbaudit_strays(claims, truth)),
         _recounted AS MATERIALIZED (FROM _dbaudit_supports(coded, '_strays'))
    FROM _dbaudit_recounted_findings('_recounted', names, goal, claims, truth, single := single, job := job);
