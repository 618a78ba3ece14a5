-- The outlier round trip in the stock DuckDB shell, on the UCI Letter table.
--   dbaudit install letter.duckdb && mkdir march && duckdb -bail letter.duckdb < letter.sql

-- The owner plans a job, takes its snapshot and adds the decoys, all or nothing.
CREATE TABLE letters AS FROM 'letter.parquet';
SET VARIABLE cols = list_transform(range(1, 17), lambda i: 'x' || i);

BEGIN;
INSERT INTO dbaudit_jobs FROM dbaudit_plan_outliers('march', 'letters', getvariable('cols'), 0.8, 15);
INSERT INTO dbaudit_rows FROM dbaudit_tag('march', 'letters', 'id', getvariable('cols'));
INSERT INTO dbaudit_rows FROM dbaudit_decoys('march');
COMMIT;

COPY (FROM dbaudit_outbox('march', getvariable('cols'))) TO 'march/data.parquet';
COPY (FROM dbaudit_request('march')) TO 'march/request.json';
COPY (FROM dbaudit_readme('march')) TO 'march/README.txt' (FORMAT csv, HEADER false, QUOTE '');

-- The provider has only the folder.
SET VARIABLE request = (SELECT r FROM 'march/request.json' r);
COPY (
    SELECT tag
    FROM dbaudit_outliers('march/data.parquet', 'tag', getvariable('request').columns, NULL,
                          getvariable('request').d, min_far := getvariable('request').min_far)
) TO 'answer.parquet';

-- The owner audits the answer, records the verdict, and recovers the outliers of the original table.
CREATE TEMP TABLE answer AS FROM 'answer.parquet';
CREATE TEMP TABLE findings AS FROM dbaudit_verify_outliers('march', 'answer');
INSERT INTO dbaudit_verdicts FROM dbaudit_verdict('march', 'findings');
FROM dbaudit_assert('findings');

COPY (FROM dbaudit_recover_outliers('march', 'answer', getvariable('cols'))) TO 'outliers.csv';
