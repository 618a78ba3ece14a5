-- The id and values of each row with at least ceil(p * rows) rows farther than d, in the source's order.
-- A provider, who is sent the whole number, gives `min_far` and a NULL p.
-- They are the rows that refute the claim "nothing is an outlier".
CREATE OR REPLACE MACRO dbaudit_outliers(source, id_name, cols, p, d, min_far := NULL) AS TABLE
    WITH _table AS MATERIALIZED (
        SELECT *, false AS claimed FROM dbaudit_points(source, id_name, cols)
    ), _test AS MATERIALIZED (
        SELECT dbaudit_radius(d) AS d,
               CASE WHEN p IS NULL AND min_far BETWEEN 1 AND n.rows THEN min_far::BIGINT
                    ELSE dbaudit_at_least(dbaudit_fraction(p, 'p'), n.rows) END AS min_far,
               0.0::DOUBLE AS risk, NULL::VARCHAR AS coins
        FROM dbaudit_count_points('_table') n
    ), _outlying AS MATERIALIZED (
        -- The outer join makes the checks in _test run even when there are no rows.
        SELECT t.nonce, t.id
        FROM _test l LEFT JOIN (FROM _table SEMI JOIN dbaudit_disputed('_table', '_test') USING (nonce)) t ON l.min_far > 0
    )
    FROM query(
        'SELECT ' || dbaudit_commas(list_transform([id_name] || cols, lambda c: 't.' || dbaudit_quote(c)))
        || ' FROM _outlying o JOIN (' || dbaudit_from(source) || ') t ON t.' || dbaudit_quote(id_name)
        || ' = o.id ORDER BY o.nonce');
