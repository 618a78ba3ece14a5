"""`itemsets outsource`: the steps of sql/itemsets/jobs.sql and sql/itemsets/masking.sql, on baskets already coded."""

from functools import partial
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from dbaudit import calls, thresholds
from dbaudit.database import queries, stages
from dbaudit.errors import require_choice
from dbaudit.io.sources import Source
from dbaudit.itemsets import attacks, baskets, forms, labels, snapshots, udfs
from dbaudit.itemsets.definitions import Definition
from dbaudit.ledger.job import Job, fresh_key
from dbaudit.ledger.new_job import Order, Ordering
from dbaudit.thresholds import positive

# The kernels count a smaller table whole. dbaudit_mask reports no figures and may lack kernels, so it always samples.
_SAMPLED_FROM = 20_000


class Options(forms.Reading, Ordering, total=False):
    pass


@calls.public
def outsource(
    source: Source,
    *,
    min_support: thresholds.Share | None = None,
    min_count: int | None = None,
    scheme: str = "padded",
    k: int = 10,
    shared: int = 2,
    fakes: int = 10,
    extra: float = 0.5,
    max_growth: float = 20,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Record a job in the ledger, write its folder of masked baskets to `output`, and return a summary.

    `exposure`, or a dry run, measures what a provider could re-identify. Inside the caller's transaction the job is
    only recorded, and `jobs.export` writes the folder after the commit.
    """
    goal = Definition(min_support, min_count)
    require_choice("--scheme", scheme, list(attacks.WARNINGS))
    settings = {"scheme": scheme, "k": positive(k, "--k"), "shared": positive(shared, "--shared"), "fakes": int(fakes)}
    settings |= {"extra": float(extra), "max_growth": float(max_growth)}
    order = Order.place("itemsets", source, options)
    settings |= {"data_format": order.data_format}

    data = baskets.read(source, options)
    identity = order.identify(data.digest(), settings | {"min_count": goal.count(data.size)})
    if order.earlier:
        return summary(order.earlier) | order.reuse(partial(snapshots.restore, source=source, con=order.con))
    planned, items = _plan(order.name, data, goal, settings)
    planned = planned.with_facts(**identity, **_growth(planned, items, data), labelled=data.labels is not None)
    held = snapshots.of_baskets(planned, items, data)
    del data  # a large source need not stay in memory while the job is written
    planned, stored = snapshots.measured(planned, held), {"dbaudit_items": items}
    if isinstance(held, snapshots.SentBasketsInMemory) and order.in_ledger:
        stored["dbaudit_baskets"] = held.rows
    elif isinstance(held, snapshots.SentBasketsInMemory) and order.origin:
        planned = planned.with_facts(sent_digest=snapshots.digest(held.rows))
        stored["dbaudit_baskets"] = held.rows.filter(held.rows["fake"])
    told = summary(planned) | order.release(planned, held, stored)
    return told | {"exposure": attacks.measure(planned, held) | {"job": None}} if order.dry_run and len(items) else told


def _plan(name: str, data: baskets.Counted, goal: Definition, settings: dict[str, Any]) -> tuple[Job, pa.Table]:
    """The job and its item map."""
    tables = {
        "names": baskets.names_table(data),
        "labels": data.labels or labels.NONE,
        "goal": pa.table({"total": [data.size], "min_count": [goal.count(data.size)]}),
    }
    with stages.opened(**tables, dbaudit_ledger=fresh_key()) as stage:
        job = Job(stage.keep("dbaudit_jobs", queries.call("_dbaudit_plan_coded", name, "names", "goal", **settings)))
        return job, stage.fetch(queries.call("_dbaudit_map_names", name, "names", "labels"))


def _growth(job: Job, items: pa.Table, data: baskets.Counted) -> dict[str, Any]:
    """_dbaudit_growth, before the whole source is masked."""
    with udfs.stage(**job.tables()) as stage:
        every = stage.one(f"SELECT _dbaudit_thinning({job.spec['min_count']}) AS every")["every"]
        every = 1 if data.size < _SAMPLED_FROM else every
        plain = data.sample(every)
        real = snapshots.masked(job, items, plain, np.arange(plain.size))
        masked = pa.concat_tables([real, snapshots.fakes(job, items, 0, every).cast(real.schema)])
        stage.put(plain=pa.table({"items": baskets.as_lists(plain)}), masked=masked)
        sizes = stage.one(queries.call("_dbaudit_growth", job.name, "plain", "masked", every=every))
    # One-to-n draws its extra tokens afresh for the baskets that are sent.
    return sizes | {"itemsets_estimated": every > 1 or job.spec["scheme"] == "one-to-n"}


def summary(job: Job) -> dict[str, Any]:
    """For a job that has its totals."""
    spec = job.spec
    settings = {"padded": ["k"], "one-to-n": ["shared", "fakes", "extra"]}.get(spec["scheme"], [])
    plan = {name: spec[name] for name in ("baskets", "items", "min_count", "scheme", *settings)}
    growth = round(spec["entries_sent"] / spec["entries"], 3) if spec["entries"] else 1.0
    estimates = {name: spec.get(name) for name in ("plain_itemsets", "answer_itemsets")}
    if "plain_itemsets" in spec:  # a job that does not say how its figures were made may have sampled
        estimates["itemsets_estimated"] = spec.get("itemsets_estimated", True)
    return job.facts() | plan | {"fake_baskets": spec["sent"] - spec["baskets"], "data_growth": growth} | estimates
