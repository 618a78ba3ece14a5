"""Writing results: whole or not at all, in the format that the extension names."""

import json
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from dbaudit.errors import InputError, UnfinishedError
from dbaudit.io import columns, files, texts
from dbaudit.io.delimited import escaped

FORMATS = (".parquet", ".csv", ".tsv", ".json", ".jsonl")


def same(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def require_parent(path: Path) -> None:
    if not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")


def require_outside(path: Path | None, other: Path) -> None:
    if path is not None and (same(path, other) or path.resolve().is_relative_to(other.resolve())):
        raise InputError(f"{path} would be written over or inside {other}; choose another place")


def require_writable(path: Path, force: bool, inputs: Iterable[Path], formats: tuple[str, ...] = FORMATS) -> None:
    """Refuse an output before any work is done for it."""
    if files.extension(path) not in formats:
        raise InputError(f"cannot tell the format of {path}; end its name in {', '.join(formats)}")
    require_parent(path)
    for source in inputs:
        require_outside(path, source)
    if path.is_dir():
        raise InputError(f"{path} is a folder")
    if path.exists() and not force:
        raise InputError(f"{path} already exists; add --force to replace it")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise UnfinishedError(f"cannot write {path}: {reason}") from error


def _flush(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def aside(path: Path, *, replace: bool = False, private: bool = False) -> Iterator[Path]:
    """A place to write, in a private folder beside `path`. If the block succeeds, what is there is flushed to the disk
    and takes that name. Without `replace`, a file that has appeared meanwhile stays."""
    require_parent(path)
    with writing(path), tempfile.TemporaryDirectory(prefix=".dbaudit-", dir=path.absolute().parent) as folder:
        draft = Path(folder) / (path.name or "draft")
        yield draft
        if private:
            draft.chmod(0o600)
        for written in (*draft.rglob("*"), draft):
            _flush(written)
        if replace:
            draft.replace(path.absolute())
        else:
            with suppress(FileExistsError):
                path.hardlink_to(draft)
        _flush(path.absolute().parent)


def _for_python(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return texts.of(column) if texts.needs_duckdb(column.type) else column


def records(table: pa.Table) -> list[dict[str, Any]]:
    """Rows for JSON, which has no infinity."""
    table = pa.table(list(map(_for_python, table.columns)), names=table.column_names)
    return [
        {name: None if isinstance(value, float) and not math.isfinite(value) else value for name, value in row.items()}
        for row in table.to_pylist()
    ]


def as_json(column: pa.ChunkedArray) -> pa.Array:
    values = _for_python(column).to_pylist()
    return pa.array([json.dumps(value, ensure_ascii=False, default=str) for value in values], pa.string())


def _as_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        return as_json(column)
    if texts.needs_duckdb(column.type) and not pa.types.is_timestamp(column.type):
        return escaped(texts.of(column))
    if pa.types.is_float32(column.type):  # its shortest text would be read back as another float64
        return column.cast(pa.float64())
    if columns.is_text(column.type):
        return escaped(column)
    return column


def write_delimited(table: pa.Table, stream: IO[bytes], separator: str = ",", *, header: bool = True) -> None:
    names = escaped(pa.array(table.column_names, pa.string())).to_pylist()
    cells = pa.table([_as_cells(columns.plain(column)) for column in table.columns], names=names)
    bare = all(re.fullmatch(r"\w+", name) for name in names)
    options = pyarrow.csv.WriteOptions(
        include_header=header, delimiter=separator, quoting_header="none" if bare else "needed"
    )
    pyarrow.csv.write_csv(cells, stream, options)


def write(table: pa.Table, path: Path, *, private: bool = False) -> None:
    kind = files.extension(path)
    with aside(path, replace=True, private=private) as draft, pa.output_stream(draft) as stream:
        if kind == ".parquet":
            pq.write_table(table, stream)
        elif kind in (".csv", ".tsv"):
            write_delimited(table, stream, "," if kind == ".csv" else "\t")
        else:
            lines = [json.dumps(row, ensure_ascii=False, default=str) for row in records(table)]
            content = "[\n" + ",\n".join(lines) + "\n]\n" if kind == ".json" else "".join(f"{x}\n" for x in lines)
            stream.write(content.encode())
