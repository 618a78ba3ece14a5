"""`itemsets outsource`: the steps of sql/itemsets/jobs.sql and sql/itemsets/masking.sql, on baskets already coded."""

from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from dbaudit.calls.public import public
from dbaudit.choices import BlankLines, DataFormat, DecimalMark, Engine, Format, IfExists, Scheme
from dbaudit.database import queries, stages
from dbaudit.io.selection import Names
from dbaudit.io.sources import Connection, PathLike, Source
from dbaudit.itemsets import attacks, baskets, labels, plans, snapshots, udfs
from dbaudit.itemsets.definitions import Definition
from dbaudit.itemsets.forms import BasketChoices, Items
from dbaudit.itemsets.plans import ItemsetJob, ItemsetPlan, Mask, Sizes
from dbaudit.ledger.job import Job, fresh_ledger
from dbaudit.ledger.new_job import NewJob
from dbaudit.thresholds import Share, positive

# The kernels count a smaller table whole. dbaudit_mask reports no figures and may lack kernels, so it always samples.
_SAMPLED_FROM = 20_000


@public("itemsets outsource")
def outsource(
    source: Source,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    scheme: Scheme = "padded",
    k: int = 10,
    shared: int = 2,
    fakes: int = 10,
    extra: float = 0.5,
    max_growth: float = 20,
    job: str | None = None,
    output: PathLike | None = None,
    db: PathLike | None = None,
    dry_run: bool = False,
    data_format: DataFormat = "parquet",
    if_exists: IfExists = "error",
    snapshot: bool = True,
    snapshot_dir: PathLike | None = None,
    basket: Names | None = None,
    item: str | None = None,
    label: str | None = None,
    ignore_items: Items | None = None,
    exclude: Names | None = None,
    item_separator: str | None = None,
    format: Format | None = None,
    blank_lines: BlankLines | None = None,
    con: Connection | None = None,
    table: str | None = None,
    query: str | None = None,
    where: str | None = None,
    decimal: DecimalMark | None = None,
    no_header: bool | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    master: str | None = None,
    config: PathLike | None = None,
) -> ItemsetJob:
    """Record a job in the ledger, write its folder of masked baskets to `output`, and return a summary.

    `exposure`, or a dry run, measures what a provider could re-identify. Inside the caller's transaction the job is
    only recorded, and `jobs.export` writes the folder after the commit.
    """
    keywords = dict(locals())
    choices, goal = BasketChoices.of(keywords), Definition(min_support, min_count)
    mask = Mask(scheme, positive(k, "--k"), positive(shared, "--shared"), fakes, float(extra), float(max_growth))
    new = NewJob.of("itemsets", source, keywords)

    data = baskets.read(source, choices, con)
    planned, items = _planned(new, data, goal, mask)
    planned = planned.with_plan(has_labels=data.labels is not None, choices=choices if new.rereads else None)
    planned = new.placed(planned, data.digest())
    if earlier := new.same_as_earlier(planned, _settings):
        return ItemsetJob(
            plans.summary(earlier) | new.reuse(earlier, partial(snapshots.restore, source=source, con=con))
        )
    sent = snapshots.of_baskets(planned, items, data)
    sent = replace(sent, job=sent.job.with_plan(sizes=_sizes(sent, data)))
    del data  # A large source need not stay in memory while the job is written.
    summary = ItemsetJob(plans.summary(sent.job) | new.release(sent))
    if dry_run and len(items):
        summary["exposure"] = attacks.measure(None, sent.job.plan, items, sent.counted())
    return summary


def _planned(new: NewJob, data: baskets.Counted, goal: Definition, mask: Mask) -> tuple[Job[ItemsetPlan], pa.Table]:
    """The job and its item map."""
    tables = {
        "names": baskets.names_table(data),
        "labels": data.labels or labels.NONE,
        "goal": pa.table({"total": [data.size], "min_count": [goal.count(data.size)]}),
    }
    with stages.opened(**tables, dbaudit_ledger=fresh_ledger()) as stage:
        query = queries.call(
            "_dbaudit_plan_coded", new.name, "names", "goal", **mask.as_dict(), data_format=new.data_format
        )
        job = Job.planned(stage.one(query), ItemsetPlan)
        stage.put(**job.tables())
        return job, stage.fetch(queries.call("_dbaudit_map_names", new.name, "names", "labels"))


def _settings(plan: ItemsetPlan) -> dict[str, Any]:
    """What must be the same for a job to be used again."""
    return plan.mask.as_dict() | {"min_count": plan.min_count}


def _sizes(sent: snapshots.SentBaskets, data: baskets.Counted) -> Sizes:
    """_dbaudit_growth, which refuses a mask that would blow the answer up."""
    with udfs.stage(**sent.job.tables()) as stage:
        every = stage.one(f"SELECT _dbaudit_thinning({sent.job.plan.min_count}) AS every")["every"]
        every = 1 if data.size < _SAMPLED_FROM else every
        stage.put(plain=pa.table({"items": baskets.as_lists(data.sample(every))}), masked=sent.sample(every))
        sizes = stage.one(queries.call("_dbaudit_growth", sent.job.name, "plain", "masked", every=every))
    return Sizes(sizes["plain_itemsets"], sizes["answer_itemsets"], estimated=every > 1)
