"""`dbaudit shell`: a DuckDB prompt with the kernels registered."""

import sys
from pathlib import Path

import duckdb
import typer

import dbaudit
from dbaudit.database import failures, stages
from dbaudit.io import connections, outputs
from dbaudit.ledger import store
from dbaudit.report import terminal
from dbaudit.report.wording import printable

_SHOWN = 40  # rows of a result, in a terminal
_HISTORY = Path("~/.dbaudit_history")
_WELCOME = "End a statement with a semicolon, and leave with Ctrl-D. FROM dbaudit_catalogue(); lists the macros."


def run_script(con: duckdb.DuckDBPyConnection, script: str) -> None:
    with failures.translated(), connections.interruptible(con):
        for statement in con.extract_statements(script):
            if statement.type == duckdb.StatementType.INSERT:
                connections.guard_log(con)
            if statement.type not in (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN):
                con.execute(statement).fetchall()
                continue
            table = con.sql(statement.query).to_arrow_table()
            if statement.type == duckdb.StatementType.EXPLAIN:
                for line in "\n".join(table[-1].to_pylist()).split("\n"):
                    terminal.say(line)
            elif sys.stdout.isatty():
                terminal.show_table(table, _SHOWN, "COPY (...) TO 'FILE' saves them all")
            else:
                outputs.write_delimited(table, sys.stdout.buffer)


def is_complete(text: str) -> bool:
    """Whether the last token is a semicolon, and so not inside a string or a comment."""
    tokens = duckdb.tokenize(text)
    return not text.strip() or (bool(tokens) and text.encode()[tokens[-1][0] :].startswith(b";"))


def _words(con: duckdb.DuckDBPyConnection) -> list[str]:
    try:
        rows = con.execute(
            "SELECT name FROM dbaudit_catalogue() UNION SELECT upper(keyword_name) FROM duckdb_keywords()"
            " UNION SELECT unnest([table_name, column_name]) FROM duckdb_columns() WHERE NOT internal ORDER BY 1"
        ).fetchall()
    except duckdb.Error:  # as in a transaction that has failed
        return []
    return [word for (word,) in rows]


def _converse(con: duckdb.DuckDBPyConnection) -> None:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.filters import Condition
    from prompt_toolkit.history import FileHistory

    history = _HISTORY.expanduser()
    history.touch(0o600)  # statements name tables and secret rules
    session: PromptSession[str] = PromptSession(history=FileHistory(history), prompt_continuation="      .. ")
    unfinished = Condition(lambda: not is_complete(session.default_buffer.text))
    terminal.say(_WELCOME)
    if not store.Ledger(con).exists():
        terminal.say("This database has no ledger, so the macros for jobs are missing; `dbaudit install` adds one.")
    while True:
        try:
            completer = WordCompleter(_words(con), ignore_case=True)
            run_script(
                con, session.prompt("dbaudit> ", multiline=unfinished, completer=completer, complete_while_typing=False)
            )
        except dbaudit.Error as error:
            terminal.say(f"Error: {error}", style="red")
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def start(database: Path | None, command: str | None) -> None:
    if database is not None and not database.exists():
        dbaudit.install(database)
    with connections.connected(database) if database else duckdb.connect(config=stages.OFFLINE) as con:
        if not isinstance(con, duckdb.DuckDBPyConnection):
            raise dbaudit.InputError("the shell opens DuckDB files; for SQLite, use dbaudit.register in Python")
        if database is None:
            dbaudit.install(con)
        dbaudit.register(con)
        if command is None and sys.stdin.isatty():
            _converse(con)
            return
        try:
            run_script(con, sys.stdin.read() if command is None else command)
        except dbaudit.InputError as error:
            if not str(error).startswith("the answer is rejected"):
                raise
            print(f"dbaudit: {printable(error)}", file=sys.stderr)
            raise typer.Exit(1) from error
