"""What commands other than audits say in a terminal."""

from typing import Any

import pyarrow as pa

from dbaudit.report.terminal import say, show_facts, show_not_audited, show_table
from dbaudit.report.wording import hiding_promise, printable, rule_name, secret_state

_SWAMPING = 0.9  # of the squared distance
_LISTED = 20


def show_points(summary: dict[str, Any]) -> None:
    shares = sorted((summary.get("shares") or {}).items(), key=lambda share: -share[1])
    if len(shares) > 1:
        listed = ", ".join(f"{name} {share:.1%}" for name, share in shares[:_LISTED])
        say(f"Share of the squared distance: {listed}{', ...' * (len(shares) > _LISTED)}")
        if shares[0][1] >= _SWAMPING and summary["scale"] == "none":
            say(f"{shares[0][0]} swamps the other columns; --scale robust gives them all a say.", style="yellow")
    show_not_audited(summary["not_audited"])


def show_job(summary: dict[str, Any]) -> None:
    if summary.get("dry_run"):
        say("Dry run: nothing is recorded or written. Rows like these would leave:", style="bold")
        show_table(pa.Table.from_pylist(summary["sample"]))
    else:
        state = "has the same data and options, and is reused" if summary["reused"] else "is recorded"
        say(f"Job {summary['job']} {state}. Send the folder {summary['folder']}, and keep the ledger private.")
    if summary.get("itemsets_estimated"):
        summary = summary | {
            name: f"about {summary[name]:,} (estimated)" for name in ("plain_itemsets", "answer_itemsets")
        }
    told = (
        "itemsets_estimated",
        "job",
        "folder",
        "created",
        "reused",
        "dry_run",
        "sample",
        "exposure",
        "shares",
        "not_audited",
    )
    show_facts({name: value for name, value in summary.items() if name not in told})
    if "shares" in summary:
        show_points(summary)
    if "exposure" in summary:
        show_exposure(summary["exposure"])


def show_profile(facts: dict[str, Any]) -> None:
    plain = (
        "baskets",
        "empty_baskets",
        "items",
        "items_seen_once",
        "entries",
        "mean_length",
        "median_length",
        "longest",
    )
    show_facts({name: facts[name] for name in plain})
    show_table(pa.Table.from_pylist(facts["commonest"]))
    if facts["lookalikes"]:
        examples = "; ".join(" and ".join(repr(item) for item in group) for group in facts["lookalike_examples"][:5])
        say(f"{facts['lookalikes']:,} sets of items differ only by case or spaces, and count apart: {examples}")
    if facts["repeats"]:
        say(f"{facts['repeats']:,} repeated items in {facts['baskets_with_repeats']:,} baskets count only once.")
    if facts["very_long_baskets"]:
        examples = ", ".join(f"{printable(row['basket'])} ({row['items']:,})" for row in facts["very_long_examples"])
        say(f"{facts['very_long_baskets']:,} baskets are very long, which can blow a result up: {examples}")
    sizes = [
        {
            "min_support": row["min_support"],
            "min_count": row["min_count"],
            "itemsets": "over a million"
            if row["itemsets"] is None
            else f"{'about ' * (not row['exact'])}{row['itemsets']:,}",
        }
        for row in facts["sizes"]
    ]
    show_table(pa.Table.from_pylist(sizes))


def show_exposure(measured: dict[str, Any]) -> None:
    say(
        f"Masking by {measured['scheme']}, against a provider who knows {measured['known']:.0%} of the "
        f"frequent items and pairs, with supports off by up to {measured['noise']:.0%}. Items re-identified:"
    )
    for attack in measured["attacks"]:
        top = f"{attack['top']:.0%} of the {measured['top_items']} commonest, " if measured["top_items"] else ""
        every = f"{attack['attacked']:.0%} of the {measured['attacked_items']} attacked"
        say(f"{attack['attack']} ({attack['knows']}): {top}{every}", 2)
    say(f"These are floors: a better attack may do more. {measured['warning']}")


def show_hiding(report: dict[str, Any], output: str) -> None:
    headline, style = ("HIDDEN", "bold green") if report["deletions"] else ("UNCHANGED", "bold yellow")
    say(f"{headline}: {output}. {' '.join(hiding_promise(report))}", style=style)
    for secret in report["secrets"][:_LISTED]:
        changes = [
            f"{measure} {secret['before'][measure]:.4f} to {secret['after'][measure] or 0:.4f}"
            for measure in ("support", "confidence")
            if secret["before"][measure] is not None
        ]
        say(f"{rule_name(secret)}: {', '.join(changes)}{secret_state(secret)}", 2)
    if len(report["secrets"]) > _LISTED:
        say(f"... and {len(report['secrets']) - _LISTED:,} more, which --json and --report list", 2)
    for view in report["views"]:
        least = view["hidden_under"]["min_count"]
        say(f"Nor is one in the {view['baskets']:,} baskets where {view['where']}, at {least:,}.")
    if report["protected"]:
        say(f"Still minable, as asked: {'; '.join(map(rule_name, report['protected'][:_LISTED]))}")
    show_facts(
        {name: report[name] for name in ("rules_before", "lost_rules", "ghost_rules", "deletions", "baskets_touched")}
    )
    say(f"These columns leave: {', '.join(report['columns'])}")
