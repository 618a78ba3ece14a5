"""Which rows an answer calls outliers. It may list just those, or label every row."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbaudit.errors import InputError
from dbaudit.io import columns, texts
from dbaudit.runtime.arrays import Bools

_SAYS_OUTLIER = r"outl|anomal|^pred|^y_?pred"
_SAYS_ORDINARY = r"inlier|(^|_|\b)(is)?normal|ordinary"
_NEVER_LABELS = ("neighbours", "rank", "strict", "score")
_WORDS = {"true": 1, "t": 1, "yes": 1, "outlier": 1, "false": 0, "f": 0, "no": 0, "inlier": 0, "-1": -1}


def picked(given: pa.Table, others: Sequence[str], rows: int, named: str | None) -> tuple[pa.Table, str | None]:
    """The answer's rows that it calls outliers, and the column of labels that says so, if there is one."""
    mask, name = labelled(given, others, rows, named)
    return given if mask is None else given.filter(mask), name


def labelled(given: pa.Table, others: Sequence[str], rows: int, named: str | None) -> tuple[Bools | None, str | None]:
    """For each line, whether its label calls it an outlier; and the column of labels. There may be none.

    `others` are columns that are no labels, and `rows` is how many were mined. Labels are looked for if every row is
    there, or if a column's name leaves no doubt. Otherwise such a column may be any flag that was carried along.
    """
    if named is not None:
        name = columns.require(given, named, " in the answer")
        if (labels := _labels(given, name)) is None:
            raise InputError(f"--answer-label needs 0 and 1, true and false, or -1 and 1 in every row of {name!r}")
        return _outlying(labels, name), name

    taken = {name.lower() for name in (*others, *_NEVER_LABELS)}
    names = [name for name in given.column_names if name.lower() not in taken]
    telling = [name for name in names if _is_like(name, f"{_SAYS_OUTLIER}|{_SAYS_ORDINARY}")]
    for candidates in (telling, names if len(given) >= rows > 1 else []):
        found = {name: labels for name in candidates if (labels := _labels(given, name)) is not None}
        picks = {name: _outlying(labels, name) for name, labels in found.items()}
        if len({mask.tobytes() for mask in picks.values()}) > 1:
            raise InputError(
                f"the answer's columns {', '.join(picks)} could each be its labels; name one with --answer-label"
            )
        for name, mask in picks.items():
            if (
                len(given) >= rows > 1
                and np.all(found[name] == 1)
                and columns.holds_numbers(given, name)
                and mask.all()
            ):
                raise InputError(
                    f"the answer's column {name!r} is 1 in every row, which means no outliers to scikit-learn and all "
                    "to PyOD; list just the outliers"
                )
            return mask, name
    return None, None


def _is_like(name: str, pattern: str) -> bool:
    return bool(pc.match_substring_regex(name, pattern, ignore_case=True).as_py())


def _labels(given: pa.Table, name: str) -> np.ndarray | None:
    """A column as 0, 1 and -1, if it holds nothing else and has only two of those."""
    column = columns.plain(given[name])
    if pa.types.is_nested(column.type) or column.null_count or len(distinct := pc.unique(column)) not in (1, 2):
        return None
    words = [re.sub(r"\.0+(e\+0+)?$", "", word.strip().lower()) for word in texts.of(distinct).to_pylist()]
    meanings = [(_WORDS | {"0": 0, "1": 1}).get(word) for word in words]
    return None if None in meanings else np.array(meanings)[pc.index_in(column, distinct).to_numpy()]


def _outlying(labels: np.ndarray, name: str) -> Bools:
    """scikit-learn labels outliers -1, whatever the other rows are."""
    if np.any(labels < 0):
        return np.asarray(labels < 0)
    return np.asarray(labels == (0 if _is_like(name, _SAYS_ORDINARY) else 1))
