"""`dbaudit rules ...`"""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import dbaudit
from dbaudit.cli import baskets as b
from dbaudit.cli import options as o

app = Typer(help="Association rules: mine, check or hide them.", no_args_is_help=True)

Single = Annotated[bool, Option("--single-consequent", help="Only rules with one item on the right.")]


@app.command()
def mine(
    source: o.Source, min_confidence: b.MinConfidence, min_support: b.MinSupport = None, min_count: b.MinCount = None,
    single_consequent: Single = False, max_length: b.MaxLength = None, limit: b.Limit = b.LIMIT,
    from_itemsets: Annotated[bool, Option("--from-itemsets", help="SOURCE is a result of `itemsets mine`.")] = False,
    basket: b.Basket = None, item: b.Item = None, format: b.Format = None, blank_lines: b.BlankLines = None,
    table: o.Table = None, output: o.Output = None,
    output_table: o.OutputTable = "result", force: o.Force = False, json: o.Json = False,
) -> None:  # fmt: skip
    """Find the association rules, surest first."""
    from dbaudit.cli import presenting

    target = presenting.target(output, output_table, force, source)
    if not from_itemsets:
        found = dbaudit.rules.mine(
            source, min_confidence=min_confidence, min_support=min_support, min_count=min_count,
            single_consequent=single_consequent, max_length=max_length, limit=limit,
            basket=basket, item=item, format=format, blank_lines=blank_lines, table=table,
        )  # fmt: skip
    elif (min_support, min_count, max_length) == (None, None, None):
        found = dbaudit.rules.from_itemsets(
            source, min_confidence=min_confidence, single_consequent=single_consequent, limit=limit, table=table
        )
    else:
        raise dbaudit.InputError("--from-itemsets takes the support and length that the itemsets were mined with")
    presenting.result(found.sort_by([("confidence", "descending"), ("count", "descending")]), "rules", target, json)


@app.command()
def check(
    source: o.Source, answer: o.Answer, min_confidence: b.MinConfidence, min_support: b.MinSupport = None,
    min_count: b.MinCount = None, single_consequent: Single = False, max_length: b.MaxLength = None,
    limit: b.Limit = b.LIMIT, support_as: b.SupportAs = None, item_ids: b.ItemIds = None, basket: b.Basket = None,
    item: b.Item = None, format: b.Format = None, blank_lines: b.BlankLines = None, table: o.Table = None,
    answer_table: o.AnswerTable = None,
    report: o.Page = None, force: o.Force = False, json: o.Json = False,
) -> None:  # fmt: skip
    """Audit anybody's rules, with certainty."""
    from dbaudit.cli import presenting

    presenting.audit(
        lambda: dbaudit.rules.check(
            source, answer, min_confidence=min_confidence, min_support=min_support, min_count=min_count,
            single_consequent=single_consequent, max_length=max_length, limit=limit, support_as=support_as,
            item_ids=item_ids, answer_table=answer_table,
            basket=basket, item=item, format=format, blank_lines=blank_lines, table=table,
        ),
        json,
        presenting.page(report, force, [source, answer]),
    )  # fmt: skip


@app.command()
def hide(
    source: o.Source,
    sensitive: Annotated[Path, Option(help="The secrets: lines such as `bread, butter => milk`, or a table of rules.")],
    output: Annotated[Path, Option("--output", "-o", help="Write the baskets to publish here.")],
    min_confidence: b.MinConfidence, min_support: b.MinSupport = None, min_count: b.MinCount = None,
    method: Annotated[str, Option(metavar="anneal|wsda", help="How deletions are chosen.")] = "anneal",
    margin: Annotated[str, Option(metavar="SHARE", help="Hide under both thresholds lowered by this share.")] = "0.05",
    seed: o.Seed = 0,
    steps: Annotated[int | None, Option(help="The anneal search's budget.", show_default="2e8 to 1.6e9")] = None,
    keep: Annotated[str | None, Option(metavar="A,B", help="More columns to publish.")] = None,
    as_lists: Annotated[bool, Option("--as-lists", help="Write a list for each basket, which may be empty.")] = False,
    output_table: o.OutputTable = "result", report: o.Page = None,
    deletions: Annotated[Path | None, Option(help="Write the deletions, which reveal the secrets, to a table.")] = None,
    basket: b.Basket = None, item: b.Item = None, format: b.Format = None, blank_lines: b.BlankLines = None,
    table: o.Table = None, force: o.Force = False, json: o.Json = False,
) -> None:  # fmt: skip
    """Write a copy of the baskets in which the secrets are not minable at these thresholds."""
    from dbaudit.cli import presenting
    from dbaudit.io import outputs
    from dbaudit.report import pages, terminal

    if deletions:
        outputs.require_writable(deletions, force, [source, sensitive, output])
    page = presenting.page(report, force, [source, sensitive], output, deletions)
    hidden = dbaudit.rules.hide(
        source, sensitive, min_confidence=min_confidence, min_support=min_support, min_count=min_count, method=method,
        margin=margin, seed=seed, steps=steps, keep=o.names(keep), as_lists=as_lists, output=output, force=force,
        output_table=output_table,
        basket=basket, item=item, format=format, blank_lines=blank_lines, table=table,
    )  # fmt: skip
    if deletions:
        outputs.write(hidden.deletions, deletions, private=True)
    if page:
        page.write(hidden.report, lambda digests: pages.hiding(hidden.report, digests))
    if json:
        presenting.print_json(hidden.report | {"output": output})
    else:
        terminal.show_hiding(hidden.report, str(output))
