"""`dbaudit itemsets ...`"""

from typing import Annotated

from typer import Option, Typer

import dbaudit
from dbaudit.cli import baskets as b
from dbaudit.cli import options as o

app = Typer(help="Frequent itemsets: mine, check or outsource them.", no_args_is_help=True)


@app.command()
def mine(
    source: o.Source, min_support: b.MinSupport = None, min_count: b.MinCount = None, kind: b.Kind = "all",
    max_length: b.MaxLength = None, limit: b.Limit = b.LIMIT, basket: b.Basket = None, item: b.Item = None,
    format: b.Format = None, blank_lines: b.BlankLines = None, table: o.Table = None, output: o.Output = None,
    output_table: o.OutputTable = "result",
    force: o.Force = False, json: o.Json = False,
) -> None:  # fmt: skip
    """Find the frequent itemsets, commonest first."""
    from dbaudit.cli import presenting

    target = presenting.target(output, output_table, force, source)
    found = dbaudit.itemsets.mine(
        source, min_support=min_support, min_count=min_count, kind=kind, max_length=max_length, limit=limit,
        basket=basket, item=item, format=format, blank_lines=blank_lines, table=table,
    )  # fmt: skip
    presenting.result(found.sort_by([("count", "descending")]), "itemsets", target, json)


@app.command()
def check(
    source: o.Source, answer: o.Answer, min_support: b.MinSupport = None, min_count: b.MinCount = None,
    kind: b.Kind = "all", max_length: b.MaxLength = None, limit: b.Limit = b.LIMIT, support_as: b.SupportAs = None,
    item_ids: b.ItemIds = None, basket: b.Basket = None, item: b.Item = None, format: b.Format = None,
    blank_lines: b.BlankLines = None, table: o.Table = None, answer_table: o.AnswerTable = None,
    report: o.Page = None, force: o.Force = False, json: o.Json = False,
) -> None:  # fmt: skip
    """Audit anybody's itemsets, with certainty."""
    from dbaudit.cli import presenting

    presenting.audit(
        lambda: dbaudit.itemsets.check(
            source, answer, min_support=min_support, min_count=min_count, kind=kind, max_length=max_length,
            limit=limit, support_as=support_as, item_ids=item_ids, answer_table=answer_table,
            basket=basket, item=item, format=format, blank_lines=blank_lines, table=table,
        ),
        json,
        presenting.page(report, force, [source, answer]),
    )  # fmt: skip


@app.command()
def outsource(
    source: o.Source, job: o.NewJob, output: o.Folder, min_support: b.MinSupport = None, min_count: b.MinCount = None,
    scheme: Annotated[str, Option(metavar="padded|one-to-n|one-to-one", help="How items are masked.")] = "padded",
    k: Annotated[int, Option("--k", help="padded: how many tokens share each support.")] = 10,
    shared: Annotated[int, Option(help="one-to-n: how many tokens the items share.")] = 2,
    fakes: Annotated[int, Option(help="one-to-n: how many tokens stand for no item.")] = 10,
    extra: Annotated[float, Option(help="one-to-n: the mean number of random tokens drawn for a basket.")] = 0.5,
    max_growth: Annotated[float, Option(help="Refuse if masking multiplies the answer by more than this.")] = 20,
    basket: b.Basket = None, item: b.Item = None, format: b.Format = None, blank_lines: b.BlankLines = None,
    table: o.Table = None, db: o.Db = o.LEDGER, json: o.Json = False,
) -> None:  # fmt: skip
    """Record a job and write a folder of masked baskets for a provider."""
    from dbaudit.cli import presenting
    from dbaudit.itemsets.outsourcing import WARNINGS

    summary = dbaudit.itemsets.outsource(
        source, job=job, output=output, min_support=min_support, min_count=min_count, scheme=scheme, k=k,
        shared=shared, fakes=fakes, extra=extra, max_growth=max_growth, db=db,
        basket=basket, item=item, format=format, blank_lines=blank_lines, table=table,
    )  # fmt: skip
    presenting.new_job(summary, f"{WARNINGS[scheme]} Measure that with `dbaudit itemsets exposure`.", json)


@app.command()
def exposure(
    job: o.JobName,
    known: Annotated[float, Option(help="The share of frequent items and pairs that the provider knows.")] = 1.0,
    noise: Annotated[float, Option(help="How far off, relatively, the supports it knows may be.")] = 0.1,
    seed: o.Seed = 0,
    report: o.Page = None,
    force: o.Force = False,
    db: o.Db = o.LEDGER,
    json: o.Json = False,
) -> None:
    """Measure how many of a job's items a provider with background knowledge would re-identify."""
    from dbaudit.cli import presenting
    from dbaudit.report import pages, terminal

    page = presenting.page(report, force, [db])
    measured = dbaudit.itemsets.exposure(job, known=known, noise=noise, seed=seed, db=db)
    if page:
        page.write(measured, lambda digests: pages.exposure(measured, digests))
    (presenting.print_json if json else terminal.show_exposure)(measured)
