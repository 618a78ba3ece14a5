"""Reading files from the other party.

A small file can unpack to any size, or crash its reader. So all but short plain text is read by a child process with
caps on its memory and time, which sends the table back as Arrow.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from dbaudit.errors import Error, InputError, UnfinishedError
from dbaudit.io import columns, connections, databases, descriptors, files, sources
from dbaudit.io.delimited import MOST_COLUMNS
from dbaudit.runtime import threads

Room = Callable[[], int]  # the bytes that a real input might need beyond FLOOR; asked only for a large one
Reader = Callable[..., pa.Table]

FLOOR = 128 << 20

_HARMLESS = 1 << 20
_REFUSED, _TOO_LARGE, _UNFINISHED = 2, 4, 5  # the child's statuses
_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from dbaudit.io.untrusted import serve; serve()"
_FRUGAL = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}

_waiting: ContextVar[subprocess.Popen[bytes] | None] = ContextVar("waiting", default=None)  # a child started early


def memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 1 << 40


def parts(path: Path, *, linked: bool = True) -> list[Path]:
    """As `files.parts`. A link could name any other file, so only the path that the user gave may be one."""
    found = files.parts(path)
    for part in [*found, path]:
        if (part.is_symlink() and not (linked and part == path)) or not (part.is_file() or part.is_dir()):
            raise InputError(f"{part} is a link or a device, and only plain files are read")
    return found


def size_of(path: Path, *, linked: bool = True) -> int:
    return sum(part.stat().st_size for part in parts(path, linked=linked))


def read(
    source: sources.Source, table: str | None, con: sources.Connection | None, expect: Sequence[str], room: Room
) -> pa.Table:
    """As `sources.read`. What is not a file is already the user's own."""
    if not (path := sources.path_of(source, con)):
        return sources.read(source, table, con, expect)
    with connections.turn_at(path):  # so that whatever holds the file is the caller's, and no other thread of ours
        if descriptors.is_held(path) and connections.engine_of(path) == "duckdb":
            return _flat(_stored(path, table, expect), path)  # the caller's lock would keep a child out
        return confined(_stored, path, (table, expect), room)


def _stored(path: Path, table: str | None, expect: Sequence[str]) -> pa.Table:
    for part in files.parts(path):
        if connections.engine_of(part):
            if part != path:
                raise InputError(f"{path} holds a database; give that file itself")
            with files.reading(path):
                return databases.read_foreign(path, table)
    return files.read(path, table, expect)


def _is_harmless(path: Path) -> bool:
    small = size_of(path) <= _HARMLESS
    return small and all(files.is_text(part) and not files.is_compressed(part) for part in files.parts(path))


def _started() -> subprocess.Popen[bytes]:
    command, pipe = [sys.executable, "-c", _CHILD, *sys.path], subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, pipesize=1 << 20, env=os.environ | _FRUGAL
    )


@contextmanager
def _ended(child: subprocess.Popen[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    """The child does not outlive the block."""
    with child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def expecting(*paths: Path) -> Iterator[None]:
    """If one of these files will need a child, start it now, so that it loads Python while the block does too."""
    with ExitStack() as stack:
        with suppress(Error, OSError):  # what is wrong with a file is said when it is read
            if any(path.exists() and not _is_harmless(path) for path in paths):
                stack.callback(_waiting.reset, _waiting.set(stack.enter_context(_ended(_started()))))
        yield


def confined(reader: Reader, path: Path, arguments: tuple[Any, ...], room: Room) -> pa.Table:
    """`reader(path, *arguments)`, or a refusal."""
    if _is_harmless(path):
        return _flat(reader(path, *arguments), path)
    size = size_of(path)
    if size <= FLOOR // 8 and (table := _in_child(reader, path, arguments, FLOOR)) is not None:
        return table
    most = FLOOR + room()
    worth_trying = size <= most and (size > FLOOR // 8 or most > FLOOR * 1.1)
    if worth_trying and (table := _in_child(reader, path, arguments, most)) is not None:
        return table
    raise InputError(f"{path} is damaged, or unpacks to more than the limit for this job, {most >> 20:,} MiB")


def _flat(table: pa.Table, path: Path) -> pa.Table:
    """Without encodings that could hide its size, and with no more than lists of plain values."""
    if table.num_columns > MOST_COLUMNS:
        raise InputError(f"{path} has {table.num_columns:,} columns, and the limit is {MOST_COLUMNS:,}")
    for field in table.schema:
        depth, kinds = 0, [field.type]
        while kinds := [kind.field(at).type for kind in kinds for at in range(kind.num_fields)]:
            depth += 1
        if depth > 4:
            raise InputError(f"{path}: column {field.name[:40]!r} is nested {depth} deep, and the limit is 4")
    schema = pa.schema([field.with_type(_decoded(field.type)) for field in table.schema], table.schema.metadata)
    return table if schema == table.schema else table.cast(schema)


def _decoded(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind) or pa.types.is_string_view(kind):
        return pa.large_string() if columns.is_text(inner := getattr(kind, "value_type", kind)) else inner
    inner = getattr(kind, "value_type", None)
    return kind if inner is None or _decoded(inner) == inner else pa.large_list(_decoded(inner))


def _in_child(reader: Reader, path: Path, arguments: tuple[Any, ...], most: int) -> pa.Table | None:
    """None if the table needs more than `most` bytes, or if the reader crashed."""
    early = _waiting.get()
    _waiting.set(None)  # a child reads one file only
    with _ended(early or _started()) as child:
        assert child.stdin and child.stdout
        try:
            with child.stdin:
                pickle.dump((reader, path, arguments, most, threads.count()), child.stdin)
            status = child.stdout.read(1)
            if status == b"\0":
                table = pa.ipc.open_stream(child.stdout).read_all()
                return table if child.stdout.read(1) == b"\0" else None  # a stream cut between batches looks whole
            if status and status[0] != _TOO_LARGE:
                raise (InputError if status[0] == _REFUSED else UnfinishedError)(
                    child.stdout.read(2000).decode(errors="replace")
                )
            return None
        except (pa.ArrowInvalid, OSError):  # the child was stopped as it sent the table
            return None


def _declared(path: Path) -> int:
    """A lower bound on the bytes that Parquet files unpack to, from their footers."""
    total = 0
    for part in files.parts(path) if files.extension(files.parts(path)[0]) in files.PARQUET else ():
        with files.reading(part):
            footer = pq.read_metadata(part)
        groups = map(footer.row_group, range(footer.num_row_groups))
        total += sum(4 * group.column(at).num_values for group in groups for at in range(group.num_columns))
    return total


def serve() -> None:
    """The child: a status byte, then a message, or the table and a closing byte."""
    reader, path, arguments, most, workers = pickle.load(sys.stdin.buffer)
    if sys.platform == "linux":
        import resource

        seconds = 10 + (most >> 22)
        signal.alarm(4 * seconds)  # a reader that runs out of memory may wait for ever, using no processor time
        for limit, value in ((resource.RLIMIT_DATA, (512 << 20) + 4 * most), (resource.RLIMIT_CPU, seconds)):
            hard = resource.getrlimit(limit)[1]
            resource.setrlimit(limit, (value if hard < 0 else min(value, hard),) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    pa.set_cpu_count(min(workers, 4))  # each thread's stack counts against the cap
    out = sys.stdout.buffer
    try:
        if _declared(path) > most or (table := _flat(reader(path, *arguments), path)).nbytes > most:
            raise MemoryError
        table.validate(full=True)
    except Exception as error:  # whatever a reader raises, the file is the cause
        causes: list[BaseException] = [error]
        while causes[-1].__cause__:
            causes.append(causes[-1].__cause__)
        full = any(isinstance(cause, MemoryError | duckdb.OutOfMemoryException) for cause in causes)
        status = _TOO_LARGE if full else _UNFINISHED if any(map(connections.is_locked, causes)) else _REFUSED
        out.write(
            bytes([status])
            + (str(error) if isinstance(error, Error) else f"cannot read {path}: {error}").encode(errors="replace")
        )
    else:
        out.write(b"\0")
        with pa.ipc.new_stream(out, table.schema) as stream:
            stream.write_table(table, 1 << 17)
        out.write(b"\0")
    out.flush()
