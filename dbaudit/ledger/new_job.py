"""The order of events that keeps a job whole: check, prepare aside, commit, and only then show the folder."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict

import pyarrow as pa

from dbaudit.errors import InputError, require_choice
from dbaudit.io import columns, outputs, sources
from dbaudit.io.sources import Connection
from dbaudit.ledger import job_folder, store
from dbaudit.ledger.job import Job
from dbaudit.runtime import engines

PathLike = str | os.PathLike[str]

_SHOWN = 5  # rows, in a dry run


class Ordering(TypedDict, total=False):
    """The options of `outsource` that both kinds of job have."""

    job: str | None
    output: PathLike | None
    db: PathLike | None
    dry_run: bool
    data_format: str
    if_exists: str
    snapshot: bool
    snapshot_dir: PathLike | None  # keep it there as Parquet, as Spark always does


@dataclass(frozen=True)
class Order:
    """A job to be made, and where it goes. `earlier` is a job of its name that may turn out to be the same."""

    name: str
    con: Connection | None
    db: PathLike | None
    folder: Path | None
    dry_run: bool
    data_format: str
    origin: dict[str, Any] | None  # how to read the source again, if no snapshot is kept
    parquet: Path | None
    on_spark: bool
    earlier: Job | None = None

    @classmethod
    def place(cls, task: str, source: sources.Source, options: Any) -> "Order":
        """Take the keys of `Ordering` out of the options. Refuse what can be refused before any work is done."""
        given = {name: value for name in Ordering.__annotations__ if (value := options.pop(name, None)) is not None}
        con, db, on_spark = options.get("con"), given.get("db"), engines.on_spark(source)
        kind, if_exists = given.get("data_format", "parquet"), given.get("if_exists", "error")
        require_choice("--data-format", kind, list(job_folder.DATA)[: 2 if task == "outliers" else 3])
        require_choice("--if-exists", if_exists, ("error", "reuse"))
        origin = None if given.get("snapshot", True) else _origin(source, options)
        if on_spark and (origin or kind != "parquet"):
            raise InputError(
                "on Spark, the data and the snapshot are Parquet; leave out --no-snapshot and --data-format"
            )
        if origin and "snapshot_dir" in given:
            raise InputError("give --no-snapshot or --snapshot-dir, not both")
        if given.get("dry_run"):
            return cls("dry run", con, db, None, True, kind, origin, None, on_spark)
        if "job" not in given:
            raise InputError("a job needs a name; give --job, or --dry-run to record nothing")

        ledger_path = store.locate(con, db)
        place = given.get("snapshot_dir", f"{ledger_path or 'audits'}.snapshots" if on_spark else None)
        parquet, folder = place and Path(place, secrets.token_hex(16)).absolute(), given.get("output")
        order = cls(given["job"], con, db, Path(folder) if folder else None, False, kind, origin, parquet, on_spark)
        if ledger_path is None or ledger_path.exists():
            with store.opened(con, db) as ledger:
                earlier = ledger.find(order.name)
                if earlier and earlier.task == task and (if_exists == "reuse" or order._was_cut_short(earlier)):
                    order = replace(order, earlier=earlier)
                else:
                    ledger.require_free(order.name)
        if order.folder:
            outputs.require_outside(ledger_path, order.folder)
            outputs.require_outside(parquet, order.folder)
            if path := sources.path_of(source, con):
                outputs.require_outside(order.folder, path)
            if not order.earlier:
                job_folder.require_free(order.folder)
        return order

    def _was_cut_short(self, earlier: Job) -> bool:
        """A run that is killed just after its commit leaves a job whose folder never appeared."""
        return bool(self.folder and earlier.spec.get("folder") == self._place() and job_folder.is_free(self.folder))

    def _place(self) -> str | None:
        return hashlib.sha256(bytes(self.folder.absolute())).hexdigest() if self.folder else None

    def identify(self, digest: str, options: dict[str, Any]) -> dict[str, Any]:
        """The facts by which a later run knows this job. An earlier job must have the same."""
        options = options | {"data_format": self.data_format, "snapshot": self.origin is None}
        if self.earlier:
            spec = self.earlier.spec
            changed = [name for name, value in options.items() if spec.get("options", {}).get(name) != value]
            reason = f"has other options ({', '.join(changed)})" if changed else "was made from other data"
            if changed or spec["digest"] != digest:
                reason = reason if "digest" in spec else "was made in SQL, which records no digest to compare"
                raise InputError(f"the job name {self.name!r} is in use, and that job {reason}; choose another")
        places = {"origin": self.origin, "folder": self._place(), "parquet": self.parquet and str(self.parquet)}
        return {"digest": digest, "options": options, "on_spark": self.on_spark} | places

    def reuse(self, restore: Callable[[Job, dict[str, pa.Table]], job_folder.Parcel]) -> dict[str, Any]:
        """Make sure that the earlier job's folder is there."""
        assert self.earlier
        if (folder := self._releasable()) and not job_folder.belongs(self.earlier, folder):
            with store.opened(self.con, self.db) as ledger:
                tables = ledger.tables(self.earlier)
            with job_folder.aside(folder) as draft:
                job_folder.write(self.earlier, restore(self.earlier, tables), draft)
        return {"folder": str(folder) if folder else None, "reused": True}

    def release(self, job: Job, parcel: job_folder.Parcel, stored: dict[str, pa.Table]) -> dict[str, Any]:
        """Record the job and say where its folder is. The ledger is open only for the commit, so others wait little."""
        if self.dry_run:
            sample = parcel.head(job, _SHOWN).to_pylist()
            return {"job": None, "created": None, "snapshot": None, "folder": None, "dry_run": True, "sample": sample}
        with ExitStack() as afterwards, ExitStack() as unless_recorded:
            if self.parquet:
                unless_recorded.callback(shutil.rmtree, self.parquet, ignore_errors=True)
                with outputs.writing(self.parquet):
                    self.parquet.mkdir(0o700, parents=True)
                    parcel.keep(self.parquet)
            if folder := self._releasable():
                job_folder.write(job, parcel, afterwards.enter_context(job_folder.aside(folder)))
            with store.opened(self.con, self.db, create=True) as ledger:
                ledger.require_free(job.name)
                unless_recorded.pop_all()  # an interrupted commit may have happened
                ledger.add(job, stored)
        return {"folder": str(folder) if folder else None, "reused": False}

    @property
    def in_ledger(self) -> bool:
        """Whether the ledger is to hold the snapshot."""
        return not (self.origin or self.parquet or self.dry_run)

    def _releasable(self) -> Path | None:
        """Inside the caller's transaction, the job may yet be rolled back."""
        borrowed = store.locate(self.con, self.db) is None
        return None if borrowed and self.con and store.Ledger(self.con).in_transaction() else self.folder


def _origin(source: sources.Source, reading: Mapping[str, Any]) -> dict[str, Any]:
    path = sources.path_of(source, reading.get("con"))
    named = str(path.absolute()) if path else source if isinstance(source, str) else None
    return {
        "source": named,
        "reading": {
            name: columns.listed(value) if name == "ignore_items" else value
            for name, value in reading.items()
            if name != "con"
        },
    }
