"""Files and folders of part files, by format."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dbaudit.errors import InputError
from dbaudit.io import connections, databases, delimited, descriptors, documents, gaps, partitions
from dbaudit.runtime import threads

PARQUET = (".parquet", ".pq")

_LONG_LIST = 32
_JSON = (".json", ".jsonl", ".ndjson")
_COMPRESSED = (".gz", ".bz2", ".lz4", ".zst")
_ENCODINGS = ["utf-8", "cp1252"]  # in this order, unless a byte order mark names another


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSED


def extension(path: Path) -> str:
    """The format's extension, in lower case and under any compression."""
    name = Path(path.name.lower())
    return name.with_suffix("").suffix if name.suffix in _COMPRESSED else name.suffix


def parts(path: Path) -> list[Path]:
    """The file itself, or the data files of a folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return [path]
    found = partitions.data_files(path)
    if len(kinds := sorted({extension(part) for part in found})) != 1:
        raise InputError(f"{path} must hold part files of one format; it has {', '.join(kinds) or 'none'}")
    return found


def digest(path: Path) -> str:
    """The SHA-256 of a file, or of a folder's part files end to end."""
    total = hashlib.sha256()
    for part in parts(path):
        with descriptors.opened(part) as file:
            hashlib.file_digest(file, lambda: total)
    return total.hexdigest()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while reading it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error
    except (OSError, ValueError, RecursionError, OverflowError, pa.ArrowException) as error:
        raise InputError(f"cannot read {path}: {str(error).partition(chr(10))[0]}") from error


def text(path: Path) -> str:
    """A text file's content, with every kind of line ending as a newline."""
    from bs4.dammit import UnicodeDammit

    if connections.engine_of(path):
        raise InputError("this is a database, where a text file is needed")
    with pa.input_stream(path) as stream:
        decoded = UnicodeDammit(stream.read(), user_encodings=_ENCODINGS)
    content = decoded.unicode_markup or ""
    if "\0" in content or (content and not str(decoded.original_encoding).startswith(("utf", "cp1252"))):
        raise InputError("this is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV (UTF-8) or Parquet")
    if "\r" in content and 0 <= content.find("\n") < content.find("\r"):  # Then one inside quotes is part of a cell.
        return re.sub(r'("[^"]*")|\r\n?', lambda found: found[1] or "\n", content)
    return content.replace("\r\n", "\n").replace("\r", "\n")


def is_text(path: Path) -> bool:
    """Whether a file is lines of plain text."""
    with reading(path):
        return extension(path) not in (*PARQUET, *_JSON, ".xlsx", ".arff") and not connections.engine_of(path)


def lines(path: Path, sheet: str | None = None) -> str:
    """The content of a text file, or a worksheet as CSV."""
    with reading(path):
        if extension(path) == ".xlsx":
            return documents.sheet_as_csv(path, sheet)
        if sheet:
            raise InputError(f"a table name ({sheet!r}) goes only with a DuckDB, SQLite or xlsx file")
        return text(path)


def has_lines(path: Path) -> bool:
    return extension(path) == ".xlsx" or is_text(path)


def open_parquet(path: Path) -> pq.ParquetFile:
    """Spark's default timestamps would wrap around outside the years 1677 to 2262, if read as nanoseconds."""
    return pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20, coerce_int96_timestamp_unit="us")


def _from_parquet(parquet: pq.ParquetFile, wanted: list[str] | None) -> pa.Table:
    """Long lists are read some rows at a time. Arrow needs four times their size to read a row group of them whole."""
    first = parquet.metadata.row_group(0) if parquet.num_row_groups else None
    longest = max((first.column(at).num_values for at in range(first.num_columns)), default=0) if first else 0
    if not first or longest <= _LONG_LIST * first.num_rows:
        return parquet.read(wanted, use_threads=threads.unlimited())
    rows = max((1 << 21) * first.num_rows // longest, 1)
    return pa.Table.from_batches(parquet.iter_batches(rows, columns=wanted, use_threads=threads.unlimited()))


def _read_part(
    path: Path, table: str | None, expect: Sequence[str], pick: databases.Pick, no_header: bool | None
) -> pa.Table:
    with reading(path):
        if connections.engine_of(path):
            with connections.connected(path, read_only=True) as con:
                return databases.read_table(con, table, pick)
        if extension(path) in PARQUET and not table:
            with open_parquet(path) as parquet:
                names = parquet.schema_arrow.names
                wanted = None if (picked := pick(names)) == names else picked
                return _from_parquet(parquet, wanted)
    content = lines(path, table)
    with reading(path):
        if extension(path) == ".arff":
            return documents.from_arff(content)
        if extension(path) not in _JSON:
            return delimited.parse(content, expect, no_header)
        records = documents.from_json(content, "items" in expect)
        return records if records.num_columns else pa.table(dict.fromkeys(expect[:1], pa.array([], pa.string())))


def read(
    path: Path,
    table: str | None = None,
    expect: Sequence[str] = (),
    pick: databases.Pick = list,
    no_header: bool | None = None,
) -> pa.Table:
    """The arguments are those of `sources.read`."""
    if not path.is_dir():
        return _read_part(parts(path)[0], table, expect, pick, no_header)
    found = [part for part in parts(path) if part.stat().st_size] or parts(path)
    keys = partitions.keys(path, found)

    def pick_stored(names: list[str]) -> list[str]:
        return [name for name in pick(list(dict.fromkeys([*names, *keys.column_names]))) if name in names] or names

    tables = [_read_part(part, table, expect, pick_stored, no_header) for part in found]
    with reading(path):
        return joined([partitions.with_keys(part, keys[at : at + 1]) for at, part in enumerate(tables)])


def joined(tables: list[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    if len({frozenset(part.column_names) for part in tables}) != 1:
        raise InputError("the part files do not all have the same columns")
    return gaps.marked(pa.concat_tables(tables, promote_options="permissive"), gaps.of_parts(tables))
