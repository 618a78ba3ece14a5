"""The job folder: data.parquet, request.json and README.txt."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from dbaudit import macros
from dbaudit.errors import InputError
from dbaudit.io import files, outputs
from dbaudit.ledger.store import Job

FORMAT = 1
_LARGEST_REQUEST = 1 << 20


def require_free(path: Path) -> None:
    outputs.require_parent(path)
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} already exists; a job folder must be new or empty")


@contextmanager
def aside(path: Path) -> Iterator[Path]:
    """A hidden folder to fill, which takes the name `path` only if the block succeeds."""
    require_free(path)
    with outputs.aside(path, replace=True) as draft:
        draft.mkdir()
        yield draft


def write(stage: macros.Stage, job: Job, outbox: str, folder: Path) -> None:
    stage.con.execute(f"COPY ({outbox}) TO {macros.literal(folder / 'data.parquet')} (FORMAT parquet)")
    request = stage.one(macros.call("dbaudit_request", job.name))
    request = {name: value for name, value in request.items() if value is not None}
    (folder / "request.json").write_text(json.dumps(request, indent=2) + "\n", encoding="utf-8")
    lines = stage.fetch(macros.call("dbaudit_readme", job.name))["line"].to_pylist()
    (folder / "README.txt").write_text("".join(f"{line or ''}\n" for line in lines), encoding="utf-8")


def read(folder: Path) -> tuple[dict[str, Any], pa.Table]:
    """The request and the data, on the provider's side."""
    path = folder / "request.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a job folder: it has no request.json")
    if path.stat().st_size > _LARGEST_REQUEST:
        raise InputError(f"{path} is larger than any request: the limit is 1 MiB")
    try:
        request = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(request, dict) or request.get("format") != FORMAT:
        raise InputError(f"{path} is not a request of format {FORMAT}; a newer dbaudit may be needed")
    data = files.read(folder / "data.parquet")
    if request.get("rows", data.num_rows) != data.num_rows:
        raise InputError(f"data.parquet has {data.num_rows} rows, not the {request['rows']} of its request")
    return request, data


def whole_number(request: dict[str, Any], name: str) -> int:
    value = request.get(name)
    if type(value) is not int or not 0 < value < 2**62:
        raise InputError(f"{name} in request.json must be a positive whole number")
    return value
