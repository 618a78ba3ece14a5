-- Artificial outliers (far decoys) and non-outliers (near decoys): propose many, count, keep those that hold.

-- The largest magnitude that a numeric type holds exactly.
CREATE OR REPLACE MACRO _dbaudit_type_limit(type_name) AS
    CASE WHEN type_name LIKE 'DECIMAL%'
         THEN 10 ** (least(regexp_extract(type_name, '\((\d+)', 1)::INT, 15) - regexp_extract(type_name, '(\d+)\)', 1)::INT) - 1
         ELSE coalesce(MAP {
             'BOOLEAN': 1, 'TINYINT': 127, 'UTINYINT': 255, 'SMALLINT': 32767, 'USMALLINT': 65535,
             'INTEGER': 2 ** 31 - 1, 'UINTEGER': 2 ** 32 - 1, 'FLOAT': 1e38, 'DOUBLE': 1e149
         }[type_name], 2 ** 53 - 1) END;

-- A value as a column with this type and this many decimals (NULL: any number) would hold it.
CREATE OR REPLACE MACRO _dbaudit_snap(value, type_name, decimals) AS
    CASE WHEN type_name = 'FLOAT' THEN coalesce(round(value, decimals), value)::FLOAT::DOUBLE
         ELSE coalesce(round(value, decimals), value) END + 0.0::DOUBLE;

-- The secret draws behind each candidate. `seed` and `other` are row_numbers of real rows.
CREATE OR REPLACE MACRO _dbaudit_decoy_draws(job_name) AS TABLE
    SELECT n.row_number, CASE WHEN n.row_number < j.decoys_wanted THEN 'far' ELSE 'near' END AS kind,
           1 + floor(_dbaudit_draw(j, 'seed ' || n.row_number) * j.rows)::BIGINT AS seed,
           1 + floor(_dbaudit_draw(j, 'other ' || n.row_number) * j.rows)::BIGINT AS other,
           _dbaudit_draw(j, 'length ' || n.row_number) AS length, _dbaudit_draw(j, 'side ' || n.row_number) AS side,
           _dbaudit_draw(j, 'column ' || n.row_number) AS first_column, _dbaudit_draw(j, 'k ' || n.row_number) AS k
    FROM _dbaudit_outlier_job(job_name) j, unnest(range(4 * j.decoys_wanted)) n(row_number);

-- (row_number, kind, vals), each made from a seed row drawn in secret.
-- A near candidate is a close tuple: its seed, moved at most d / 4 towards another row, which keeps it in range.
-- A far candidate lies outside the expanded hypercube: in k columns it passes the table's range by over d / sqrt(k).
CREATE OR REPLACE MACRO _dbaudit_decoy_candidates(job_name) AS TABLE
    WITH _job AS MATERIALIZED (
        FROM _dbaudit_outlier_job(job_name) j
        WHERE dbaudit_require(j.far_decoys + j.near_decoys = 0, 'job ' || job_name || ' already has its decoys')
    ), _draws AS MATERIALIZED (
        FROM _dbaudit_decoy_draws(job_name)
    ), _seeds AS MATERIALIZED (
        SELECT r.row_number, r.vals FROM dbaudit_rows r
        WHERE r.job = _dbaudit_text(job_name) AND r.row_number IN (SELECT unnest([seed, other]) FROM _draws)
    ), _precision AS (
        SELECT c.i, j.types[c.i] AS type_name,
               min(c.decimals) FILTER (c.fits) AS decimals
        FROM _job j, (
            SELECT v.i, n.decimals, bool_and(_dbaudit_snap(v.value, j.types[v.i], n.decimals) = v.value) AS fits
            FROM (SELECT DISTINCT * FROM (SELECT unnest(vals) AS value, generate_subscripts(vals, 1) AS i FROM _seeds)) v,
                 (SELECT range::INT AS decimals FROM range(10)) n, _job j
            GROUP BY ALL) c
        GROUP BY ALL
    ), _columns AS MATERIALIZED (
        SELECT c.*, j.d, j.low[c.i] AS low, j.high[c.i] AS high, coalesce(0.1 ** c.decimals, 0) AS step,
               j.high[c.i] + 2.1 * j.d + step <= _dbaudit_type_limit(c.type_name) AS room_above,
               j.low[c.i] < 0 AND 2.1 * j.d + step - j.low[c.i] <= _dbaudit_type_limit(c.type_name) AS room_below
        FROM _precision c, _job j
    ), _roomy AS MATERIALIZED (
        -- One row of lists, which the lambda below indexes. A row for each cell would need sorting back into lists.
        SELECT any_value(d) AS d, max(choice) AS choices, list(type_name ORDER BY i ASC) AS types,
               list(decimals ORDER BY i ASC) AS decimals, list(low ORDER BY i ASC) AS low, list(high ORDER BY i ASC) AS high,
               list(step ORDER BY i ASC) AS step, list(room_above ORDER BY i ASC) AS room_above,
               list(room_below ORDER BY i ASC) AS room_below, list(if(room_above OR room_below, choice, NULL) ORDER BY i ASC) AS choice
        FROM (SELECT *, count(*) FILTER (room_above OR room_below) OVER (ORDER BY i ASC) AS choice FROM _columns)
    ), _moves AS (
        SELECT w.*, s.vals AS seed_vals, o.vals AS other_vals, list_distance(s.vals, o.vals) AS apart,
               1 + floor(w.k * least(c.choices, 3)) AS pushed, c.d / sqrt(pushed) * (1.05 + w.length) AS push,
               floor(w.first_column * c.choices)::BIGINT AS turn
        FROM _draws w JOIN _seeds s ON s.row_number = w.seed JOIN _seeds o ON o.row_number = w.other, _roomy c
        WHERE w.kind = 'near' OR c.choices > 0
    ), _moved AS (
        SELECT w.row_number, w.kind, CASE WHEN w.kind = 'near'
            THEN list_transform(w.seed_vals, lambda here, i: here + (w.other_vals[i] - here) * w.length / 4 * c.d / greatest(w.apart, c.d))
            ELSE list_transform(w.seed_vals, lambda here, i: CASE
                WHEN coalesce((c.choice[i] + w.turn) % c.choices >= w.pushed, true) THEN here
                WHEN c.room_below[i] AND (w.side < 0.5 OR NOT c.room_above[i]) THEN c.low[i] - (w.push + c.step[i])
                ELSE c.high[i] + (w.push + c.step[i]) END) END AS vals
        FROM _moves w, _roomy c
    )
    SELECT m.row_number, m.kind, list_transform(m.vals, lambda value, i: _dbaudit_snap(value, c.types[i], c.decimals[i])) AS vals
    FROM _moved m, _roomy c;

-- One row, (d, floor), for counting the candidates. A near one at the floor has room for every decoy there can be.
CREATE OR REPLACE MACRO _dbaudit_decoy_limits(job_name) AS TABLE
    SELECT j.d, greatest(j.min_far - 2 * j.decoys_wanted, 0) AS floor FROM _dbaudit_outlier_job(job_name) j;

-- Rows for dbaudit_rows: the candidates whose status holds in the final table however a provider rounds.
-- `counts` has their far counts among the real rows. More rows cannot lower a count, so a far decoy that reaches
-- min_far there stays an outlier. With m decoys of each kind, a near one gains at most 2m - 1 far rows, so it stays
-- ordinary if it was short by 2m. The roomiest are ranked first, which finds the largest such m.
CREATE OR REPLACE MACRO _dbaudit_confirm_decoys(job_name, candidates, counts) AS TABLE
    WITH _planned AS MATERIALIZED (
        FROM _dbaudit_outlier_job(job_name)
    ), _ranked AS (
        SELECT c.kind, c.vals, j.min_far - n.far_most AS room, j.decoys_wanted,
               row_number() OVER (PARTITION BY c.kind ORDER BY if(c.kind = 'near', n.far_most, 0) ASC, c.row_number ASC) AS rank
        FROM query_table(candidates) c JOIN query_table(counts) n USING (row_number), _planned j
        WHERE c.kind = 'near' OR n.far_least >= j.min_far
    ), _kept AS (
        SELECT kind, vals, row_number() OVER (ORDER BY kind ASC, rank ASC) AS place
        FROM _ranked
        WHERE rank <= (SELECT count(*) FROM _ranked WHERE kind = 'near' AND room >= 2 * rank AND rank <= decoys_wanted)
    )
    SELECT job_name AS job, j.rows + k.place AS row_number, k.kind, NULL::VARCHAR AS id,
           _dbaudit_row_tag(j, (j.rows + k.place), k.kind, k.vals) AS tag, k.vals,
           NULL::DOUBLE[] AS original, NULL::VARCHAR[] AS kept, NULL::VARCHAR AS header
    FROM _kept k, _planned j
    ORDER BY k.place ASC;

-- A job's decoys, for dbaudit_rows.
CREATE OR REPLACE MACRO dbaudit_decoys(job_name) AS TABLE
    WITH _candidates AS MATERIALIZED (FROM _dbaudit_decoy_candidates(job_name)),
         _limits AS MATERIALIZED (FROM _dbaudit_decoy_limits(job_name)),
         _real AS (SELECT r.vals FROM dbaudit_rows r WHERE r.job = _dbaudit_text(job_name)),
         _counts AS MATERIALIZED (FROM _dbaudit_far_counts('_real', '_candidates', '_limits')),
         _whole AS (FROM _dbaudit_tagged_job(job_name)),
         _result AS (FROM _dbaudit_confirm_decoys(job_name, '_candidates', '_counts'))
    FROM _dbaudit_gate('_result', ['_whole', '_limits', '_candidates']);
