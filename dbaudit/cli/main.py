"""The `dbaudit` command, and its exit statuses."""

import sys
import traceback
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import dbaudit
from dbaudit import choices
from dbaudit.calls import wording
from dbaudit.cli import baskets, itemsets, jobs, outliers, rules
from dbaudit.cli import options as o
from dbaudit.cli.groups import command
from dbaudit.cli.meter import metered

app = Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(outliers.app, name="outliers")
app.add_typer(itemsets.app, name="itemsets")
app.add_typer(rules.app, name="rules")
app.add_typer(jobs.app, name="jobs")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"dbaudit {dbaudit.__version__}")
        raise Exit


@app.callback()
def main(version: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False) -> None:
    """Outsource data mining and prove the answer right or wrong.

    Exit status: 0 done or accepted, 1 answer rejected, 2 bad usage or input, 3 could not finish.
    """


@command(app)
def answer(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The job folder that the owner sent.")],
    result: o.Result,
    running: o.Running,
) -> None:
    """As the provider: mine a job folder and write the answer."""
    from dbaudit.cli import presenting
    from dbaudit.io import untrusted
    from dbaudit.ledger import job_folder

    data = [folder / name for name in job_folder.DATA.values()]
    target = presenting.target(result, folder / "request.json", *data)
    with untrusted.expecting(*data):
        presenting.result(dbaudit.answer(folder, **running), "rows", target, result.as_json)


@command(app)
def verify(
    job: o.JobName,
    answer: o.Answer,
    result: o.Result,
    running: o.Running,
    append: o.Append = False,
    only_new: o.OnlyNew = False,
    explain: o.Explain = False,
    level: Annotated[choices.Level, Option(help="How much to prove of outliers.")] = "sampled",
    risk: o.Risk = 1e-9,
    repair: Annotated[bool, Option("--repair", help="Write the exact result even if the answer is wrong.")] = False,
    min_confidence: Annotated[str | None, Option(metavar="SHARE", help="Turn an itemset result into rules.")] = None,
    report: o.Page = None,
    provider_report: Annotated[Path | None, Option(help="Write a page that is safe to send in a dispute.")] = None,
    support_as: baskets.SupportAs = None,
    answer_table: o.AnswerTable = None,
    answer_label: o.AnswerLabel = None,
    db: o.Db = o.LEDGER,
    source: o.Origin = None,
) -> None:
    """As the owner: audit a provider's answer and recover the result."""
    from dbaudit.cli import presenting
    from dbaudit.io import untrusted

    if provider_report and level == "decoys":
        raise dbaudit.InputError("at level decoys every finding is a decoy, which --provider-report would give away")
    inputs = [answer, db, *filter(None, [source])]
    with untrusted.expecting(answer):
        presenting.audit(
            lambda: dbaudit.verify(
                job, answer, db=db, answer_table=answer_table, source=source, level=level, risk=risk, repair=repair,
                explain=explain, min_confidence=min_confidence, support_as=support_as, answer_label=answer_label,
                **running,
            ),
            result.as_json,
            presenting.page(report, result.force, [answer], *inputs, result.output),
            presenting.target(result, *inputs, job=job if append else None, only_new=only_new),
            presenting.page(provider_report, result.force, [], *inputs, result.output, report),
        )  # fmt: skip


@app.command()
def install(
    database: Annotated[Path, Argument(metavar="DATABASE", help="A DuckDB or SQLite file, new or not.")],
) -> None:
    """Store the macros, a ledger and a key in a DuckDB file, for use from any DuckDB shell."""
    from dbaudit.report import terminal

    dbaudit.install(database)
    terminal.say(f"Installed in {database}. Whoever can read this file holds its key and its jobs' secrets.")


@app.command()
def shell(
    database: Annotated[Path | None, Argument(metavar="[DATABASE]", help="A DuckDB file; by default, memory.")] = None,
    sql: Annotated[str | None, Option("--command", "-c", help="Run this SQL and exit.")] = None,
) -> None:
    """Open a DuckDB prompt with the kernels registered, or run the SQL on stdin."""
    from dbaudit.cli.shell import start

    start(database, sql)


@app.command()
def demo() -> None:
    """Run the whole round trip on made-up data, with one honest and several cheating providers."""
    from dbaudit.cli.demo import play

    play()


def run() -> None:
    """Python's own status for a crash is 1, which here means that an answer was rejected."""
    try:
        with metered(), wording.on_command_line():
            app()
    except (dbaudit.Error, OSError, MemoryError) as error:
        from dbaudit.report.wording import printable

        print(f"dbaudit: {printable(str(error) or 'out of memory')}", file=sys.stderr)
        sys.exit(2 if isinstance(error, dbaudit.InputError) else 3)
    except Exception:
        traceback.print_exc()
        sys.exit(3)
