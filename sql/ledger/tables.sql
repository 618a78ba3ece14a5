-- The ledger's tables, format ${LEDGER_FORMAT}. Whoever can read them holds the jobs' secrets.
-- Column names are quoted so that the setting preserve_identifier_case cannot change them.

-- One row: the format, and the key from which jobs planned in SQL derive theirs.
CREATE TABLE IF NOT EXISTS dbaudit_ledger ("format" INTEGER NOT NULL, "key" BLOB NOT NULL);

CREATE SEQUENCE IF NOT EXISTS dbaudit_serial;

CREATE TABLE IF NOT EXISTS dbaudit_jobs (
    "name" VARCHAR PRIMARY KEY,
    "id" VARCHAR NOT NULL,
    "task" VARCHAR NOT NULL,
    "created" TIMESTAMP NOT NULL,  -- UTC
    "key" BLOB NOT NULL,
    "spec" VARCHAR NOT NULL        -- JSON: the Spec of dbaudit/ledger/spec.py
);

-- The snapshot of an outlier job: every row that was sent.
CREATE TABLE IF NOT EXISTS dbaudit_rows (
    "job" VARCHAR NOT NULL,
    "row_number" BIGINT NOT NULL,       -- 1, 2, ... in the source's order, then the others
    "kind" VARCHAR NOT NULL,       -- real, reference, or a decoy: far or near
    "id" VARCHAR,
    "tag" UUID NOT NULL,
    "vals" DOUBLE[] NOT NULL,      -- as sent
    "original" DOUBLE[],           -- before filling and scaling, if the job does either
    "kept" VARCHAR[],              -- the columns carried into the result, then the parts of an id of several columns
    "header" VARCHAR               -- on the first row only, JSON: those columns' names and types, and the ids dropped
);

-- The item map of an itemset job: an item stands for all the tokens of its rows. Tokens are consecutive.
CREATE TABLE IF NOT EXISTS dbaudit_items (
    "job" VARCHAR NOT NULL,
    "token" INTEGER NOT NULL,
    "kind" VARCHAR NOT NULL,       -- own (the item's alone), shared, or fake (no item's)
    "item" VARCHAR,
    "code" INTEGER,                -- the item's rank among the source's items
    "padding" BIGINT NOT NULL,     -- how many fake baskets hold the token
    "label" VARCHAR                -- the item's name in the owner's result
);

-- The snapshot of an itemset job: every basket that was sent.
CREATE TABLE IF NOT EXISTS dbaudit_baskets (
    "job" VARCHAR NOT NULL,
    "fake" BOOLEAN NOT NULL,
    "items" INTEGER[] NOT NULL     -- tokens, ascending
);

CREATE TABLE IF NOT EXISTS dbaudit_verdicts (
    "job" VARCHAR NOT NULL,
    "checked" TIMESTAMP NOT NULL,  -- UTC
    "verdict" VARCHAR NOT NULL,    -- accepted or rejected
    "level" VARCHAR NOT NULL,
    "findings" VARCHAR NOT NULL    -- JSON: the count of each code
);
