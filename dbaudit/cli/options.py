"""Arguments and options that several commands share."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dbaudit import choices
from dbaudit.errors import InputError

Options = dict[str, Any]

Source = Annotated[Path, Argument(metavar="SOURCE", help="A file, a folder of part files, or a DuckDB or SQLite file.")]
Answer = Annotated[Path, Argument(metavar="ANSWER", help="The answer to audit: a file, a folder or a database.")]
JobName = Annotated[str, Argument(metavar="JOB", help="The job's name in the ledger.")]
Table = Annotated[str | None, Option(help="The source's table, in a database file.")]
AnswerTable = Annotated[str | None, Option(help="The answer's table, in a database file.")]
AnswerLabel = Annotated[
    str | None, Option(metavar="COLUMN", help="The answer's column that marks the outliers, if it labels every row.")
]
OutputTable = Annotated[str, Option(help="The table to write, if the output is a database.")]
Page = Annotated[Path | None, Option("--report", help="Write a private report here: .html or .json.")]
Force = Annotated[bool, Option("--force", help="Replace an existing output.")]
Append = Annotated[bool, Option("--append", help="Add the result to the output table, once for each job.")]
OnlyNew = Annotated[bool, Option("--only-new", help="With --append, leave out the outliers whose ids the table has.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Db = Annotated[Path, Option(help="The ledger. Whoever can read it holds the jobs' secrets.")]
Risk = Annotated[float, Option(help="At level sampled, the greatest chance of accepting a wrong answer.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same run.")]
Explain = Annotated[bool, Option("--explain", help="Add each outlier's neighbours, rank and most deviant column.")]
Origin = Annotated[
    Path | None, Option("--source", help="Where the job's Parquet snapshot or, with none, its source is now.")
]
Threads = Annotated[int | None, Option(help="The most threads to use.", show_default="all cores")]
Engine = Annotated[choices.Engine | None, Option(help="Where to count.", show_default="embedded")]
Master = Annotated[str | None, Option(metavar="URL", help="The Spark master.")]

LEDGER = Path("audits.duckdb")


def names(text: str | None) -> list[str] | None:
    """A comma-separated list, quoted as in CSV."""
    return None if text is None else next(csv.reader([text], skipinitialspace=True), [])


def _running(threads: Threads = None, engine: Engine = None, master: Master = None) -> Options:
    return dict(locals())


Running = Annotated[Options, _running]


def _selecting(
    table: Table = None,
    query: Annotated[
        str | None, Option(metavar="SELECT", help="Read this query's rows; a file is the table `source`.")
    ] = None,
    where: Annotated[
        str | None, Option(metavar="CONDITION", help="Use only the rows that meet this SQL condition.")
    ] = None,
    decimal: Annotated[
        choices.DecimalMark | None, Option(help="A text file's decimal mark, where it is in doubt.")
    ] = None,
    no_header: Annotated[
        bool | None, Option("--no-header/--header", help="Whether a text file's first row is data or names.")
    ] = None,
) -> Options:
    return dict(locals())


Selecting = Annotated[Options, _selecting]


@dataclass(frozen=True)
class Saving:
    output: Path | None
    table: str
    force: bool
    as_json: bool


def _saving(
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write the result here: .parquet, .csv, .tsv, .json, .jsonl or a database."),
    ] = None,
    output_table: OutputTable = "result",
    force: Force = False,
    json: Json = False,
) -> Saving:
    return Saving(output, output_table, force, json)


Result = Annotated[Saving, _saving]


def _ordering(
    job: Annotated[str | None, Option(help="A name for the job, new to the ledger.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The folder to create for the provider.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would leave, and record nothing.")] = False,
    data_format: Annotated[choices.DataFormat, Option(help="The provider's format.")] = "parquet",
    if_exists: Annotated[choices.IfExists, Option(help="Reuse a job with the same data and options.")] = "error",
    snapshot: Annotated[bool, Option(help="Keep what was sent. Without it, verifying reads the source again.")] = True,
    snapshot_dir: Annotated[Path | None, Option(help="Keep the snapshot here as Parquet, not in the ledger.")] = None,
    db: Db = LEDGER,
) -> Options:
    if not dry_run and (job is None or output is None):
        raise InputError("give --job and --output, or --dry-run to see what would leave")
    return dict(locals())


Ordering = Annotated[Options, _ordering]
