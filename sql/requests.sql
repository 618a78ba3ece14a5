-- What a provider is told: request.json and README.txt.

-- request.json.
CREATE OR REPLACE MACRO dbaudit_request(job_name) AS TABLE
    SELECT 1 AS format, 'outliers' AS task, j.rows + j.far_decoys + j.near_decoys AS rows,
           dbaudit_sent_names(j.columns) AS columns, j.d, j.min_far, j.min_far_strict
    FROM dbaudit_tagged_job(job_name) j;

-- README.txt, a line a row.
CREATE OR REPLACE MACRO dbaudit_readme(job_name) AS TABLE
    SELECT unnest([
        'Request: distance-based outliers (format 1; request.json has the same figures)',
        '',
        format('data.parquet has {} rows: a text column, tag, and the numeric columns listed in request.json.', r.rows),
        format('Two rows are far apart when the sum of their squared differences, in float64, is above {0} * {0}.', r.d),
        'A row at exactly that distance is near. A row is near itself, and equal rows count separately.',
        '',
        format('Return a table (Parquet or CSV) with the tag of each row that has at least {} far rows.', r.min_far),
        format('You may add a boolean column, strict, that is true where a row has at least {}.', r.min_far_strict),
        'You may also return the rows'' values, unchanged. Return each row once.',
        '',
        'The answer is checked row by row, so mine exactly: do not sample, scale or round.'
    ]) AS line
    FROM dbaudit_request(job_name) r;
