"""`dbaudit rules ...`"""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import dbaudit
from dbaudit import choices
from dbaudit.cli import baskets as b
from dbaudit.cli import options as o
from dbaudit.cli.groups import command
from dbaudit.constants import RESULT_LIMIT

app = Typer(help="Association rules: mine, check or hide them.", no_args_is_help=True)

Single = Annotated[bool, Option("--single-consequent", help="Only rules with one item on the right.")]


@command(app)
def mine(
    source: o.Source, min_confidence: b.MinConfidence, threshold: b.Threshold, reading: b.Reading, result: o.Result,
    running: o.Running, single_consequent: Single = False, max_length: b.MaxLength = None,
    limit: b.Limit = RESULT_LIMIT,
    from_itemsets: Annotated[bool, Option("--from-itemsets", help="SOURCE is a result of `itemsets mine`.")] = False,
    label: b.Label = None,
) -> None:  # fmt: skip
    """Find the association rules, surest first."""
    from dbaudit.cli import presenting

    target = presenting.target(result, source)
    options: o.Options = running | {
        "min_confidence": min_confidence,
        "single_consequent": single_consequent,
        "limit": limit,
    }
    of_baskets: o.Options = threshold | reading | {"max_length": max_length, "label": label}
    if not from_itemsets:
        found = dbaudit.rules.mine(source, **options, **of_baskets)
    elif given := [name for name, value in of_baskets.items() if value is not None and name != "table"]:
        raise dbaudit.InputError(
            f"--from-itemsets takes the itemsets as they were mined, so not --{given[0].replace('_', '-')}"
        )
    else:
        found = dbaudit.rules.from_itemsets(source, table=reading["table"], **options)
    presenting.result(found, "rules", target, result.as_json)


@command(app)
def check(
    source: o.Source, answer: o.Answer, min_confidence: b.MinConfidence, threshold: b.Threshold, reading: b.Reading,
    running: o.Running, claims: b.Claims, single_consequent: Single = False,
    report: o.Page = None, force: o.Force = False, json: o.Json = False,
) -> None:  # fmt: skip
    """Audit anybody's rules, with certainty."""
    from dbaudit.cli import presenting

    options: o.Options = threshold | reading | running | claims | {"single_consequent": single_consequent}
    page = presenting.page(report, force, [source, answer], claims["item_ids"])
    presenting.audit(lambda: dbaudit.rules.check(source, answer, min_confidence=min_confidence, **options), json, page)


@command(app)
def hide(
    source: o.Source,
    sensitive: Annotated[Path, Option(help="The secrets: lines such as `a, b => c` or `* => c`, or a table of rules.")],
    output: Annotated[Path, Option("--output", "-o", help="Write the baskets to publish here.")],
    min_confidence: b.MinConfidence, threshold: b.Threshold, reading: b.Reading,
    protect: Annotated[Path | None, Option(help="Rules that must survive, written as the secrets are.")] = None,
    also_where: Annotated[
        list[str] | None, Option(metavar="CONDITION", help="Hide them in the rows that meet this too. Repeatable.")
    ] = None,
    method: Annotated[choices.Method, Option(help="How deletions are chosen.")] = "anneal",
    margin: Annotated[str, Option(metavar="SHARE", help="Hide under both thresholds lowered by this share.")] = "0.05",
    seed: o.Seed = 0,
    steps: Annotated[int | None, Option(help="The anneal search's budget.", show_default="2e8 to 1.6e9")] = None,
    keep: Annotated[str | None, Option(metavar="A,B", help="More columns to publish.")] = None,
    as_lists: Annotated[bool, Option("--as-lists", help="Write a list for each basket, which may be empty.")] = False,
    output_table: o.OutputTable = "result", report: o.Page = None,
    deletions: Annotated[Path | None, Option(help="Write the deletions, which reveal the secrets, to a table.")] = None,
    max_length: Annotated[int | None, Option(help="The most items in a rule that is watched.")] = None,
    limit: Annotated[int, Option(help="The most itemsets or rules to watch.")] = RESULT_LIMIT,
    label: b.Label = None, threads: o.Threads = None, force: o.Force = False, json: o.Json = False,
) -> None:  # fmt: skip
    """Write a copy of the baskets in which the secrets are not minable at these thresholds."""
    from dbaudit.cli import presenting
    from dbaudit.io import outputs
    from dbaudit.report import pages, summaries

    inputs = [source, sensitive, *filter(None, [protect])]
    if deletions:
        outputs.require_writable(deletions, force, [*inputs, output])
    page = presenting.page(report, force, inputs, output, deletions)
    hidden = dbaudit.rules.hide(
        source, sensitive, min_confidence=min_confidence, protect=protect, also_where=also_where, method=method,
        margin=margin, seed=seed, steps=steps, keep=o.names(keep), as_lists=as_lists, output=output, force=force,
        output_table=output_table, label=label, threads=threads, max_length=max_length, limit=limit,
        **threshold, **reading,
    )  # fmt: skip
    if deletions:
        outputs.write(hidden.deletions, deletions, private=True)
    if page:
        page.write(hidden.report, lambda digests: pages.hiding(hidden.report, digests))
    if json:
        presenting.print_json(hidden.report | {"output": output})
    else:
        summaries.show_hiding(hidden.report, str(output))
