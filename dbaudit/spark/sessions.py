"""The Spark session, and its errors."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import SparkSession

from dbaudit.errors import InputError, UnfinishedError
from dbaudit.runtime import engines


@contextmanager
def translated() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # which is not used here
            yield
    except (Py4JError, PySparkException) as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("\tat ")]
        cause = lines[-1] if "Python worker" in lines[0] else " ".join(lines[:2])
        raise (InputError if isinstance(error, AnalysisException) else UnfinishedError)(
            f"Spark: {cause[:400]}"
        ) from error


def current() -> SparkSession:
    """The caller's session, or a new one on the master that was asked for. It is left running."""
    master, builder = engines.master(), SparkSession.builder.appName("dbaudit")
    with translated():
        if session := SparkSession.getActiveSession():
            if master and session.conf.get("spark.master") != master:
                raise InputError(f"a Spark session is running on {session.conf.get('spark.master')}, not {master}")
            return session
        if (master or "local").startswith("local"):  # workers on this machine then use this installation
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        return (builder.master(master) if master else builder).getOrCreate()
