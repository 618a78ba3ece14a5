"""What the ledger records of an itemset job, and what its provider is asked."""

from typing import Annotated, Any

import msgspec

from dbaudit.choices import Scheme
from dbaudit.itemsets.forms import BasketChoices
from dbaudit.ledger.job import Job
from dbaudit.ledger.tasks import Request
from dbaudit.records import Record
from dbaudit.report.summary import JobSummary

_OWN_SETTINGS = {"padded": ("k",), "one-to-n": ("shared", "fakes", "extra")}


class Mask(Record, frozen=True):
    """How items become tokens. A setting that the scheme does not use has the value that does nothing."""

    scheme: Scheme = msgspec.field(name="kind")
    k: int = msgspec.field(name="group_size")
    shared: int = msgspec.field(name="shared_tokens")
    fakes: int = msgspec.field(name="fake_tokens")
    extra: float = msgspec.field(name="mean_extra_tokens")
    max_growth: float = msgspec.field(name="greatest_growth")

    def facts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("scheme", *_OWN_SETTINGS.get(self.scheme, ()))}


class Sizes(Record, frozen=True):
    """How many itemsets the source has, and how many the provider will find."""

    plain: int
    answer: int
    estimated: bool


class ItemsetPlan(Record, frozen=True):
    """sql/itemsets/jobs.sql writes this. The fields with defaults are known only to a job that is made in Python."""

    baskets: int
    min_count: int = msgspec.field(name="least_count")
    item_type: str
    items: int  # that are frequent, and so leave
    entries: int  # how often those occur in all
    mask: Mask
    entries_sent: int = 0
    sizes: Sizes | None = None
    has_labels: bool = False
    # If no snapshot is kept: how to read the source again, and the digest that masking it must then give.
    choices: BasketChoices | None = None
    sent_digest: str | None = None


class ItemsetRequest(Request, frozen=True, kw_only=True):
    min_count: Annotated[int, msgspec.Meta(gt=0, lt=2**62)]


class ItemsetJob(JobSummary):
    """`summary["items"]` is the number of items that leave. The settings of the scheme are there too."""

    baskets: int
    min_count: int
    scheme: Scheme
    fake_baskets: int
    data_growth: float
    plain_itemsets: int | None
    answer_itemsets: int | None
    itemsets_estimated: bool | None


def summary(job: Job[ItemsetPlan]) -> ItemsetJob:
    """For a job that has its totals."""
    plan, sizes = job.plan, job.plan.sizes
    told = job.facts() | {"baskets": plan.baskets, "items": plan.items, "min_count": plan.min_count} | plan.mask.facts()
    told["fake_baskets"] = (job.spec.rows_sent or 0) - plan.baskets
    told["data_growth"] = round(plan.entries_sent / plan.entries, 3) if plan.entries else 1.0
    told |= {"plain_itemsets": sizes and sizes.plain, "answer_itemsets": sizes and sizes.answer}
    return ItemsetJob(told | {"itemsets_estimated": sizes and sizes.estimated})
