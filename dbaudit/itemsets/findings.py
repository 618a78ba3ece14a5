"""Judging an answer against the baskets: what `check` and `verify` share, for itemsets and rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.choices import Unit
from dbaudit.constants import NO_CAP
from dbaudit.database import queries, stages
from dbaudit.errors import InputError, require_choice
from dbaudit.io import columns, sources, texts, untrusted
from dbaudit.itemsets import baskets, peer_formats, spellings
from dbaudit.itemsets.baskets import Counted
from dbaudit.itemsets.definitions import Definition
from dbaudit.itemsets.kernels import sets
from dbaudit.itemsets.kernels.matching import Lookup
from dbaudit.itemsets.kernels.miner import Found
from dbaudit.itemsets.kernels.sets import Sets
from dbaudit.itemsets.peer_formats import Answer
from dbaudit.report.audit import Finding, Report, findings_of, unchecked
from dbaudit.runtime.arrays import Int32s, Ints


@dataclass(frozen=True)
class Case:
    """An answer, and the baskets and goal that it is about."""

    data: Counted
    goal: Definition
    answer: Answer
    job: str | None = None


def read_answer(
    data: Counted,
    source: sources.Source,
    table: str | None,
    con: sources.Connection | None,
    rules: bool,
    size: Callable[[], int],
    support_as: str | None,
    item_ids: sources.Source | None = None,
) -> Answer:
    """The answer in the data's own spelling. What could be a misunderstanding is an error, not an accusation.

    `size` gives the number of rows in the right answer, which sets the limit on a large file.
    """

    def spelt() -> pa.Array:
        return texts.of(data.names)

    def room() -> int:
        return size() * (256 + 32 * (pc.max(pc.binary_length(spelt())).as_py() or 0))

    answer = peer_formats.read(
        source, table, con, rules, lambda: set(pc.utf8_trim_whitespace(spelt()).to_pylist()), room
    )
    if support_as is not None:
        require_choice("--support-as", support_as, get_args(Unit))
        answer = replace(answer, unit=support_as)
    if item_ids is not None:
        key = untrusted.read(item_ids, None, con, ["id", "item"], lambda: 1024 * len(data.names))
        ids, items = (key[columns.require(key, name, " in --item-ids")].combine_chunks() for name in ("id", "item"))
        answer = answer.renamed(ids, items)
    if not columns.is_text(data.names.type):
        return answer

    named = texts.of(pc.unique(pa.chunked_array([texts.of(pc.unique(pc.list_flatten(side))) for side in answer.sides])))
    strange = named.filter(spellings.codes_of(named, spelt()) < 0)
    if len(strange) and len(strange) == len(named) and columns.as_labels(strange).type == pa.int64():
        raise InputError(
            "the answer has numbers where the baskets have names: column positions (mlxtend needs use_colnames=True) "
            "or item ids (give their table with --item-ids)"
        )
    if len(strange) and answer.words and pc.any(pc.match_substring(spelt(), " ")).as_py():
        raise InputError("the answer separates items by spaces, and some items contain spaces; mine item ids instead")
    if len(strange):  # text formats lose the spaces around a name
        trimmed = pc.utf8_trim_whitespace(spelt())
        lost = pc.is_in(trimmed, strange)
        answer = answer.renamed(trimmed.filter(lost), spelt().filter(lost))
    return answer


def _codes(data: Counted, side: pa.Array | pa.ChunkedArray) -> Sets | None:
    """A list column in the data's codes, or None if an item is not spelt as the data has it."""
    items, names = pc.list_flatten(side), data.names
    if items.type != names.type:
        items, names = texts.of(items), texts.of(names)
    codes = baskets.places_in(items, names)
    return None if codes is None else Sets(sets.starts_of(pc.list_value_length(side).to_numpy()), codes)


def _unit(answer: Answer, role: str) -> str | None:
    """A column called count or freq holds counts, unless it is the only figure and the user says otherwise."""
    if role == "count":
        return "count" if "support" in answer.figures else answer.unit or "count"
    return answer.unit


def is_right(case: Case, listed: Sets | None, found: Found) -> bool:
    """True if the answer, `listed` in codes, is exactly `found`, with exact figures. If not, `findings` decides.

    Each true itemset is matched to a row that lists just its items, so no two to one row, and no row is left over.
    """
    data, answer = case.data, case.answer
    if found.size != answer.size or listed is None:
        return False
    claimed = []  # the counts, by each column that gives them
    for role, figures in answer.figures.items():
        if (unit := _unit(answer, role)) == "percent":
            return False
        claimed.append(np.asarray(figures.cast(pa.float64(), safe=False)) * (1 if unit == "count" else data.size))
    lookup = Lookup(listed, len(data.names))

    def matches(starts: Int32s, items: Ints, truth: Ints) -> bool:
        rows = lookup.rows(starts, items)
        return bool(np.all(rows >= 0) and all(np.all(np.abs(each[rows] - truth) <= 1e-13 * truth) for each in claimed))

    return all(found.pieces(np.arange(len(data.names)), matches))


def truth_table(found: Found, data: Counted) -> pa.Table:
    itemsets, counts = found.itemsets(len(data.names))
    nothing = baskets.as_lists(Sets(np.zeros(len(counts) + 1, np.int64), np.empty(0, np.int32)))
    unused = pa.nulls(len(counts), pa.float64())
    return pa.table(
        {
            "items": baskets.as_lists(itemsets),
            "consequent": nothing,
            "count": counts,
            "confidence": unused,
            "lift": unused,
        }
    )


def findings(case: Case, truth: pa.Table, single: bool = False, judged: int = NO_CAP) -> tuple[Finding, ...]:
    """What is wrong with the answer, given the relation `truth` of sql/itemsets/findings.sql."""
    data, goal = case.data, case.goal
    limits = {
        "total": data.size,
        "min_count": goal.count(data.size),
        "kind": goal.kind,
        "max_length": goal.max_length or NO_CAP,
    }
    names = baskets.names_table(data)
    with stages.opened(names=names, goal=pa.Table.from_pylist([limits]), truth=truth) as stage:

        def of(answer: Answer) -> tuple[Finding, ...]:
            rules = len(answer.sides) == 2
            sides = dict(zip(("items", "consequent"), answer.sides, strict=False))
            stage.put(answer=pa.table(sides | answer.figures))
            stage.keep("listed", queries.call("_dbaudit_listed", "answer", "items", "consequent" if rules else None))
            stage.keep("claims", queries.call("_dbaudit_claims", "listed", "names", rules))
            options = {
                "unit": _unit(answer, "support" if "support" in answer.figures else "count"),
                "single": single,
                "judged": judged,
                "job": case.job is not None,
            }
            strays = stage.fetch(queries.call("_dbaudit_strays", "claims", "truth"))
            stage.put(recounted=strays.append_column("count", [data.count(baskets.as_sets(strays["items"]))]))
            relations = ("recounted", "names", "goal", "claims", "truth")
            return findings_of(stage.fetch(queries.call("_dbaudit_recounted_findings", *relations, **options)))

        found = of(case.answer)
        if (
            found
            and _could_be_positions(case)
            and (case.job or not of(case.answer.renamed(names["code"].combine_chunks(), data.names)))
        ):
            raise InputError("the answer has column positions in place of items; mlxtend needs use_colnames=True")
    return found


def _could_be_positions(case: Case) -> bool:
    named = columns.as_labels(texts.of(pc.unique(pc.list_flatten(case.answer.sides[0]))))
    return bool(
        len(named)
        and named.type == pa.int64()
        and 0 <= pc.min(named).as_py() <= pc.max(named).as_py() < len(case.data.names)
    )


def judge_itemsets(case: Case) -> tuple[tuple[Finding, ...], Found | None]:
    """The findings, and the true itemsets unless they pass the limit."""
    listed = _codes(case.data, case.answer.sides[0])
    if found := case.goal.attempt(case.data, listed):
        return () if is_right(case, listed, found) else findings(case, truth_table(found, case.data)), found
    # Too many to list, so the answer is surely short. Its faults are sought among the itemsets of a few items.
    length = 1
    while case.goal.kind == "all" and (short := replace(case.goal, max_length=length).attempt(case.data)):
        if short.size > case.answer.size:
            return findings(case, truth_table(short, case.data), judged=length), None
        length += 1
    raise case.goal.refusal()


def report(case: Case, task: str, found: tuple[Finding, ...], result: pa.Table | None = None) -> Report:
    answer = case.answer
    facts: dict[str, Any] = {
        "baskets": case.data.size,
        "min_count": case.goal.count(case.data.size),
        "returned": answer.size,
    }
    if found:
        proved = "Proved: the answer is wrong. Each finding rests on an exact count."
    else:
        proved = f"Proved with certainty: the answer lists exactly the right {task}."
        proved += _figures_statement(answer) + unchecked(answer.ignored)
    facts |= {"checked": answer.names, "ignored": answer.ignored}
    return Report(task, "exact", 0.0, proved, found, case.job, facts, result, disputed=found)


def _figures_statement(answer: Answer) -> str:
    said = (
        "" if answer.figures.keys() & {"count", "support"} else " It gives no counts or supports, so none was checked."
    )
    for name, role in zip(answer.names, answer.figures, strict=True):
        is_exact = role in ("count", "support") and _unit(answer, role) == "count"
        said += f" Every {name} is {'exact' if is_exact else 'right to the digits given'}."
    return said
