"""`dbaudit.save`."""

import os
from pathlib import Path

from dbaudit.calls.public import public
from dbaudit.io import sources
from dbaudit.io.sources import Connection, PathLike
from dbaudit.io.targets import Target, write_table


@public(
    table="What to write: a table, or any other source.",
    output="A file, a database file or a connection.",
    name="The table's name in a database.",
    job="Append the rows under this name.",
)
def save(
    table: sources.Source,
    output: PathLike | Connection,
    name: str = "result",
    *,
    force: bool = False,
    job: str | None = None,
) -> bool:
    """Write a table, or any other source, to a file, or under `name` to a database file or connection.

    SQLite gets lists as JSON, and as text any numbers that it cannot hold exactly. `force` replaces what is there.
    With `job`, the rows are appended under that name, unless the table has some already: then this returns False.
    """
    if isinstance(output, str | os.PathLike):
        inputs = filter(None, [sources.path_of(table, None)])
        return Target(Path(output), name, force, job).checked(list(inputs)).write(sources.read(table))
    return write_table(sources.read(table, con=output), output, name, force, job)
