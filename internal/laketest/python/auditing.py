"""Holds what a catalog says of its files against the files. Each function yields its complaints."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.fs
import sqlalchemy
from ducklakepy import DuckLakeCatalog
from ducklakepy.encryption import open_parquet_file
from ducklakepy.plan import CatalogLocator, FileScanTask, ReadPlan, arrow_schema_for, execute_task
from ducklakepy.schema import Schema, every_column
from ducklakepy.stats import ColumnStats, compute_arrow_stats, decode_bound
from ducklakepy.table import Table

from reading import Reader, values

# DuckDB takes any other type's bound for exact, whatever its flag says.
CUT_SHORT = {"varchar", "json", "blob"}

EPOCH_UNITS = {"epoch_year": "Y", "epoch_month": "M", "epoch_day": "D", "epoch_hour": "h"}

# From this id on, a row names no file: it marks history that a table has given up.
FIRST_STAND_IN = 1 << 52

FILES = """
    SELECT f.*, s.path AS in_lake, t.path AS in_schema FROM ducklake_{kind}_file f
    JOIN (SELECT DISTINCT table_id, schema_id, path FROM ducklake_table) t USING (table_id)
    JOIN (SELECT DISTINCT schema_id, path FROM ducklake_schema) s USING (schema_id)"""


def bound_faults(stored: Any, held: ColumnStats, must_be_exact: bool) -> Iterator[str]:
    kind = held.field_type
    assert kind is not None
    for end, real in (("min", held.min_value), ("max", held.max_value)):
        text = stored[end + "_value"]
        if text is None or real is None:
            continue
        bound, value = decode_bound(kind, text), decode_bound(kind, real)
        taken_for_exact = stored.get(end + "_is_exact") or kind.name not in CUT_SHORT
        if bound > value if end == "min" else bound < value:
            yield f"column {held.column_id} has the {end} {text!r}, which leaves out {real!r}"
        elif must_be_exact and taken_for_exact and bound != value:
            yield f"column {held.column_id} has the {end} {text!r}, which counts as exact and is not {real!r}"


def epoch_values(column: Any, transform: str) -> set[str | None]:
    """By numpy's calendar, which floors."""
    unit = "D" if pa.types.is_date(column.type) else column.type.unit
    counts = pa.array(values(column.drop_null()), pa.int64()).to_numpy()
    found: set[str | None] = set(map(str, counts.astype(f"M8[{unit}]").astype(f"M8[{EPOCH_UNITS[transform]}]").astype("int64")))
    return found | ({None} if column.null_count else set())


class Auditor:
    def __init__(self, lake: DuckLakeCatalog) -> None:
        self.lake = lake

    def query(self, sql: str) -> list[Any]:
        with self.lake.engine.connect() as connection:
            return list(connection.execute(sqlalchemy.text(sql)).mappings())

    def files(self, kind: str) -> Iterator[tuple[Any, str]]:
        """Each row of a kind of file, with its absolute path."""
        root = self.query("SELECT value FROM ducklake_metadata WHERE key = 'data_path'")[0]["value"]
        for file in self.query(FILES.format(kind=kind)):
            path = ""
            for part in (root, file["in_lake"], file["in_schema"], file["path"]):
                path = part if part.startswith("/") else path + part
            yield file, path

    def faults(self, first_file: int) -> Iterator[str]:
        """Of the files whose ids start at first_file."""
        for kind in ("data", "delete"):
            for file, path in self.files(kind):
                if not first_file <= file[kind + "_file_id"] < FIRST_STAND_IN:
                    continue
                found = [*self.footer_faults(file, path), *(self.content_faults(file, path) if kind == "data" else ())]
                yield from (f"{path}: {fault}" for fault in found)

    def footer_faults(self, file: Any, path: str) -> Iterator[str]:
        if "row_group_count" not in file:
            return
        real = None
        if file.get("format") != "puffin":
            with open_parquet_file(pyarrow.fs.LocalFileSystem(), path, file["encryption_key"]) as parquet:
                real = parquet.metadata.num_row_groups
        if file["row_group_count"] != real:
            yield f"row_group_count is {file['row_group_count']}, and the footer has {real}"

    def content_faults(self, file: Any, path: str) -> Iterator[str]:
        with self.lake.engine.connect() as connection:
            schema = self.lake.load_schema_at(connection, table_id=file["table_id"], snapshot_id=file["begin_snapshot"])
        rows = self.every_row(file, path, schema)
        if rows.num_rows != file["record_count"]:
            yield f"record_count is {file['record_count']}, and there are {rows.num_rows} rows"
        held = {stats.column_id: stats for stats in compute_arrow_stats(rows, schema)}
        for stored in self.query(f"SELECT * FROM ducklake_file_column_stats WHERE data_file_id = {file['data_file_id']}"):
            for end in ("min", "max"):
                if end + "_is_exact" in stored and (stored[end + "_is_exact"] is None) != (stored[end + "_value"] is None):
                    yield f"column {stored['column_id']} has only one of {end}_value and {end}_is_exact"
            if stored["column_id"] in held:
                yield from bound_faults(stored, held[stored["column_id"]], must_be_exact=True)
        yield from self.partition_faults(file, rows, schema)

    def every_row(self, file: Any, path: str, schema: Schema) -> Any:
        """Deleted ones too."""
        names = None
        if file["mapping_id"] is not None:
            mapping = self.query(f"SELECT * FROM ducklake_name_mapping WHERE mapping_id = {file['mapping_id']}")
            names = {field["target_field_id"]: field["source_name"] for field in mapping}
        task = FileScanTask(path, "parquet", file["record_count"], data_file_key=file["encryption_key"], name_mapping=names)
        lake = CatalogLocator("lake", "", None, self.lake.data_path, self.lake.spec_version())
        plan = ReadPlan(lake, file["table_id"], "", 2**62, schema, (task,))
        return pa.Table.from_batches(execute_task(plan, task, self.lake.file_io()), arrow_schema_for(schema.fields))

    def partition_faults(self, file: Any, rows: Any, schema: Schema) -> Iterator[str]:
        keys = self.query(f"""
            SELECT k.column_id, k.transform, v.partition_value FROM ducklake_data_file f
            JOIN ducklake_partition_column k USING (partition_id, table_id)
            LEFT JOIN ducklake_file_partition_value v USING (data_file_id, partition_key_index)
            WHERE f.data_file_id = {file["data_file_id"]}""")
        names = {column.column_id: column.name for column in every_column(schema.fields)}
        for key in keys:
            if key["transform"] in EPOCH_UNITS and key["column_id"] in names:
                real = epoch_values(rows[names[key["column_id"]]], key["transform"])
                if real != {key["partition_value"]}:
                    yield f"{key['transform']} is {key['partition_value']}, and the rows have {real}"

    def table_faults(self) -> Iterator[str]:
        for table in Reader(self.lake).tables(self.lake.current_snapshot()):
            yield from (f"{table.namespace}.{table.name}: {fault}" for fault in self.table_bound_faults(table))

    def table_bound_faults(self, table: Table) -> Iterator[str]:
        """DuckDB 2.0 answers min and max from a table's bounds while its record_count is the number of live rows."""
        rows = table.scan(concurrency=1).to_arrow()
        held = {stats.column_id: stats for stats in compute_arrow_stats(rows, table.schema())}
        both = "ducklake_table_column_stats c JOIN ducklake_table_stats t USING (table_id)"
        for stored in self.query(f"SELECT c.*, t.record_count FROM {both} WHERE table_id = {table.table_id}"):
            trusted = "min_is_exact" in stored and stored["record_count"] == rows.num_rows
            if stored["column_id"] in held:
                yield from bound_faults(stored, held[stored["column_id"]], must_be_exact=trusted)
