"""The column `spec` of dbaudit_jobs, as every kind of job has it. Each subject declares its own `plan`."""

from typing import Generic, TypeVar

from dbaudit.choices import DataFormat
from dbaudit.records import Record

Plan = TypeVar("Plan")


class InLedger(Record, tag="ledger", tag_field="place", frozen=True):
    """The snapshot is in the ledger's tables."""


class InFiles(Record, tag="files", tag_field="place", frozen=True):
    """The snapshot is a folder of Parquet files."""

    folder: str
    made_on_spark: bool = False


class InSource(Record, tag="source", tag_field="place", frozen=True):
    """No snapshot is kept, and the source is read again."""

    name: str | None  # its path or its table, unless it was only in memory


class Pruned(Record, tag="pruned", tag_field="place", frozen=True):
    """The snapshot is gone, and the job can no longer be verified."""


Storage = InLedger | InFiles | InSource | Pruned


class Spec(Record, Generic[Plan], frozen=True):
    plan: Plan
    data_format: DataFormat
    storage: Storage = InLedger()
    # A job that is planned in SQL cannot know these three.
    rows_sent: int | None = None
    source_digest: str | None = None
    folder_digest: str | None = None  # of the folder's path, by which a run that was cut short is known
