"""The jobs in a ledger: list, show, export, prune and drop them."""

from dbaudit.jobs.managing import drop, export, overview, prune, show

__all__ = ["drop", "export", "overview", "prune", "show"]
