"""Distance-based outliers: choose thresholds, mine, check anybody's answer, or outsource the work."""

from dbaudit.outliers.checking import check
from dbaudit.outliers.mining import mine, survey
from dbaudit.outliers.outsourcing import outsource
from dbaudit.outliers.suggesting import suggest

__all__ = ["check", "mine", "outsource", "suggest", "survey"]
