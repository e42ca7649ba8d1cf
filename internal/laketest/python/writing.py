"""Short ways to make tables and rows."""

from typing import Any

import pyarrow as pa
from ducklakepy import DuckLakeCatalog
from ducklakepy.schema import Schema
from ducklakepy.table import Table
from ducklakepy.types import Column, DuckLakeType, ListType, MapType, StructType, parse_primitive_type


def type_of(spec: Any) -> DuckLakeType:
    """Takes the catalog's name of a type, {"field": type} for a struct, [type] for a list or (key, value) for a map."""
    match spec:
        case dict():
            return StructType(tuple(Column(name, type_of(field)) for name, field in spec.items()))
        case list():
            return ListType(Column("element", type_of(spec[0])))
        case tuple():
            return MapType(Column("key", type_of(spec[0]), required=True), Column("value", type_of(spec[1])))
    return parse_primitive_type(spec)


def variant(value: int | str) -> dict[str, bytes]:
    """Encodes a 64-bit integer, or a string of under 64 bytes, as a Parquet Variant."""
    if isinstance(value, int):
        encoded = b"\x18" + value.to_bytes(8, "little", signed=True)
    else:
        encoded = bytes([len(value.encode()) << 2 | 1]) + value.encode()
    return {"metadata": b"\x01\x00\x00", "value": encoded}


class Writer:
    def __init__(self, lake: DuckLakeCatalog) -> None:
        self.lake = lake

    def create(self, name: str | tuple[str, ...], /, **columns: Any) -> Table:
        return self.lake.create_table(name, schema=Schema(*(Column(column, type_of(spec)) for column, spec in columns.items())))

    def append(self, name: str | tuple[str, ...], /, inline: bool = False, **columns: Any) -> None:
        """Adds rows to the catalog or to new files. A time may be given as a count of its type's unit since 1970."""
        table = self.lake.load_table(name)
        schema = table.scan().output_schema()
        rows = pa.table({column: pa.array(list(values), schema.field(column).type) for column, values in columns.items()})
        self.lake.append_to_table(table, rows, inline_threshold=rows.num_rows if inline else 0)
