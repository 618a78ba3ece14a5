"""One job of a ledger."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from dbaudit.database import stages
from dbaudit.errors import InputError
from dbaudit.io.sources import Connection, Source

FORMAT = 1


def fresh_key() -> pa.Table:
    """The table dbaudit_ledger, with a new key from the operating system."""
    return pa.table({"format": [FORMAT], "key": [secrets.token_bytes(32)]})


@dataclass(frozen=True, repr=False)
class Job:
    """A row of dbaudit_jobs."""

    row: pa.Table

    @property
    def name(self) -> str:
        return str(self.row["name"][0].as_py())

    @property
    def id(self) -> str:
        return str(self.row["id"][0].as_py())

    @property
    def task(self) -> str:
        return str(self.row["task"][0].as_py())

    @cached_property
    def spec(self) -> dict[str, Any]:
        return dict(json.loads(self.row["spec"][0].as_py()))

    @property
    def rereads(self) -> bool:
        """Whether it keeps no snapshot, and reads its source again."""
        return self.spec.get("origin") is not None

    @property
    def parquet(self) -> Path | None:
        """The folder that holds its snapshot, if the ledger does not."""
        return Path(place) if (place := self.spec.get("parquet")) else None

    @property
    def pruned(self) -> bool:
        return bool(self.spec.get("pruned"))

    @property
    def has_totals(self) -> bool:
        """Whether it records how much was sent, which a job planned in SQL cannot."""
        return "sent" in self.spec

    def with_facts(self, **facts: Any) -> "Job":
        text = json.dumps(self.spec | facts, default=list)
        return Job(self.row.set_column(self.row.column_names.index("spec"), "spec", [[text]]))

    def tables(self) -> dict[str, pa.Table]:
        """The ledger as the macros need to see it, less the snapshot."""
        return {"dbaudit_ledger": fresh_key(), "dbaudit_jobs": self.row}

    @contextmanager
    def staged(self, **tables: pa.Table) -> Iterator[stages.Stage]:
        """A stage for a job whose snapshot is known to be whole, and is given only as far as a step needs it."""
        with stages.opened(**self.tables(), **tables) as stage:
            stage.con.execute(
                "CREATE OR REPLACE TEMP MACRO _dbaudit_whole(job_name, planned, held, noun, step) AS true"
            )
            yield stage

    def facts(self) -> dict[str, Any]:
        created = self.row["created"][0].as_py().isoformat(" ", "seconds")
        snapshot = "pruned" if self.pruned else "none" if self.rereads else str(self.parquet or "ledger")
        return {"job": self.name, "task": self.task, "created": created, "snapshot": snapshot}

    def require_held(self, rows: int | None = None) -> None:
        """Judging an answer on part of what was sent would accuse an honest provider."""
        if self.pruned:
            raise InputError(f"job {self.name!r} was pruned: its verdicts are kept, and its snapshot is gone")
        if rows is not None and rows != self.spec.get("sent", rows):
            raise InputError(f"job {self.name!r} sent {self.spec['sent']:,} rows, and its snapshot has {rows:,}")

    def snapshot_at(self, moved: Source) -> Path:
        """`moved` may name the place of the Parquet snapshot, or of the folder that holds it."""
        assert self.parquet
        given = [Path(moved), Path(moved, self.parquet.name)] if isinstance(moved, str | os.PathLike) else []
        for place in [*given, self.parquet]:
            if place.name == self.parquet.name and place.is_dir():
                return place
        raise InputError(f"the snapshot of job {self.name!r} is not at {self.parquet}; give its place with --source")

    def origin(self, source: Source, con: Connection | None) -> tuple[Source, Any]:
        """The source, where it was unless it is given, and the options it was read with."""
        named, reading = self.spec["origin"]["source"], self.spec["origin"]["reading"]
        if source is None and named is None and not (con and reading.get("query")):
            raise InputError(f"job {self.name!r} keeps no snapshot, so give the table it was made from as source=")
        if source is None and named and not Path(named).exists() and (con is None or Path(named).is_absolute()):
            raise InputError(
                f"job {self.name!r} keeps no snapshot, and {named} is not there; give its place with --source"
            )
        return named if source is None else source, reading | {"con": con}

    def require_unchanged(self, digest: str, fact: str = "digest") -> None:
        if digest != self.spec[fact]:
            raise InputError(
                f"the source has changed since job {self.name!r} was made, which keeps no snapshot; "
                "the answer cannot be judged without the same data, so give a copy with --source"
            )
