"""SQL functions for SQLite, over the same kernels and macros. Tables come back as JSON, for json_each."""

import json
import logging
import math
import sqlite3
from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import Any

import msgspec
import pyarrow as pa

import dbaudit
from dbaudit.io import connections, databases, outputs


def _logged(function: Callable[..., Any]) -> Callable[..., Any]:
    """sqlite3 replaces a function's error with a fixed message, so the real one is logged."""

    @wraps(function)
    def logged(*args: Any) -> Any:
        try:
            return function(*args)
        except dbaudit.Error as error:
            logging.getLogger("dbaudit").error("%s", error)
            raise

    return logged


def _as_json(table: pa.Table) -> str:
    return json.dumps(outputs.records(table), default=str)


def _aggregate(finish: Callable[..., str]) -> Any:
    """An aggregate that gathers its arguments, and calls `finish` with a list of each."""

    class Gathering:
        def __init__(self) -> None:
            self.rows: list[tuple[Any, ...]] = []

        def step(self, *row: Any) -> None:
            self.rows.append(row)

        def finalize(self) -> str:
            return str(_logged(finish)(*map(list, zip(*self.rows, strict=True))))

    return Gathering


def _outliers(ids: list[Any], p: list[float], d: list[float], *values: list[Any]) -> str:
    table = databases.from_values({"id": ids} | {f"value {at + 1}": column for at, column in enumerate(values)})
    return json.dumps(dbaudit.outliers.mine(table, p=p[0], d=d[0])["id"].to_pylist())


def _options(function: str, required: tuple[str, ...], arguments: tuple[list[Any], ...]) -> dict[str, Any]:
    """The arguments after the basket and the item, as keywords. An optional one that is NULL keeps its default."""
    names = (*required, "max_length", "limit")
    if not 2 + len(required) <= len(arguments) <= 2 + len(names):
        raise dbaudit.InputError(f"{function} takes basket, item, {', '.join(required)}[, max_length[, limit]]")
    given = {name: column[0] for name, column in zip(names, arguments[2:], strict=False)}
    given = {name: value for name, value in given.items() if name in required or value is not None}
    if isinstance(given["min_support"], int):
        given["min_count"] = given.pop("min_support")
    return given


def _mined(mine: Callable[..., pa.Table], arguments: tuple[list[Any], ...], options: dict[str, Any]) -> str:
    return _as_json(mine(databases.from_values({"basket": arguments[0], "item": arguments[1]}), **options))


def _itemsets(*arguments: list[Any]) -> str:
    return _mined(dbaudit.itemsets.mine, arguments, _options("dbaudit_itemsets", ("min_support",), arguments))


def _rules(*arguments: list[Any]) -> str:
    options = _options("dbaudit_rules", ("min_support", "min_confidence"), arguments)
    return _mined(dbaudit.rules.mine, arguments, options)


def _distance(first: str, second: str) -> float:
    return math.dist(json.loads(first), json.loads(second))


def _report(audit: Callable[..., dbaudit.Report], *args: Any, **keywords: Any) -> str:
    try:
        report = audit(*args, **keywords)
    except dbaudit.AnswerRejected as rejection:
        report = rejection.report
    return json.dumps(report.to_dict(), default=str)


def _verify(con: sqlite3.Connection, job: str, answer: str) -> str:
    return _report(dbaudit.verify, job, answer, con=con, record=False)


def _keywords(con: sqlite3.Connection, options: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(options, type=dict[str, Any]) | {"con": con}
    except (msgspec.DecodeError, TypeError) as error:
        raise dbaudit.InputError(
            f"the options must be a JSON object, such as json_object('top', 10): {error}"
        ) from error


def _mine_outliers(con: sqlite3.Connection, table: str, options: str) -> str:
    return _as_json(dbaudit.outliers.mine(table, **_keywords(con, options)))


def _suggest_outliers(con: sqlite3.Connection, table: str, options: str) -> str:
    return _as_json(dbaudit.outliers.suggest(table, **_keywords(con, options)))


def _check_outliers(con: sqlite3.Connection, table: str, answer: str, options: str) -> str:
    return _report(dbaudit.outliers.check, table, answer, **_keywords(con, options))


def _recover(con: sqlite3.Connection, job: str, answer: str) -> str:
    return _as_json(dbaudit.verify(job, answer, con=con, record=False).result)


def register(con: sqlite3.Connection) -> None:
    rows = partial(connections.rows, con)

    @lru_cache(maxsize=1)
    def tags(job: str, job_id: str) -> dict[str, str]:
        return dict(rows("SELECT +id, +tag FROM dbaudit_rows WHERE job = ? AND kind = 'real'", job))

    def tag(job: str, row_id: Any) -> str | None:
        if not (found := rows("SELECT +id FROM dbaudit_jobs WHERE name = ?", job)):
            raise dbaudit.InputError(f"there is no job named {job!r} in this ledger")
        return tags(job, found[0][0]).get(str(row_id))

    con.create_function("dbaudit_distance", 2, _distance, deterministic=True)
    con.create_function("dbaudit_tag", 2, _logged(tag))
    con.create_function("dbaudit_verify", 2, _logged(partial(_verify, con)))
    con.create_function("dbaudit_recover", 2, _logged(partial(_recover, con)))
    con.create_function("dbaudit_mine_outliers", 2, _logged(partial(_mine_outliers, con)))
    con.create_function("dbaudit_suggest", 2, _logged(partial(_suggest_outliers, con)))
    con.create_function("dbaudit_check_outliers", 3, _logged(partial(_check_outliers, con)))
    con.create_aggregate("dbaudit_outliers", -1, _aggregate(_outliers))
    con.create_aggregate("dbaudit_itemsets", -1, _aggregate(_itemsets))
    con.create_aggregate("dbaudit_rules", -1, _aggregate(_rules))
