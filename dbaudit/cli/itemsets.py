"""`dbaudit itemsets ...`"""

from typing import Annotated

from typer import Option, Typer

import dbaudit
from dbaudit import choices
from dbaudit.cli import baskets as b
from dbaudit.cli import options as o
from dbaudit.cli.groups import command
from dbaudit.constants import RESULT_LIMIT

app = Typer(help="Frequent itemsets: profile the baskets, mine, check or outsource.", no_args_is_help=True)


@command(app)
def profile(
    source: o.Source, reading: b.Reading, label: b.Label = None, threads: o.Threads = None, json: o.Json = False
) -> None:
    """Show the baskets' statistics and oddities, and how many itemsets each threshold gives."""
    from dbaudit.cli import presenting
    from dbaudit.report import summaries

    facts = dbaudit.itemsets.profile(source, label=label, threads=threads, **reading)
    (presenting.print_json if json else summaries.show_profile)(facts)


@command(app)
def mine(
    source: o.Source, threshold: b.Threshold, reading: b.Reading, result: o.Result, running: o.Running,
    kind: b.Kind = "all", max_length: b.MaxLength = None, limit: b.Limit = RESULT_LIMIT, label: b.Label = None,
) -> None:  # fmt: skip
    """Find the frequent itemsets, commonest first."""
    from dbaudit.cli import presenting

    target, options = presenting.target(result, source), threshold | reading | running
    found = dbaudit.itemsets.mine(source, kind=kind, max_length=max_length, limit=limit, label=label, **options)
    presenting.result(found, "itemsets", target, result.as_json)


@command(app)
def check(
    source: o.Source, answer: o.Answer, threshold: b.Threshold, reading: b.Reading, running: o.Running,
    claims: b.Claims, kind: b.Kind = "all", report: o.Page = None, force: o.Force = False, json: o.Json = False,
) -> None:  # fmt: skip
    """Audit anybody's itemsets, with certainty."""
    from dbaudit.cli import presenting

    options = threshold | reading | running | claims
    page = presenting.page(report, force, [source, answer], claims["item_ids"])
    presenting.audit(lambda: dbaudit.itemsets.check(source, answer, kind=kind, **options), json, page)


@command(app)
def outsource(
    source: o.Source, threshold: b.Threshold, reading: b.Reading, ordering: o.Ordering, running: o.Running,
    scheme: Annotated[choices.Scheme, Option(help="How items are masked.")] = "padded",
    k: Annotated[int, Option("--k", help="padded: how many tokens share each support.")] = 10,
    shared: Annotated[int, Option(help="one-to-n: how many tokens the items share.")] = 2,
    fakes: Annotated[int, Option(help="one-to-n: how many tokens stand for no item.")] = 10,
    extra: Annotated[float, Option(help="one-to-n: the mean number of random tokens drawn for a basket.")] = 0.5,
    max_growth: Annotated[float, Option(help="Refuse if masking multiplies the answer by more than this.")] = 20,
    label: b.Label = None, json: o.Json = False,
) -> None:  # fmt: skip
    """Record a job and write a folder of masked baskets for a provider."""
    from dbaudit.cli import presenting
    from dbaudit.itemsets.attacks import WARNINGS

    summary = dbaudit.itemsets.outsource(
        source, scheme=scheme, k=k, shared=shared, fakes=fakes, extra=extra, max_growth=max_growth, label=label,
        **threshold, **reading, **ordering, **running,
    )  # fmt: skip
    advice = "" if ordering["dry_run"] else " Measure that with `dbaudit itemsets exposure`."
    presenting.new_job(summary, WARNINGS[scheme] + advice, json)


@command(app)
def exposure(
    job: o.JobName,
    running: o.Running,
    known: Annotated[float, Option(help="The share of frequent items and pairs that the provider knows.")] = 1.0,
    noise: Annotated[float, Option(help="How far off, relatively, the supports it knows may be.")] = 0.1,
    seed: o.Seed = 0,
    source: o.Origin = None,
    report: o.Page = None,
    force: o.Force = False,
    db: o.Db = o.LEDGER,
    json: o.Json = False,
) -> None:
    """Measure how many of a job's items a provider with background knowledge would re-identify."""
    from dbaudit.cli import presenting
    from dbaudit.report import pages, summaries

    page = presenting.page(report, force, [db], source)
    measured = dbaudit.itemsets.exposure(job, known=known, noise=noise, seed=seed, source=source, db=db, **running)
    if page:
        page.write(measured, lambda digests: pages.exposure(measured, digests))
    (presenting.print_json if json else summaries.show_exposure)(measured)
