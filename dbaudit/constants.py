"""Figures that Python and SQL must agree on. The SQL files name them as ${NAME}."""

VERSION = "0.2.0"
LEDGER_FORMAT = 2
FOLDER_FORMAT = 2

RESULT_LIMIT = 20_000_000  # itemsets or rules in one result, unless the user sets another limit
NO_CAP = 2**31 - 1  # the length cap that stands for none
