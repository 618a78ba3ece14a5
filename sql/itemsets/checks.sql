-- Checking anybody's itemsets, with certainty. sql/rules/checks.sql takes the same steps for rules. `_goal` says which
-- itemsets are wanted, `_claims` is the given answer and `_truth` the right one.

-- {value, decimals, digits}: a number, and how many decimals and significant digits its text has. The .0 of a whole
-- float says nothing of rounding, and neither does the noise after its fourteenth digit.
CREATE OR REPLACE MACRO _dbaudit_written(number) AS list_transform(
    [regexp_extract(if(len(number::VARCHAR) > 15, printf('%.14g', number::DOUBLE), lower(number::VARCHAR)),
                    '(\d*)(?:\.0\b|\.(\d*))?(?:e([+-]?\d+))?$', ['whole', 'fraction', 'power'])],
    lambda part: {
        'value': number::DOUBLE,
        'decimals': if(number::DOUBLE > 0, len(part.fraction) - coalesce(TRY_CAST(part.power AS INT), 0), NULL),
        'digits': if(number::DOUBLE > 0, len(ltrim(part.whole || part.fraction, '0')), NULL)})[1];

-- The relation `listed`: (line, items, consequent, figure, tally, confidence, lift), an answer's rows as they were given.
-- `figure` is a row's support or else its count, and `tally` a count beside a support. A column that it lacks is NULL.
CREATE OR REPLACE MACRO _dbaudit_listed(answer, items_name, consequent_name) AS TABLE
    FROM query(format(
        'SELECT row_number() OVER () AS line, t.{} AS items, {} AS consequent,
                _dbaudit_written(coalesce(t.support::VARCHAR, t."count"::VARCHAR, t.freq::VARCHAR)) AS figure,
                CASE WHEN t.support IS NOT NULL THEN coalesce(t."count"::DOUBLE, t.freq::DOUBLE) END AS tally,
                _dbaudit_written(t.confidence::VARCHAR) AS confidence, _dbaudit_written(t.lift::VARCHAR) AS lift
         FROM ({} UNION ALL BY NAME
               (SELECT NULL AS "count", NULL AS freq, NULL AS support, NULL AS confidence, NULL AS lift LIMIT 0)) t',
        _dbaudit_quote(items_name), coalesce('t.' || _dbaudit_quote(consequent_name), '[]::INTEGER[]'), _dbaudit_from(answer)));

-- The relation `claims`: the rows of `listed` in codes, ascending, with the first item that is in no basket as
-- `unknown`. `names` has the item of each code, and `rules` says whether the rows are rules.
-- The empty itemset and rules with an empty side, which some miners list, claim nothing and are left out.
CREATE OR REPLACE MACRO _dbaudit_claims(listed, names, rules) AS TABLE
    WITH _mentions AS (
        SELECT l.line, false AS right_side, unnest(l.items)::VARCHAR AS text FROM query_table(listed) l
        UNION ALL
        SELECT l.line, true, unnest(l.consequent)::VARCHAR FROM query_table(listed) l
    ), _spellings AS (
        SELECT m.text, n.code
        FROM (SELECT m.text, _dbaudit_item_text(_dbaudit_value_text(m.text, own.item)) AS spelt
              FROM (SELECT DISTINCT _dbaudit_text(text) AS text FROM _mentions) m,
                   (SELECT any_value(x.item) AS item FROM query_table(names) x) own) m
        JOIN query_table(names) n ON _dbaudit_item_text(_dbaudit_value_text(n.item, n.item)) = m.spelt
    ), _sides AS (
        SELECT m.line, _dbaudit_sorted(list_distinct(list(n.code) FILTER (NOT m.right_side))) AS items,
               _dbaudit_sorted(list_distinct(list(n.code) FILTER (m.right_side))) AS consequent,
               min(_dbaudit_text(coalesce(m.text, 'NULL'))) FILTER (n.code IS NULL) AS unknown
        FROM _mentions m LEFT JOIN _spellings n ON n.text = _dbaudit_text(m.text)
        GROUP BY m.line
    )
    SELECT s.line, s.items::INTEGER[] AS items, coalesce(s.consequent, [])::INTEGER[] AS consequent, s.unknown,
           l.figure, l.tally, l.confidence, l.lift
    FROM _sides s JOIN query_table(listed) l USING (line)
    WHERE s.items IS NOT NULL AND (s.consequent IS NOT NULL OR NOT rules);

-- A row for each finding on `answer`, a table with `items` and optionally `count`, `freq` or `support`.
CREATE OR REPLACE MACRO dbaudit_check_itemsets(
    source, basket_name, item_name, answer, min_support := NULL, min_count := NULL, kind := 'all', max_length := NULL
) AS TABLE
    WITH _entries AS MATERIALIZED (FROM _dbaudit_entries(source, basket_name, item_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _coded AS MATERIALIZED (FROM _dbaudit_coded('_entries', '_names')),
         _goal AS MATERIALIZED (FROM _dbaudit_goal('_coded', min_support, min_count, kind, max_length, ${RESULT_LIMIT})),
         _listed AS MATERIALIZED (FROM _dbaudit_listed(answer, 'items', NULL)),
         _claims AS MATERIALIZED (FROM _dbaudit_claims('_listed', '_names', false)),
         _truth AS MATERIALIZED (FROM _dbaudit_true_itemsets('_coded', '_goal')),
         _result AS (FROM _dbaudit_basket_findings('_coded', '_names', '_goal', '_claims', '_truth'))
    FROM _dbaudit_gate('_result', ['_goal']);
