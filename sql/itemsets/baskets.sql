-- Reading the user's table as baskets. Items become codes from 0, in the items' own order.

-- (basket, item), repeats included. With a NULL `basket_name`, `item_name` is a list column and each row is a basket,
-- and an empty one gets a NULL item so that it counts.
CREATE OR REPLACE MACRO _dbaudit_entries(source, basket_name, item_name) AS TABLE
    FROM query(CASE WHEN basket_name IS NULL
        THEN format(
            'SELECT basket, unnest(if(len(items) = 0, list_append(items, NULL), items)) AS item
             FROM (SELECT row_number() OVER () AS basket, t.{} AS items {} t)
             WHERE dbaudit_require(list_count(items) = len(items), ''a list of items is NULL or holds a NULL'')',
            _dbaudit_quote(item_name), _dbaudit_from(source))
        ELSE format(
            'SELECT * FROM (SELECT t.{} AS basket, t.{} AS item {} t)
             WHERE dbaudit_require(basket IS NOT NULL AND item IS NOT NULL, ''a basket id or an item is NULL'')',
            _dbaudit_quote(basket_name), _dbaudit_quote(item_name), _dbaudit_from(source)) END);

-- What items are compared by. Unicode can spell one accented letter in several ways, and all of those are one item.
CREATE OR REPLACE MACRO _dbaudit_item_text(item) AS _dbaudit_text(nfc_normalize(item::VARCHAR));

CREATE OR REPLACE MACRO _dbaudit_item_texts(items) AS
    list_transform(coalesce(items::VARCHAR[], []), lambda each: _dbaudit_item_text(each));

-- The same for items that have one type, which spares writing numbers as text. Both branches must give a BLOB, which
-- _dbaudit_bits does for a list but not for a small number.
CREATE OR REPLACE MACRO _dbaudit_item_key(item) AS
    CASE WHEN typeof(item) = 'VARCHAR' OR typeof(item) LIKE 'ENUM(%' THEN encode(_dbaudit_item_text(item))
         WHEN item IS NOT NULL THEN _dbaudit_bits([item]) END;

-- An aggregate over the spellings of one item: the only one, or else the composed (NFC) one if their type can hold it.
CREATE OR REPLACE MACRO _dbaudit_spelling(item) AS coalesce(
    CASE WHEN min(_dbaudit_bits(item)) <> max(_dbaudit_bits(item))
         THEN any_value(TRY(cast_to_type(nfc_normalize(item::VARCHAR), item))) END,
    arg_min(item, _dbaudit_bits(item)));

-- The relation `names`: (code, item), a row for each distinct item of `entries`, the rows of _dbaudit_entries.
CREATE OR REPLACE MACRO _dbaudit_names(entries) AS TABLE
    WITH _spellings AS (
        SELECT any_value(e.item) AS item FROM query_table(entries) e WHERE e.item IS NOT NULL GROUP BY _dbaudit_exact(e.item)
    )
    SELECT (row_number() OVER (ORDER BY _dbaudit_bits(n.item) ASC) - 1)::INTEGER AS code, n.item
    FROM (SELECT _dbaudit_spelling(s.item) AS item FROM _spellings s GROUP BY _dbaudit_item_key(s.item)) n;

-- The relation `coded`: (row_number, items), a row for each basket, with codes for its items. Repeats and NULLs stay,
-- since the counting loops pass over them more cheaply.
CREATE OR REPLACE MACRO _dbaudit_coded(entries, names) AS TABLE
    SELECT row_number() OVER () AS row_number, list(n.code) AS items
    FROM query_table(entries) e LEFT JOIN query_table(names) n ON _dbaudit_item_key(n.item) = _dbaudit_item_key(e.item)
    GROUP BY _dbaudit_exact(e.basket);

-- The relation `goal`: one row, (total, min_count, kind, max_length, most), that says which itemsets are wanted.
-- `total` is the number of baskets, and `min_count` how many of them must hold an itemset. `kind` is all, closed or
-- maximal. `max_length` is the most items in an itemset. `most` is the number of itemsets past which a result is refused.
CREATE OR REPLACE MACRO _dbaudit_goal(coded, min_support, min_count, kind, max_length, most) AS TABLE
    SELECT n.total,
           CASE WHEN min_support IS NULL THEN min_count::BIGINT
                WHEN min_support::DOUBLE > 0 AND min_support::DOUBLE <= 1 THEN _dbaudit_at_least(min_support, n.total)
                ELSE error('dbaudit: min_support must be above 0 and at most 1') END AS min_count,
           kind::VARCHAR AS kind, coalesce(max_length, ${NO_CAP})::BIGINT AS max_length, most::BIGINT AS most
    FROM (SELECT count(*) AS total FROM query_table(coded)) n
    WHERE dbaudit_require(n.total > 0, 'the source has no baskets')
      AND dbaudit_require((min_support IS NULL) <> (min_count IS NULL), 'give either min_support or min_count')
      AND dbaudit_require(coalesce(min_count >= 1 AND min_count % 1 = 0, true), 'min_count must be a whole number of at least 1')
      AND dbaudit_require(coalesce(max_length >= 1, true), 'max_length must be at least 1')
      AND dbaudit_require(_dbaudit_text(kind) IN ('all', 'closed', 'maximal'), 'kind must be all, closed or maximal');

-- One row, (items): the names in the order of their codes, for _dbaudit_decode.
CREATE OR REPLACE MACRO _dbaudit_codebook(names) AS TABLE
    SELECT list(n.item ORDER BY n.code ASC) AS items FROM query_table(names) n;

CREATE OR REPLACE MACRO _dbaudit_decode(codes, book) AS list_select(book, list_transform(codes, lambda c: c + 1));

-- (basket, items): a long table as lists, less the items in `ignore`. A basket that they leave empty still counts.
CREATE OR REPLACE MACRO dbaudit_lists(source, basket_name, item_name, ignore := []) AS TABLE
    WITH _result AS (
        SELECT any_value(e.basket) AS basket,
               coalesce(list(e.item) FILTER (
                   NOT coalesce(list_contains(_dbaudit_item_texts(ignore), _dbaudit_item_text(e.item)), false)), []) AS items
        FROM query(format('SELECT t.{} AS basket, t.{} AS item {} t',
                          _dbaudit_quote(basket_name), _dbaudit_quote(item_name), _dbaudit_from(source))) e
        WHERE dbaudit_require(e.basket IS NOT NULL, 'a basket id is NULL')
        GROUP BY _dbaudit_exact(e.basket)
    )
    FROM _dbaudit_gate('_result');
