import io
import sys

import duckdb
import pytest
from samples import READINGS, SALES, rule_set

import dbaudit
from dbaudit.cli.shell import is_complete

TABLES = f"CREATE TABLE readings AS FROM '{READINGS}'; CREATE TABLE sales AS FROM '{SALES}';"


def test_every_example_in_the_catalogue_runs(sql, request):
    sql.execute(TABLES)
    rows = sql.sql("SELECT name, signature, stock_shell, example FROM dbaudit_catalogue()").fetchall()
    registered = request.node.callspec.params["sql"] == "kernels"
    for name, signature, stock_shell, example in rows:
        assert (signature is not None) == (stock_shell or registered)
        if signature:
            assert name in example
            sql.execute(example).fetchall()
    assert rule_set(sql.sql("FROM dbaudit_rules_from_itemsets('itemsets', 0.6)").to_arrow_table()) == rule_set(
        sql.table("rules").to_arrow_table()
    )
    sql.execute("DELETE FROM itemsets WHERE len(items) = 1")
    with pytest.raises(duckdb.Error, match="closed or maximal"):
        sql.sql("FROM dbaudit_rules_from_itemsets('itemsets', 0.6)").fetchall()


def test_commands_and_scripts(cli, monkeypatch):
    count = "SELECT count(*) AS n FROM dbaudit_itemsets('sales', 'basket', 'item', min_count := 12);"
    expected = f"n\n{len(dbaudit.itemsets.mine(SALES, min_count=12))}\n"
    assert cli("shell", "shop.duckdb", "-c", TABLES + count).stdout == expected
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"-- a comment; with a semicolon\n{count}\nFROM nowhere; {count}"))
    done = cli("shell", "shop.duckdb")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, expected, 1)


def test_a_rejected_answer_stops_a_script(cli):
    check = "CREATE TABLE f AS FROM dbaudit_check_outliers('readings', 'id', ['x', 'y'], 'readings', 0.9, 5);"
    done = cli("shell", "-c", f"{TABLES} {check} FROM dbaudit_assert('f'); SELECT 'too late';")
    assert (done.returncode, done.stdout) == (1, "")


def test_a_statement_ends_at_a_real_semicolon():
    assert all(map(is_complete, ["SELECT 1;", "SELECT 'é';  ", "SELECT\n1;\n", ""]))
    assert not any(map(is_complete, ["SELECT 1", "SELECT 'a;", "SELECT 1 -- ;"]))
