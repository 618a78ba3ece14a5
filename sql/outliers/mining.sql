-- Mining outliers, and saying what makes each one stand out.

-- (i, median)
CREATE OR REPLACE MACRO _dbaudit_medians(points) AS TABLE
    SELECT i, median(value) AS median FROM _dbaudit_by_column(points) GROUP BY i;

-- (row_number, neighbours, rank, deviant_column) for `outlying` (row_number, vals, neighbours). The fewest neighbours rank
-- first and, among equals, the farthest from the columns' `medians`. The deviant column adds most to that distance.
CREATE OR REPLACE MACRO _dbaudit_explained(outlying, medians, cols) AS TABLE
    SELECT row_number, neighbours, row_number() OVER (ORDER BY neighbours ASC, list_sum(gaps) DESC, row_number ASC) AS rank,
           cols[list_position(gaps, list_max(gaps))] AS deviant_column
    FROM (SELECT o.row_number, o.neighbours, list_transform(o.vals, lambda v, i: (v - m.vals[i]) ** 2) AS gaps
          FROM query_table(outlying) o, (SELECT list(x.median ORDER BY x.i ASC) AS vals FROM query_table(medians) x) m)
    ORDER BY row_number ASC;

-- The same, counting the neighbours of `outlying` (row_number, vals) among `points`. `test` is one row, with d.
CREATE OR REPLACE MACRO _dbaudit_explain(points, outlying, test, cols) AS TABLE
    WITH _in_full AS (SELECT t.d, 0 AS floor FROM query_table(test) t),
         _counted AS (
             SELECT o.row_number, o.vals, (SELECT count(*) FROM query_table(points)) - 1 - n.far AS neighbours
             FROM query_table(outlying) o JOIN _dbaudit_far_counts(points, outlying, '_in_full') n USING (row_number)),
         _medians AS (FROM _dbaudit_medians(points))
    FROM _dbaudit_explained('_counted', '_medians', cols);

-- The id, values and `keep` columns of each row with at least ceil(p * rows) rows farther than d, in the source's
-- order. With a NULL p, give `neighbours` or, as a provider, `min_far`.
-- They are the rows that refute the claim "nothing is an outlier". The last five options are in questions.sql.
CREATE OR REPLACE MACRO dbaudit_outliers(
    source, id_name, cols, p := NULL, d := NULL, min_far := NULL, neighbours := NULL, scale := 'none', nulls := 'error', keep := [],
    explain := false, top := NULL, metric := 'euclidean', categories := [], "by" := [], reference := NULL
) AS TABLE
    WITH _raw AS NOT MATERIALIZED (FROM _dbaudit_values(source, id_name, cols)),
    _scaling AS MATERIALIZED (FROM _dbaudit_scaling('_raw', cols, scale, nulls)),
    _table AS MATERIALIZED (
        SELECT row_number, id, vals, false AS claimed FROM _dbaudit_points('_raw', '_scaling')
    ), _test AS MATERIALIZED (
        SELECT _dbaudit_radius(d) AS d,
               CASE WHEN p IS NULL AND min_far BETWEEN 1 AND n.rows THEN min_far::BIGINT
                    ELSE _dbaudit_min_far(p, neighbours, n.rows) END AS min_far,
               0.0::DOUBLE AS risk, NULL::VARCHAR AS coins
        FROM _dbaudit_count_points('_table') n
    ), _outlying AS MATERIALIZED (
        SELECT row_number, id, vals FROM _table SEMI JOIN _dbaudit_disputed('_table', '_test') USING (row_number)
    ),
         _result AS (
             FROM query(
                 'SELECT ' || _dbaudit_commas(list_transform([id_name] || cols || keep::VARCHAR[], lambda c: 't.' || _dbaudit_quote(c)))
                 || if(explain, ', e.* EXCLUDE (row_number)', '')
                 || ' FROM _outlying o JOIN (' || _dbaudit_from(source) || ') t ON _dbaudit_exact(t.' || _dbaudit_quote(id_name) || ') = _dbaudit_exact(o.id)'
                 || if(explain, ' JOIN _dbaudit_explain(''_table'', ''_outlying'', ''_test'', ' || _dbaudit_literals(cols) || ') e ON e.row_number = o.row_number', '')
                 || ' ORDER BY o.row_number ASC')),
         _answered AS (
             FROM _dbaudit_asked_outliers(
                 source, id_name, cols, categories, "by", reference, keep,
                 CASE WHEN top IS NOT NULL THEN ['score', 'rank'] || if(explain, ['deviant_column'], [])
                      WHEN explain THEN ['neighbours', 'rank', 'deviant_column'] || if(neighbours IS NULL, [], ['score']) END,
                 {'p': p::VARCHAR, 'd': d::DOUBLE, 'neighbours': neighbours, 'top': top::VARCHAR, 'metric': metric, 'scale': scale, 'nulls': nulls, 'explain': explain}))
    FROM _dbaudit_gate(if(_dbaudit_is_plain(cols, top, metric, categories, "by", reference), '_result', '_answered'),
                       if(_dbaudit_is_plain(cols, top, metric, categories, "by", reference), ['_scaling', '_test'], []));
