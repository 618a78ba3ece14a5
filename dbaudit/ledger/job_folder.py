"""The job folder: the data, request.json and README.txt."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from dbaudit.choices import DataFormat
from dbaudit.constants import FOLDER_FORMAT
from dbaudit.database import queries, stages
from dbaudit.errors import InputError
from dbaudit.io import lists, outputs, untrusted
from dbaudit.ledger.job import Job
from dbaudit.ledger.tasks import Request, Sent
from dbaudit.runtime import engines

Asked = TypeVar("Asked", bound=Request)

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


def write_data(kind: DataFormat, pieces: Iterable[pa.Table], path: Path) -> None:
    """Write pieces of dbaudit_outbox."""
    writer = None
    with ExitStack() as stack:
        file = stack.enter_context(path.open("wb"))
        for piece in pieces:
            if kind == "parquet":
                options = {"use_dictionary": pa.types.is_list(piece[0].type), "write_statistics": False}
                writer = writer or stack.enter_context(pq.ParquetWriter(file, piece.schema, **options))
                writer.write_table(piece)
            elif kind == "csv":
                outputs.write_delimited(piece, file, header=not file.tell())
            else:
                file.write(lists.as_words(piece["items"]).encode())


def _request(job: Job[Any]) -> dict[str, Any]:
    with stages.opened(**job.tables()) as stage:
        return _given(stage.one(queries.call("dbaudit_request", job.name)))


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    """A request that SQL writes has the fields of the other task too, as NULL."""
    return {name: value for name, value in fields.items() if value is not None}


def write(sent: Sent, folder: Path) -> None:
    sent.write(folder / DATA[sent.job.spec.data_format])
    with stages.opened(**sent.job.tables()) as stage:
        lines = stage.fetch(queries.call("dbaudit_readme", sent.job.name))["line"].to_pylist()
    (folder / "request.json").write_bytes(f"{json.dumps(_request(sent.job), indent=2)}\n".encode())
    (folder / "README.txt").write_bytes("".join(f"{line or ''}\n" for line in lines).encode())


def belongs(job: Job[Any], folder: Path) -> bool:
    """Whether this job's folder is there already, in any format. README.txt carries the start of the job's id."""
    try:
        found, readme = request_in(folder), (folder / "README.txt").read_bytes()
    except (InputError, FileNotFoundError):
        return False
    is_the_same = {"id": job.id} | found | {"format": FOLDER_FORMAT} == _request(job)
    return (
        is_the_same
        and readme.startswith(f"Request {job.id[:8]}".encode())
        and (folder / DATA[job.spec.data_format]).exists()
    )


def request_in(folder: Path) -> dict[str, Any]:
    """The fields of a folder's request.json."""
    path = folder / "request.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a job folder: it has no request.json")
    if untrusted.size_of(path, linked=False) > _LARGEST_REQUEST:
        raise InputError(f"{path} is larger than any request: the limit is 1 MiB")
    try:
        request = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(request, dict) or request.get("format") not in range(1, FOLDER_FORMAT + 1):
        raise InputError(f"{path} is not a request of format {FOLDER_FORMAT} or older; a newer dbaudit may be needed")
    return _given(request)


def as_request(fields: dict[str, Any], kind: type[Asked]) -> Asked:
    """A field that is not known is refused, since an answer that passed over it could be wrong."""
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        advice = "; a newer dbaudit may be needed" * ("unknown field" in str(error))
        raise InputError(f"request.json cannot be used: {str(error).replace('$.', '')[:200]}{advice}") from error


def data_in(folder: Path) -> pa.Table | Path:
    """A folder's data, on the provider's side; for Spark, its place. A request cannot name a file."""
    path = next((folder / name for name in DATA.values() if (folder / name).exists()), folder / DATA["parquet"])
    size = untrusted.size_of(path, linked=False)
    if engines.on_spark():
        return path
    room = min(_EXPANSION * size, untrusted.memory() // 2)
    if path.name == DATA["fimi"]:
        return untrusted.confined(lists.read_fimi, path, (), lambda: room)
    return untrusted.read(path, None, None, ["tag", "items"], lambda: room)


def require_rows(request: Request, rows: int) -> None:
    if request.rows not in (None, rows):
        raise InputError(f"the data has {rows:,} rows, not the {str(request.rows)[:20]} of its request")
