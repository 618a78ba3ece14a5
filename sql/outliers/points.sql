-- Reading the user's table as points, and refusing what has no distance.

CREATE OR REPLACE MACRO _dbaudit_is_integer(type_name) AS regexp_full_match(type_name, 'U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER');

CREATE OR REPLACE MACRO _dbaudit_is_numeric(type_name) AS
    _dbaudit_is_integer(type_name) OR regexp_full_match(type_name, 'FLOAT|DOUBLE|BOOLEAN|DECIMAL\(\d+, ?\d+\)');

-- An id or an item from an answer, as the source would spell it. `own` is any value of the source's type.
-- Integers and decimals are compared as text, so that no cast can round one into another; pandas writes 7 as 7.0, and
-- R writes 100000 as 1e+05. Floats and times, which each tool spells in its own way, are cast.
CREATE OR REPLACE MACRO _dbaudit_value_text(value, own) AS _dbaudit_text(CASE
    WHEN typeof(own) IN ('FLOAT', 'DOUBLE') AND TRY_CAST(value::VARCHAR AS DOUBLE) = 0 THEN '0.0'  -- SQLite has no -0.0
    WHEN typeof(own) = 'VARCHAR' OR typeof(value) = typeof(own) AND typeof(own) NOT LIKE 'DECIMAL%' THEN value::VARCHAR
    WHEN _dbaudit_is_integer(typeof(own)) OR typeof(own) LIKE 'DECIMAL%' THEN regexp_replace(
        CASE WHEN contains(lower(value::VARCHAR), 'e')
                  AND TRY_CAST(TRY(cast_to_type(value::VARCHAR, own))::VARCHAR AS DOUBLE) = TRY_CAST(value::VARCHAR AS DOUBLE)
             THEN TRY(cast_to_type(value::VARCHAR, own))::VARCHAR ELSE trim(value::VARCHAR) END,
        '^(-?\d+)\.0*$|^(-?\d+\.\d*[1-9])0*$', '\1\2')
    ELSE coalesce(TRY(cast_to_type(value::VARCHAR, own))::VARCHAR, value::VARCHAR) END);

CREATE OR REPLACE MACRO _dbaudit_present(value) AS nullif(TRY_CAST(value AS DOUBLE), 'nan'::DOUBLE);

-- A value as a DOUBLE, with NULL for NaN.
CREATE OR REPLACE MACRO _dbaudit_number(value, name, row_id) AS
    CASE WHEN NOT _dbaudit_is_numeric(typeof(value))
         THEN error(format('dbaudit: column {} is {}, not a number{}', name, typeof(value),
                           if(typeof(value) LIKE '%]', '; to mine its lists, give its bare name in place of a list of columns', '')))
         WHEN abs(TRY_CAST(value AS DOUBLE)) < if(_dbaudit_is_integer(typeof(value)), 2 ** 53, 1e150)
         THEN TRY_CAST(value AS DOUBLE)
         WHEN NOT isnan(TRY_CAST(value AS DOUBLE))
         THEN error(format('dbaudit: column {} is {} in the row with id {}, which has no exact distance',
                           name, value::VARCHAR, coalesce(row_id::VARCHAR, 'NULL'))) END;

CREATE OR REPLACE MACRO _dbaudit_radius(d) AS
    CASE WHEN dbaudit_require(d::DOUBLE BETWEEN 1e-150 AND 1e150, 'd must be a positive number') THEN d::DOUBLE END;

-- The far rows that make an outlier: a share `p` of all rows, or so many that under `neighbours` others are near.
CREATE OR REPLACE MACRO _dbaudit_min_far(p, neighbours, rows) AS
    CASE WHEN neighbours IS NULL THEN _dbaudit_at_least(_dbaudit_fraction(p, 'p'), rows)
         WHEN dbaudit_require(p IS NULL AND neighbours % 1 = 0 AND neighbours BETWEEN 1 AND rows - 1,
                              'neighbours takes the place of p, and must be a whole number from 1 to ' || rows - 1)
         THEN _dbaudit_far_rows_needed(rows, neighbours)::BIGINT END;

-- A list with `template` filled in for each column, as SQL text.
CREATE OR REPLACE MACRO _dbaudit_each(cols, template) AS
    CASE WHEN dbaudit_require(len(cols) > 0 AND len(list_distinct(list_transform(cols, lambda c: lower(c)))) = len(cols),
                              'name at least one column, and none twice')
    THEN '[' || _dbaudit_commas(list_transform(cols, lambda c: replace(template, '?', _dbaudit_quote(c)))) || ']' END;

-- (id, vals, kept): each row's values as a list, NULL where one is missing, and the columns `keep` as text.
CREATE OR REPLACE MACRO _dbaudit_values(source, id_name, cols, keep := []) AS TABLE
    FROM query(
        'SELECT ' || coalesce('t.' || _dbaudit_quote(id_name), 'NULL') || ' AS id, ['
        || _dbaudit_commas(list_transform(cols, lambda c: format(
            '_dbaudit_number(t.{}, {}, {})', _dbaudit_quote(c), _dbaudit_literal(c), coalesce('t.' || _dbaudit_quote(id_name), 'NULL'))))
        || '] AS vals, ' || CASE WHEN len(keep) = 0 THEN 'NULL::VARCHAR[]' ELSE _dbaudit_each(keep::VARCHAR[], 't.?::VARCHAR') END
        || ' AS kept' || _dbaudit_from(source) || ' t');

-- One row, (rows), if the relation `points` has rows and their ids tell them apart.
CREATE OR REPLACE MACRO _dbaudit_count_points(points) AS TABLE
    SELECT sum(g.copies)::BIGINT AS rows
    FROM (SELECT any_value(t.id) AS id, count(*) AS copies FROM query_table(points) t GROUP BY _dbaudit_exact(t.id)) g
    HAVING dbaudit_require(count(*) > 0, 'the table has no rows')
       AND dbaudit_require(count(g.id) = count(*), 'a row has no id')
       AND dbaudit_require(coalesce(max(g.copies), 1) = 1, 'the id ' || arg_max(g.id, g.copies) || ' is used twice');

-- (i, value): each value of the relation `points` with the number of its column.
CREATE OR REPLACE MACRO _dbaudit_by_column(points) AS TABLE
    SELECT generate_subscripts(t.vals, 1) AS i, _dbaudit_present(unnest(t.vals)) AS value FROM query_table(points) t;

-- One row, (low, high, whole): each column's least and greatest value, and whether all values are integers.
CREATE OR REPLACE MACRO _dbaudit_ranges(points) AS TABLE
    SELECT list(low ORDER BY i ASC) AS low, list(high ORDER BY i ASC) AS high, bool_and(whole) AS whole
    FROM (SELECT i, min(value) AS low, max(value) AS high, bool_and(value = floor(value)) AS whole
          FROM _dbaudit_by_column(points) GROUP BY i);

-- One row, (types): the type of each of the columns `cols` of the user's table. There is none if it has no rows.
CREATE OR REPLACE MACRO _dbaudit_types(source, cols) AS TABLE
    FROM query('SELECT ' || CASE WHEN len(cols) = 0 THEN '[]::VARCHAR[]' ELSE _dbaudit_each(cols::VARCHAR[], 'typeof(t.?)') END
               || ' AS types' || _dbaudit_from(source) || ' t LIMIT 1');

CREATE OR REPLACE MACRO _dbaudit_are_float32(types) AS list_bool_and(list_transform(types, lambda each: each = 'FLOAT'));

-- A select list that spreads `vals` over columns called `names`, cast to `types` if given.
CREATE OR REPLACE MACRO _dbaudit_spread(names, types) AS
    _dbaudit_commas(list_transform(names, lambda c, i: format(
        'vals[{}]::{} AS {}', i,
        CASE WHEN _dbaudit_is_numeric((types::VARCHAR[])[i]) THEN (types::VARCHAR[])[i] ELSE 'DOUBLE' END, _dbaudit_quote(c))));
