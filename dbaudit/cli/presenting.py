"""What commands do with their results: save them, and print words, CSV or JSON."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import typer

from dbaudit.cli.options import Saving
from dbaudit.errors import InputError
from dbaudit.io import files, outputs
from dbaudit.io.targets import Target
from dbaudit.report import pages, summaries, terminal
from dbaudit.report.audit import AnswerRejected, Report


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, default=str, allow_nan=False))


def target(saving: Saving, *inputs: Path, job: str | None = None, only_new: bool = False) -> Target | None:
    """Where the result goes, checked before any work is done. With `job`, it is appended."""
    if saving.output is None and job is not None:
        raise InputError("--append needs -o, a DuckDB or SQLite file")
    if only_new and job is None:
        raise InputError("--only-new compares with what --append added before, so it needs --append")
    if saving.output is None:
        return None
    return Target(saving.output, saving.table, saving.force, job, [] if only_new else None).checked(inputs)


def knowing(output: Target | None, ids: list[str] | None) -> Target | None:
    """The target, with the columns by which --only-new knows a row. They are known only once the work is done."""
    if output is None or output.new_by is None:
        return output
    if not ids:
        raise InputError("--only-new is for outliers, which have ids")
    return replace(output, new_by=ids)


def _saved(table: pa.Table, output: Target, noun: str) -> tuple[int | None, str]:
    """How many rows were written, unless they were there already, and a sentence that says so."""
    if (written := output.write(table)) is None:
        return None, f"The {noun} of job {output.job} were in {output.path} already"
    known = f"; {len(table) - written:,} more were reported before" * (written < len(table))
    return written, f"{written:,} {noun} written to {output.path}{known}"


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


def result(
    table: pa.Table, noun: str, output: Target | None, as_json: bool, summary: dict[str, Any] | None = None
) -> None:
    """With no output, a terminal gets the first rows, and a pipe gets all of them as CSV and the summary on stderr."""
    written, sentence = _saved(table, output, noun) if output else (None, "")
    if as_json:
        rows: dict[str, Any] = (
            {"output": output.path, "rows_written": written or 0} if output else {noun: outputs.records(table)}
        )
        print_json({"count": table.num_rows} | rows | (summary or {}))
        return
    piped = not output and not sys.stdout.isatty()
    if piped:
        outputs.write_delimited(table, sys.stdout.buffer)
    elif output:
        terminal.say(sentence)
    else:
        terminal.say(f"{table.num_rows:,} {noun}")
        terminal.show_table(table)
    if summary:
        with redirect_stdout(sys.stderr if piped else sys.stdout):
            summaries.show_points(summary)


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
        output = knowing(output, report.facts.get("id_columns"))
        added = output.write(table) if output else None
        written = added is not None
        saved = {"count": len(table), "output": output and output.path, "written": written, "rows_written": added or 0}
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
            place = (
                f"{'is written to' if written else 'was in'} {output.path}" if output else "can be saved with -o FILE"
            )
            place += " already" * bool(output and not written)
            terminal.say(f"The {kind}, {table.num_rows:,} rows, {place}.")
            if added is not None and added < len(table):
                terminal.say(f"Of those, {len(table) - added:,} were reported before and are left out.")
        elif output:
            terminal.say("No result was written; --repair writes the corrected one.")
    if not report.accepted:
        raise typer.Exit(1)


def new_job(summary: dict[str, Any], warning: str, as_json: bool) -> None:
    if as_json:
        print_json(summary | {"warning": warning})
        return
    summaries.show_job(summary)
    if "exposure" not in summary:  # which ends with the warning
        terminal.say(warning)
