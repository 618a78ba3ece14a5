"""`itemsets outsource`: the steps of sql/itemset_jobs.sql and sql/masking.sql, on baskets already coded."""

import os
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from dbaudit import macros, thresholds
from dbaudit.errors import require_choice
from dbaudit.io.sources import Source
from dbaudit.itemsets import baskets, udfs
from dbaudit.itemsets.goals import Goal, positive
from dbaudit.ledger import store
from dbaudit.ledger.release import Destination

WARNINGS = {
    "padded": "Padded masking does not protect against a provider who knows which items are bought together.",
    "one-to-n": "One-to-n masking does not protect against a provider who knows how often items are bought.",
    "one-to-one": "One-to-one masking does not protect against a provider who knows how often items are bought.",
}


def outsource(
    source: Source,
    *,
    job: str,
    output: str | os.PathLike[str] | None = None,
    min_support: thresholds.Share | None = None,
    min_count: int | None = None,
    scheme: str = "padded",
    k: int = 10,
    shared: int = 2,
    fakes: int = 10,
    extra: float = 0.5,
    max_growth: float = 20,
    db: str | os.PathLike[str] | None = None,
    **reading: Unpack[baskets.Reading],
) -> dict[str, Any]:
    """Record a job in the ledger, write its folder of masked baskets to `output`, and return a summary.

    `exposure` measures what a provider could re-identify. Inside the caller's transaction the job is only recorded,
    and `jobs.export` writes the folder after the commit.
    """
    goal = Goal(min_support, min_count)
    require_choice("--scheme", scheme, list(WARNINGS))
    settings = (scheme, positive(k, "--k"), positive(shared, "--shared"), int(fakes), float(extra), float(max_growth))
    destination = Destination(reading.get("con"), db, output)
    destination.require_free(job)
    data = baskets.read(source, reading)

    tables = {
        "names": pa.table(
            {"code": np.arange(len(data.names), dtype=np.int32), "item": data.names, "support": data.supports}
        ),
        "coded": pa.table({"nonce": np.arange(data.size), "items": baskets.as_lists(data.sets)}),
        "goal": pa.table({"total": [data.size], "min_count": [goal.count(data.size)]}),
    }
    with udfs.stage(**tables, dbaudit_ledger=store.fresh_key()) as stage:
        planned = store.Job(
            stage.keep("dbaudit_jobs", macros.call("dbaudit_plan_coded", job, "names", "goal", *settings))
        )
        snapshot = {
            "dbaudit_items": stage.keep("dbaudit_items", macros.call("dbaudit_map_names", job, "names")),
            "dbaudit_baskets": stage.keep("dbaudit_baskets", macros.call("dbaudit_mask_coded", job, "coded")),
        }
        facts = summary(stage, planned) | stage.one(macros.call("dbaudit_growth", job, "coded", "dbaudit_baskets"))
        return facts | {"folder": destination.release(stage, planned, snapshot, outbox(planned))}


def outbox(job: store.Job) -> str:
    return macros.call("dbaudit_outbox", job.name)


def summary(stage: macros.Stage, job: store.Job) -> dict[str, Any]:
    spec = job.spec
    sent = stage.one(
        "SELECT count(*) FILTER (fake) AS fake_baskets, sum(len(items))::BIGINT AS entries FROM dbaudit_baskets"
    )
    settings = {"padded": ["k"], "one-to-n": ["shared", "fakes", "extra"]}.get(spec["scheme"], [])
    plan = {name: spec[name] for name in ("baskets", "items", "min_count", "scheme", *settings)}
    growth = round(sent["entries"] / spec["entries"], 3) if spec["entries"] else 1.0
    return job.facts() | plan | {"fake_baskets": sent["fake_baskets"], "data_growth": growth}
