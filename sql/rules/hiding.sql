-- Hiding rules. The search is a kernel, so this exists only on a registered connection.

-- One row, (rules): a table with the lists `antecedent` and `consequent`, as one list. A NULL name gives none.
CREATE OR REPLACE MACRO _dbaudit_gathered_rules(rules) AS TABLE
    SELECT list({'antecedent': _dbaudit_item_texts(r.antecedent), 'consequent': _dbaudit_item_texts(r.consequent)}) AS rules
    FROM query(coalesce(_dbaudit_from(rules), 'SELECT [] AS antecedent, [] AS consequent LIMIT 0')) r;

-- The source's basket and item columns, and those in `keep`, in its order and less the deleted items. `sensitive` and
-- `protect` are tables of rules, where an empty side makes the other an itemset and '*' is a wildcard. `also_where`
-- is a list of conditions on the source's rows, as text.
CREATE OR REPLACE MACRO dbaudit_hide(
    source, basket_name, item_name, sensitive, min_support := NULL, min_count := NULL, min_confidence := NULL,
    method := 'anneal', margin := 0.05, seed := 0, steps := NULL, keep := [], protect := NULL, also_where := [],
    max_length := NULL, max_results := ${RESULT_LIMIT}
) AS TABLE
    WITH _rows AS MATERIALIZED (
        FROM query(format(
            'SELECT row_number() OVER () AS line, {} AS basket, t.{} AS item, ({})::BIGINT AS views, struct_pack({}) AS original {} t',
            if(basket_name IS NULL, 'row_number() OVER ()', '_dbaudit_exact(t.' || _dbaudit_quote(basket_name) || ')'), _dbaudit_quote(item_name),
            list_aggregate(['0'] || list_transform(also_where::VARCHAR[], lambda w, i: format('if(({}), {}, 0)', w, 1::BIGINT << (i - 1))), 'string_agg', ' + '),
            _dbaudit_commas(list_transform([basket_name, item_name] || keep::VARCHAR[],
                                          lambda c: _dbaudit_quote(c) || ' := t.' || _dbaudit_quote(c))),
            _dbaudit_from(source)))
    ), _baskets AS MATERIALIZED (
        SELECT basket, min(line) AS row_number
        FROM _rows WHERE dbaudit_require(basket IS NOT NULL AND item IS NOT NULL, 'a basket id, an item or a list of items is NULL')
        GROUP BY basket
    ), _entries AS (
        -- A list also gets a NULL item, so that an empty one counts.
        FROM query(format('SELECT b.row_number, {} AS item, r.views FROM _rows r JOIN _baskets b USING (basket)',
                          if(basket_name IS NULL, 'unnest(list_append(_dbaudit_item_texts(r.item), NULL))', '_dbaudit_item_text(r.item)')))
    ), _deleted AS MATERIALIZED (
        SELECT unnest(_dbaudit_hide_kernel(
            e.rows, s.rules, p.rules, basket_name IS NOT NULL, len(also_where), min_support::VARCHAR, min_count,
            min_confidence::VARCHAR, method, margin::VARCHAR, coalesce(seed, 0), steps, max_length, max_results), max_depth := 2)
        FROM (SELECT list({'basket': row_number, 'item': item, 'views': views}) AS rows FROM _entries) e,
             _dbaudit_gathered_rules(sensitive) s, _dbaudit_gathered_rules(protect) p
    ), _gone AS (
        SELECT b.basket, _dbaudit_text(x.item) AS item FROM _deleted x JOIN _baskets b USING (row_number)
    ),
         _result AS (
             FROM query(CASE WHEN basket_name IS NULL
                 THEN format('SELECT unnest(struct_update(r.original, {} := list_filter(r.item, lambda x: g.items IS NULL OR _dbaudit_item_text(x) NOT IN g.items)))
                              FROM _rows r LEFT JOIN (SELECT basket, list(item) AS items FROM _gone GROUP BY basket) g USING (basket) ORDER BY r.line ASC',
                             _dbaudit_quote(item_name))
                 ELSE 'SELECT unnest(r.original) FROM _rows r ANTI JOIN _gone g ON g.basket = r.basket AND g.item = _dbaudit_item_text(r.item) ORDER BY r.line ASC' END))
    FROM _dbaudit_gate('_result', ['_deleted']);
