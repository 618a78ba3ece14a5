"""What is to be mined, checked once and turned into whole numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from dbaudit import thresholds
from dbaudit.constants import RESULT_LIMIT
from dbaudit.errors import InputError, require_choice
from dbaudit.itemsets.baskets import Counted
from dbaudit.itemsets.kernels import miner
from dbaudit.itemsets.kernels.lattice import Lattice, Rules, split
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.thresholds import positive

_HIGHEST_LIMIT = 80_000_000  # keeps Arrow's 32-bit list offsets in range


@dataclass(frozen=True)
class Definition:
    min_support: thresholds.Share | None = None
    min_count: int | None = None
    kind: str = "all"
    max_length: int | None = None
    limit: int = RESULT_LIMIT
    is_a_job: bool = False  # A job has no --limit or --max-length to advise.

    def __post_init__(self) -> None:
        if (self.min_support is None) == (self.min_count is None):
            raise InputError("give either --min-support or --min-count")
        self.count(1)
        require_choice("--kind", self.kind, miner.KINDS)
        if self.max_length is not None:
            positive(self.max_length, "--max-length")
        if positive(self.limit, "--limit") > _HIGHEST_LIMIT:
            raise InputError(f"--limit can be at most {_HIGHEST_LIMIT}")

    def count(self, baskets: int) -> int:
        if self.min_support is None:
            return positive(self.min_count, "--min-count")
        return thresholds.at_least(thresholds.fraction(self.min_support, "--min-support", allow_one=True), baskets)

    def attempt(self, baskets: Counted, claimed: Sets | None = None) -> miner.Found | None:
        """The itemsets, or None if they pass the limit."""
        length = self.max_length and int(self.max_length)
        return baskets.search(miner.Wanted(self.count(baskets.size), self.kind, length, int(self.limit)), claimed)

    def size(self, baskets: Counted) -> int:
        return found.size if (found := self.attempt(baskets)) else self.limit

    def search(self, baskets: Counted, condensable: bool = False) -> miner.Found:
        if (found := self.attempt(baskets)) is None:
            raise self.refusal(condensable)
        return found

    def refusal(self, condensable: bool = False) -> InputError:
        if self.is_a_job:
            return InputError(
                f"the job's answer would pass the limit of {self.limit:,} itemsets; it needs a higher threshold"
            )
        other = {"all": ", or use --kind closed or maximal", "closed": ", or use --kind maximal"}
        return InputError(
            f"the result would pass the limit of {self.limit:,} itemsets (--limit); raise --min-support or "
            f"--min-count, or set --max-length{other.get(self.kind, '') if condensable else ''}"
        )


def rules_of(
    lattice: Lattice,
    confidence: Fraction,
    single: bool = False,
    limit: int = RESULT_LIMIT,
    remedies: Sequence[str] = ("--single-consequent", "--max-length"),
) -> Rules:
    """`remedies` are the options, of the command at hand, that would make too large a result smaller."""
    if (rules := split(lattice, confidence, single, limit)) is None:
        raise InputError(
            f"the result would pass the limit of {limit:,} rules (--limit); raise --min-confidence or --min-support, "
            f"or use {' or '.join(remedies)}"
        )
    return rules
