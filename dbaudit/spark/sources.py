"""A DataFrame, or Parquet files on a shared disk, as blocks of Arrow in the source's order."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame

from dbaudit.errors import InputError
from dbaudit.io import encodings, files, marks, partitions, zones
from dbaudit.io.selection import Selection
from dbaudit.io.sources import Source, path_of
from dbaudit.spark import sessions
from dbaudit.spark.blocks import Blocks, Numbered

BLOCK = 128 << 20  # bytes, about


def slots() -> int:
    """How many tasks can run at once."""
    return int(sessions.current().sparkContext.defaultParallelism)


def read(
    source: Source, chosen: Selection, needed: Sequence[str] | None, expressions: Sequence[str]
) -> Blocks[pa.Table]:
    """`needed` is as in `Selection.read`."""
    bare = re.sub(r"'[^']*'|\"[^\"]*\"", "", "\n".join([chosen.where or "", *expressions]))
    if chosen.query or re.search(r"(?i)\b(over|select|from\s+source)\b", bare):
        raise InputError("on Spark each block is selected alone, so do queries and windows in a DataFrame first")
    if isinstance(source, DataFrame):
        names = chosen.pick(source.columns, needed, expressions)
        with sessions.translated():
            frame = source.select([source["`" + name.replace("`", "``") + "`"] for name in names])
            zone = zones.of_caller(source, None)
            blocks = Blocks(frame, frame.rdd.getNumPartitions(), _blocks)
        return blocks.then(lambda _, table: marks.put(table, marks.ZONE, zone))
    path = path_of(source, chosen.con)
    if path is None or files.extension(files.parts(path)[0]) not in files.PARQUET:
        raise InputError("Spark takes a DataFrame, or a Parquet file or folder that every executor can read")
    with files.reading(path):
        names = chosen.pick(load(spans(path)[0]._replace(row_groups=[])).column_names, needed, expressions)
    return stored(path, names).then(lambda _, table: zones.marked(table, path, None))


def _blocks(batches: Iterable[pa.RecordBatch]) -> Numbered[pa.Table]:
    context, held, size = TaskContext.get(), [], 0
    number = context.partitionId() << 24 if context else 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) >= BLOCK:
            yield number, pa.Table.from_batches(held)
            number, held, size = number + 1, [], 0
    if held:
        yield number, pa.Table.from_batches(held)


class Span(NamedTuple):
    file: Path
    row_groups: list[int]
    key: pa.Table  # the values that the folders above the file give to all its rows


def spans(path: Path) -> list[Span]:
    """Runs of row groups. Only the files' footers are read here."""
    footers, found = {}, []
    for part in files.parts(path):
        with files.reading(part):
            footers[part.absolute()] = pq.read_metadata(part)
    if not all(footer.schema.equals(next(iter(footers.values())).schema) for footer in footers.values()):
        raise InputError(f"{path}: the part files do not all have the same columns and types")
    share = -(-sum(footer.num_rows for footer in footers.values()) // slots())
    keys = partitions.keys(path.absolute(), list(footers)) if path.is_dir() else pa.table({})
    for number, (part, footer) in enumerate(footers.items()):
        run, size, rows = [], 0, 0
        for at, group in enumerate(map(footer.row_group, range(footer.num_row_groups))):
            run.append(at)
            size += max(group.total_byte_size, sum(8 * group.column(j).num_values for j in range(group.num_columns)))
            if size >= BLOCK or (rows := rows + group.num_rows) >= share:
                found.append(Span(part, run, keys[number : number + 1]))
                run, size, rows = [], 0, 0
        if run or not found:
            found.append(Span(part, run, keys[number : number + 1]))
    return found


def load(span: Span, names: list[str] | None = None) -> pa.Table:
    with files.reading(span.file), files.open_parquet(span.file) as file:
        held = names and [name for name in names if name in file.schema_arrow.names]
        table = partitions.with_keys(file.read_row_groups(span.row_groups, held or None, use_threads=False), span.key)
        return encodings.workable(table.select(names) if names else table)


def stored(path: Path, names: list[str] | None = None) -> Blocks[pa.Table]:
    return Blocks.of(spans(path)).then(lambda _, span: load(span, names))


def rows_in(path: Path) -> int:
    with files.reading(path):
        return sum(pq.read_metadata(part).num_rows for part in files.parts(path))
