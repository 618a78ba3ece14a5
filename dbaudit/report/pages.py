"""Self-contained HTML reports, written by the templates in templates/. Jinja escapes every value."""

from functools import cache
from typing import TYPE_CHECKING, Any

from dbaudit.report import charts
from dbaudit.report.audit import Report
from dbaudit.report.wording import example_line, hiding_promise, printable, rule_name, secret_state, worded

if TYPE_CHECKING:
    from jinja2 import Environment


def _grouped(value: object) -> object:
    return f"{value:,}" if type(value) is int else value


def _plain_facts(facts: dict[str, Any]) -> list[tuple[str, object]]:
    return [(name.replace("_", " "), value) for name, value in facts.items() if isinstance(value, int | float | str)]


@cache
def _templates() -> "Environment":
    import jinja2  # here, because most commands write no page

    def shown(value: object) -> object:
        """Control characters are spelled out. What a macro wrote is markup, and has been through here already."""
        return value if hasattr(value, "__html__") else printable(value)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dbaudit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=shown,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(grouped=_grouped, plain_facts=_plain_facts, example_line=example_line, rule_name=rule_name)
    return templates


def _page(name: str, digests: dict[str, str], **values: object) -> str:
    return _templates().get_template(f"{name}.html").render(digests=digests, **values)


def audit(report: Report, digests: dict[str, str]) -> str:
    chart = charts.scatter(report.scene) if report.scene else None
    return _page("audit", digests, report=report, chart=chart, facts={"level": report.level} | report.facts)


def fragment(title: str, facts: dict[str, Any]) -> str:
    """A summary as a table, for a notebook."""
    rows = [(name.replace("_", " "), worded(value)) for name, value in facts.items() if value is not None]
    return _page("summary", {}, title=title, rows=rows)


def dispute(report: Report) -> str:
    """For the provider. The template is given only what can be worked out from the folder that was sent."""
    return _page("dispute", {}, verdict=report.verdict, accepted=report.accepted, disputed=report.disputed)


def _change(secret: dict[str, Any], measure: str) -> str:
    if secret["before"][measure] is None:
        return ""
    return " to ".join("-" if (x := secret[when][measure]) is None else f"{x:.2%}" for when in ("before", "after"))


def hiding(report: dict[str, Any], digests: dict[str, str]) -> str:
    secrets = report["secrets"]
    bars = [(rule_name(s), s["before"]["support"], s["after"]["support"]) for s in secrets]
    return _page(
        "hiding",
        digests,
        report=report,
        promise=" ".join(hiding_promise(report)),
        chart=charts.paired_bars(bars, report["hidden_under"]["min_count"] / report["baskets"]),
        secrets=[(rule_name(s) + secret_state(s), _change(s, "support"), _change(s, "confidence")) for s in secrets],
        facts=report | {"columns that leave": ", ".join(report["columns"])},
        views=[(view["where"], view["baskets"], view["hidden_under"]["min_count"]) for view in report["views"]],
    )


def exposure(measured: dict[str, Any], digests: dict[str, str]) -> str:
    attacks = measured["attacks"]
    return _page(
        "exposure",
        digests,
        measured=measured,
        attacks=[
            (a["attack"], a["knows"], "-" if a["top"] is None else f"{a['top']:.0%}", f"{a['attacked']:.0%}")
            for a in attacks
        ],
        chart=charts.strips(measured["ranking"], {attack["attack"]: set(attack["items"]) for attack in attacks}),
        facts={name: measured[name] for name in ("scheme", "known", "noise")},
    )
