-- Preparing values for distances: filling or dropping gaps, and scaling. `raw` is a relation from _dbaudit_values.

-- (i, fill, mean, deviation, quartiles) for each number i among `cells` (i, value), once its gaps are filled.
CREATE OR REPLACE MACRO _dbaudit_cell_statistics(cells, scale, nulls) AS TABLE
    WITH _columns AS MATERIALIZED (
        -- Squares of tiny values vanish, so deviations are taken in a `unit` near the largest value. It is a power
        -- of two, by which division is exact.
        SELECT i, median(value) FILTER (nulls = 'median') AS fill,
               2 ** floor(log2(greatest(max(abs(value)), 1e-300))) AS unit
        FROM query_table(cells) GROUP BY i
    )
    SELECT i, any_value(fill) AS fill, avg(value) AS mean, stddev_pop(value / unit) * any_value(unit) AS deviation,
           quantile_cont(value, [0.25, 0.5, 0.75]) FILTER (scale = 'robust') AS quartiles
    FROM (SELECT i, f.fill, f.unit, coalesce(c.value, f.fill) AS value FROM query_table(cells) c JOIN _columns f USING (i))
    GROUP BY i;

-- The same for each column. There are no rows if nothing is to be done.
CREATE OR REPLACE MACRO _dbaudit_column_statistics(raw, scale, nulls) AS TABLE
    WITH _used AS NOT MATERIALIZED (
        SELECT t.vals FROM query_table(raw) t
        WHERE (scale <> 'none' OR nulls = 'median') AND (nulls <> 'drop' OR list_count(t.vals) = len(t.vals))
    ), _cells AS NOT MATERIALIZED (FROM _dbaudit_by_column('_used'))
    FROM _dbaudit_cell_statistics('_cells', scale, nulls);

-- The order of a parallel sum moves its last bits. Twelve digits hide that, and stay far inside the rounding band.
CREATE OR REPLACE MACRO _dbaudit_steady(x) AS printf('%.12g', x)::DOUBLE;

-- One row, the relation `scaling`: (columns, method, gaps, fill, centre, spread). The last three are lists, or NULL
-- if values stay as they are. A column with no interquartile range is scaled by its standard deviation.
CREATE OR REPLACE MACRO _dbaudit_scaling_of(statistics, cols, scale, nulls) AS TABLE
    SELECT cols AS columns, scale AS method, nulls AS gaps, list(s.fill ORDER BY s.i ASC) AS fill,
           list(_dbaudit_steady(CASE scale WHEN 'standard' THEN s.mean WHEN 'robust' THEN s.quartiles[2] ELSE 0 END) ORDER BY s.i ASC) AS centre,
           list(_dbaudit_steady(coalesce(nullif(s.quartiles[3] - s.quartiles[1], 0),
                                        nullif(if(scale = 'none', 0, s.deviation), 0), 1)) ORDER BY s.i ASC) AS spread
    FROM query_table(statistics) s
    HAVING dbaudit_require(count(s.mean) = count(*), 'column ' || cols[min(s.i) FILTER (s.mean IS NULL)] || ' has no value at all');

CREATE OR REPLACE MACRO _dbaudit_scaling(raw, cols, scale, nulls) AS TABLE
    WITH _statistics AS (FROM _dbaudit_column_statistics(raw, scale, nulls))
    FROM _dbaudit_scaling_of('_statistics', cols, scale, nulls)
    WHERE dbaudit_require(_dbaudit_text(scale) IN ('none', 'standard', 'robust'), 'scale must be none, standard or robust')
      AND dbaudit_require(_dbaudit_text(nulls) IN ('error', 'drop', 'median'), 'nulls must be error, drop or median');

CREATE OR REPLACE MACRO _dbaudit_scaled(vals, scaling) AS
    CASE WHEN scaling.spread IS NULL THEN vals
         ELSE list_transform(vals, lambda v, i: _dbaudit_scaled_value(coalesce(v, scaling.fill[i]), scaling.centre[i], scaling.spread[i])) END;

-- (row_number, id, vals, original, kept): the rows to mine, numbered from 1. `original` is NULL if `vals` are unchanged.
CREATE OR REPLACE MACRO _dbaudit_points(raw, scaling) AS TABLE
    SELECT row_number() OVER () AS row_number, t.id, _dbaudit_scaled(t.vals, s) AS vals,
           CASE WHEN s.spread IS NOT NULL THEN t.vals END AS original, t.kept
    FROM query_table(raw) t, query_table(scaling) s
    WHERE CASE WHEN list_count(t.vals) = len(t.vals) OR s.gaps = 'median' THEN true WHEN s.gaps = 'drop' THEN false
               ELSE error(format('dbaudit: column {} is NULL or NaN in the row with id {}; set nulls to drop or median',
                                 s.columns[list_position(t.vals, NULL)], coalesce(t.id::VARCHAR, 'NULL'))) END;

-- (id) of the rows that are left out for a gap.
CREATE OR REPLACE MACRO _dbaudit_dropped(raw, scaling) AS TABLE
    SELECT t.id FROM query_table(raw) t, (SELECT 1 FROM query_table(scaling) s WHERE s.gaps = 'drop')
    WHERE list_count(t.vals) < len(t.vals);

-- The same for the user's table: the rows that `nulls := 'drop'` leaves out, and that no audit then covers.
CREATE OR REPLACE MACRO dbaudit_not_audited(source, id_name, cols) AS TABLE
    WITH _raw AS (FROM _dbaudit_values(source, id_name, cols)), _dropping AS (SELECT 'drop' AS gaps),
         _result AS (FROM _dbaudit_dropped('_raw', '_dropping'))
    FROM _dbaudit_gate('_result');

-- (name, share): each column's share of the squared distance between rows, whose mean is twice the sum of the variances.
CREATE OR REPLACE MACRO dbaudit_shares(source, cols, scale := 'none', nulls := 'error') AS TABLE
    WITH _raw AS NOT MATERIALIZED (FROM _dbaudit_values(source, NULL, cols)),
         _scaling AS MATERIALIZED (FROM _dbaudit_scaling('_raw', cols, scale, nulls)),
         _table AS (FROM _dbaudit_points('_raw', '_scaling')),
         _result AS (
             SELECT cols[i] AS name, round(coalesce(variance / nullif(sum(variance) OVER (), 0), 0), 4) AS share
             FROM (SELECT i, (deviation / nullif(max(deviation) OVER (), 0)) ** 2 AS variance
                   FROM _dbaudit_column_statistics('_table', 'standard', 'error'))
             ORDER BY i ASC)
    FROM _dbaudit_gate('_result', ['_scaling']);
