"""The errors of DuckDB and SQLite as dbaudit's own."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import duckdb

from dbaudit.errors import InputError, UnfinishedError
from dbaudit.runtime import interrupts

# DuckDB has one type, IOException, for a full disk and for these faults of the input.
_BAD_FILE = (
    "is not a valid DuckDB database file",
    "Could not read enough bytes from file",
    "Corrupt database file",
    "Trying to read a database file with version number",
    "No files found that match the pattern",
)


def says(error: BaseException, phrases: Sequence[str]) -> bool:
    """Whether this is an IOException of DuckDB's with one of the phrases outside the path that it quotes."""
    wording = re.sub(r'(?s)".*"', "", str(error))
    return isinstance(error, duckdb.IOException) and any(phrase in wording for phrase in phrases)


@contextmanager
def translated(subject: str = "") -> Iterator[None]:
    """Turn an engine's errors into dbaudit's, one line long and without the SQL.

    Ctrl-C stays a KeyboardInterrupt, however the engine words it, even where there is no connection to stop.
    """
    try:
        with interrupts.relayed(lambda: None):
            yield
    except duckdb.InterruptException:  # on a thread other than the main one, which alone hears Ctrl-C
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        line = re.sub(r"^[\w ]+ Error: (dbaudit: )?", "", str(error).partition("\n")[0])
        # DuckDB puts its own words, and the exception's name, before the message of a Python function.
        if raised := re.match(r"""[^"']*Python exception occurred while executing the UDF.*?: \w+(: |:?$)""", line):
            line = line[raised.end() :]
        unfinished = isinstance(error, duckdb.OperationalError | duckdb.InternalError | duckdb.FatalException)
        damaged = isinstance(error, duckdb.SerializationException) or says(error, _BAD_FILE)
        kind = UnfinishedError if unfinished and not damaged else InputError
        raise kind(f"{subject}: {line}" if subject else line) from error
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_INTERRUPT":
            raise KeyboardInterrupt from None
        unfinished = code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN"))
        raise (UnfinishedError if unfinished else InputError)(f"{subject or 'SQLite'}: {error}") from error
