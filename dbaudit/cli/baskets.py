"""Options for the commands that read baskets."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dbaudit import choices
from dbaudit.cli import options as o
from dbaudit.constants import RESULT_LIMIT

MinConfidence = Annotated[str, Option(metavar="SHARE", help="The least confidence of a rule, such as 0.5.")]
Kind = Annotated[choices.Kind, Option(help="Which itemsets.")]
MaxLength = Annotated[int | None, Option(help="The most items in an itemset or rule.")]
Limit = Annotated[int, Option(help="Refuse a result with more rows than this.")]
SupportAs = Annotated[choices.Unit | None, Option(help="What the answer's supports are.")]
Label = Annotated[str | None, Option(metavar="COLUMN", help="Show items by the name in this column too.")]


def _threshold(
    min_support: Annotated[
        str | None, Option(metavar="SHARE", help="The least share of baskets, such as 0.01.")
    ] = None,
    min_count: Annotated[int | None, Option(help="The least number of baskets, in place of --min-support.")] = None,
) -> o.Options:
    return {"min_support": min_support, "min_count": min_count}


def _reading(
    selecting: o.Selecting,
    basket: Annotated[
        str | None, Option(metavar="A,B", help="The columns that identify a basket.", show_default="basket")
    ] = None,
    item: Annotated[
        str | None, Option(help="The column of items, or of lists of items.", show_default="item or items")
    ] = None,
    ignore_items: Annotated[str | None, Option(metavar="A,B", help="Items to leave out, such as postage.")] = None,
    format: Annotated[
        choices.Format | None,
        Option(help="The layout, where the source leaves it in doubt."),
    ] = None,
    exclude: Annotated[
        str | None, Option(metavar="A,B", help="In a table with a row for each basket, columns that are not items.")
    ] = None,
    item_separator: Annotated[
        str | None, Option(metavar="MARK", help="What stands between several items in one cell, or none.")
    ] = None,
    blank_lines: Annotated[choices.BlankLines | None, Option(help="Whether a blank line is an empty basket.")] = None,
) -> o.Options:
    named = {"basket": o.names(basket), "item": item, "ignore_items": o.names(ignore_items)}
    return (
        selecting
        | named
        | {"format": format, "exclude": o.names(exclude), "item_separator": item_separator, "blank_lines": blank_lines}
    )


def _claims(
    max_length: MaxLength = None,
    limit: Limit = RESULT_LIMIT,
    support_as: SupportAs = None,
    item_ids: Annotated[
        Path | None, Option(help="A table (id, item), if the answer has ids in place of items.")
    ] = None,
    answer_table: o.AnswerTable = None,
) -> o.Options:
    return dict(locals())


Claims = Annotated[o.Options, _claims]
Threshold = Annotated[o.Options, _threshold]
Reading = Annotated[o.Options, _reading]
