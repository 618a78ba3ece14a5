"""What the ledger records of an outlier job, and what its provider is asked."""

import math
from typing import Annotated, Any

import msgspec

from dbaudit.choices import Metric
from dbaudit.ledger.job import Job
from dbaudit.ledger.tasks import Request
from dbaudit.outliers.definitions import Radius, Top
from dbaudit.outliers.layout import PointChoices
from dbaudit.outliers.scaling import Scaling
from dbaudit.records import Record
from dbaudit.report.summary import JobSummary

Count = Annotated[int, msgspec.Meta(gt=0, lt=2**62)]
Ratio = Annotated[str, msgspec.Meta(pattern=r"^[1-9]\d{0,30}(/[1-9]\d{0,30})?$")]  # such as 9/10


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
    is_float32: bool = False  # whether the source's numbers are
    owners: list[str] | None = None  # the source's column for each, unless they are the columns themselves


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
    """sql/outliers/jobs.sql writes this. The fields with defaults are known only to a job that is made in Python."""

    definition: Radius | Top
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
    metric: Metric = "euclidean"
    groups_made_by: list[str] = msgspec.field(default_factory=list)
    # The names of two more columns that may be sent after the coordinates.
    group_column: str | None = None
    reference_column: str | None = None

    @property
    def owners(self) -> list[str]:
        return self.coordinates.owners or self.columns.names

    @property
    def radius(self) -> Radius | None:
        """The definition, if one threshold holds for all rows. Only such a job has decoys, and a sampled audit."""
        return self.definition if isinstance(self.definition, Radius) and self.definition.min_far else None


class OutlierRequest(Request, frozen=True, kw_only=True):
    columns: list[str]
    d: float | None = None
    min_far: Count | None = None
    min_far_strict: Count | None = None
    p: Ratio | None = None
    neighbours: Count | None = None
    top: Count | None = None
    top_share: Ratio | None = None
    by: str | None = None
    reference: str | None = None


class OutlierJob(JobSummary):
    """A job with `top` has that in place of `p` and `d`. Only a job with one threshold for all rows has decoys."""

    rows: int
    columns: list[str]
    p: float | None
    neighbours: int | None
    d: float
    min_far: int
    min_far_strict: int
    metric: Metric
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
    told = job.facts() | {"rows": plan.rows, "columns": list(dict.fromkeys(plan.owners))} | plan.definition.facts()
    told |= {"metric": plan.metric} | plan.scaling.facts() | {"shares": plan.shares, "dropped": plan.dropped}
    if plan.reference_column:
        told["reference_rows"] = (job.spec.rows_sent or 0) - plan.rows
    if plan.radius:
        told |= {"min_far_strict": plan.radius.min_far + plan.decoys.far + plan.decoys.near} | plan.decoys.facts()
    return OutlierJob(told)
