"""Blocks as a folder of Parquet part files, which the executors write."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa

from dbaudit.io import columns, outputs
from dbaudit.spark.blocks import Blocks, cut


def _name(number: int) -> str:
    return f"part-{number:015}.parquet"


def keep(rows: Blocks[pa.Table], place: Path) -> None:
    """A file for each block."""
    rows.then(lambda number, block: outputs.write(block, place / _name(number))).gather(bool)


def deal(rows: Blocks[pa.Table], hand: str, path: Path, write: Callable[[pa.Table, Path], None]) -> None:
    """A new folder with a file for each value of the SQL expression `hand`, which is under `rows.partitions`."""
    path, hands = path.absolute(), rows.partitions
    path.mkdir()

    def one(number: int, pieces: list[pa.Table]) -> None:
        with outputs.aside(path / _name(number), replace=True) as draft:
            write(columns.stacked(pieces), draft)

    rows.dealt(partial(cut, hand=hand, hands=hands), hands).then(one).gather(bool)
