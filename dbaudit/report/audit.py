"""The outcome of an audit."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dbaudit.errors import AnswerRejected
from dbaudit.runtime.arrays import Floats


@dataclass(frozen=True)
class Finding:
    """One kind of fault. `at_least` is true where there may be more than `count`."""

    code: str
    count: int
    at_least: bool
    message: str
    cause: str | None
    examples: list[dict[str, Any]]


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


@dataclass(frozen=True)
class Report:
    """`risk` bounds the chance that a wrong answer is accepted; it is None where nothing bounds it."""

    task: str
    level: str
    risk: float | None
    proved: str
    findings: tuple[Finding, ...]
    job: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    result: pa.Table | None = field(default=None, repr=False)
    scene: Scene | None = field(default=None, repr=False, compare=False)
    disputed: tuple[Finding, ...] = field(default=(), repr=False)  # the findings as a provider may see them

    @property
    def accepted(self) -> bool:
        return not self.findings

    @property
    def verdict(self) -> str:
        return "accepted" if self.accepted else "rejected"

    def to_dict(self) -> dict[str, Any]:
        """Everything but the result, ready for JSON."""
        head = {name: getattr(self, name) for name in ("verdict", "task", "job", "level", "risk", "proved")}
        return head | {"findings": [asdict(finding) for finding in self.findings]} | self.facts

    def or_raise(self, keep_result: bool = False) -> "Report":
        if self.accepted:
            return self
        raise AnswerRejected(self if keep_result else replace(self, result=None))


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
