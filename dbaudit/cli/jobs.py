"""`dbaudit jobs ...`"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

import dbaudit
from dbaudit.cli import options as o
from dbaudit.cli import recipes

app = Typer(help="List the ledger's jobs, or show, export, prune or drop them.")

Db = Annotated[Path | None, Option(help="The ledger.", show_default=str(o.LEDGER))]


@app.callback(invoke_without_command=True)
def overview(
    context: Context,
    pending: Annotated[bool, Option("--pending", help="Only the jobs that have no proved answer.")] = False,
    db: o.Db = o.LEDGER,
    json: o.Json = False,
    config: recipes.Config = None,
) -> None:
    from dbaudit.cli import presenting
    from dbaudit.report import terminal

    context.obj = db  # so that --db works before or after the subcommand
    if context.invoked_subcommand is None:
        jobs = dbaudit.jobs.overview(pending=pending, db=db)
        if json:
            presenting.print_json({"jobs": jobs.to_pylist()})
        else:
            terminal.show_table(jobs, most=jobs.num_rows)


@app.command()
def show(context: Context, job: o.JobName, db: Db = None, json: o.Json = False) -> None:
    """Show a job's plan and its past verdicts."""
    from dbaudit.cli import presenting
    from dbaudit.report import terminal

    facts = dbaudit.jobs.show(job, db=db or context.obj)
    if json:
        presenting.print_json(facts)
        return
    verdicts = facts.pop("verdicts")
    terminal.show_facts(facts)
    for past in verdicts:
        findings = "".join(f", {code} ({count:,})" for code, count in past["findings"].items())
        terminal.say(f"{past['checked']} UTC: {past['verdict']} at level {past['level']}{findings}")


@app.command()
def export(
    context: Context,
    job: o.JobName,
    output: Annotated[Path, Option("--output", "-o", help="The folder to create for the provider.")],
    source: o.Origin = None,
    engine: o.Engine = None,
    master: o.Master = None,
    db: Db = None,
) -> None:
    """Write a job's folder for the provider, or write it again."""
    from dbaudit.report import terminal

    dbaudit.jobs.export(job, output, source=source, engine=engine, master=master, db=db or context.obj)
    terminal.say(f"Job {job} is written to {output}")


@app.command()
def prune(
    context: Context,
    older_than: Annotated[str, Option(metavar="AGE", help="Such as 12h, 30d or 4w.")],
    force: Annotated[bool, Option("--force", help="Prune jobs that have no proved answer too.")] = False,
    db: Db = None,
    json: o.Json = False,
) -> None:
    """Drop old jobs' snapshots, and keep their plans and verdicts."""
    from dbaudit.cli import presenting
    from dbaudit.report import terminal

    done = dbaudit.jobs.prune(older_than, force=force, db=db or context.obj)
    if json:
        presenting.print_json(done)
        return
    terminal.say(f"Pruned: {', '.join(done['pruned']) or 'none'}")
    if done["waiting"]:
        terminal.say(f"Kept, with no proved answer yet: {', '.join(done['waiting'])}. --force prunes those too.")


@app.command()
def drop(
    context: Context,
    job: o.JobName,
    force: Annotated[bool, Option("--force", help="Drop it even though no answer has been proved right.")] = False,
    db: Db = None,
) -> None:
    """Delete a job, with its snapshot and verdicts."""
    from dbaudit.report import terminal

    dbaudit.jobs.drop(job, force=force, db=db or context.obj)
    terminal.say(f"Job {job} is dropped")
