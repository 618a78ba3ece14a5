"""The order of events that keeps a job whole: check, prepare aside, commit, and only then show the folder."""

import hashlib
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dbaudit.choices import DataFormat
from dbaudit.errors import InputError
from dbaudit.io import outputs, sources
from dbaudit.io.sources import Connection
from dbaudit.ledger import job_folder, store
from dbaudit.ledger.job import Job
from dbaudit.ledger.spec import InFiles, InLedger, InSource, Plan, Storage
from dbaudit.ledger.tasks import Sent, Tables
from dbaudit.runtime import engines, randomness

_SHOWN = 5  # rows, in a dry run


@dataclass(frozen=True)
class NewJob:
    """A job to be made, and where it goes. `earlier` is a job of its name that may turn out to be the same."""

    name: str
    con: Connection | None
    db: sources.PathLike | None
    folder: Path | None
    dry_run: bool
    data_format: DataFormat
    storage: Storage
    earlier: Job[Any] | None = None

    @classmethod
    def of(cls, task: str, source: sources.Source, keywords: Mapping[str, Any]) -> "NewJob":
        """From the keywords of an `outsource` function. It refuses what can be refused before any work is done."""
        con, db, name, data_format = (keywords[each] for each in ("con", "db", "job", "data_format"))
        storage, ledger_path = _storage(source, keywords), store.locate(con, db)
        if keywords["dry_run"]:
            return cls("dry run", con, db, None, True, data_format, storage)
        if name is None:
            raise InputError("a job needs a name; give --job, or --dry-run to record nothing")

        new = cls(name, con, db, keywords["output"] and Path(keywords["output"]), False, data_format, storage)
        if ledger_path is None or ledger_path.exists():
            with store.opened(con, db) as ledger:
                earlier = ledger.find(name)
                if (
                    earlier
                    and earlier.task == task
                    and (keywords["if_exists"] == "reuse" or new._was_cut_short(earlier))
                ):
                    new = replace(new, earlier=earlier)
                else:
                    ledger.require_free(name)
        if new.folder:
            outputs.require_outside(ledger_path, new.folder)
            outputs.require_outside(Path(storage.folder) if isinstance(storage, InFiles) else None, new.folder)
            if path := sources.path_of(source, con):
                outputs.require_outside(new.folder, path)
            if not new.earlier:
                job_folder.require_free(new.folder)
        return new

    @property
    def rereads(self) -> bool:
        """Whether the job keeps no snapshot, and reads its source again."""
        return isinstance(self.storage, InSource)

    def _was_cut_short(self, earlier: Job[Any]) -> bool:
        """A run that is killed just after its commit leaves a job whose folder never appeared."""
        return bool(
            self.folder and earlier.spec.folder_digest == self._folder_digest() and job_folder.is_free(self.folder)
        )

    def _folder_digest(self) -> str | None:
        return hashlib.sha256(bytes(self.folder.absolute())).hexdigest() if self.folder else None

    def placed(self, job: Job[Plan], source_digest: str) -> Job[Plan]:
        """A planned job, with its storage and with the facts by which a later run knows it."""
        return job.with_spec(storage=self.storage, source_digest=source_digest, folder_digest=self._folder_digest())

    def same_as_earlier(self, job: Job[Plan], settings: Callable[[Plan], dict[str, Any]]) -> Job[Plan] | None:
        """The earlier job of this name, if there is one. It must have the same data, and the same `settings`."""
        if self.earlier is None:
            return None
        earlier = self.earlier.typed(type(job.plan))
        theirs, ours = (
            settings(each.plan)
            | {"data_format": each.spec.data_format, "snapshot": isinstance(each.spec.storage, InSource)}
            for each in (earlier, job)
        )
        if earlier.spec.source_digest is None:
            reason = "was made in SQL, which records no digest to compare"
        elif earlier.spec.source_digest != job.spec.source_digest:
            reason = "was made from other data"
        elif changed := [name for name in ours if theirs.get(name) != ours[name]]:
            reason = f"has other options ({', '.join(changed)})"
        else:
            return earlier
        raise InputError(f"the job name {self.name!r} is in use, and that job {reason}; choose another")

    def reuse(self, earlier: Job[Plan], restore: Callable[[Job[Plan], Tables], Sent]) -> dict[str, Any]:
        """Make sure that the earlier job's folder is there."""
        if (folder := self._releasable()) and not job_folder.belongs(earlier, folder):
            with store.opened(self.con, self.db) as ledger:
                tables = ledger.tables(earlier)
            with job_folder.aside(folder) as draft:
                job_folder.write(restore(earlier, tables), draft)
        return {"folder": str(folder) if folder else None, "reused": True}

    def release(self, sent: Sent) -> dict[str, Any]:
        """Record the job and say where its folder is. The ledger is open only for the commit, so others wait little."""
        if self.dry_run:
            sample = sent.head(_SHOWN).to_pylist()
            return {"job": None, "created": None, "snapshot": None, "folder": None, "dry_run": True, "sample": sample}
        with ExitStack() as afterwards, ExitStack() as unless_recorded:
            if isinstance(self.storage, InFiles):
                unless_recorded.callback(shutil.rmtree, place := Path(self.storage.folder), ignore_errors=True)
                with outputs.writing(place):
                    place.mkdir(0o700, parents=True)
                    sent.keep(place)
            if folder := self._releasable():
                job_folder.write(sent, afterwards.enter_context(job_folder.aside(folder)))
            with store.opened(self.con, self.db, create=True) as ledger:
                ledger.require_free(self.name)
                unless_recorded.pop_all()  # An interrupted commit may have happened.
                ledger.add(sent.job, sent.for_ledger())
        return {"folder": str(folder) if folder else None, "reused": False}

    def _releasable(self) -> Path | None:
        """Inside the caller's transaction, the job may yet be rolled back."""
        borrowed = store.locate(self.con, self.db) is None
        return None if borrowed and self.con and store.Ledger(self.con).in_transaction() else self.folder


def _storage(source: sources.Source, keywords: Mapping[str, Any]) -> Storage:
    on_spark, place, con = engines.on_spark(source), keywords["snapshot_dir"], keywords["con"]
    if on_spark and (not keywords["snapshot"] or keywords["data_format"] != "parquet"):
        raise InputError("on Spark, the data and the snapshot are Parquet; leave out --no-snapshot and --data-format")
    if not keywords["snapshot"]:
        if place is not None:
            raise InputError("give --no-snapshot or --snapshot-dir, not both")
        path = sources.path_of(source, con)
        return InSource(str(path.absolute()) if path else source if isinstance(source, str) else None)
    if place is None and not on_spark:
        return InLedger()
    place = place or f"{store.locate(con, keywords['db']) or 'audits'}.snapshots"
    return InFiles(str(Path(place, randomness.token(16).hex()).absolute()), on_spark)
