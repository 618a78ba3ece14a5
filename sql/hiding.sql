-- Hiding rules. The search is a kernel, so this exists only on a registered connection.

-- One row, (rules): a table with the lists `antecedent` and `consequent`, as one list. A NULL name gives none.
CREATE OR REPLACE MACRO dbaudit_gathered_rules(rules) AS TABLE
    SELECT coalesce(list({'antecedent': coalesce(r.antecedent::VARCHAR[], []),
                          'consequent': coalesce(r.consequent::VARCHAR[], [])}), []) AS rules
    FROM query(coalesce(dbaudit_from(rules), 'SELECT [] AS antecedent, [] AS consequent LIMIT 0')) r;

-- The source's basket and item columns, and those in `keep`, in its order and less the deleted items. `sensitive` and
-- `protect` are tables of rules, where an empty side makes the other an itemset and '*' is a wildcard. `also_where`
-- is a list of conditions on the source's rows, as text.
CREATE OR REPLACE MACRO dbaudit_hide(
    source, basket_name, item_name, sensitive, min_support := NULL, min_count := NULL, min_confidence := NULL,
    method := 'anneal', margin := 0.05, seed := 0, steps := NULL, keep := [], protect := NULL, also_where := []
) AS TABLE
    WITH _rows AS MATERIALIZED (
        FROM query(format(
            'SELECT row_number() OVER () AS line, {} AS basket, {} AS items, [{}]::BOOLEAN[] AS views, struct_pack({}) AS original {} t',
            if(basket_name IS NULL, 'row_number() OVER ()', 't.' || dbaudit_quote(basket_name)),
            format(if(basket_name IS NULL, 't.{}::VARCHAR[]', '[t.{}::VARCHAR]'), dbaudit_quote(item_name)),
            coalesce(dbaudit_commas(list_transform(also_where::VARCHAR[], lambda w: '(' || w || ')')), ''),
            dbaudit_commas(list_transform([basket_name, item_name] || keep::VARCHAR[],
                                          lambda c: dbaudit_quote(c) || ' := t.' || dbaudit_quote(c))),
            dbaudit_from(source)))
    ), _baskets AS MATERIALIZED (
        SELECT basket, min(line) AS nonce
        FROM _rows WHERE dbaudit_require(basket IS NOT NULL AND items IS NOT NULL, 'a basket id or a list of items is NULL')
        GROUP BY basket
    ), _deleted AS MATERIALIZED (
        SELECT unnest(dbaudit_hide_kernel(
            b.rows, s.rules, p.rules, basket_name IS NOT NULL, coalesce(min_support::VARCHAR, ''), coalesce(min_count, 0),
            coalesce(min_confidence::VARCHAR, 'NULL'), coalesce(method, 'NULL'), coalesce(margin::VARCHAR, 'NULL'),
            coalesce(seed, 0), coalesce(steps, 0)), max_depth := 2)
        FROM (SELECT coalesce(list({'line': line, 'basket': nonce, 'items': items, 'views': views}), []) AS rows
              FROM _rows JOIN _baskets USING (basket)) b,
             dbaudit_gathered_rules(sensitive) s, dbaudit_gathered_rules(protect) p
    ), _marked AS (
        SELECT r.line, r.items, r.original, coalesce(d.items, []) AS gone
        FROM _rows r LEFT JOIN (
            SELECT b.basket, list(x.item) AS items FROM _deleted x JOIN _baskets b USING (nonce) GROUP BY b.basket
        ) d USING (basket)
    )
    FROM query(CASE WHEN basket_name IS NULL
        THEN format('SELECT unnest(struct_update(m.original, {0} := list_filter(m.original.{0},
                         lambda x: NOT list_contains(m.gone, x::VARCHAR)))) FROM _marked m ORDER BY m.line',
                    dbaudit_quote(item_name))
        ELSE 'SELECT unnest(m.original) FROM _marked m WHERE NOT list_has_any(m.items, m.gone) ORDER BY m.line' END);
