import datetime
import re

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import leftovers

GOOD = {"id": [1, 2, 3], "x": [0.0, 1.0, 9.0]}

CASES = {
    "NULL": (GOOD | {"x": [0.0, None, 9.0]}, 0.5, 1, r"column '?x'? is NULL .*id 2"),
    "NaN": (GOOD | {"x": [0.0, 1.0, float("nan")]}, 0.5, 1, r"column '?x'? is (nan|NULL or NaN) in .*id 3"),
    "infinity": (GOOD | {"x": [float("-inf"), 1.0, 9.0]}, 0.5, 1, r"column '?x'? is -inf in .*id 1"),
    "beyond 2^53": (GOOD | {"x": [0, 1, 2**53 + 1]}, 0.5, 1, r"column '?x'? is 9007199254740993"),
    "text": (GOOD | {"x": ["1", "2", "3"]}, 0.5, 1, r"column '?x'? is (text|VARCHAR|not a number)"),
    "dates": (GOOD | {"x": [datetime.date(2027, 1, 1)] * 3}, 0.5, 1, r"column '?x'? is .*not (a number|numeric)"),
    "duplicate ids": (GOOD | {"id": [7, 8, 7]}, 0.5, 1, "the id 7 is used"),
    "NULL id": (GOOD | {"id": [7, None, 9]}, 0.5, 1, "no id|is empty in row 2"),
    "empty": ({"id": pa.array([], pa.int64()), "x": pa.array([], pa.float64())}, 0.5, 1, "no rows"),
    "p = 0": (GOOD, 0, 1, "p must"),
    "p = 1": (GOOD, 1, 1, "p must"),
    "p = 80": (GOOD, 80, 1, "p must"),
    "d = 0": (GOOD, 0.5, 0, "d must be a positive"),
    "d < 0": (GOOD, 0.5, -1, "d must be a positive"),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("command", ["mine -o out.csv", "check in.parquet", "outsource --all-columns --job j -o out"])
def test_commands_refuse_in_one_line_and_leave_nothing(cli, command, case):
    columns, p, d, message = CASES[case]
    pq.write_table(pa.table(columns), "in.parquet")
    name, *rest = command.split()
    done = cli("outliers", name, "in.parquet", *rest, "--p", p, "--d", d)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert re.search(message, done.stderr)
    assert leftovers() == ["in.parquet"]


@pytest.mark.parametrize("case", CASES)
def test_macros_refuse(sql, case):
    columns, p, d, message = CASES[case]
    sql.from_arrow(pa.table(columns)).create("t")
    for script in (
        f"FROM dbaudit_outliers('t', 'id', ['x'], {p}, {d})",
        f"FROM dbaudit_check_outliers('t', 'id', ['x'], 't', {p}, {d})",
        f"INSERT INTO dbaudit_jobs FROM dbaudit_plan_outliers('j', 't', ['x'], {p}, {d});"
        "INSERT INTO dbaudit_rows FROM dbaudit_tag('j', 't', 'id', ['x'])",
    ):
        with pytest.raises(duckdb.Error, match=message):
            sql.execute(script).fetchall()


@pytest.mark.parametrize(
    "call",
    [
        "verify_outliers('no', 't')",
        "recover_outliers('no', 't')",
        "outbox('no', ['x'])",
        "request('no')",
        "decoys('no')",
    ],
)
def test_macros_refuse_an_unknown_job(sql, call):
    sql.execute("CREATE TABLE t (tag VARCHAR)")
    with pytest.raises(duckdb.Error, match="no job named no"):
        sql.execute(f"FROM dbaudit_{call}").fetchall()
