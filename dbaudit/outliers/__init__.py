"""Distance-based outliers: mine them, check anybody's answer, or outsource the work."""

from dbaudit.outliers.checking import check
from dbaudit.outliers.mining import mine
from dbaudit.outliers.outsourcing import outsource

__all__ = ["check", "mine", "outsource"]
