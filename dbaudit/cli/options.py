"""Arguments and options that several commands share."""

import csv
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Source = Annotated[Path, Argument(metavar="SOURCE", help="A file, a folder of part files, or a DuckDB or SQLite file.")]
Answer = Annotated[Path, Argument(metavar="ANSWER", help="The answer to audit: a file, a folder or a database.")]
JobName = Annotated[str, Argument(metavar="JOB", help="The job's name in the ledger.")]
Table = Annotated[str | None, Option(help="The source's table, in a database file.")]
AnswerTable = Annotated[str | None, Option(help="The answer's table, in a database file.")]
Output = Annotated[
    Path | None,
    Option("--output", "-o", help="Write the result here: .parquet, .csv, .tsv, .json, .jsonl or a database."),
]
OutputTable = Annotated[str, Option(help="The table to write, if the output is a database.")]
Page = Annotated[Path | None, Option("--report", help="Write a private report here: .html or .json.")]
Force = Annotated[bool, Option("--force", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Db = Annotated[Path, Option(help="The ledger. Whoever can read it holds the jobs' secrets.")]
NewJob = Annotated[str, Option("--job", help="A name for the job, new to the ledger.")]
Folder = Annotated[Path, Option("--output", "-o", help="The folder to create for the provider.")]
Risk = Annotated[float, Option(help="At level sampled, the greatest chance of accepting a wrong answer.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same run.")]

LEDGER = Path("audits.duckdb")


def names(text: str | None) -> list[str] | None:
    """A comma-separated list, quoted as in CSV."""
    return None if text is None else next(csv.reader([text], skipinitialspace=True), [])
