"""The macros give the same results whatever the settings of the caller's connection."""

from collections import Counter
from itertools import combinations

import duckdb
import pytest

import dbaudit

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"

TABLES = """
    CREATE TABLE readings AS
    SELECT ['a', 'A', 'á'][range % 3 + 1] || range // 3 AS id,
           range * 7 % 10 + if(range < 3, 100 * (range + 1), 0) AS x,
           1000 + range % 13 AS y
    FROM range(600);
    CREATE TABLE sales AS
    SELECT ['b', 'B'][range // 4 % 2 + 1] || range // 8 AS basket,
           ['Milk', 'milk', 'mílk', 'tea', 'Tea'][(hash(range) % 5)::INT + 1] AS item
    FROM range(400);
"""


@pytest.fixture(params=["plain SQL", "kernels"])
def way(request):
    return request.param


@pytest.fixture(params=["set before", "set after"])
def con(request, way, hostile_settings):
    settings = hostile_settings + "SET preserve_insertion_order = false; SET preserve_identifier_case = 'uppercase'"
    with duckdb.connect() as con:
        con.execute(TABLES + settings * (request.param == "set before"))
        dbaudit.install(con)
        if way == "kernels":
            dbaudit.register(con)
        yield con.execute(settings)


def rows(con, query):
    return con.execute(query).fetchall()


def true_itemsets(con, least):
    baskets = {}
    for basket, item in rows(con, "FROM sales"):
        baskets.setdefault(basket, set()).add(item)
    counts = Counter(x for items in baskets.values() for n in range(1, 5) for x in combinations(sorted(items), n))
    return {(items, count, count / len(baskets)) for items, count in counts.items() if count >= least}


def itemsets(con, query):
    return {(tuple(items), *figures) for items, *figures in rows(con, query)}


def test_itemsets_are_mined_checked_and_outsourced_rightly(con):
    truth, sales = true_itemsets(con, 10), "'sales', 'basket', 'item'"
    con.execute(f"CREATE TABLE mined AS FROM dbaudit_itemsets({sales}, min_count := 10)")
    assert itemsets(con, "FROM mined") == truth
    assert rows(con, f"FROM dbaudit_check_itemsets({sales}, 'mined', min_count := 10)") == []
    con.execute("CREATE TABLE shouted AS SELECT list_transform(items, lambda i: upper(i)) AS items FROM mined")
    assert ("unknown_item",) in rows(
        con, f"SELECT code FROM dbaudit_check_itemsets({sales}, 'shouted', min_count := 10)"
    )
    counts = {items: count for items, count, _ in truth}
    rules = rows(con, f"FROM dbaudit_rules({sales}, min_count := 10, min_confidence := 0.4)")
    assert rules
    assert all(rule[4] == rule[2] / counts[tuple(rule[0])] for rule in rules)
    for job in ("spring", "Spring"):
        con.execute(f"""
            INSERT INTO dbaudit_jobs FROM dbaudit_plan_itemsets('{job}', {sales}, min_count := 10, k := 2);
            INSERT INTO dbaudit_items FROM dbaudit_map_items('{job}', {sales});
            INSERT INTO dbaudit_baskets FROM dbaudit_mask('{job}', {sales})""")
    con.execute("""CREATE TABLE sent AS FROM dbaudit_outbox('spring');
                   CREATE TABLE answer AS FROM dbaudit_itemsets('sent', NULL, 'items', min_count := 10)""")
    assert itemsets(con, "FROM dbaudit_recover_itemsets('spring', 'answer')") == truth


def test_outliers_are_mined_checked_and_outsourced_rightly(con):
    table, goal = "'readings', 'id', ['x', 'y']", "0.9, 4, scale := 'standard'"
    assert {row[0] for row in rows(con, f"FROM dbaudit_outliers({table}, {goal})")} == {"a0", "A0", "á0"}
    con.execute("CREATE TABLE one AS SELECT 'a0' AS id")
    assert rows(con, f"SELECT code, count FROM dbaudit_check_outliers({table}, 'one', {goal})") == [
        ("missing_outlier", 2)
    ]
    for job in ("march", "March"):
        con.execute(f"""
            INSERT INTO dbaudit_jobs
            FROM dbaudit_plan_outliers('{job}', 'readings', ['x', 'y'], {goal}, tolerance := 0.4);
            INSERT INTO dbaudit_rows FROM dbaudit_tag('{job}', {table});
            INSERT INTO dbaudit_rows FROM dbaudit_decoys('{job}')""")
    assert rows(con, "SELECT scaling.centre[2] > 1000, far_decoys FROM _dbaudit_outlier_job('march')") == [(True, 10)]
    assert len(rows(con, "SELECT DISTINCT seed FROM _dbaudit_decoy_draws('march')")) > 20
    ((min_far,),) = rows(con, "SELECT min_far FROM dbaudit_request('march')")
    con.execute(f"""CREATE TABLE sent AS FROM dbaudit_outbox('march', ['x', 'y']);
        CREATE TABLE answer AS FROM dbaudit_outliers('sent', 'tag', ['x', 'y'], NULL, 4, min_far := {min_far});
        CREATE TABLE findings AS FROM dbaudit_verify_outliers('march', 'answer');
        INSERT INTO dbaudit_verdicts FROM dbaudit_verdict('march', 'findings')""")
    assert {row[0] for row in rows(con, "FROM dbaudit_recover_outliers('march', 'answer')")} == {"a0", "A0", "á0"}
    assert dict(rows(con, "SELECT name, status FROM dbaudit_job_list()")) == {"march": "accepted", "March": "pending"}


def test_a_column_with_its_own_collation_keeps_its_items_apart(sql):
    sql.execute("""CREATE TABLE t (basket INT, item VARCHAR COLLATE nocase);
                   INSERT INTO t VALUES (1, 'Milk'), (2, 'milk')""")
    found = itemsets(sql, "FROM dbaudit_itemsets('t', 'basket', 'item', min_count := 1)")
    assert found == {(("Milk",), 1, 0.5), (("milk",), 1, 0.5)}


def test_the_macros_can_be_stored_in_a_file_of_an_older_format():
    with duckdb.connect() as con:
        dbaudit.install(con.execute("ATTACH 'old.duckdb' (STORAGE_VERSION 'v1.0.0'); USE old"))
        assert rows(con, "FROM dbaudit_job_list()") == []


@pytest.mark.parametrize("kind", ["TINYINT", "INTEGER", "BIGINT", "DOUBLE"])
def test_numbers_as_items_keep_their_order(sql, kind):
    sql.execute(f"CREATE TABLE t AS SELECT 1 AS basket, unnest([10, -3, 2, 0])::{kind} AS item")
    query = "SELECT items FROM dbaudit_itemsets('t', 'basket', 'item', min_count := 1, kind := 'maximal')"
    assert rows(sql, query) == [([-3, 0, 2, 10],)]


def test_items_of_an_enum_keep_their_type_and_order(sql):
    sql.execute("CREATE TABLE t AS SELECT 1 AS basket, unnest(['a', 'z'])::ENUM('z', 'a') AS item")
    query = (
        "SELECT items, typeof(items) FROM dbaudit_itemsets('t', 'basket', 'item', min_count := 1, kind := 'maximal')"
    )
    assert rows(sql, query) == [(["z", "a"], "ENUM('z', 'a')[]")]


@pytest.mark.parametrize(("other", "shown"), [(COMPOSED, COMPOSED), (DECOMPOSED, DECOMPOSED)])
def test_two_spellings_of_one_text_are_one_item(sql, other, shown):
    sql.execute(f"""CREATE TABLE t AS FROM (VALUES (1, '{DECOMPOSED}'), (1, '{other}'), (2, '{other}')) v(basket, item);
                    CREATE TABLE answer AS SELECT ['{COMPOSED}'] AS items, 2 AS count""")
    assert itemsets(sql, "FROM dbaudit_itemsets('t', 'basket', 'item', min_count := 1)") == {((shown,), 2, 1.0)}
    assert rows(sql, "FROM dbaudit_check_itemsets('t', 'basket', 'item', 'answer', min_count := 1)") == []
    assert rows(sql, "SELECT items, repeats FROM dbaudit_profile('t', 'basket', 'item')") == [(1, 1)]
    assert rows(sql, f"SELECT DISTINCT items FROM dbaudit_lists('t', 'basket', 'item', ['{COMPOSED}'])") == [([],)]


@pytest.mark.parametrize("source", ["'long', 'basket', 'item'", "'lists', NULL, 'items'"])
def test_hiding_deletes_every_spelling_of_an_item_and_no_other_item(hostile_settings, source):
    with duckdb.connect() as con:
        dbaudit.register(con.execute(hostile_settings))
        con.execute(f"""
            CREATE TABLE lists AS SELECT ['{COMPOSED}', '{DECOMPOSED}', 'Cafe'] AS items FROM range(10);
            CREATE TABLE long AS SELECT rowid AS basket, unnest(items) AS item FROM lists;
            CREATE TABLE secret AS SELECT ['{DECOMPOSED}'] AS antecedent, []::VARCHAR[] AS consequent""")
        left = rows(con, f"FROM dbaudit_hide({source}, 'secret', min_count := 5, min_confidence := 0.5)")
    counts = Counter(item for row in left for item in (row[0] if len(row) == 1 else row[1:]))
    assert counts["Cafe"] == 10
    assert counts[COMPOSED] == counts[DECOMPOSED] < 5


def test_jobs_whose_names_differ_by_case_stay_apart(hostile_settings):
    con = duckdb.connect().execute(hostile_settings)
    for name in ("March", "march"):
        dbaudit.itemsets.outsource([[1, 2]] * 3, min_count=2, job=name, output=f"out/{name == 'March'}", con=con)
    dbaudit.jobs.drop("march", force=True, con=con)
    assert len(dbaudit.verify("March", dbaudit.answer("out/True"), con=con).result) == 3


def test_a_connections_arrow_layouts_change_nothing():
    con = duckdb.connect()
    con.execute("SET arrow_output_version = '1.4'; SET arrow_output_list_view = true")
    con.execute("CREATE TABLE t AS SELECT range AS id, ['tea', 'jam'] AS items FROM range(3)")
    dbaudit.register(con)
    assert len(con.sql("FROM dbaudit_itemsets('t', NULL, 'items', min_count := 2)").fetchall()) == 3
    dbaudit.itemsets.outsource("t", where="id < 9", min_count=2, job="j", output="out", con=con)
    assert len(dbaudit.verify("j", dbaudit.answer("out"), con=con).result) == 3
