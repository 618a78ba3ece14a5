"""What a kind of job must provide. jobs/tasks.py lists the kinds that there are."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol

import pyarrow as pa

from dbaudit.choices import Level, Unit
from dbaudit.io.sources import Connection, Source
from dbaudit.ledger.job import Job
from dbaudit.ledger.spec import Plan
from dbaudit.records import Record
from dbaudit.report.audit import Report
from dbaudit.report.summary import JobSummary
from dbaudit.thresholds import Share

Tables = dict[str, pa.Table]  # a job's rows of the ledger's snapshot tables, by the table's name


class Sent(Protocol):
    """The snapshot of a job: everything that leaves for the provider, or has left."""

    @property
    def job(self) -> Job[Any]: ...

    def head(self, rows: int) -> pa.Table: ...

    def write(self, path: Path) -> None:
        """Write the provider's data."""

    def keep(self, place: Path) -> None:
        """Write the snapshot into a folder of Parquet files."""

    def for_ledger(self) -> Tables:
        """The part that the ledger holds, which depends on the job's storage."""


class Request(Record, frozen=True, kw_only=True):
    """What request.json has for every task. Each task adds its own fields."""

    format: int
    task: str
    id: str | None = None
    rows: int | None = None


@dataclass(frozen=True)
class Audit:
    """An answer, and how the owner wants it verified. The fields are those of `dbaudit.verify`."""

    answer: Source
    answer_table: str | None
    answer_label: str | None
    con: Connection | None
    repair: bool
    level: Level
    risk: float
    explain: bool
    min_confidence: Share | None
    support_as: Unit | None


@dataclass(frozen=True)
class Task(Generic[Plan]):
    name: str
    plan_type: type[Plan]
    request_type: type[Request]
    own_options: tuple[str, ...]  # the fields of Audit that mean something to this task alone
    with_totals: Callable[[Job[Plan], Tables], Job[Plan]]  # counts what a job planned in SQL has sent
    summary: Callable[[Job[Plan]], JobSummary]
    restore: Callable[[Job[Plan], Tables, Source, Connection | None], Sent]
    answer: Callable[[Any, pa.Table | Path], pa.Table]  # from the request and the data, as the provider
    verify: Callable[[Any, Audit], Report]  # from what `restore` returned
