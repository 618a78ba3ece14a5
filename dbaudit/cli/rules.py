"""`dbaudit rules ...`"""

from typing import Annotated

from typer import Option, Typer

import dbaudit
from dbaudit.cli import baskets as b
from dbaudit.cli import options as o

app = Typer(help="Association rules: mine, check or hide them.", no_args_is_help=True)

Single = Annotated[bool, Option("--single-consequent", help="Only rules with one item on the right.")]


@app.command()
def mine(
    source: o.Source, min_confidence: b.MinConfidence, min_support: b.MinSupport = None, min_count: b.MinCount = None,
    single_consequent: Single = False, max_length: b.MaxLength = None, limit: b.Limit = b.LIMIT,
    from_itemsets: Annotated[bool, Option("--from-itemsets", help="SOURCE is a result of `itemsets mine`.")] = False,
    basket: b.Basket = None, item: b.Item = None, format: b.Format = None, blank_lines: b.BlankLines = None,
    table: o.Table = None, output: o.Output = None, force: o.Force = False, json: o.Json = False,
) -> None:  # fmt: skip
    """Find the association rules, surest first."""
    from dbaudit.cli import presenting

    presenting.check_output(output, force, source)
    if not from_itemsets:
        found = dbaudit.rules.mine(
            source, min_confidence=min_confidence, min_support=min_support, min_count=min_count,
            single_consequent=single_consequent, max_length=max_length, limit=limit,
            basket=basket, item=item, format=format, blank_lines=blank_lines, table=table,
        )  # fmt: skip
    elif (min_support, min_count, max_length) == (None, None, None):
        found = dbaudit.rules.from_itemsets(
            source, min_confidence=min_confidence, single_consequent=single_consequent, limit=limit, table=table
        )
    else:
        raise dbaudit.InputError("--from-itemsets takes the support and length that the itemsets were mined with")
    presenting.result(found.sort_by([("confidence", "descending"), ("count", "descending")]), "rules", output, json)


@app.command()
def check(
    source: o.Source, answer: o.Answer, min_confidence: b.MinConfidence, min_support: b.MinSupport = None,
    min_count: b.MinCount = None, single_consequent: Single = False, max_length: b.MaxLength = None,
    limit: b.Limit = b.LIMIT, support_as: b.SupportAs = None, item_ids: b.ItemIds = None, basket: b.Basket = None,
    item: b.Item = None, format: b.Format = None, blank_lines: b.BlankLines = None, table: o.Table = None,
    answer_table: o.AnswerTable = None, json: o.Json = False,
) -> None:  # fmt: skip
    """Audit anybody's rules, with certainty."""
    from dbaudit.cli import presenting

    presenting.audit(
        lambda: dbaudit.rules.check(
            source, answer, min_confidence=min_confidence, min_support=min_support, min_count=min_count,
            single_consequent=single_consequent, max_length=max_length, limit=limit, support_as=support_as,
            item_ids=item_ids, answer_table=answer_table,
            basket=basket, item=item, format=format, blank_lines=blank_lines, table=table,
        ),
        json,
    )  # fmt: skip
