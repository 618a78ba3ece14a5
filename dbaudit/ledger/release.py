"""The order of events that keeps a job whole: check, prepare aside, commit, and only then show the folder."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from dbaudit.errors import InputError, require_choice
from dbaudit.io import outputs, sources
from dbaudit.io.sources import Connection
from dbaudit.ledger import folders, store
from dbaudit.ledger.job import Job

PathLike = str | os.PathLike[str]

_SHOWN = 5  # rows, in a dry run


@dataclass(frozen=True)
class Order:
    """A job to be made, and where it goes. `earlier` is a job of its name that may turn out to be the same."""

    name: str
    con: Connection | None
    db: PathLike | None
    folder: Path | None
    dry_run: bool
    origin: dict[str, Any] | None  # how to read the source again, if no snapshot is kept
    earlier: Job | None = None

    @classmethod
    def place(
        cls,
        task: str,
        name: str | None,
        folder: PathLike | None,
        db: PathLike | None,
        if_exists: str,
        dry_run: bool,
        snapshot: bool,
        source: sources.Source,
        reading: Mapping[str, Any],
    ) -> "Order":
        """Refuse what can be refused before any work is done, and without creating a ledger."""
        require_choice("--if-exists", if_exists, ("error", "reuse"))
        con, origin = reading.get("con"), None
        if not snapshot:
            path = sources.path_of(source, con)
            named = str(path.absolute()) if path else source if isinstance(source, str) else None
            origin = {"source": named, "reading": {k: v for k, v in reading.items() if k != "con"}}
        if dry_run:
            return cls(name or "dry run", con, db, None, True, origin)
        if name is None:
            raise InputError("a job needs a name; give --job, or --dry-run to record nothing")
        order, ledger_path = cls(name, con, db, Path(folder) if folder else None, False, origin), store.locate(con, db)
        if ledger_path is None or ledger_path.exists():
            with store.opened(con, db) as ledger:
                earlier = ledger.find(name)
                if earlier and earlier.task == task and (if_exists == "reuse" or order._was_cut_short(earlier)):
                    order = replace(order, earlier=earlier)
                else:
                    ledger.require_free(name)
        if order.folder:
            outputs.require_outside(ledger_path, order.folder)
            if not order.earlier:
                folders.require_free(order.folder)
        return order

    def _was_cut_short(self, earlier: Job) -> bool:
        """A run that is killed just after its commit leaves a job whose folder never appeared."""
        return bool(self.folder and earlier.spec.get("folder") == self._place() and folders.is_free(self.folder))

    def _place(self) -> str | None:
        return str(self.folder.absolute()) if self.folder else None

    def identify(self, digest: str, options: dict[str, Any]) -> dict[str, Any]:
        """The facts by which a later run knows this job. An earlier job must have the same."""
        options = options | {"snapshot": self.origin is None}
        if self.earlier:
            spec = self.earlier.spec
            changed = [name for name, value in options.items() if spec.get("options", {}).get(name) != value]
            reason = f"has other options ({', '.join(changed)})" if changed else "was made from other data"
            if changed or spec["digest"] != digest:
                reason = reason if "digest" in spec else "was made in SQL, which records no digest to compare"
                raise InputError(f"the job name {self.name!r} is in use, and that job {reason}; choose another")
        return {"digest": digest, "options": options, "origin": self.origin, "folder": self._place()}

    def reuse(self, restore: Callable[[Job, dict[str, pa.Table]], folders.Parcel]) -> dict[str, Any]:
        """Make sure that the earlier job's folder is there."""
        assert self.earlier
        if (folder := self._releasable()) and not folders.belongs(self.earlier, folder):
            with store.opened(self.con, self.db) as ledger:
                tables = ledger.tables(self.earlier)
            with folders.aside(folder) as draft:
                folders.write(self.earlier, restore(self.earlier, tables), draft)
        return {"folder": str(folder) if folder else None, "reused": True}

    def release(self, job: Job, parcel: folders.Parcel, stored: dict[str, pa.Table]) -> dict[str, Any]:
        """Record the job and say where its folder is. The ledger is open only for the commit, so others wait little."""
        if self.dry_run:
            sample = parcel.head(job, _SHOWN).to_pylist()
            return {"job": None, "created": None, "snapshot": None, "folder": None, "dry_run": True, "sample": sample}
        with ExitStack() as afterwards:
            if folder := self._releasable():
                folders.write(job, parcel, afterwards.enter_context(folders.aside(folder)))
            with store.opened(self.con, self.db, create=True) as ledger:
                ledger.add(job, stored)
        return {"folder": str(folder) if folder else None, "reused": False}

    def _releasable(self) -> Path | None:
        """Inside the caller's transaction, the job may yet be rolled back."""
        borrowed = store.locate(self.con, self.db) is None
        return None if borrowed and self.con and store.Ledger(self.con).in_transaction() else self.folder
