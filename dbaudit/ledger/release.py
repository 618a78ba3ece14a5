"""The order of events that keeps a job whole: check, prepare aside, commit, and only then show the folder."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from dbaudit import macros
from dbaudit.io import outputs
from dbaudit.io.sources import Connection
from dbaudit.ledger import folders, store


@dataclass(frozen=True)
class Destination:
    """Where a new job goes: its ledger and, if wanted, its folder."""

    con: Connection | None
    db: str | os.PathLike[str] | None
    folder: str | os.PathLike[str] | None

    def require_free(self, name: str) -> None:
        """Refuse before any work is done, and without creating a ledger."""
        path = store.locate(self.con, self.db)
        if self.folder is not None:
            folders.require_free(Path(self.folder))
            outputs.require_outside(path, Path(self.folder))
        if path is None or path.exists():
            with store.opened(self.con, self.db) as ledger:
                ledger.require_free(name)

    def release(self, stage: macros.Stage, job: store.Job, snapshot: dict[str, pa.Table], outbox: str) -> str | None:
        """Record the job and return its folder. Inside the caller's transaction it is only recorded."""
        with store.opened(self.con, self.db, create=True) as ledger, ExitStack() as afterwards:
            folder = None if self.folder is None or ledger.in_transaction() else Path(self.folder)
            if folder:
                folders.write(stage, job, outbox, afterwards.enter_context(folders.aside(folder)))
            ledger.add(job, snapshot)
        return str(folder) if folder else None
