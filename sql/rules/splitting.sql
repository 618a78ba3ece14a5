-- Splitting frequent itemsets into rules. `register` puts a kernel in the place of _dbaudit_split.

-- The relation `bar`: one row, (confidence, single, most), that says which rules are wanted. `confidence` is the least
-- that a rule may have, as the text of a decimal. `single` allows only one item in a consequent. `most` is the number
-- of rules past which a kernel refuses the result.
CREATE OR REPLACE MACRO _dbaudit_bar(min_confidence, single, most) AS TABLE
    SELECT min_confidence::VARCHAR AS confidence, single::BOOLEAN AS single, most::BIGINT AS most
    WHERE dbaudit_require(min_confidence::DOUBLE BETWEEN 0 AND 1, 'min_confidence must be at least 0 and at most 1');

-- (antecedent, consequent, count, antecedent_count, consequent_count): the rules that `bar` asks for. `frequent` is a
-- relation (items, count) of itemsets, which must hold every subset of each.
CREATE OR REPLACE MACRO _dbaudit_split(frequent, bar) AS TABLE
    WITH _cuts AS (
        SELECT f.items, f.count, b.confidence::DECIMAL(38, 24) AS confidence,
               unnest(CASE WHEN b.single THEN list_transform(range(len(f.items)), lambda i: 1 << i)
                           ELSE range(1, (1 << len(f.items)) - 1) END) AS mask
        FROM query_table(frequent) f, query_table(bar) b WHERE len(f.items) > 1
    ), _sides AS (
        SELECT list_filter(items, lambda c, i: mask >> (i - 1) & 1 = 0) AS antecedent,
               list_filter(items, lambda c, i: mask >> (i - 1) & 1 = 1) AS consequent, count, confidence
        FROM _cuts
    )
    SELECT s.antecedent, s.consequent, s.count, a.count AS antecedent_count, c.count AS consequent_count
    FROM _sides s JOIN query_table(frequent) a ON a.items = s.antecedent JOIN query_table(frequent) c ON c.items = s.consequent
    WHERE s.count >= s.confidence * a.count;
