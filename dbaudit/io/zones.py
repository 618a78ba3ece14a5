"""The time zone of the user's expressions: the one in which she sees the source."""

import os

import duckdb
import pyarrow as pa

from dbaudit.database import failures, queries, stages
from dbaudit.io import marks, sources
from dbaudit.runtime.engines import is_spark_frame


def marked(table: pa.Table, source: sources.Source, con: sources.Connection | None) -> pa.Table:
    return marks.put(table, marks.ZONE, of_caller(source, con) or _of_columns(table, source))


def of_caller(source: sources.Source, con: sources.Connection | None) -> str | None:
    """The zone of the session that the source comes from, if it comes from one."""
    if is_spark_frame(source):
        return str(source.sparkSession.conf.get("spark.sql.session.timeZone"))
    with failures.translated():
        if isinstance(source, duckdb.DuckDBPyRelation):
            return str(source.limit(0).select("now()").to_arrow_table().schema[0].type.tz)
        if isinstance(con, duckdb.DuckDBPyConnection):
            return str(con.sql("SELECT current_setting('TimeZone')").fetchall()[0][0])
    return None


def _of_columns(table: pa.Table, source: sources.Source) -> str | None:
    """Parquet calls every instant UTC unless its writer knew better, so in a file that names no zone."""
    found = {field.type.tz for field in table.schema if pa.types.is_timestamp(field.type)} - {None}
    if isinstance(source, str | os.PathLike):
        found -= {"UTC"}
    return str(found.pop()) if len(found) == 1 else None


def apply(stage: stages.Stage, table: pa.Table) -> None:
    """Give a stage the zone that `table` is marked with."""
    if zone := marks.get(table, marks.ZONE):
        zone = "UTC" if zone == "Z" else f"UTC{zone}" if zone[0] in "+-" else zone
        stage.sql(f"SET SESSION TimeZone = {queries.literal(zone)}")
