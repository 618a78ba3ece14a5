"""Reports and tables for a terminal. Users' text is never markup, and its control characters are shown, not obeyed."""

from typing import Any

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from dbaudit.report.audit import Report


def printable(value: object) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(map(printable, value)) + "}"
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def say(line: str, indent: int = 0, style: str = "") -> None:
    console = _console()
    if console.is_terminal:
        console.print(Padding.indent(Text(printable(line), style), indent))
    else:
        console.print(" " * indent + printable(line), soft_wrap=True)


def show_table(table: pa.Table, most: int = 20, advice: str = "-o FILE saves them all") -> None:
    grid = Table(box=box.SIMPLE_HEAD)
    for name in table.column_names:
        grid.add_column(Text(printable(name)), overflow="fold")
    for row in zip(*(column[:most].to_pylist() for column in table.columns), strict=True):
        grid.add_row(*(Text(printable(round(v, 6) if isinstance(v, float) else v)) for v in row))
    _console().print(grid)
    if table.num_rows > most:
        say(f"... and {table.num_rows - most:,} more rows; {advice}")


def show_facts(facts: dict[str, Any]) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        if value is not None:
            parts = [f"{key} {printable(each)}" for key, each in value.items()] if isinstance(value, dict) else value
            shown = ", ".join(map(printable, parts)) if isinstance(parts, list) else printable(parts)
            say(f"{name.replace('_', ' '):<{width}}  {shown}", 2)


def example_line(example: dict[str, Any]) -> str:
    subject = ", ".join(f"{name} {printable(value)}" for name, value in example.items() if name != "detail")
    return f"{subject}: {example['detail']}" if subject else str(example["detail"])


def show_report(report: Report) -> None:
    subject = f"the answer to job {report.job}" if report.job else "the answer"
    say(f"{report.verdict.upper()}: {subject}", style="bold green" if report.accepted else "bold red")
    for finding in report.findings:
        say(f"{finding.code}: {'at least ' * finding.at_least}{finding.count:,}. {finding.message}.", 2, "bold")
        for example in finding.examples:
            say(example_line(example), 4)
    for cause in dict.fromkeys(finding.cause for finding in report.findings if finding.cause):
        say(f"Likely cause: {cause}")
    say(report.proved)
    show_not_audited(report.facts.get("not_audited", []))


def show_not_audited(ids: list[Any], most: int = 10) -> None:
    if ids:
        more = f" and {len(ids) - most:,} more, which --json lists" * (len(ids) > most)
        say(f"Not audited: {', '.join(map(printable, ids[:most]))}{more}")
