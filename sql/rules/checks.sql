-- Checking anybody's rules, with certainty, by the steps of sql/itemsets/checks.sql. `_goal` says which itemsets are
-- wanted and `_bar` which of their rules. `_claims` is the given answer and `_truth` the right one.

-- A row for each finding on `answer`, a table with `antecedent` and `consequent`, and optionally a count, `confidence`
-- and `lift`.
CREATE OR REPLACE MACRO dbaudit_check_rules(
    source, basket_name, item_name, answer, min_support := NULL, min_count := NULL, min_confidence := NULL,
    single_consequent := false, max_length := NULL
) AS TABLE
    WITH _entries AS MATERIALIZED (FROM _dbaudit_entries(source, basket_name, item_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _coded AS MATERIALIZED (FROM _dbaudit_coded('_entries', '_names')),
         _goal AS MATERIALIZED (FROM _dbaudit_goal('_coded', min_support, min_count, 'all', max_length, ${RESULT_LIMIT})),
         _bar AS MATERIALIZED (FROM _dbaudit_bar(min_confidence, single_consequent, ${RESULT_LIMIT})),
         _listed AS MATERIALIZED (FROM _dbaudit_listed(answer, 'antecedent', 'consequent')),
         _claims AS MATERIALIZED (FROM _dbaudit_claims('_listed', '_names', true)),
         _truth AS MATERIALIZED (
             SELECT antecedent AS items, consequent, count, confidence, lift FROM _dbaudit_coded_rules('_coded', '_goal', '_bar')),
         _result AS (FROM _dbaudit_basket_findings('_coded', '_names', '_goal', '_claims', '_truth', single := single_consequent))
    FROM _dbaudit_gate('_result', ['_goal', '_bar']);
