# config.py, for SQLMesh. The settings are at the end.

import re
from collections.abc import Callable
from typing import Any

from sqlmesh.core.config import Config, DuckDBConnectionConfig, GatewayConfig, ModelDefaultsConfig

from commits import Cursor, Lake

# SQLMesh starts a statement with the id of its plan or run, and quotes every name.
STATEMENT = re.compile(r'\s*(?:/\* (?P<id>SQLMESH_\w+: \w+) \*/)?\s*(?P<action>[A-Z ]*)(?P<name>(?:"[^"]*"\.?)*)')


def describe(sql: str) -> tuple[str, str | None]:
    """Names the action and its table, and leaves out the rest, which may hold values."""
    start = STATEMENT.match(sql)
    assert start  # Each part may be empty.
    summary = start["action"] + start["name"].removeprefix('"lake".').replace('"', "")
    return f"SQLMesh: {summary}".rstrip(": "), start["id"]


def configure(connect: Callable[[], Any], author: str | None, one_writer: bool, **settings: Any) -> Config:
    lake = Lake(author, describe, one_writer)

    class LakeConnection(DuckDBConnectionConfig):
        """SQLMesh's own ATTACH would make a new lake in the place of a lost one."""

        @property
        def _connection_factory(self) -> Callable[..., Cursor]:
            return lambda **_: Cursor(connect(), lake)

        @property
        def _cursor_init(self) -> Callable[[Cursor], Any]:
            return lambda cursor: cursor.execute("USE lake")

        def get_catalog(self) -> str:
            return "lake"

    gateway = GatewayConfig(connection=LakeConnection(), state_connection=DuckDBConnectionConfig(database="sqlmesh_state.duckdb"))
    defaults = {"gateways": {"lake": gateway}, "default_gateway": "lake", "model_defaults": ModelDefaultsConfig(dialect="duckdb")}
    return Config(**defaults | settings)
