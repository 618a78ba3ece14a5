"""Association rules: mine them, check anybody's, or hide chosen ones."""

from dbaudit.rules.checking import check
from dbaudit.rules.hiding.hiding import hide
from dbaudit.rules.mining import from_itemsets, mine

__all__ = ["check", "from_itemsets", "hide", "mine"]
