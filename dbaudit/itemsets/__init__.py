"""Frequent itemsets: mine them, check anybody's, or outsource the work with the items masked."""

from dbaudit.itemsets.attacks import exposure
from dbaudit.itemsets.checking import check
from dbaudit.itemsets.mining import mine
from dbaudit.itemsets.outsourcing import outsource
from dbaudit.itemsets.profiling import profile

__all__ = ["check", "exposure", "mine", "outsource", "profile"]
