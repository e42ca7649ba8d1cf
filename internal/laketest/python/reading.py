"""What a lake shows, as text that can be compared."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from ducklakepy import DuckLakeCatalog
from ducklakepy.expressions import AlwaysTrue
from ducklakepy.snapshots import Snapshot
from ducklakepy.table import Table
from ducklakepy.types import type_text


def countable(kind: Any) -> Any:
    """The type with integers for its dates and times, since Python's own have neither nanoseconds nor every year."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(countable(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(countable(kind.key_type), countable(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(countable(kind.value_type))
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return pa.int32() if kind.bit_width == 32 else pa.int64()
    return kind


def values(column: Any) -> list[Any]:
    return list(column.cast(countable(column.type)).to_pylist())


def lines(rows: Any) -> list[str]:
    return ["|".join("NULL" if value is None else str(value) for value in row) for row in zip(*map(values, rows.columns), strict=True)]


class Reader:
    def __init__(self, lake: DuckLakeCatalog) -> None:
        self.lake = lake

    def tables(self, snapshot: Snapshot) -> Iterator[Table]:
        for schema in self.lake.list_namespaces(snapshot=snapshot):
            for name in self.lake.list_tables(schema, snapshot=snapshot):
                yield self.lake.load_table(name, snapshot=snapshot)

    def rows(self, table: Table) -> list[str]:
        """Each row after its row id, in the order of the ids. Only the plan of an update has both."""
        in_files, inlined = table.scan(concurrency=1).plan_updates(AlwaysTrue())
        batches = [match.rows for match in in_files] + [match.rows for match in inlined]
        rows = [row for batch in batches for row in zip(batch.ids.to_pylist(), lines(batch.values), strict=True)]
        return [f"{row_id}|{line}" for row_id, line in sorted(rows)]

    def changes(self, table: Table, first: int, last: int) -> list[str]:
        """The feed: snapshot, row id, kind of change and the row."""
        return sorted(lines(table.changes(first, last, concurrency=1).to_arrow()))

    def state(self, snapshot: Snapshot) -> dict[str, list[str]]:
        shown = {"schemas": self.lake.list_namespaces(snapshot=snapshot)}
        for table in self.tables(snapshot):
            name = f"{table.namespace}.{table.name}"
            shown["columns of " + name] = [f"{column.name} {type_text(column.field_type)}" for column in table.schema().fields]
            shown["rows of " + name] = self.rows(table)
        for schema in shown["schemas"]:
            for identifier in self.lake.list_views(schema, snapshot=snapshot):
                view = self.lake.load_view(identifier, snapshot=snapshot)
                shown[f"view {schema}.{view.name}"] = [view.sql, *(f"{name}: {view.column_comment(name)}" for name in view.column_aliases)]
        return shown

    def history(self, first: int) -> dict[int, dict[str, list[str]]]:
        return {snapshot.snapshot_id: self.state(snapshot) for snapshot in self.lake.snapshots() if snapshot.snapshot_id >= first}
