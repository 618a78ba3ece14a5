"""Values and figures as plain words, for a terminal, a page or a notebook alike."""

from collections.abc import Mapping
from typing import Any

_LISTED = 12  # of a long list


def printable(value: object) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(map(printable, value)) + "}"
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def worded(value: object) -> str:
    """A figure of a summary on one line, with long lists cut short."""
    if isinstance(value, Mapping):
        value = [f"{name} {printable(each)}" for name, each in value.items()]
    if not isinstance(value, list):
        return f"{value:,}" if type(value) is int else printable(value)
    shown = [f"({worded(each)})" if isinstance(each, Mapping) else printable(each) for each in value[:_LISTED]]
    return ", ".join(shown) + f" and {len(value) - _LISTED:,} more" * (len(value) > _LISTED) or "none"


def fact_lines(facts: Mapping[str, Any]) -> list[str]:
    width = max(map(len, facts), default=0)
    return [f"{name.replace('_', ' '):<{width}}  {worded(value)}" for name, value in facts.items() if value is not None]


def example_line(example: dict[str, Any]) -> str:
    subject = ", ".join(f"{name} {printable(value)}" for name, value in example.items() if name != "detail")
    return f"{subject}: {example['detail']}" if subject else str(example["detail"])


def rule_name(rule: dict[str, Any]) -> str:
    """By its items' labels, if it has any."""
    sides = (rule.get(f"{side}_labels", rule[side]) for side in ("antecedent", "consequent") if rule[side])
    return " => ".join(", ".join(map(str, side)) for side in sides)


def hiding_promise(report: dict[str, Any]) -> list[str]:
    """What was proved of the output, in sentences."""
    bar, longest = report["hidden_under"], report["max_length"]
    said = [f"No secret is minable at {bar['min_count']:,} baskets and confidence {bar['min_confidence']:g}."]
    if longest and report["has_wildcards"]:
        said.append(f"Wildcards cover only rules of up to {longest} items, and longer ones may still be minable.")
    elif longest:
        said.append(f"Side effects are counted only on rules of up to {longest} items.")
    if not report["deletions"]:
        said.append("That was so already, and no item was deleted.")
    if apart := sum(secret["never_together"] for secret in report["secrets"]):
        said.append(
            f"The items of {apart:,} of the secrets never occur together; check that the source is read rightly."
        )
    return [*said, "A recipient who mines lower may still see a weakened rule."]


def secret_state(secret: dict[str, Any]) -> str:
    return (
        " (its items never occur together)"
        if secret["never_together"]
        else " (already hidden)" * secret["already_hidden"]
    )
