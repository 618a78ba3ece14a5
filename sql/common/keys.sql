-- HMAC-SHA256 (RFC 2104), and the tags and secret draws made from it.

-- A key of up to 64 bytes, xored with a pad byte given in hex. Work it out once, not once a row.
CREATE OR REPLACE MACRO _dbaudit_pad(key, byte) AS
    xor(unhex(rpad(hex(key), 128, '0'))::BIT, unhex(repeat(byte, 64))::BIT)::BLOB;

CREATE OR REPLACE MACRO _dbaudit_padded_hmac(inner_pad, outer_pad, message) AS
    sha256(outer_pad || unhex(sha256(inner_pad || message)));

-- In hex.
CREATE OR REPLACE MACRO _dbaudit_hmac(key, message) AS
    _dbaudit_padded_hmac(_dbaudit_pad(key, '36'), _dbaudit_pad(key, '5c'), message);

-- A number in [0, 1) that only the key's holder can predict. `job` is a row of _dbaudit_job.
CREATE OR REPLACE MACRO _dbaudit_draw(job, label) AS
    ('0x' || left(_dbaudit_padded_hmac(job.inner_pad, job.outer_pad, encode('draw ' || label)), 13))::BIGINT
    / 2 ** 52;

-- The same for one draw a basket, where two SHA-256 calls would dominate. `salt` is a secret made by _dbaudit_hmac.
CREATE OR REPLACE MACRO _dbaudit_quick_draw(salt, label) AS (md5_number_lower(salt || label) >> 12) / 2 ** 52;

-- Numbers as bits, which survive every format that text would not. A sort key is the doubles' bits, rearranged
-- one to one, with -0.0 as 0.0; it is made nine times faster than by casting each to BIT. A test pins the encoding.
CREATE OR REPLACE MACRO _dbaudit_bits(vals) AS create_sort_key(vals, 'ASC NULLS LAST');

-- What to join or group by, for a value of any type. No collation applies to it, even to text inside a struct.
-- A macro with typed parameters could tell text from the rest, but files in DuckDB's older formats cannot store one.
CREATE OR REPLACE MACRO _dbaudit_exact(value) AS CASE WHEN value IS NOT NULL THEN _dbaudit_bits(value) END;

-- A row's tag, in the shape of a UUID: 32 bits of the job's id, so that an answer to another job is known for
-- what it is, then 96 bits of HMAC over the row's row_number, kind and values under the job's own key.
CREATE OR REPLACE MACRO _dbaudit_row_tag(job, row_number, kind, vals) AS
    (job.prefix || left(
        _dbaudit_padded_hmac(job.inner_pad, job.outer_pad, encode(kind || row_number || ':') || _dbaudit_bits(vals)), 24
    ))::UUID;

-- One row, (rows, low, high): a digest of a relation whatever the order of its rows. Digests of parts add up.
CREATE OR REPLACE MACRO _dbaudit_digest(relation) AS TABLE
    SELECT count(*) AS rows, coalesce(sum((number & 18446744073709551615::UHUGEINT)::UBIGINT), 0) AS low,
           coalesce(sum((number >> 64)::UBIGINT), 0) AS high
    FROM (SELECT md5_number(_dbaudit_bits(_row)) AS number FROM query_table(relation) _row);

-- The secret behind a sample order. SQL has no secure generator, so with no ledger there is none and audits are
-- exact. sql/ledger/jobs.sql and sql/outliers/kernels.sql each replace this with a real one.
CREATE OR REPLACE MACRO _dbaudit_coins(digest) AS NULL::VARCHAR;
