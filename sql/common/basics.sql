-- Quoting, argument checks and exact thresholds.
--
-- Macro parameters and CTE names shadow the user's columns and tables without a word. So the user's columns are
-- named only inside query(), and every CTE starts with an underscore. A parameter described as "a relation" is
-- the name of a table, view or CTE.
--
-- Macros run under the caller's settings, and no result may depend on those. So every ORDER BY states its direction,
-- lists are sorted by _dbaudit_sorted, every `/` has a DOUBLE on one side and never a zero on the right, and text that
-- comes from the user is compared through _dbaudit_text or _dbaudit_exact.

-- A value as text that equals only the very same characters, whatever the collation of its column or connection.
CREATE OR REPLACE MACRO _dbaudit_text(value) AS value::VARCHAR COLLATE "binary";

CREATE OR REPLACE MACRO _dbaudit_sorted(numbers) AS list_sort(numbers, 'ASC', 'NULLS LAST');

CREATE OR REPLACE MACRO _dbaudit_quote(name) AS '"' || replace(name, '"', '""') || '"';

CREATE OR REPLACE MACRO _dbaudit_literal(text) AS '''' || replace(text, '''', '''''') || '''';

CREATE OR REPLACE MACRO _dbaudit_from(source) AS ' FROM query_table(' || _dbaudit_literal(source) || ')';

CREATE OR REPLACE MACRO _dbaudit_commas(parts) AS list_aggregate(parts, 'string_agg', ', ');

CREATE OR REPLACE MACRO _dbaudit_literals(texts) AS '[' || _dbaudit_commas(list_transform(texts, lambda t: _dbaudit_literal(t))) || ']';

-- The release of dbaudit that made these macros.
CREATE OR REPLACE MACRO dbaudit_version() AS ${VERSION};

-- True, or an error with the message. NULL does not pass.
CREATE OR REPLACE MACRO dbaudit_require(ok, message) AS CASE WHEN ok THEN true ELSE error('dbaudit: ' || message) END;

-- The value, if it lies strictly between 0 and 1.
CREATE OR REPLACE MACRO _dbaudit_fraction(value, name) AS
    CASE WHEN dbaudit_require(value > 0 AND value < 1, name || ' must lie between 0 and 1') THEN value END;

-- ceil(share * total), with the share read as the decimal it prints as: 0.07 of 100 is 7, not 8.
CREATE OR REPLACE MACRO _dbaudit_at_least(share, total) AS
    greatest(_dbaudit_share_of(replace(share::VARCHAR::DECIMAL(38, 24)::VARCHAR, '.', '')::HUGEINT,
                               1_000_000_000_000_000_000_000_000, total::BIGINT)::BIGINT, 1);

-- "1 row", "1,200 rows".
CREATE OR REPLACE MACRO _dbaudit_plural(amount, noun) AS
    format('{:,} {}{}', amount::BIGINT, noun, CASE WHEN amount = 1 THEN '' ELSE 's' END);

-- The rows of the relation `result` in their order, once all of it and all of the relations named in `checks` have
-- been computed. Every public macro that can raise an error ends in this. Otherwise the optimizer would drop a check
-- along with a column, a row or a branch that the caller's query does not need.
-- A positional join reads its right side in full, and its left side even if the right is empty. The unnest needs
-- every column of both, and no filter or statistic passes through it.
CREATE OR REPLACE MACRO _dbaudit_gate(result, checks := []) AS TABLE
    SELECT unnest(_passed) FROM (
        SELECT unnest(CASE WHEN _whole_row IS NOT NULL AND coalesce(_checked, '') <> 'never' THEN [_whole_row] END) AS _passed
        FROM query('SELECT concat(' || _dbaudit_commas([''''''] || list_transform(checks::VARCHAR[], lambda c:
                       '(SELECT bit_xor(hash(_check))' || _dbaudit_from(c) || ' _check)')) || ') AS _checked')
        POSITIONAL JOIN (SELECT _whole_row FROM query_table(result) _whole_row));

-- One row, if the relation `findings` is empty. Otherwise an error that lists them.
CREATE OR REPLACE MACRO dbaudit_assert(findings) AS TABLE
    WITH _result AS (
             SELECT dbaudit_require(
                 count(*) = 0, 'the answer is rejected: ' || string_agg(f.code || ' (' || f.count || ')', ', ' ORDER BY f.code ASC)
             ) AS accepted
             FROM query_table(findings) f)
    FROM _dbaudit_gate('_result');
