-- Mining outliers, and saying what makes each one stand out.

-- (i, median)
CREATE OR REPLACE MACRO dbaudit_medians(points) AS TABLE
    SELECT i, median(value) AS median FROM dbaudit_by_column(points) GROUP BY i;

-- (nonce, neighbours, rank, deviant_column) for `outlying` (nonce, vals, neighbours). The fewest neighbours rank
-- first and, among equals, the farthest from the columns' `medians`. The deviant column adds most to that distance.
CREATE OR REPLACE MACRO dbaudit_explained(outlying, medians, cols) AS TABLE
    SELECT nonce, neighbours, row_number() OVER (ORDER BY neighbours ASC, list_sum(gaps) DESC, nonce ASC) AS rank,
           cols[list_position(gaps, list_max(gaps))] AS deviant_column
    FROM (SELECT o.nonce, o.neighbours, list_transform(o.vals, lambda v, i: (v - m.vals[i]) ** 2) AS gaps
          FROM query_table(outlying) o, (SELECT list(x.median ORDER BY x.i ASC) AS vals FROM query_table(medians) x) m)
    ORDER BY nonce ASC;

-- The same, counting the neighbours of `outlying` (nonce, vals) among `points`. `test` is one row, with d.
CREATE OR REPLACE MACRO dbaudit_explain(points, outlying, test, cols) AS TABLE
    WITH _in_full AS (SELECT t.d, 0 AS floor FROM query_table(test) t),
         _counted AS (
             SELECT o.nonce, o.vals, (SELECT count(*) FROM query_table(points)) - 1 - n.far AS neighbours
             FROM query_table(outlying) o JOIN dbaudit_far_counts(points, outlying, '_in_full') n USING (nonce)),
         _medians AS (FROM dbaudit_medians(points))
    FROM dbaudit_explained('_counted', '_medians', cols);

-- The id, values and `keep` columns of each row with at least ceil(p * rows) rows farther than d, in the source's
-- order. With a NULL p, give `neighbours` or, as a provider, `min_far`.
-- They are the rows that refute the claim "nothing is an outlier".
CREATE OR REPLACE MACRO dbaudit_outliers(
    source, id_name, cols, p, d, min_far := NULL, neighbours := NULL, scale := 'none', nulls := 'error', keep := [],
    explain := false
) AS TABLE
    WITH _raw AS NOT MATERIALIZED (FROM dbaudit_values(source, id_name, cols)),
    _scaling AS MATERIALIZED (FROM dbaudit_scaling('_raw', cols, scale, nulls)),
    _table AS MATERIALIZED (
        SELECT nonce, id, vals, false AS claimed FROM dbaudit_points('_raw', '_scaling')
    ), _test AS MATERIALIZED (
        SELECT dbaudit_radius(d) AS d,
               CASE WHEN p IS NULL AND min_far BETWEEN 1 AND n.rows THEN min_far::BIGINT
                    ELSE dbaudit_min_far(p, neighbours, n.rows) END AS min_far,
               0.0::DOUBLE AS risk, NULL::VARCHAR AS coins
        FROM dbaudit_count_points('_table') n
    ), _outlying AS MATERIALIZED (
        SELECT nonce, id, vals FROM _table SEMI JOIN dbaudit_disputed('_table', '_test') USING (nonce)
    ),
         _result AS (
             FROM query(
                 'SELECT ' || dbaudit_commas(list_transform([id_name] || cols || keep::VARCHAR[], lambda c: 't.' || dbaudit_quote(c)))
                 || if(explain, ', e.* EXCLUDE (nonce)', '')
                 || ' FROM _outlying o JOIN (' || dbaudit_from(source) || ') t ON dbaudit_exact(t.' || dbaudit_quote(id_name) || ') = dbaudit_exact(o.id)'
                 || if(explain, ' JOIN dbaudit_explain(''_table'', ''_outlying'', ''_test'', ' || dbaudit_literals(cols) || ') e ON e.nonce = o.nonce', '')
                 || ' ORDER BY o.nonce ASC'))
    FROM dbaudit_gate('_result', ['_scaling', '_test']);
