"""Options for the commands that read baskets."""

from pathlib import Path
from typing import Annotated

from typer import Option

LIMIT = 20_000_000

MinSupport = Annotated[str | None, Option(metavar="SHARE", help="The least share of baskets, such as 0.01.")]
MinCount = Annotated[int | None, Option(help="The least number of baskets, in place of --min-support.")]
MinConfidence = Annotated[str, Option(metavar="SHARE", help="The least confidence of a rule, such as 0.5.")]
Kind = Annotated[str, Option(metavar="all|closed|maximal", help="Which itemsets.")]
MaxLength = Annotated[int | None, Option(help="The most items in an itemset or rule.")]
Limit = Annotated[int, Option(help="Refuse a result with more rows than this.")]
Basket = Annotated[str | None, Option(help="The column of basket ids.", show_default="basket")]
Item = Annotated[str | None, Option(help="The column of items, or of lists of items.", show_default="item or items")]
Format = Annotated[
    str | None, Option(metavar="baskets|fimi", help="A basket a line, with commas or with spaces (as in a .dat file).")
]
BlankLines = Annotated[str | None, Option(metavar="count|skip", help="Whether a blank line is an empty basket.")]
SupportAs = Annotated[str | None, Option(metavar="count|fraction|percent", help="What the answer's supports are.")]
ItemIds = Annotated[Path | None, Option(help="A table (id, item), if the answer has ids in place of items.")]
