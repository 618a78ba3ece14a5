"""What commands do with their results: save them, and print words, CSV or JSON."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import typer

from dbaudit.errors import AnswerRejected
from dbaudit.io import files, outputs
from dbaudit.io.targets import Target
from dbaudit.report import pages, terminal
from dbaudit.report.audit import Report


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, default=str, allow_nan=False))


def target(output: Path | None, table: str, force: bool, *inputs: Path) -> Target | None:
    """Where the result goes, checked before any work is done."""
    return None if output is None else Target(output, table, force).checked(inputs)


@dataclass(frozen=True)
class Page:
    """A report that was asked for. It is for the owner's eyes only."""

    path: Path
    inputs: tuple[Path, ...]

    def write(self, content: dict[str, Any], html: Callable[[dict[str, str]], str]) -> None:
        digests = {str(path): files.digest(path) for path in self.inputs}
        as_json = self.path.suffix.lower() == ".json"
        text = json.dumps(content | {"sha256": digests}, default=str, indent=2) + "\n" if as_json else html(digests)
        with outputs.aside(self.path, replace=True, private=True) as draft:
            draft.write_text(text, encoding="utf-8")


def page(path: Path | None, force: bool, inputs: list[Path], *others: Path | None) -> Page | None:
    if path is None:
        return None
    outputs.require_writable(path, force, [*inputs, *filter(None, others)], (".html", ".json"))
    return Page(path, tuple(inputs))


def result(table: pa.Table, noun: str, output: Target | None, as_json: bool) -> None:
    """With no output, a terminal gets the first rows and a pipe gets all of them as CSV."""
    if output:
        output.write(table)
    if as_json:
        print_json({"count": table.num_rows} | ({"output": output.path} if output else {noun: outputs.records(table)}))
    elif output:
        terminal.say(f"{table.num_rows:,} {noun} written to {output.path}")
    elif sys.stdout.isatty():
        terminal.say(f"{table.num_rows:,} {noun}")
        terminal.show_table(table)
    else:
        outputs.write_delimited(table, sys.stdout.buffer)


def audit(
    run: Callable[[], Report], as_json: bool, own: Page | None, output: Target | None = None, theirs: Page | None = None
) -> None:
    """Run an audit, save its result and pages, and exit with status 1 if the answer is rejected."""
    try:
        report = run()
    except AnswerRejected as rejection:
        report = rejection.report
    table, saved = report.result, {}
    if table is not None:
        if output:
            output.write(table)
        saved = {"count": table.num_rows, "output": output.path if output else None}
    if own:
        own.write(report.to_dict(), lambda digests: pages.audit(report, digests))
    if theirs:
        content = {"verdict": report.verdict, "findings": [asdict(finding) for finding in report.disputed]}
        theirs.write(content, lambda _: pages.dispute(report))
    if as_json:
        print_json(report.to_dict() | saved)
    else:
        terminal.show_report(report)
        if table is not None:
            kind = "result" if report.accepted else "corrected result"
            place = f"is written to {output.path}" if output else "can be saved with -o FILE"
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
