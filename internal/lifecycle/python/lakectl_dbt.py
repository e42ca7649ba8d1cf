# lakectl_dbt.py, the plugin of dbt-duckdb that the profile from `lakectl connect dbt` names.

import json
from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin
from dbt.flags import get_flags
from dbt_common.events.contextvars import get_node_info
from dbt_common.invocation import get_invocation_id

from commits import Cursor, Lake


def describe(_sql: str) -> tuple[str, str]:
    message = f"dbt {get_flags().WHICH}"
    if node := get_node_info().get("unique_id"):
        message += f": {node}"
    return message, json.dumps({"dbt_invocation_id": get_invocation_id()})


class Plugin(BasePlugin):
    def initialize(self, plugin_config: dict[str, Any]) -> None:
        if not hasattr(BasePlugin, "modify_cursor"):
            raise RuntimeError("lakectl's plugin needs a later dbt-duckdb: upgrade it, or take the plugin out of the profile")
        self.lake = Lake(plugin_config.get("author"), describe, plugin_config.get("one_writer", False))

    def modify_cursor(self, cursor: Any) -> Cursor:
        return Cursor(cursor, self.lake)
