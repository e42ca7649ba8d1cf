"""What a lake shows, as text that can be compared."""

import operator
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from ducklakepy import DuckLakeCatalog
from ducklakepy.expressions import AlwaysTrue, col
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
    kind = countable(column.type)
    return list((column if kind == column.type else column.cast(kind)).to_pylist())  # pyarrow's cast garbles a list of nulls


def lines(rows: Any) -> list[str]:
    return ["|".join("NULL" if value is None else str(value) for value in row) for row in zip(*map(values, rows.columns), strict=True)]


def probes(name: str, column: Any) -> Iterator[tuple[Any, list[bool]]]:
    """Filters made of a column's own values, each with the rows that it matches."""
    if pa.types.is_nested(column.type):
        return
    held = values(column)
    yield col([name]).is_null(), [value is None for value in held]
    ordered = sorted(value for value in held if value is not None)
    if not ordered:
        return
    for compare, pivot in ((operator.le, ordered[0]), (operator.eq, ordered[len(ordered) // 2]), (operator.ge, ordered[-1])):
        literal = pivot if getattr(column.type, "unit", "") == "ns" else column[held.index(pivot)].as_py()
        yield compare(col([name]), literal), [value is not None and compare(value, pivot) for value in held]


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
            feed = self.changes(table, snapshot.snapshot_id, snapshot.snapshot_id)
            shown["changes to " + name] = [change.partition("|")[2] for change in feed]
        for schema in shown["schemas"]:
            for identifier in self.lake.list_views(schema, snapshot=snapshot):
                view = self.lake.load_view(identifier, snapshot=snapshot)
                shown[f"view {schema}.{view.name}"] = [view.sql, *(f"{name}: {view.column_comment(name)}" for name in view.column_aliases)]
        return shown

    def history(self, first: int) -> dict[int, dict[str, list[str]]]:
        return {snapshot.snapshot_id: self.state(snapshot) for snapshot in self.lake.snapshots() if snapshot.snapshot_id >= first}

    def filter_faults(self, snapshot: Snapshot) -> Iterator[str]:
        """Compares filtered scans, which skip files by their bounds and partitions, with a full one."""
        for table in self.tables(snapshot):
            rows = table.scan(concurrency=1).to_arrow()
            every = lines(rows)
            for name, column in zip(rows.column_names, rows.columns, strict=True):
                for condition, matches in probes(name, column):
                    found = sorted(lines(table.scan(row_filter=condition, concurrency=1).to_arrow()))
                    wanted = sorted(line for line, match in zip(every, matches, strict=True) if match)
                    if found != wanted:
                        yield f"{table.namespace}.{table.name} where {condition} has {found}, and a full scan {wanted}"
