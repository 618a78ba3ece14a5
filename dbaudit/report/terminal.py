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
            shown = ", ".join(map(printable, value)) if isinstance(value, list) else printable(value)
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


def show_exposure(measured: dict[str, Any]) -> None:
    say(
        f"Job {measured['job']} ({measured['scheme']}), against a provider who knows {measured['known']:.0%} of the "
        f"frequent items and pairs, with supports off by up to {measured['noise']:.0%}. Items re-identified:"
    )
    for attack in measured["attacks"]:
        top = f"{attack['top']:.0%} of the {measured['top_items']} commonest, " if measured["top_items"] else ""
        every = f"{attack['attacked']:.0%} of the {measured['attacked_items']} attacked"
        say(f"{attack['attack']} ({attack['knows']}): {top}{every}", 2)
    say(f"These are floors: a better attack may do more. {measured['warning']}")


def rule_name(rule: dict[str, Any]) -> str:
    return " => ".join(", ".join(map(str, rule[side])) for side in ("antecedent", "consequent") if rule[side])


def show_hiding(report: dict[str, Any], output: str) -> None:
    bar = report["hidden_under"]
    say(
        f"HIDDEN: in {output}, no secret is minable at {bar['min_count']:,} baskets and confidence "
        f"{bar['min_confidence']:g}. A recipient who mines lower may still see a weakened rule.",
        style="bold green",
    )
    for secret in report["secrets"]:
        changes = [
            f"{measure} {secret['before'][measure]:.4f} to {secret['after'][measure] or 0:.4f}"
            for measure in ("support", "confidence")
            if secret["before"][measure] is not None
        ]
        say(f"{rule_name(secret)}: {', '.join(changes)}{' (already hidden)' * secret['already_hidden']}", 2)
    show_facts(
        {name: report[name] for name in ("rules_before", "lost_rules", "ghost_rules", "deletions", "baskets_touched")}
    )
    say(f"These columns leave: {', '.join(report['columns'])}")
