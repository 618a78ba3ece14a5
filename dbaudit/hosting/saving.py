"""`dbaudit.save`."""

import os
from pathlib import Path

from dbaudit.calls.public import public
from dbaudit.errors import InputError
from dbaudit.io import columns, sources
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike
from dbaudit.io.targets import Target, write_table


@public(
    table="What to write: a table, or any other source.",
    output="A file, a database file or a connection.",
    name="The table's name in a database.",
    job="Append the rows under this name.",
    only_new="With `job`: the id column or columns. Rows whose ids other jobs have added are left out.",
)
def save(
    table: sources.Source,
    output: PathLike | Connection,
    name: str = "result",
    *,
    force: bool = False,
    job: str | None = None,
    only_new: Names | None = None,
) -> bool:
    """Write a table, or any other source, to a file, or under `name` to a database file or connection.

    SQLite gets lists as JSON, and as text any numbers that it cannot hold exactly. `force` replaces what is there.
    With `job`, the rows are appended under that name, unless the table has some already: then this returns False.
    """
    if only_new is not None and job is None:
        raise InputError("only_new compares with what other jobs have added, so it needs job=")
    ids = columns.listed(only_new) or None
    if isinstance(output, str | os.PathLike):
        inputs = filter(None, [sources.path_of(table, None)])
        return Target(Path(output), name, force, job, ids).checked(list(inputs)).write(sources.read(table)) is not None
    return write_table(sources.read(table, con=output), output, name, force, job, ids) is not None
