-- Reading the user's table as points, and refusing what has no distance.

CREATE OR REPLACE MACRO dbaudit_is_integer(type_name) AS regexp_full_match(type_name, 'U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER');

CREATE OR REPLACE MACRO dbaudit_is_numeric(type_name) AS
    dbaudit_is_integer(type_name) OR regexp_full_match(type_name, 'FLOAT|DOUBLE|BOOLEAN|DECIMAL\(\d+, ?\d+\)');

CREATE OR REPLACE MACRO dbaudit_number(value, name, row_id) AS
    CASE WHEN NOT dbaudit_is_numeric(typeof(value))
         THEN error(format('dbaudit: column {} is {}, not a number', name, typeof(value)))
         WHEN abs(TRY_CAST(value AS DOUBLE)) < if(dbaudit_is_integer(typeof(value)), 2 ** 53, 1e150)
         THEN TRY_CAST(value AS DOUBLE)
         ELSE error(format('dbaudit: column {} is {} in the row with id {}, which has no exact distance',
                           name, coalesce(value::VARCHAR, 'NULL'), coalesce(row_id::VARCHAR, 'NULL'))) END;

CREATE OR REPLACE MACRO dbaudit_radius(d) AS
    CASE WHEN dbaudit_require(d::DOUBLE BETWEEN 1e-150 AND 1e150, 'd must be a positive number') THEN d::DOUBLE END;

-- A list with `template` filled in for each column, as SQL text.
CREATE OR REPLACE MACRO dbaudit_each(cols, template) AS
    CASE WHEN dbaudit_require(len(cols) > 0 AND len(list_distinct(list_transform(cols, lambda c: lower(c)))) = len(cols),
                              'name at least one column, and none twice')
    THEN '[' || dbaudit_commas(list_transform(cols, lambda c: replace(template, '?', dbaudit_quote(c)))) || ']' END;

-- (nonce, id, vals): the rows numbered from 1, with their values as a list.
CREATE OR REPLACE MACRO dbaudit_points(source, id_name, cols) AS TABLE
    FROM query(
        'SELECT row_number() OVER () AS nonce, t.' || dbaudit_quote(id_name) || ' AS id, ['
        || dbaudit_commas(list_transform(cols, lambda c: format(
            'dbaudit_number(t.{}, {}, t.{})', dbaudit_quote(c), dbaudit_literal(c), dbaudit_quote(id_name))))
        || '] AS vals' || dbaudit_from(source) || ' t');

-- One row, (rows), if the relation `points` has rows and their ids tell them apart.
CREATE OR REPLACE MACRO dbaudit_count_points(points) AS TABLE
    SELECT sum(g.copies)::BIGINT AS rows
    FROM (SELECT t.id, count(*) AS copies FROM query_table(points) t GROUP BY t.id) g
    HAVING dbaudit_require(count(*) > 0, 'the table has no rows')
       AND dbaudit_require(count(g.id) = count(*), 'a row has no id')
       AND dbaudit_require(coalesce(max(g.copies), 1) = 1, 'the id ' || arg_max(g.id, g.copies) || ' is used twice');

-- One row, (rows, types, low, high, whole): the columns' types and ranges, and whether all values are integers.
CREATE OR REPLACE MACRO dbaudit_column_facts(source, cols) AS TABLE
    FROM query(
        'SELECT count(*) AS rows, '
        || dbaudit_each(cols, 'typeof(any_value(t.?))') || ' AS types, '
        || dbaudit_each(cols, 'TRY_CAST(min(t.?) AS DOUBLE)') || ' AS low, '
        || dbaudit_each(cols, 'TRY_CAST(max(t.?) AS DOUBLE)') || ' AS high, list_bool_and('
        || dbaudit_each(cols, 'bool_and(TRY_CAST(t.? AS DOUBLE) = floor(TRY_CAST(t.? AS DOUBLE)))') || ') AS whole'
        || dbaudit_from(source) || ' t');

-- A select list that spreads `vals` over columns called `names`, cast to `types` if given.
CREATE OR REPLACE MACRO dbaudit_spread(names, types) AS
    dbaudit_commas(list_transform(names, lambda c, i: format(
        'vals[{}]::{} AS {}', i,
        CASE WHEN dbaudit_is_numeric((types::VARCHAR[])[i]) THEN (types::VARCHAR[])[i] ELSE 'DOUBLE' END, dbaudit_quote(c))));
