-- The options top, metric, categories, by and reference, and columns of lists. They have no plain SQL form, so the
-- rows go to the Python functions, which `register` puts in the place of this stand-in.
CREATE OR REPLACE MACRO _dbaudit_question_kernel(step, points, others, answer, options) AS
    error('dbaudit: top, metric, categories, by, reference and list columns need dbaudit shell or dbaudit.register')::VARCHAR[];

-- `cols` as a list. A bare name stands for one column of lists.
CREATE OR REPLACE MACRO _dbaudit_column_list(cols) AS coalesce(TRY_CAST(cols AS VARCHAR[]), [cols::VARCHAR]);

CREATE OR REPLACE MACRO _dbaudit_is_plain(cols, top, metric, categories, "by", reference) AS
    typeof(cols) <> 'VARCHAR' AND top IS NULL AND _dbaudit_text(metric) = 'euclidean' AND reference IS NULL
    AND len(categories) + len("by") = 0;

-- A query for (line, id, vals, labels, types, shown): each row with a list of numbers for each of `cols`, the columns
-- `labels` as text, and the columns `shown` as they are.
CREATE OR REPLACE MACRO _dbaudit_asked_rows(source, id_name, cols, labels, shown) AS format(
    'SELECT row_number() OVER () AS line, {} AS id, [{}]::DOUBLE[][] AS vals, [{}]::VARCHAR[] AS labels,
            [{}]::VARCHAR[] AS types, struct_pack({}) AS shown {} t',
    coalesce('t.' || _dbaudit_quote(id_name), 'row_number() OVER ()'),
    coalesce(_dbaudit_commas(list_transform(cols, lambda c: format(
        'CASE WHEN typeof(t.{0}) LIKE ''%]'' THEN TRY_CAST(t.{0} AS DOUBLE[]) ELSE [_dbaudit_number(t.{0}, {1}, NULL)] END',
        _dbaudit_quote(c), _dbaudit_literal(c)))), ''),
    coalesce(_dbaudit_commas(list_transform(labels, lambda c: 't.' || _dbaudit_quote(c) || '::VARCHAR')), ''),
    coalesce(_dbaudit_commas(list_transform(cols, lambda c: 'typeof(t.' || _dbaudit_quote(c) || ')')), ''),
    coalesce(_dbaudit_commas(list_transform(shown::VARCHAR[], lambda c: _dbaudit_quote(c) || ' := t.' || _dbaudit_quote(c))), 'nothing := 0'),
    _dbaudit_from(source));

-- (found): the rows that a `step` of Python gives, as JSON. `points` is a relation from _dbaudit_asked_rows, `answer`
-- is one with (id, score), and `keywords` is a struct.
CREATE OR REPLACE MACRO _dbaudit_ask(step, points, answer, cols, categories, "by", reference, keywords) AS TABLE
    WITH _others AS (
        FROM query(if(reference IS NULL, 'SELECT 0 AS line, NULL::DOUBLE[][] AS vals, NULL::VARCHAR[] AS labels, NULL::VARCHAR[] AS types LIMIT 0',
                      _dbaudit_asked_rows(reference, NULL, _dbaudit_column_list(cols), categories::VARCHAR[] || "by"::VARCHAR[], []))))
    SELECT unnest(_dbaudit_question_kernel(step, t.rows, o.rows, a.rows, to_json({
               'columns': _dbaudit_column_list(cols), 'types': t.types, 'other_types': o.types, 'has_reference': reference IS NOT NULL,
               'categories': categories::VARCHAR[], 'by': "by"::VARCHAR[], 'keywords': keywords})::VARCHAR)) AS found
    FROM (SELECT list({'line': x.line, 'id': _dbaudit_value_text(x.id, x.id), 'vals': x.vals, 'labels': x.labels}) AS rows, any_value(x.types) AS types
          FROM query_table(points) x) t,
         (SELECT list({'line': x.line, 'id': '', 'vals': x.vals, 'labels': x.labels}) AS rows, any_value(x.types) AS types FROM _others x) o,
         (SELECT list({'id': x.id::VARCHAR, 'score': x.score::VARCHAR}) AS rows FROM query_table(answer) x) a;

CREATE OR REPLACE MACRO _dbaudit_no_answer() AS TABLE SELECT '' AS id, '' AS score LIMIT 0;

CREATE OR REPLACE MACRO _dbaudit_asked_outliers(source, id_name, cols, categories, "by", reference, keep, added, keywords) AS TABLE
    WITH _asked AS MATERIALIZED (
             FROM query(_dbaudit_asked_rows(source, id_name, _dbaudit_column_list(cols), categories::VARCHAR[] || "by"::VARCHAR[],
                                            [id_name] || coalesce(TRY_CAST(cols AS VARCHAR[]), []) || categories::VARCHAR[] || "by"::VARCHAR[] || keep::VARCHAR[]))),
         _none AS (FROM _dbaudit_no_answer()),
         _found AS MATERIALIZED (
             SELECT unnest(from_json(found, '{"place": "BIGINT", "line": "BIGINT", "neighbours": "BIGINT", "score": "DOUBLE",
                                              "rank": "BIGINT", "deviant_column": "VARCHAR"}'))
             FROM _dbaudit_ask('mine', '_asked', '_none', cols, categories, "by", reference, keywords))
    FROM query('SELECT unnest(t.shown)' || coalesce(', ' || _dbaudit_commas(list_transform(added::VARCHAR[], lambda c: 'f.' || c)), '')
               || ' FROM _found f JOIN _asked t USING (line) ORDER BY f.place ASC');

-- The answer's column `score` is checked if it has one.
CREATE OR REPLACE MACRO _dbaudit_asked_findings(source, id_name, cols, answer, categories, "by", reference, keywords) AS TABLE
    WITH _asked AS MATERIALIZED (
             FROM query(_dbaudit_asked_rows(source, id_name, _dbaudit_column_list(cols), categories::VARCHAR[] || "by"::VARCHAR[], []))),
         _stated AS (FROM query('SELECT t.' || _dbaudit_quote(id_name) || ' AS id, t.score FROM (' || _dbaudit_from(answer)
                                || ' UNION ALL BY NAME (SELECT NULL AS score LIMIT 0)) t')),
         _spelt AS (SELECT _dbaudit_value_text(a.id, own.id) AS id, a.score FROM _stated a, (SELECT any_value(id) AS id FROM _asked) own)
    SELECT unnest(from_json(found, '{"code": "VARCHAR", "count": "BIGINT", "at_least": "BOOLEAN", "message": "VARCHAR", "cause": "VARCHAR",
                                     "examples": [{"id": "VARCHAR", "tag": "VARCHAR", "detail": "VARCHAR"}]}'))
    FROM _dbaudit_ask('check', '_asked', '_spelt', cols, categories, "by", reference, keywords);

CREATE OR REPLACE MACRO _dbaudit_asked_suggestions(source, cols, categories, "by", reference, keywords) AS TABLE
    WITH _asked AS (FROM query(_dbaudit_asked_rows(source, NULL, _dbaudit_column_list(cols), categories::VARCHAR[] || "by"::VARCHAR[], []))),
         _none AS (FROM _dbaudit_no_answer())
    SELECT unnest(from_json(found, '{"p": "DOUBLE", "neighbours": "BIGINT", "d": "DOUBLE", "outliers": "BIGINT"}'))
    FROM _dbaudit_ask('suggest', '_asked', '_none', cols, categories, "by", reference, keywords);
