"""What commands do with their results: save them, and print words, CSV or JSON."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import typer

from dbaudit.errors import AnswerRejected
from dbaudit.io import outputs
from dbaudit.report import terminal
from dbaudit.report.audit import Report


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, default=str, allow_nan=False))


def save_json(value: dict[str, Any], path: Path) -> None:
    """For the owner's eyes only."""
    with outputs.aside(path, replace=True, private=True) as draft:
        draft.write_text(json.dumps(value, default=str, indent=2) + "\n", encoding="utf-8")


def check_output(output: Path | None, force: bool, *inputs: Path) -> None:
    if output:
        outputs.require_writable(output, force, inputs)


def result(table: pa.Table, noun: str, output: Path | None, as_json: bool) -> None:
    """With no output file, a terminal gets the first rows and a pipe gets all of them as CSV."""
    if output:
        outputs.write(table, output)
    if as_json:
        print_json({"count": table.num_rows} | ({"output": output} if output else {noun: outputs.records(table)}))
    elif output:
        terminal.say(f"{table.num_rows:,} {noun} written to {output}")
    elif sys.stdout.isatty():
        terminal.say(f"{table.num_rows:,} {noun}")
        terminal.show_table(table)
    else:
        outputs.write_delimited(table, sys.stdout.buffer)


def audit(run: Callable[[], Report], as_json: bool, output: Path | None = None) -> None:
    """Run an audit, save its result if it has one, and exit with status 1 if the answer is rejected."""
    try:
        report = run()
    except AnswerRejected as rejection:
        report = rejection.report
    table, saved = report.result, {}
    if table is not None:
        if output:
            outputs.write(table, output)
        saved = {"count": table.num_rows, "output": output}
    if as_json:
        print_json(report.to_dict() | saved)
    else:
        terminal.show_report(report)
        if table is not None:
            kind = "result" if report.accepted else "corrected result"
            place = f"is written to {output}" if output else "can be saved with -o FILE"
            terminal.say(f"The {kind}, {table.num_rows:,} rows, {place}.")
        elif output:
            terminal.say("No result was written; --repair writes the corrected one.")
    if not report.accepted:
        raise typer.Exit(1)


def new_job(summary: dict[str, Any], warning: str, as_json: bool) -> None:
    if as_json:
        print_json(summary | {"warning": warning})
        return
    terminal.say(f"Job {summary['job']} is recorded. Send the folder {summary['folder']}, and keep the ledger private.")
    terminal.show_facts({name: value for name, value in summary.items() if name not in ("job", "folder", "created")})
    terminal.say(warning)
