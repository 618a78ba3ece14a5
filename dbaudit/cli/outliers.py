"""`dbaudit outliers ...`"""

from typing import Annotated

from typer import Option, Typer

import dbaudit
from dbaudit.cli import options as o

app = Typer(help="Distance-based outliers: mine, check or outsource them.", no_args_is_help=True)

P = Annotated[str, Option("--p", metavar="SHARE", help="An outlier has at least this share of all rows far from it.")]
D = Annotated[float, Option("--d", help="Rows farther apart than this are far.")]
Id = Annotated[str | None, Option("--id", help="The column that identifies a row.", show_default="id")]
RowNumbers = Annotated[bool, Option("--row-numbers", help="Identify rows by their number, from 1, in a column `row`.")]
Columns = Annotated[str | None, Option(metavar="A,B", help="The columns to mine.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="A text file's decimal mark, where it is in doubt.")]
Exclude = Annotated[str | None, Option(metavar="A,B", help="Columns not to mine.")]


@app.command()
def mine(
    source: o.Source,
    p: P,
    d: D,
    id: Id = None,
    row_numbers: RowNumbers = False,
    columns: Columns = None,
    exclude: Exclude = None,
    decimal: Decimal = None,
    table: o.Table = None,
    output: o.Output = None,
    output_table: o.OutputTable = "result",
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Find the exact outliers. All columns but the id are mined, unless some are named."""
    from dbaudit.cli import presenting

    target = presenting.target(output, output_table, force, source)
    found = dbaudit.outliers.mine(
        source, p=p, d=d, id=id, row_numbers=row_numbers, columns=o.names(columns), exclude=o.names(exclude) or (),
        table=table, decimal=decimal,
    )  # fmt: skip
    presenting.result(found, "outliers", target, json)


@app.command()
def check(
    source: o.Source,
    answer: o.Answer,
    p: P,
    d: D,
    id: Id = None,
    row_numbers: RowNumbers = False,
    columns: Columns = None,
    exclude: Exclude = None,
    decimal: Decimal = None,
    level: Annotated[str, Option(metavar="sampled|exact", help="How much to prove.")] = "sampled",
    risk: o.Risk = 1e-9,
    table: o.Table = None,
    answer_table: o.AnswerTable = None,
    report: o.Page = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Audit anybody's list of outlier ids, with no preparation."""
    from dbaudit.cli import presenting

    presenting.audit(
        lambda: dbaudit.outliers.check(
            source, answer, p=p, d=d, id=id, row_numbers=row_numbers, columns=o.names(columns),
            exclude=o.names(exclude) or (), level=level, risk=risk, table=table, decimal=decimal,
            answer_table=answer_table,
        ),
        json,
        presenting.page(report, force, [source, answer]),
    )  # fmt: skip


@app.command()
def outsource(
    source: o.Source,
    p: P,
    d: D,
    job: o.NewJob,
    output: o.Folder,
    columns: Columns = None,
    all_columns: Annotated[bool, Option("--all-columns", help="Send every column but the id.")] = False,
    exclude: Exclude = None,
    decimal: Decimal = None,
    id: Id = None,
    row_numbers: RowNumbers = False,
    confidence: Annotated[float, Option(help="The chance that the decoys alone catch a careless answer.")] = 0.99,
    tolerance: Annotated[float, Option(help="The share of mislabelled rows that the decoys are sized for.")] = 0.01,
    table: o.Table = None,
    db: o.Db = o.LEDGER,
    json: o.Json = False,
) -> None:
    """Record a job and write the folder for a provider. The chosen columns' values leave unmasked."""
    from dbaudit.cli import presenting

    summary = dbaudit.outliers.outsource(
        source, p=p, d=d, job=job, output=output, columns=o.names(columns), all_columns=all_columns,
        exclude=o.names(exclude) or (), id=id, row_numbers=row_numbers, confidence=confidence, tolerance=tolerance,
        table=table, decimal=decimal, db=db,
    )  # fmt: skip
    warning = "The provider sees these columns' names and values. Ids, other columns and the row order stay here."
    if min(summary["far_decoys"], summary["near_decoys"]) < summary["decoys_wanted"]:
        warning += " The table had room for fewer decoys than wanted, which rules out only `verify --level decoys`."
    presenting.new_job(summary, warning, json)
