"""`dbaudit outliers ...`"""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import dbaudit
from dbaudit import choices
from dbaudit.cli import options as o
from dbaudit.cli.groups import command

app = Typer(help="Distance-based outliers: choose thresholds, mine, check or outsource.", no_args_is_help=True)


def _goal(
    d: Annotated[float | None, Option("--d", help="Rows farther apart than this are far.")] = None,
    p: Annotated[
        str | None, Option("--p", metavar="SHARE", help="An outlier has this share of all rows far from it.")
    ] = None,
    neighbours: Annotated[int | None, Option(metavar="K", help="Or: it has fewer than K other rows within d.")] = None,
    top: Annotated[
        str | None,
        Option(metavar="N|N%", help="In place of --d: the rows farthest from their K-th neighbour. K is 5 by default."),
    ] = None,
) -> o.Options:
    return dict(locals())


def _reading(
    selecting: o.Selecting,
    id: Annotated[
        str | None, Option("--id", metavar="A,B", help="The columns that identify a row.", show_default="id")
    ] = None,
    row_numbers: Annotated[
        bool, Option("--row-numbers", help="Identify rows by their number, in a column `row`.")
    ] = False,
    columns: Annotated[str | None, Option(metavar="A,B", help="The columns to mine.")] = None,
    exclude: Annotated[str | None, Option(metavar="A,B", help="Columns not to mine.")] = None,
    feature: Annotated[
        list[str] | None, Option(metavar="NAME=SQL", help="Mine this expression too. Repeatable.")
    ] = None,
    keep: Annotated[
        str | None, Option(metavar="A,B", help="Columns to carry into your result. They never leave.")
    ] = None,
    scale: Annotated[choices.Scale, Option(help="How columns are put on one scale.")] = "none",
    nulls: Annotated[choices.Nulls, Option(help="What to do with a missing value.")] = "error",
    metric: Annotated[
        choices.Metric, Option(help="The distance. haversine takes a latitude, then a longitude.")
    ] = "euclidean",
    categories: Annotated[
        str | None, Option(metavar="A,B", help="Text or codes. A mismatch adds 1 to the squared distance.")
    ] = None,
    by: Annotated[str | None, Option(metavar="A,B", help="Judge each group as a table of its own.")] = None,
    reference: Annotated[Path | None, Option(metavar="SOURCE", help="Count neighbours among these rows only.")] = None,
    reference_table: Annotated[
        str | None, Option(help="The reference's table, in its own file or the source's.")
    ] = None,
    reference_where: Annotated[str | None, Option(metavar="CONDITION", help="Which rows are the reference.")] = None,
) -> o.Options:
    listed = {"categories": categories, "by": by, "id": id, "columns": columns, "exclude": exclude, "keep": keep}
    plain: o.Options = {"row_numbers": row_numbers, "features": feature, "scale": scale, "nulls": nulls}
    plain |= {"metric": metric, "reference_table": reference_table, "reference_where": reference_where}
    return selecting | {"reference": reference} | {name: o.names(text) for name, text in listed.items()} | plain


Goal = Annotated[o.Options, _goal]
Reading = Annotated[o.Options, _reading]


@command(app)
def suggest(
    source: o.Source,
    target: Annotated[int, Option(help="About how many outliers you want.")],
    reading: Reading,
    threads: o.Threads = None,
    json: o.Json = False,
) -> None:
    """Find pairs of p and d that give about so many outliers."""
    from dbaudit.cli import presenting

    pairs = dbaudit.outliers.suggest(source, target=target, threads=threads, **reading)
    presenting.result(pairs, "suggestions", None, json)


@command(app)
def mine(
    source: o.Source,
    goal: Goal,
    reading: Reading,
    result: o.Result,
    running: o.Running,
    explain: o.Explain = False,
    job: Annotated[str | None, Option(help="The name under which --append adds the result.")] = None,
    append: o.Append = False,
    only_new: o.OnlyNew = False,
) -> None:
    """Find the exact outliers. All columns but the id are mined, unless some are named."""
    from dbaudit.cli import presenting

    if append != (job is not None):
        raise dbaudit.InputError("--append adds the result under the name that --job gives, so give both or neither")
    target = presenting.target(result, source, *filter(None, [reading["reference"]]), job=job, only_new=only_new)
    found, summary = dbaudit.outliers.survey(source, explain=explain, **goal, **reading, **running)
    presenting.result(found, "outliers", presenting.knowing(target, summary.id_columns), result.as_json, summary)


@command(app)
def check(
    source: o.Source, answer: o.Answer, goal: Goal, reading: Reading, running: o.Running,
    level: Annotated[choices.CheckLevel, Option(help="How much to prove.")] = "sampled",
    risk: o.Risk = 1e-9, answer_table: o.AnswerTable = None, answer_label: o.AnswerLabel = None,
    report: o.Page = None, force: o.Force = False, json: o.Json = False,
) -> None:  # fmt: skip
    """Audit anybody's list of outlier ids, with no preparation."""
    from dbaudit.cli import presenting

    options: o.Options = goal | reading | running | {"level": level, "risk": risk, "answer_table": answer_table}
    options |= {"answer_label": answer_label}
    page = presenting.page(report, force, [source, answer, *filter(None, [reading["reference"]])])
    presenting.audit(lambda: dbaudit.outliers.check(source, answer, **options), json, page)


@command(app)
def outsource(
    source: o.Source, goal: Goal, reading: Reading, ordering: o.Ordering, running: o.Running,
    all_columns: Annotated[bool, Option("--all-columns", help="Send every column but the id and those kept.")] = False,
    confidence: Annotated[float, Option(help="The chance that the decoys alone catch a careless answer.")] = 0.99,
    tolerance: Annotated[float, Option(help="The share of mislabelled rows that the decoys are sized for.")] = 0.01,
    json: o.Json = False,
) -> None:  # fmt: skip
    """Record a job and write the folder for a provider. The chosen columns' values leave unmasked."""
    from dbaudit.cli import presenting

    options: o.Options = goal | reading | ordering | running | {"confidence": confidence, "tolerance": tolerance}
    summary = dbaudit.outliers.outsource(source, all_columns=all_columns, **options)
    warning = "The provider sees these columns' names and values. Ids, other columns and the row order stay here."
    if "decoys_wanted" in summary and min(summary.far_decoys, summary.near_decoys) < summary.decoys_wanted:
        warning += " The table had room for fewer decoys than wanted, which rules out only `verify --level decoys`."
    presenting.new_job(summary, warning, json)
