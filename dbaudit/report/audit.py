"""The outcome of an audit."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.errors import Error
from dbaudit.report.wording import example_line, printable
from dbaudit.runtime.arrays import Floats


@dataclass(frozen=True)
class Finding:
    """One kind of fault. `at_least` is true where there may be more than `count`."""

    code: str
    count: int
    at_least: bool
    message: str
    cause: str | None
    examples: list[dict[str, Any]] = field(hash=False)


@dataclass(frozen=True)
class Scene:
    """What a plot of an outlier audit shows: a sample of the table, and the rows of each mark, in two columns."""

    axes: list[str]
    layers: dict[str, Floats]

    @classmethod
    def of(cls, names: list[str], layers: dict[str, Floats]) -> "Scene":
        """The two columns that weigh most in the distance, judging by the layer `row`."""
        widest = np.argsort(-layers["row"].std(axis=0), kind="stable")[:2]
        axes = np.resize(widest, 2)
        return cls([names[at] for at in axes], {mark: points[:, axes] for mark, points in layers.items()})


@dataclass(frozen=True, repr=False)
class Report:
    """What an audit found.

    Attributes:
        proved: What was proved and what was not, in words.
        risk: The greatest chance that a wrong answer was accepted. It is None where nothing bounds that.
        findings: A Finding for each kind of fault, and none if the answer is accepted.
        facts: Figures about the table and the answer.
        result: The owner's result, from `verify`.
        scene: The points that the report's page plots.
        disputed: The findings as a provider may see them.
    """

    task: str
    level: str
    risk: float | None
    proved: str
    findings: tuple[Finding, ...]
    job: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    result: pa.Table | None = field(default=None, repr=False)
    scene: Scene | None = field(default=None, repr=False, compare=False)
    disputed: tuple[Finding, ...] = field(default=(), repr=False)

    @property
    def accepted(self) -> bool:
        return not self.findings

    @property
    def verdict(self) -> str:
        return "accepted" if self.accepted else "rejected"

    @property
    def headline(self) -> str:
        return f"{self.verdict.upper()}: the answer" + (f" to job {self.job}" if self.job else "")

    def lines(self) -> list[tuple[int, str]]:
        """The report below its headline, as lines with their indents."""
        lines = []
        for finding in self.findings:
            lines.append((2, f"{finding.code}: {'at least ' * finding.at_least}{finding.count:,}. {finding.message}."))
            lines += [(4, example_line(example)) for example in finding.examples]
        causes = dict.fromkeys(finding.cause for finding in self.findings if finding.cause)
        return [*lines, *((0, f"Likely cause: {cause}") for cause in causes), (0, self.proved)]

    def __repr__(self) -> str:
        return "\n".join(" " * indent + printable(line) for indent, line in [(0, self.headline), *self.lines()])

    def to_dict(self) -> dict[str, Any]:
        """Everything but the result, ready for JSON."""
        head = {name: getattr(self, name) for name in ("verdict", "task", "job", "level", "risk", "proved")}
        return head | {"findings": [asdict(finding) for finding in self.findings]} | self.facts

    def or_raise(self, keep_result: bool = False) -> "Report":
        """The report if the answer is accepted. Otherwise it raises AnswerRejected."""
        if self.accepted:
            return self
        raise AnswerRejected(self if keep_result else replace(self, result=None))


class AnswerRejected(Error):
    """The answer is wrong; `report` holds the proof."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return "the answer is rejected: " + ", ".join(f"{f.code} ({f.count})" for f in self.report.findings)


def unchecked(names: Sequence[str]) -> str:
    """A sentence that names the columns of an answer that its audit ignored, if there are any."""
    if not names:
        return ""
    listed = ", ".join(name[:40] for name in names[:12]) + f" and {len(names) - 12:,} more" * (len(names) > 12)
    return f" Its column {listed} was not checked." if len(names) == 1 else f" Its columns {listed} were not checked."


def findings_of(table: pa.Table) -> tuple[Finding, ...]:
    """The rows of a findings macro, less the example fields that do not apply."""
    return tuple(
        Finding(**row | {"examples": [{k: v for k, v in each.items() if v is not None} for each in row["examples"]]})
        for row in table.to_pylist()
    )
