"""One job of a ledger."""

import os
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import pyarrow as pa

from dbaudit.constants import LEDGER_FORMAT
from dbaudit.errors import InputError
from dbaudit.io.selection import RowChoices
from dbaudit.io.sources import Connection, Source
from dbaudit.ledger.spec import InFiles, InSource, Plan, Pruned, Spec
from dbaudit.runtime import randomness

Other = TypeVar("Other")


def fresh_ledger() -> pa.Table:
    """The table dbaudit_ledger, with a new key."""
    return pa.table({"format": [LEDGER_FORMAT], "key": [randomness.token(32)]})


@dataclass(frozen=True, repr=False)
class Job(Generic[Plan]):
    """A row of dbaudit_jobs."""

    name: str
    id: str
    task: str
    created: datetime
    key: bytes
    spec: Spec[Plan]

    @staticmethod
    def of(row: dict[str, Any]) -> "Job[Any]":
        """Its plan is a plain dict until `typed` is given the type that its task declares."""
        spec = _checked(row["name"], msgspec.json.decode(row["spec"]), Spec[Any])
        return Job(row["name"], row["id"], row["task"], row["created"], row["key"], spec)

    @staticmethod
    def planned(row: dict[str, Any], plan_type: type[Other]) -> "Job[Other]":
        """A row from a planning macro, with an id and a key of its own. SQL has no secure source of those."""
        return Job.of(row | {"id": randomness.token(16).hex(), "key": randomness.token(32)}).typed(plan_type)

    def typed(self, plan_type: type[Other]) -> "Job[Other]":
        spec: Any = self.spec.but(plan=_checked(self.name, self.plan, plan_type))
        return Job(self.name, self.id, self.task, self.created, self.key, spec)

    @property
    def plan(self) -> Plan:
        return self.spec.plan

    def with_spec(self, **changes: Any) -> "Job[Plan]":
        return replace(self, spec=self.spec.but(**changes))

    def with_plan(self, **changes: Any) -> "Job[Plan]":
        plan: Any = self.plan
        return self.with_spec(plan=plan.but(**changes))

    @property
    def row(self) -> pa.Table:
        return pa.Table.from_pylist([vars(self) | {"spec": msgspec.json.encode(self.spec).decode()}])

    def tables(self) -> dict[str, pa.Table]:
        """The ledger as the macros need to see it, less the snapshot. They read the job's key, not the ledger's."""
        return {"dbaudit_ledger": pa.table({"format": [LEDGER_FORMAT], "key": [b""]}), "dbaudit_jobs": self.row}

    def facts(self) -> dict[str, Any]:
        """What the summary of every job starts with."""
        storage, words = self.spec.storage, {Pruned: "pruned", InSource: "none"}
        snapshot = storage.folder if isinstance(storage, InFiles) else words.get(type(storage), "ledger")
        return {
            "job": self.name,
            "task": self.task,
            "created": self.created.isoformat(" ", "seconds"),
            "snapshot": snapshot,
        }

    def require_held(self, rows: int | None = None) -> None:
        """Judging an answer on part of what was sent would accuse an honest provider."""
        if isinstance(self.spec.storage, Pruned):
            raise InputError(f"job {self.name!r} was pruned: its verdicts are kept, and its snapshot is gone")
        if rows is not None and rows != self.spec.rows_sent:
            raise InputError(f"job {self.name!r} sent {self.spec.rows_sent:,} rows, and its snapshot has {rows:,}")

    def snapshot_folder(self, storage: InFiles, moved: Source) -> Path:
        """`moved` may name the place of the Parquet snapshot, or of the folder that holds it."""
        usual = Path(storage.folder)
        given = [Path(moved), Path(moved, usual.name)] if isinstance(moved, str | os.PathLike) else []
        for place in [*given, usual]:
            if place.name == usual.name and place.is_dir():
                return place
        raise InputError(f"the snapshot of job {self.name!r} is not at {usual}; give its place with --source")

    def source_again(self, storage: InSource, choices: RowChoices, given: Source, con: Connection | None) -> Source:
        """The source, where it was unless it is `given`."""
        if given is not None:
            return given
        if storage.name is None and not (con and choices.query):
            raise InputError(f"job {self.name!r} keeps no snapshot, so give the table it was made from as source=")
        if storage.name and not Path(storage.name).exists() and (con is None or Path(storage.name).is_absolute()):
            raise InputError(
                f"job {self.name!r} keeps no snapshot, and {storage.name} is not there; give its place with --source"
            )
        return storage.name

    def require_unchanged(self, digest: str, recorded: str | None) -> None:
        if digest != recorded:
            is_old = getattr(getattr(self.plan, "choices", None), "as_in_format_1", False)
            cause = ". If it has not, dbaudit 0.1 read its text in another way; give its rows as Parquet" * is_old
            raise InputError(
                f"the source has changed since job {self.name!r} was made, which keeps no snapshot; "
                f"the answer cannot be judged without the same data, so give a copy with --source{cause}"
            )


def _checked(job: str, value: Any, kind: type[Other]) -> Other:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"the record of job {job!r} is damaged, or comes from a newer dbaudit: {error}") from error
