-- Showing items by name.

-- (item, label), both as text, with each item's commonest name, and of equals the first. The relation `tallies`
-- (item, label, uses) says how many rows give an item each name.
CREATE OR REPLACE MACRO _dbaudit_commonest(tallies) AS TABLE
    WITH _pairs AS (
        SELECT _dbaudit_text(t.item) AS item, _dbaudit_text(trim(t.label::VARCHAR)) AS label, sum(t.uses) AS uses
        FROM query_table(tallies) t GROUP BY 1, 2
    )
    SELECT _dbaudit_spelling(p.item) AS item, arg_min(p.label, (-p.uses, _dbaudit_bits(p.label))) FILTER (p.label <> '') AS label
    FROM (SELECT item, label, sum(uses) OVER (PARTITION BY _dbaudit_item_text(item), label) AS uses FROM _pairs) p
    GROUP BY _dbaudit_item_text(p.item) HAVING bool_or(p.label <> '');

-- The same from the user's table. A NULL `label_name` gives no rows.
CREATE OR REPLACE MACRO dbaudit_labels(source, item_name, label_name) AS TABLE
    WITH _uses AS (FROM query(format(
        'SELECT t.{} AS item, {} AS label, 1 AS uses {} t WHERE {}', _dbaudit_quote(item_name),
        coalesce('t.' || _dbaudit_quote(label_name), 'NULL'), _dbaudit_from(source), label_name IS NOT NULL)))
    FROM _dbaudit_commonest('_uses');

-- The relation `result` with the names for its list `side`: `labels` for items, else such as `antecedent_labels`.
-- `labels` is a relation (item, label). An item with no name stands for itself.
CREATE OR REPLACE MACRO dbaudit_labelled(result, labels, side := 'items') AS TABLE
    WITH _lines AS MATERIALIZED (
        FROM query(format('SELECT row_number() OVER () AS line, _t.{}::VARCHAR[] AS items, _t AS original FROM ({}) _t',
                          _dbaudit_quote(side), _dbaudit_from(result)))
    ), _named AS (
        SELECT e.line, list(coalesce(l.label, e.item) ORDER BY e.place ASC) AS labels
        FROM (SELECT line, unnest(items) AS item, generate_subscripts(items, 1) AS place FROM _lines) e
        LEFT JOIN (SELECT _dbaudit_item_text(x.item) AS item, any_value(x.label) AS label FROM query_table(labels) x GROUP BY 1) l
               ON l.item = _dbaudit_item_text(e.item)
        GROUP BY e.line
    )
    FROM query(format('SELECT unnest(r.original), n.labels AS {} FROM _lines r LEFT JOIN _named n USING (line) ORDER BY r.line ASC',
                      _dbaudit_quote(if(side = 'items', 'labels', side || '_labels'))));
