"""Self-contained HTML reports. All text is escaped, and the page's own policy forbids scripts and requests."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from dbaudit.report import charts
from dbaudit.report.audit import Finding, Report
from dbaudit.report.wording import example_line, hiding_promise, printable, rule_name, secret_state

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 760px; margin: 2em auto;
       padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.5em; padding: .5em .8em; border-left: 6px solid; background: #f4f6f8 }
h1.good { color: #17663a } h1.bad { color: #b3261e }
h2 { font-size: 1.1em; margin-top: 1.8em }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .3em .6em; border-bottom: 1px solid #dde2e8; vertical-align: top }
li { font-size: .92em } footer { margin-top: 2.5em; color: #5b6673; font-size: .9em }
svg text { font-size: 12px; fill: #3a4553 } .axis { stroke: #5b6673; fill: none }
.row { fill: #9aa7b5; opacity: .6 } .outlier, .after { fill: #1f5fbf }
.before { fill: #c3ccd6 } .found { fill: #c9372c }
.missed { fill: none; stroke: #c9372c; stroke-width: 2 } .false { stroke: #b36b00; stroke-width: 2.5 }
"""
_PRIVATE = "This page is for the owner: it may name rows, items and secret rules. It holds no key."


def _text(value: object) -> str:
    return escape(f"{value:,}" if type(value) is int else printable(value))


def _table(names: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f"<th>{_text(name)}</th>" for name in names)
    body = "".join("<tr>" + "".join(f"<td>{_text(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def _list(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{_text(line)}</li>" for line in lines) + "</ul>"


def _facts(facts: dict[str, Any]) -> str:
    rows = [(name.replace("_", " "), value) for name, value in facts.items() if isinstance(value, int | float | str)]
    return "<h2>Figures</h2>" + _table(["Figure", "Value"], rows)


def _page(title: str, tone: str, parts: Iterable[str], digests: dict[str, str], footer: str = _PRIVATE) -> str:
    inputs = "<h2>Inputs</h2>" + _table(["File", "SHA-256"], digests.items()) if digests else ""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f'<title>{_text(title)}</title><style>{_STYLE}</style><h1 class="{tone}">{_text(title)}</h1>'
        f"{''.join(parts)}{inputs}<footer>{footer}</footer></html>\n"
    )


def _findings(findings: Sequence[Finding]) -> list[str]:
    parts = []
    for finding in findings:
        total = f"{'at least ' * finding.at_least}{finding.count:,}"
        parts.append(f"<h2>{_text(finding.message)}: {total} ({finding.code})</h2>")
        parts.append(_list(map(example_line, finding.examples)))
    causes = dict.fromkeys(finding.cause for finding in findings if finding.cause)
    return parts + [f"<p><b>Likely cause:</b> {_text(cause)}</p>" for cause in causes]


def audit(report: Report, digests: dict[str, str]) -> str:
    title = f"{report.verdict.capitalize()}: the answer" + (f" to job {report.job}" if report.job else "")
    plot = (
        ["<h2>The table, in the two columns that vary most</h2>", charts.scatter(report.scene)] if report.scene else []
    )
    parts = [
        f"<p>{_text(report.proved)}</p>",
        *_findings(report.findings),
        *plot,
        _facts({"level": report.level} | report.facts),
    ]
    if left_out := report.facts.get("not_audited"):
        parts += ["<h2>Not audited: dropped for a NULL</h2>", _list(left_out)]
    return _page(title, "good" if report.accepted else "bad", parts, digests)


def dispute(report: Report) -> str:
    """For the provider: only what can be worked out from the folder that was sent."""
    lead = "" if report.accepted else "Each finding can be confirmed by counting in the data that was sent."
    footer = "This page holds only tags, tokens and counts of the data that was sent."
    parts = [f"<p>{lead}</p>", *_findings(report.disputed)]
    return _page(f"Your answer is {report.verdict}", "good" if report.accepted else "bad", parts, {}, footer)


def hiding(report: dict[str, Any], digests: dict[str, str]) -> str:
    bar, secrets = report["hidden_under"], report["secrets"]

    def change(secret: dict[str, Any], measure: str) -> str:
        if secret["before"][measure] is None:
            return ""
        return " to ".join("-" if (x := secret[when][measure]) is None else f"{x:.2%}" for when in ("before", "after"))

    rows = [(rule_name(s) + secret_state(s), change(s, "support"), change(s, "confidence")) for s in secrets]
    bars = [(rule_name(s), s["before"]["support"], s["after"]["support"]) for s in secrets]
    parts = [
        f"<p>{_text(' '.join(hiding_promise(report)))}</p>",
        "<h2>Support before (grey) and after (blue)</h2>",
        "<p>A secret that ends above the line is hidden by confidence.</p>",
        charts.paired_bars(bars, bar["min_count"] / report["baskets"]),
        _table(["Secret", "Support", "Confidence"], rows),
        _facts(report | {"columns that leave": ", ".join(report["columns"])}),
    ]
    if views := [(v["where"], v["baskets"], v["hidden_under"]["min_count"]) for v in report["views"]]:
        parts += ["<h2>Hidden in these views too</h2>", _table(["Rows where", "Baskets", "Hidden under"], views)]
    if report["protected"]:
        parts += ["<h2>Protected, and still minable</h2>", _list(map(rule_name, report["protected"]))]
    for kind in ("lost", "ghost"):
        if examples := report[f"{kind}_examples"]:
            parts += [f"<h2>The commonest {kind} rules</h2>", _list(map(rule_name, examples))]
    return _page("Hidden at these thresholds" if report["deletions"] else "Nothing was deleted", "good", parts, digests)


def exposure(measured: dict[str, Any], digests: dict[str, str]) -> str:
    attacks = measured["attacks"]
    rows = [
        (a["attack"], a["knows"], "-" if a["top"] is None else f"{a['top']:.0%}", f"{a['attacked']:.0%}")
        for a in attacks
    ]
    parts = [
        f"<p>{_text(measured['warning'])} The figures are floors: a better attack may do more.</p>",
        _table(
            ["Attack", "Knows", f"Of the {measured['top_items']} commonest", f"Of all {measured['attacked_items']}"],
            rows,
        ),
        "<h2>Re-identification by item rank</h2>",
        charts.strips(measured["ranking"], {attack["attack"]: set(attack["items"]) for attack in attacks}),
        _facts({name: measured[name] for name in ("scheme", "known", "noise")}),
    ]
    return _page(f"Exposure of job {measured['job']}", "", parts, digests)
