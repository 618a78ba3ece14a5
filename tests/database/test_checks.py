"""An error in a macro is raised whatever query the caller wraps around it."""

import duckdb
import pytest

TABLES = """
    CREATE TABLE readings AS SELECT range AS id, range % 10 + if(range < 3, 100 * (range + 1), 0) AS x FROM range(200);
    CREATE TABLE infinite AS SELECT id, if(id = 150, 'inf'::DOUBLE, x) AS x FROM readings;
    CREATE TABLE twice AS SELECT id // 2 AS id, x FROM readings;
    CREATE TABLE sales AS SELECT range // 3 AS basket, 'i' || range % 4 AS item FROM range(120);
    CREATE TABLE holed AS FROM sales UNION ALL SELECT NULL, 'i1';
    INSERT INTO dbaudit_jobs FROM dbaudit_plan_outliers('o', 'readings', ['x'], 0.9, 20, tolerance := 0.5);
    INSERT INTO dbaudit_rows FROM dbaudit_tag('o', 'readings', 'id', ['x']);
    INSERT INTO dbaudit_rows FROM dbaudit_decoys('o');
    INSERT INTO dbaudit_jobs FROM dbaudit_plan_itemsets('i', 'sales', 'basket', 'item', min_count := 5, k := 2);
    INSERT INTO dbaudit_items FROM dbaudit_map_items('i', 'sales', 'basket', 'item');
    INSERT INTO dbaudit_baskets FROM dbaudit_mask('i', 'sales', 'basket', 'item');
    CREATE TABLE tags AS SELECT tag FROM dbaudit_outbox('o', ['x']) LIMIT 1;
    CREATE TABLE sets AS SELECT ['i0', 'i1'] AS items, 20 AS count, 0.5 AS support;
    CREATE TABLE rules AS SELECT ['i0'] AS antecedent, ['i1'] AS consequent;
    CREATE TABLE findings AS FROM dbaudit_verify_outliers('o', 'tags');
"""

# The call, one of its columns, and a part of the error.
REFUSED = [
    ("assert('findings')", "accepted", "rejected"),
    ("recover_outliers('o', 'tags', ['x'])", "x", "rejected"),
    ("recover_outliers('none', 'tags', repair := true)", "id", "no job"),
    ("recover_itemsets('i', 'sets')", "count", "rejected"),
    ("verify_outliers('o', 'sets')", "code", "no tag column"),
    ("verify_outliers('o', 'tags', risk := 2)", "count", "risk must"),
    ("verify_itemsets('o', 'sets')", "code", "not a job for"),
    ("verdict('none', 'findings')", "verdict", "no job"),
    ("outliers('twice', 'id', ['x'], 0.9, 20)", "id", "used twice"),
    ("outliers('readings', 'id', ['x'], 0.9, 20, scale := 'big')", "id", "scale must"),
    ("check_outliers('readings', 'id', ['x'], 'readings', 7, 20)", "code", "p must"),
    ("shares('infinite', ['x'])", "share", "no exact distance"),
    ("not_audited('infinite', 'id', ['x'])", "id", "no exact distance"),
    ("plan_outliers('o', 'readings', ['x'], 0.9, 20)", "task", "in use"),
    ("plan_outliers('new', 'readings', ['x'], 0.9, -1)", "task", "d must"),
    ("tag('o', 'readings', 'id', ['x'])", "row_number", "already has"),
    ("decoys('o')", "row_number", "already has"),
    ("outbox('o', ['y'])", "tag", "has the columns"),
    ("outbox('none')", "items", "no job"),
    ("request('none')", "format", "no job"),
    ("readme('none')", "line", "no job"),
    ("lists('holed', 'basket', 'item')", "basket", "is NULL"),
    ("profile('holed', 'basket', 'item')", "baskets", "is NULL"),
    ("itemsets('sales', 'basket', 'item', min_count := 99, kind := 'most')", "count", "kind must"),
    ("rules('sales', 'basket', 'item', min_count := 99, min_confidence := 2)", "count", "min_confidence must"),
    ("rules_from_itemsets('sets', 0.5)", "count", "need all"),
    ("check_itemsets('sales', 'basket', 'item', 'sets', min_support := 2)", "code", "min_support must"),
    ("check_rules('sales', 'basket', 'item', 'rules', min_count := 99)", "code", "min_confidence must"),
    ("plan_itemsets('new', 'sales', 'basket', 'item', min_count := 5, k := 1)", "task", "k must"),
    ("map_items('i', 'sales', 'basket', 'item')", "token", "already has"),
    ("mask('i', 'sales', 'basket', 'item')", "fake", "already has"),
]
REFUSED_WITH_KERNELS = [
    ("hide('holed', 'basket', 'item', 'rules', min_count := 5, min_confidence := 0.5)", "item", "is NULL"),
    ("exposure('none')", "top", "no job"),
    ("suggest('infinite', ['x'], 3)", "d", "no exact distance"),
    ("result_sizes('holed', 'basket', 'item')", "itemsets", "is NULL"),
]
WRAPPERS = [
    "SELECT count(*) FROM {0}",
    "SELECT 1 FROM {0} LIMIT 1",
    "SELECT EXISTS (FROM {0})",
    "FROM {0} m WHERE m.{1} IS NULL",
    "SELECT m.{1} FROM {0} m WHERE m.{1} IS NOT NULL AND m.{1}::VARCHAR = 'absent'",
    "SELECT r.id FROM readings r LEFT JOIN {0} m ON m.{1}::VARCHAR = r.id::VARCHAR",
]


def test_no_query_around_a_macro_silences_its_error(sql):
    sql.execute(TABLES)
    registered = sql.sql("FROM duckdb_functions() WHERE function_name = 'dbaudit_hide'").fetchall()
    silenced = []
    for call, column, message in REFUSED + REFUSED_WITH_KERNELS * bool(registered):
        for query in (wrapper.format(f"dbaudit_{call}", column) for wrapper in WRAPPERS):
            try:
                silenced.append((query, len(sql.execute(query).fetchall())))
            except duckdb.Error as error:
                if message not in str(error):
                    silenced.append((query, str(error)))
    assert silenced == []


@pytest.mark.parametrize("condition", ["x > -1000", "x > 1e9", "id = '1'"])
def test_a_filter_on_the_result_does_not_let_a_wrong_answer_through(sql, condition):
    sql.execute(TABLES)
    with pytest.raises(duckdb.Error, match="rejected"):
        sql.execute(f"FROM dbaudit_recover_outliers('o', 'tags', ['x']) WHERE {condition}").fetchall()


@pytest.mark.parametrize("keep_order", [True, False])
def test_a_long_result_keeps_its_order(sql, keep_order):
    sql.execute(f"SET threads = 4; SET preserve_insertion_order = {keep_order}")
    query = "WITH r AS (SELECT hash(range) AS n FROM range(400000) ORDER BY n ASC) FROM _dbaudit_gate('r')"
    numbers = sql.sql(query).fetchnumpy()["n"]
    assert len(numbers) == 400000
    assert (numbers[1:] >= numbers[:-1]).all()
