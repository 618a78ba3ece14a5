"""What is to be mined, checked once and turned into whole numbers."""

from dataclasses import dataclass
from numbers import Integral

from dbaudit import thresholds
from dbaudit.errors import InputError, require_choice
from dbaudit.itemsets.baskets import Baskets
from dbaudit.itemsets.kernels import miner

LIMIT = 20_000_000  # itemsets or rules in one result
_HIGHEST_LIMIT = 80_000_000  # keeps Arrow's 32-bit list offsets in range


def positive(value: object, option: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 < int(value) < 2**62:
        raise InputError(f"{option} must be a whole number of at least 1, not {value!r}")
    return int(value)


@dataclass(frozen=True)
class Goal:
    min_support: thresholds.Share | None = None
    min_count: int | None = None
    kind: str = "all"
    max_length: int | None = None
    limit: int = LIMIT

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

    def attempt(self, baskets: Baskets) -> miner.Found | None:
        """The itemsets, or None if they pass the limit."""
        length = self.max_length and int(self.max_length)
        return miner.search(
            baskets.sets, baskets.supports, self.count(baskets.size), self.kind, length, int(self.limit)
        )

    def search(self, baskets: Baskets, condensable: bool = False) -> miner.Found:
        if (found := self.attempt(baskets)) is None:
            raise self.refusal(condensable)
        return found

    def refusal(self, condensable: bool = False) -> InputError:
        other = {"all": ", or use --kind closed or maximal", "closed": ", or use --kind maximal"}
        return InputError(
            f"the result would pass the limit of {self.limit:,} itemsets (--limit); raise --min-support or "
            f"--min-count, or set --max-length{other.get(self.kind, '') if condensable else ''}"
        )
