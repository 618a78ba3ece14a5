"""The job folder: the data, request.json and README.txt."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io import lists, outputs, untrusted
from dbaudit.ledger.job import Job
from dbaudit.runtime import engines

FORMAT = 1
DATA = {"parquet": "data.parquet", "csv": "data.csv", "fimi": "data.dat"}
_LARGEST_REQUEST = 1 << 20
_EXPANSION = 1000  # the most that the data may grow by on reading


def is_free(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def require_free(path: Path) -> None:
    nearest = next((parent for parent in path.absolute().parents if parent.exists()), None)
    if nearest and not nearest.is_dir():
        raise InputError(f"cannot write {path}: {nearest} is not a folder")
    if not is_free(path):
        raise InputError(f"{path} already exists; a job folder must be new or empty")


@contextmanager
def aside(path: Path) -> Iterator[Path]:
    """A hidden folder to fill, which takes the name `path` only if the block succeeds."""
    require_free(path)
    with outputs.writing(path):
        path.absolute().parent.mkdir(parents=True, exist_ok=True)
    with outputs.aside(path, replace=True) as draft:
        draft.mkdir()
        yield draft


class Parcel(Protocol):
    """A job's data, ready to leave."""

    def head(self, job: Job, rows: int) -> pa.Table: ...

    def write(self, job: Job, path: Path) -> None: ...

    def keep(self, place: Path) -> None:
        """Write the snapshot into a folder of Parquet files."""


def write_data(job: Job, pieces: Iterable[pa.Table], path: Path) -> None:
    """Write pieces of dbaudit_outbox in the job's format."""
    kind, writer = job.spec["data_format"], None
    with ExitStack() as stack:
        file = stack.enter_context(path.open("wb"))
        for piece in pieces:
            if kind == "parquet":
                options = {"use_dictionary": job.task == "itemsets", "write_statistics": False}
                writer = writer or stack.enter_context(pq.ParquetWriter(file, piece.schema, **options))
                writer.write_table(piece)
            elif kind == "csv":
                outputs.write_delimited(piece, file, header=not file.tell())
            else:
                file.write(lists.as_words(piece["items"]).encode())


def _notes(job: Job) -> dict[str, bytes]:
    with stages.opened(**job.tables()) as stage:
        lines = stage.fetch(queries.call("dbaudit_readme", job.name))["line"].to_pylist()
        request = stage.one(queries.call("dbaudit_request", job.name))
    request = {name: value for name, value in request.items() if value is not None}
    return {
        "request.json": f"{json.dumps(request, indent=2)}\n".encode(),
        "README.txt": "".join(f"{line or ''}\n" for line in lines).encode(),
    }


def write(job: Job, parcel: Parcel, folder: Path) -> None:
    parcel.write(job, folder / DATA[job.spec["data_format"]])
    for name, content in _notes(job).items():
        (folder / name).write_bytes(content)


def belongs(job: Job, folder: Path) -> bool:
    """Whether this job's folder is there already. README.txt carries the start of the job's id."""
    same = ((folder / name).is_file() and (folder / name).read_bytes() == text for name, text in _notes(job).items())
    return (folder / DATA[job.spec["data_format"]]).exists() and all(same)


def read(folder: Path) -> tuple[dict[str, Any], pa.Table | Path]:
    """The request and the data, on the provider's side; for Spark, the data's place. A request cannot name a file."""
    path = folder / "request.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a job folder: it has no request.json")
    if untrusted.size_of(path, linked=False) > _LARGEST_REQUEST:
        raise InputError(f"{path} is larger than any request: the limit is 1 MiB")
    try:
        request = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(request, dict) or request.get("format") != FORMAT:
        raise InputError(f"{path} is not a request of format {FORMAT}; a newer dbaudit may be needed")
    path = next((folder / name for name in DATA.values() if (folder / name).exists()), folder / DATA["parquet"])
    size = untrusted.size_of(path, linked=False)
    if engines.on_spark():
        return request, path
    room = min(_EXPANSION * size, untrusted.memory() // 2)
    if path.name == DATA["fimi"]:
        return request, untrusted.confined(lists.read_fimi, path, (), lambda: room)
    return request, untrusted.read(path, None, None, ["tag", "items"], lambda: room)


def require_rows(request: dict[str, Any], rows: int) -> None:
    if request.get("rows", rows) != rows:
        raise InputError(f"the data has {rows:,} rows, not the {str(request['rows'])[:20]} of its request")


def whole_number(request: dict[str, Any], name: str) -> int:
    value = request.get(name)
    if type(value) is not int or not 0 < value < 2**62:
        raise InputError(f"{name} in request.json must be a positive whole number")
    return value
