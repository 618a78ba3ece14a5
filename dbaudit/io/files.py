"""Files and folders of part files, by format."""

import csv
import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dbaudit import threads
from dbaudit.errors import InputError
from dbaudit.io import connections, databases, delimited

PARQUET = (".parquet", ".pq")

_COMPRESSED = (".gz", ".bz2", ".lz4", ".zst")


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSED


def extension(path: Path) -> str:
    """The format's extension, in lower case and under any compression."""
    name = Path(path.name.lower())
    return name.with_suffix("").suffix if name.suffix in _COMPRESSED else name.suffix


def parts(path: Path) -> list[Path]:
    """The file itself, or the data files of a folder as Spark and DuckDB write them."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return [path]
    found = sorted(
        part
        for part in path.rglob("*")
        if part.is_file() and not any(name.startswith(("_", ".")) for name in part.relative_to(path).parts)
    )
    if len(kinds := sorted({extension(part) for part in found})) != 1:
        raise InputError(f"{path} must hold part files of one format; it has {', '.join(kinds) or 'none'}")
    return found


def digest(path: Path) -> str:
    """The SHA-256 of a file, or of a folder's part files end to end."""
    total = hashlib.sha256()
    for part in parts(path):
        with part.open("rb") as file:
            hashlib.file_digest(file, lambda: total)
    return total.hexdigest()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while reading it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, ValueError, RecursionError, OverflowError, pa.ArrowException) as error:
        raise InputError(f"cannot read {path}: {str(error).partition(chr(10))[0]}") from error


def text(path: Path) -> str:
    """A text file's content, with every kind of line ending as a newline."""
    from charset_normalizer import from_bytes

    with pa.input_stream(path) as stream:
        content = stream.read()
    decoded = from_bytes(
        content, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], threshold=1.0, preemptive_behaviour=False
    ).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError("this is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV (UTF-8) or Parquet")
    return str(decoded).replace("\r\n", "\n").replace("\r", "\n")


def is_text(path: Path) -> bool:
    with reading(path):
        others = (*PARQUET, ".json", ".jsonl", ".ndjson", ".xlsx")
        return extension(path) not in others and not connections.engine_of(path)


def _sheet(path: Path, name: str | None) -> str:
    """A worksheet as CSV, so that its titles and empty rows are dealt with in the one place."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                title: rows
                for title in book.sheet_names
                if (rows := book.get_sheet_by_name(title, load_merged_cells=False).to_python())
            }
    except CalamineError as error:
        raise InputError(f"this is not a workbook: {error}") from error
    if (name := name or (next(iter(sheets)) if len(sheets) == 1 else None)) not in sheets:
        raise InputError(
            f"name a sheet with --table or --answer-table; those with data are: {', '.join(sheets) or 'none'}"
        )
    content = io.StringIO()
    cells = (
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in sheets[str(name)]
    )
    csv.writer(content, lineterminator="\n").writerows(cells)
    return content.getvalue()


def _read_json(content: str) -> pa.Table:
    lines = content.split("\n")
    records = (
        json.loads(content) if content.lstrip()[:1] == "[" else [json.loads(line) for line in lines if line.strip()]
    )
    if not all(isinstance(record, dict) for record in records):
        raise InputError("JSON must be a list of objects, or one object a line")
    found = {}
    for name in dict.fromkeys(name for record in records for name in record):
        try:
            found[name] = pa.array([record.get(name) for record in records])
        except pa.ArrowException as error:
            raise InputError(f"the field {name!r} mixes types, such as numbers and text") from error
    return pa.table(found)


def _read_part(path: Path, table: str | None, expect: Sequence[str], pick: databases.Pick) -> pa.Table:
    plain = is_text(path)
    with reading(path):
        if connections.engine_of(path):
            with connections.connected(path, read_only=True) as con:
                return databases.read_table(con, table, pick)
        if extension(path) == ".xlsx":
            return delimited.parse(_sheet(path, table), expect)
        if table:
            raise InputError(f"a table name ({table!r}) goes only with a DuckDB, SQLite or xlsx file")
        if plain:
            return delimited.parse(text(path), expect)
        if extension(path) in PARQUET:
            with pq.ParquetFile(path, pre_buffer=False) as parquet:
                names = parquet.schema_arrow.names
                wanted = None if (picked := pick(names)) == names else picked
                return parquet.read(wanted, use_threads=threads.unlimited())
        records = _read_json(text(path))
        return records if records.num_columns else pa.table(dict.fromkeys(expect[:1], pa.array([], pa.string())))


def read(path: Path, table: str | None = None, expect: Sequence[str] = (), pick: databases.Pick = list) -> pa.Table:
    found = parts(path)
    if len(found) == 1:
        return _read_part(found[0], table, expect, pick)
    tables = [_read_part(part, table, expect, pick) for part in found if part.stat().st_size]
    with reading(path):
        if len({frozenset(part.column_names) for part in tables}) != 1:
            raise InputError("the part files do not all have the same columns")
        return pa.concat_tables(tables, promote_options="permissive")
