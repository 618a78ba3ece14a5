"""The baskets that benchmarks run on."""

from functools import cache

from bench.harness import data_folder
from dbaudit.itemsets import reading
from dbaudit.itemsets.forms import BasketChoices


@cache
def baskets(name):
    """A public file as an Arrow table with one list column."""
    return reading.read(data_folder() / name, BasketChoices(format="baskets" if name.endswith(".csv") else None)).table


def short(name):
    return name.split(".")[0].replace("T10I4D100K", "T10")
