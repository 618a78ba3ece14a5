-- Quoting, argument checks and exact thresholds.
--
-- Macro parameters and CTE names shadow the user's columns and tables without a word. So the user's columns are
-- named only inside query(), and every CTE starts with an underscore. A parameter described as "a relation" is
-- the name of a table, view or CTE.

CREATE OR REPLACE MACRO dbaudit_quote(name) AS '"' || replace(name, '"', '""') || '"';

CREATE OR REPLACE MACRO dbaudit_literal(text) AS '''' || replace(text, '''', '''''') || '''';

CREATE OR REPLACE MACRO dbaudit_from(source) AS ' FROM query_table(' || dbaudit_literal(source) || ')';

CREATE OR REPLACE MACRO dbaudit_commas(parts) AS list_aggregate(parts, 'string_agg', ', ');

CREATE OR REPLACE MACRO dbaudit_literals(texts) AS '[' || dbaudit_commas(list_transform(texts, lambda t: dbaudit_literal(t))) || ']';

-- True, or an error with the message. NULL does not pass.
CREATE OR REPLACE MACRO dbaudit_require(ok, message) AS CASE WHEN ok THEN true ELSE error('dbaudit: ' || message) END;

-- The value, if it lies strictly between 0 and 1.
CREATE OR REPLACE MACRO dbaudit_fraction(value, name) AS
    CASE WHEN dbaudit_require(value > 0 AND value < 1, name || ' must lie between 0 and 1') THEN value END;

-- ceil(share * total), with the share read as the decimal it prints as: 0.07 of 100 is 7, not 8.
CREATE OR REPLACE MACRO dbaudit_at_least(share, total) AS
    greatest(ceil(share::VARCHAR::DECIMAL(38, 24) * total::BIGINT)::BIGINT, 1);

-- "1 row", "1,200 rows".
CREATE OR REPLACE MACRO dbaudit_plural(amount, noun) AS
    format('{:,} {}{}', amount::BIGINT, noun, CASE WHEN amount = 1 THEN '' ELSE 's' END);

-- One row, if the relation `findings` is empty. Otherwise an error that lists them.
CREATE OR REPLACE MACRO dbaudit_assert(findings) AS TABLE
    SELECT dbaudit_require(
        count(*) = 0, 'the answer is rejected: ' || string_agg(f.code || ' (' || f.count || ')', ', ' ORDER BY f.code)
    ) AS accepted
    FROM query_table(findings) f;
