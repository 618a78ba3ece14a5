-- The padded itemset round trip in the stock DuckDB shell, on the Groceries baskets.
--   dbaudit install groceries.duckdb && mkdir spring && duckdb -bail groceries.duckdb < groceries.sql

-- The file has one basket a line. With a list column, the macros take NULL for the basket column.
CREATE TABLE sales AS
SELECT string_split(unnest(string_split(trim(content, chr(10)), chr(10))), ',') AS items FROM read_text('groceries.csv');

BEGIN;
INSERT INTO dbaudit_jobs FROM dbaudit_plan_itemsets('spring', 'sales', NULL, 'items', min_support := 0.01);
INSERT INTO dbaudit_items FROM dbaudit_map_items('spring', 'sales', NULL, 'items');
INSERT INTO dbaudit_baskets FROM dbaudit_mask('spring', 'sales', NULL, 'items');
COMMIT;

COPY (FROM dbaudit_outbox('spring')) TO 'spring/data.parquet';
COPY (FROM dbaudit_request('spring')) TO 'spring/request.json';
COPY (FROM dbaudit_readme('spring')) TO 'spring/README.txt' (FORMAT csv, HEADER false, QUOTE '');

-- The provider has only the folder.
SET VARIABLE min_count = (SELECT min_count FROM 'spring/request.json');
COPY (FROM dbaudit_itemsets('spring/data.parquet', NULL, 'items', min_count := getvariable('min_count'))) TO 'answer.parquet';

-- The owner audits the answer, records the verdict, and recovers the itemsets in her own names.
CREATE TEMP TABLE answer AS FROM 'answer.parquet';
CREATE TEMP TABLE findings AS FROM dbaudit_verify_itemsets('spring', 'answer');
INSERT INTO dbaudit_verdicts FROM dbaudit_verdict('spring', 'findings', level := 'exact');
FROM dbaudit_assert('findings');

COPY (FROM dbaudit_recover_itemsets('spring', 'answer')) TO 'itemsets.parquet';
