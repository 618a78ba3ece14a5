"""What the ledger records of an outlier job, and what its provider is asked."""

import math
from typing import Annotated, Any

import msgspec

from dbaudit.ledger.job import Job
from dbaudit.ledger.tasks import Request
from dbaudit.outliers.definitions import Radius
from dbaudit.outliers.layout import PointChoices
from dbaudit.outliers.scaling import Scaling
from dbaudit.records import Record
from dbaudit.report.summary import JobSummary

Count = Annotated[int, msgspec.Meta(gt=0, lt=2**62)]


class Columns(Record, frozen=True):
    """The source's columns that are mined, as the owner's result has them."""

    names: list[str]
    types: list[str]


class Coordinates(Record, frozen=True):
    """What those columns become, as the provider gets them."""

    names: list[str]
    types: list[str]
    low: list[float | None]
    high: list[float | None]
    whole: bool | None  # whether every value is an integer


class Decoys(Record, frozen=True):
    """Artificial rows: `far` ones are outliers, and `near` ones are ordinary."""

    confidence: float
    tolerance: float
    wanted: int  # of each kind
    far: int = 0
    near: int = 0

    @property
    def bound(self) -> float:
        """The chance that they catch an answer that mislabels a share `tolerance` of outliers, or of other rows."""
        return math.floor((1 - (1 - self.tolerance) ** min(self.far, self.near)) * 1e6) / 1e6

    def facts(self) -> dict[str, Any]:
        made = {"far_decoys": self.far, "near_decoys": self.near, "decoys_wanted": self.wanted}
        return made | {"tolerance": self.tolerance, "decoy_confidence": self.bound}


class OutlierPlan(Record, frozen=True):
    """sql/outliers/jobs.sql writes this. The last four fields are known only to a job that is made in Python."""

    definition: Radius
    rows: int
    dropped: int
    columns: Columns
    scaling: Scaling
    coordinates: Coordinates
    decoys: Decoys
    shares: dict[str, float] | None = None
    id_columns: list[str] | None = None
    carried_columns: list[str] | None = None
    choices: PointChoices | None = None  # how to read the source again, if no snapshot is kept


class OutlierRequest(Request, frozen=True, kw_only=True):
    columns: list[str]
    d: float
    min_far: Count
    min_far_strict: Count


class OutlierJob(JobSummary):
    rows: int
    columns: list[str]
    p: float | None
    neighbours: int | None
    d: float
    min_far: int
    min_far_strict: int
    scale: str
    nulls: str
    shares: dict[str, float] | None  # each column's share of the squared distance
    dropped: int
    not_audited: list[Any]  # the ids of those rows, from `outsource`
    far_decoys: int
    near_decoys: int
    decoys_wanted: int
    tolerance: float
    decoy_confidence: float


def summary(job: Job[OutlierPlan]) -> OutlierJob:
    """For a job that has its totals."""
    plan = job.plan
    told = job.facts() | {"rows": plan.rows, "columns": plan.columns.names} | plan.definition.facts()
    told |= plan.scaling.facts() | {"shares": plan.shares, "dropped": plan.dropped}
    strict = plan.definition.min_far + plan.decoys.far + plan.decoys.near
    return OutlierJob(told | {"min_far_strict": strict} | plan.decoys.facts())
