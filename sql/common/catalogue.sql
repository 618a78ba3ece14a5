-- (name, signature, stock_shell, purpose, example): the macros meant for users. Run in order, the examples work on
-- tables readings (id, x, y) and sales (basket, item).
CREATE OR REPLACE MACRO dbaudit_catalogue() AS TABLE
    WITH _listed (name, purpose, example) AS (VALUES
        ('dbaudit_outliers', 'Mine outliers', $$CREATE TABLE outliers AS FROM dbaudit_outliers('readings', 'id', ['x', 'y'], 0.9, 5)$$),
        ('dbaudit_shares', 'Each column''s share of the distance', $$FROM dbaudit_shares('readings', ['x', 'y'], scale := 'robust')$$),
        ('dbaudit_suggest', 'Choose p and d', $$FROM dbaudit_suggest('readings', ['x', 'y'], 10)$$),
        ('dbaudit_not_audited', 'The rows that a NULL leaves out', $$FROM dbaudit_not_audited('readings', 'id', ['x', 'y'])$$),
        ('dbaudit_check_outliers', 'Audit a list of ids', $$FROM dbaudit_check_outliers('readings', 'id', ['x', 'y'], 'outliers', 0.9, 5)$$),
        ('dbaudit_lists', 'Baskets as lists, less some items', $$FROM dbaudit_lists('sales', 'basket', 'item', ignore := ['soap'])$$),
        ('dbaudit_profile', 'Statistics and oddities of baskets', $$FROM dbaudit_profile('sales', 'basket', 'item')$$),
        ('dbaudit_result_sizes', 'Result sizes by threshold', $$FROM dbaudit_result_sizes('sales', 'basket', 'item')$$),
        ('dbaudit_itemsets', 'Mine itemsets', $$CREATE TABLE itemsets AS FROM dbaudit_itemsets('sales', 'basket', 'item', min_count := 20)$$),
        ('dbaudit_labels', 'Each item''s commonest name', $$CREATE TABLE labels AS FROM dbaudit_labels('sales', 'item', 'item')$$),
        ('dbaudit_labelled', 'Add names to a result', $$FROM dbaudit_labelled('itemsets', 'labels')$$),
        ('dbaudit_check_itemsets', 'Audit itemsets', $$FROM dbaudit_check_itemsets('sales', 'basket', 'item', 'itemsets', min_count := 20)$$),
        ('dbaudit_rules', 'Mine rules', $$CREATE TABLE rules AS FROM dbaudit_rules('sales', 'basket', 'item', min_count := 20, min_confidence := 0.6)$$),
        ('dbaudit_rules_from_itemsets', 'Turn itemsets into rules', $$FROM dbaudit_rules_from_itemsets('itemsets', 0.6)$$),
        ('dbaudit_check_rules', 'Audit rules', $$FROM dbaudit_check_rules('sales', 'basket', 'item', 'rules', min_count := 20, min_confidence := 0.6)$$),
        ('dbaudit_hide', 'Hide rules', $$FROM dbaudit_hide('sales', 'basket', 'item', 'rules', min_count := 20, min_confidence := 0.6, method := 'wsda')$$),
        ('dbaudit_plan_outliers', 'Plan an outlier job', $$INSERT INTO dbaudit_jobs FROM dbaudit_plan_outliers('march', 'readings', ['x', 'y'], 0.9, 5)$$),
        ('dbaudit_tag', 'Take its snapshot', $$INSERT INTO dbaudit_rows FROM dbaudit_tag('march', 'readings', 'id', ['x', 'y'])$$),
        ('dbaudit_decoys', 'Add its decoys', $$INSERT INTO dbaudit_rows FROM dbaudit_decoys('march')$$),
        ('dbaudit_plan_itemsets', 'Plan an itemset job', $$INSERT INTO dbaudit_jobs FROM dbaudit_plan_itemsets('spring', 'sales', 'basket', 'item', min_count := 20)$$),
        ('dbaudit_map_items', 'Map its items', $$INSERT INTO dbaudit_items FROM dbaudit_map_items('spring', 'sales', 'basket', 'item')$$),
        ('dbaudit_mask', 'Mask its baskets', $$INSERT INTO dbaudit_baskets FROM dbaudit_mask('spring', 'sales', 'basket', 'item')$$),
        ('dbaudit_exposure', 'Measure re-identification', $$FROM dbaudit_exposure('spring', noise := 0.2)$$),
        ('dbaudit_outbox', 'The data to send', $$CREATE TABLE answer AS SELECT tag FROM dbaudit_outbox('march', ['x', 'y']) WHERE x > 25$$),
        ('dbaudit_request', 'request.json', $$FROM dbaudit_request('march')$$),
        ('dbaudit_readme', 'README.txt', $$FROM dbaudit_readme('march')$$),
        ('dbaudit_verify_outliers', 'Audit an outlier job', $$CREATE TABLE findings AS FROM dbaudit_verify_outliers('march', 'answer')$$),
        ('dbaudit_recover_outliers', 'Its result', $$FROM dbaudit_recover_outliers('march', 'answer', ['x', 'y'], repair := true)$$),
        ('dbaudit_verify_itemsets', 'Audit an itemset job', $$FROM dbaudit_verify_itemsets('spring', 'itemsets')$$),
        ('dbaudit_recover_itemsets', 'Its result', $$FROM dbaudit_recover_itemsets('spring', 'itemsets', repair := true)$$),
        ('dbaudit_verdict', 'Record a verdict', $$INSERT INTO dbaudit_verdicts FROM dbaudit_verdict('march', 'findings')$$),
        ('dbaudit_assert', 'Raise on any finding', $$WITH f AS (FROM dbaudit_check_itemsets('sales', 'basket', 'item', 'itemsets', min_count := 20)) FROM dbaudit_assert('f')$$),
        ('dbaudit_job_list', 'List the jobs', $$FROM dbaudit_job_list()$$),
        ('dbaudit_old_jobs', 'The jobs to prune', $$FROM dbaudit_old_jobs(INTERVAL 30 DAY)$$),
        ('dbaudit_require', 'Raise unless a condition holds', $$SELECT dbaudit_require(count(*) > 0, 'there are no sales') FROM sales$$),
        ('dbaudit_version', 'The release that made the macros', $$SELECT dbaudit_version()$$),
        ('dbaudit_catalogue', 'This list', $$FROM dbaudit_catalogue()$$)
    )
    SELECT l.name,
           (SELECT string_agg(DISTINCT l.name || '(' || coalesce(_dbaudit_commas(f.parameters), '') || ')', ' or ')
            FROM duckdb_functions() f WHERE f.function_name = l.name) AS signature,
           l.name NOT IN ('dbaudit_hide', 'dbaudit_exposure', 'dbaudit_suggest', 'dbaudit_result_sizes') AS stock_shell, l.purpose, l.example
    FROM (SELECT *, row_number() OVER () AS place FROM _listed) l ORDER BY l.place ASC;
