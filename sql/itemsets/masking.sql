-- Masking baskets, and taking the mask off the provider's itemsets.

-- The tokens that the items with these codes stand for, some maybe repeated. `lists` is the row of _dbaudit_item_lists.
CREATE OR REPLACE MACRO _dbaudit_own_tokens(codes, lists) AS
    list_filter(list_transform(codes, lambda c: lists.own[c + 1]), lambda t: t IS NOT NULL);

CREATE OR REPLACE MACRO _dbaudit_image(codes, lists) AS
    _dbaudit_own_tokens(codes, lists) || flatten(list_transform(codes, lambda c: lists.shares[c + 1]));

-- The one-to-n transformation of a basket, given its image and some drawn tokens. A drawn token is taken back if it
-- is the own token of an absent item all of whose tokens are now present.
-- Valid: an absent item then always lacks a token, and no other item uses the one taken back.
-- Complete: any set of tokens can be drawn, and one that is already valid is left as it is.
CREATE OR REPLACE MACRO _dbaudit_transform(image, drawn, lists) AS _dbaudit_sorted(list_distinct(image || list_filter(
    drawn, lambda t: lists.owner[t - lists.first + 1] IS NULL
                     OR NOT list_has_all(image || drawn, lists.partners[t - lists.first + 1]))));

-- Rows for dbaudit_baskets: fake ones that hold each token `padding` times. They are as long as real ones on average, unless that
-- would put a token in over 80% of them: tokens that always met would multiply the provider's answer.
-- A token goes to the baskets (a * i + b)^3 + c for i = 0, 1, ..., modulo their number. That is a prime of the form
-- 3m + 2, for which this is a permutation, and a, b and c are the token's own secret draws.
-- They can be made in several `parts`, of which this is one.
CREATE OR REPLACE MACRO _dbaudit_fake_baskets(job_name, part := 0, parts := 1) AS TABLE
    WITH _padded AS MATERIALIZED (
        SELECT m.token, m.padding FROM dbaudit_items m WHERE m.job = _dbaudit_text(job_name) AND m.padding > 0
    ), _least AS (
        SELECT greatest(p.most * 5 // 4, p.total * j.baskets // greatest(j.entries, 1), 5)::BIGINT AS size
        FROM _dbaudit_itemset_job(job_name) j, (SELECT max(padding) AS most, sum(padding) AS total FROM _padded) p
    ), _prime AS (
        SELECT min(n) AS size FROM (SELECT unnest(range(size, size + 1500)) AS n FROM _least)
        WHERE n % 3 = 2 AND list_bool_and(list_transform(range(2, sqrt(n)::BIGINT + 1), lambda f: n % f <> 0))
    ), _walks AS MATERIALIZED (
        SELECT t.token, t.padding, p.size, 1 + floor(_dbaudit_draw(j, 'a' || t.token) * (p.size - 1))::BIGINT AS a,
               floor(_dbaudit_draw(j, 'b' || t.token) * p.size)::BIGINT AS b,
               floor(_dbaudit_draw(j, 'c' || t.token) * p.size)::BIGINT AS c
        FROM _padded t, _prime p, _dbaudit_itemset_job(job_name) j
    )
    SELECT job_name AS job, true AS fake, _dbaudit_sorted(list(token)) AS items
    FROM (SELECT token, (x * x % size * x + c) % size AS basket
          FROM (SELECT token, size, c, (a * unnest(range(padding)) + b) % size AS x FROM _walks))
    WHERE basket % parts = part GROUP BY basket ORDER BY basket ASC;

-- The real rows for dbaudit_baskets, from `coded` (row_number, items), which repeats no item.
-- One-to-n draws a geometric number of tokens a basket.
CREATE OR REPLACE MACRO _dbaudit_mask_coded(job_name, coded) AS TABLE
    WITH _plan AS MATERIALIZED (FROM _dbaudit_itemset_job(job_name)),
         _lists AS MATERIALIZED (FROM _dbaudit_item_lists(job_name))
    SELECT job_name AS job, false AS fake, _dbaudit_sorted(_dbaudit_own_tokens(c.items, l))::INTEGER[] AS items
    FROM query_table(coded) c, (SELECT l.own FROM _lists l, _plan j WHERE j.scheme <> 'one-to-n' OR l.tokens = 0) l
    UNION ALL
    SELECT job_name, false, CASE WHEN len(drawn) = 0 THEN _dbaudit_sorted(list_distinct(image)) ELSE _dbaudit_transform(image, drawn, l) END
    FROM (SELECT _dbaudit_image(c.items, l) AS image, l, list_transform(
                     range(floor(ln(1 - _dbaudit_quick_draw(l.salt, c.row_number)) / ln(l.extra / (1 + l.extra)))::BIGINT),
                     lambda i: (l.first + floor(_dbaudit_quick_draw(l.salt, c.row_number || ' ' || i) * l.tokens))::INTEGER) AS drawn
          FROM query_table(coded) c,
               (SELECT l.*, j.salt, j.extra FROM _lists l, _plan j WHERE j.scheme = 'one-to-n' AND l.tokens > 0) l);

-- A sample of one basket in so many leaves a threshold of 100, which is enough to estimate a result's size.
CREATE OR REPLACE MACRO _dbaudit_thinning(min_count) AS greatest(min_count // 100, 1);

-- (items): that sample of the relation `coded`, for a job.
CREATE OR REPLACE MACRO _dbaudit_thinned(job_name, coded) AS TABLE
    SELECT c.items FROM (SELECT x.items, row_number() OVER () AS line FROM query_table(coded) x) c, _dbaudit_itemset_job(job_name) j
    WHERE hash(c.line) % _dbaudit_thinning(j.min_count)::UBIGINT = 0;

-- One row, (plain_itemsets, answer_itemsets): estimates from such samples of the baskets before and after masking, or
-- an error if masking would blow the answer up. Give `every` if the samples hold one basket in another number.
CREATE OR REPLACE MACRO _dbaudit_growth(job_name, plain, masked, every := NULL) AS TABLE
    WITH _alone AS MATERIALIZED (
             SELECT ceil(min_count::DOUBLE / coalesce(every, _dbaudit_thinning(min_count)))::BIGINT AS min_count, 'all' AS kind,
                    ${NO_CAP}::BIGINT AS max_length, ${RESULT_LIMIT}::BIGINT AS most, max_growth
             FROM _dbaudit_itemset_job(job_name)),
         _unmasked AS MATERIALIZED (FROM _dbaudit_result_size(plain, '_alone')),
         _allowed AS MATERIALIZED (
             SELECT a.* REPLACE (least(greatest(a.max_growth * p.size, 10000), a.most)::BIGINT AS most) FROM _alone a, _unmasked p
             WHERE dbaudit_require(p.size <= a.most, _dbaudit_too_many(a.most)))
    SELECT p.size AS plain_itemsets, m.size AS answer_itemsets
    FROM _unmasked p, _allowed a, _dbaudit_result_size(masked, '_allowed') m
    WHERE dbaudit_require(m.size <= a.most, format(
        'masking would grow the provider''s answer from about {:,} itemsets to over {:,}; raise the threshold or '
        || '--max-growth, lower --k or --shared, or choose another --scheme', p.size, a.most));

-- One row, if the relation `names` is the one that the job's item map was made from.
CREATE OR REPLACE MACRO _dbaudit_same_items(job_name, names) AS TABLE
    SELECT true AS same
    FROM _dbaudit_itemset_job(job_name) j, (
        SELECT count(*) AS items, coalesce(sum(n.support), 0) AS entries
        FROM query_table(names) n JOIN dbaudit_items m
          ON m.job = _dbaudit_text(job_name) AND m.kind = 'own' AND m.code = n.code AND m.item = _dbaudit_text(n.item)) s
    WHERE dbaudit_require(s.items = j.items AND s.entries = j.entries,
                          'job ' || job_name || ' needs its item map first, and the same table in every step')
      AND dbaudit_require(_dbaudit_text(job_name) NOT IN (SELECT job FROM dbaudit_baskets), 'job ' || job_name || ' already has its baskets');

-- Rows for dbaudit_baskets.
CREATE OR REPLACE MACRO dbaudit_mask(job_name, source, basket_name, item_name) AS TABLE
    WITH _entries AS MATERIALIZED (FROM _dbaudit_entries(source, basket_name, item_name)),
         _names AS MATERIALIZED (FROM _dbaudit_names('_entries')),
         _coded AS MATERIALIZED (FROM _dbaudit_coded('_entries', '_names')),
         _counted AS MATERIALIZED (FROM _dbaudit_counted_names('_coded', '_names')),
         _same AS MATERIALIZED (FROM _dbaudit_same_items(job_name, '_counted')),
         _distinct AS (SELECT c.row_number, list_distinct(c.items) AS items FROM _coded c, _same WHERE same),
         _masked AS MATERIALIZED (FROM _dbaudit_mask_coded(job_name, '_distinct') UNION ALL FROM _dbaudit_fake_baskets(job_name)),
         _before AS MATERIALIZED (FROM _dbaudit_thinned(job_name, '_coded')),
         _after AS MATERIALIZED (FROM _dbaudit_thinned(job_name, '_masked')),
         _growth AS (FROM _dbaudit_growth(job_name, '_before', '_after'))
    FROM _dbaudit_gate('_masked', ['_same', '_growth']);

-- (items, count, support) in the owner's names, as text, from `frequent` (items, count, fakes): the itemsets of the
-- table that was sent, and their counts in its fake baskets. One stands for a set of items if it is exactly their
-- image. Its count in the real baskets is then theirs, because the transformation is valid.
CREATE OR REPLACE MACRO _dbaudit_unmask(job_name, frequent) AS TABLE
    WITH _item_lists AS MATERIALIZED (FROM _dbaudit_item_lists(job_name))
    SELECT _dbaudit_decode(x.codes, l.items) AS items, x.count, x.count / j.baskets::DOUBLE AS support
    FROM (SELECT f.items AS tokens, f.count - f.fakes AS count, _dbaudit_sorted(list_filter(
              list_transform(f.items, lambda t: l.owner[t - l.first + 1]), lambda c: c IS NOT NULL)) AS codes
          FROM query_table(frequent) f, _item_lists l) x, _item_lists l, _dbaudit_itemset_job(job_name) j
    WHERE x.count >= j.min_count AND _dbaudit_sorted(list_distinct(_dbaudit_image(x.codes, l))) = x.tokens
    ORDER BY x.count DESC, x.codes ASC;
