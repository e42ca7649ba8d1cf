"""Runs the tests' code against lakes. Each line of input is a request, and each line of output its answer."""

import contextlib
import gc
import io
import json
import sys
import textwrap
import traceback
from typing import Any

import pyarrow as pa
import sqlalchemy
from ducklakepy import DuckLakeCatalog, partitioning
from ducklakepy.expressions import col

from auditing import Auditor
from reading import Reader
from writing import Writer, type_of, variant

# An engine remembers the statements that it has compiled, which is most of a small read's cost.
engines: dict[str, Any] = {}


def run(url: str, data_path: str, settings: dict[str, Any], code: str) -> None:
    if url not in engines:
        engines[url] = sqlalchemy.create_engine(url)
    try:
        lake = DuckLakeCatalog("lake", url=url, data_path=data_path, engine=engines[url], **settings)
        writer = Writer(lake)
        names = {"lake": lake, "table": lake.load_table, "create": writer.create, "append": writer.append, "read": Reader(lake)}
        names |= {"pa": pa, "col": col, "by": partitioning, "type_of": type_of, "variant": variant, "json": json, "audit": Auditor(lake)}
        exec(textwrap.dedent(code), names)
    finally:
        engines[url].dispose()  # lakectl may want the catalog to itself


def main() -> None:
    gc.freeze()  # or each full collection walks all that was imported
    for line in sys.stdin:
        output, error = io.StringIO(), ""
        try:
            with contextlib.redirect_stdout(output):
                run(**json.loads(line))
        except Exception:
            error = traceback.format_exc()
        print(json.dumps({"output": output.getvalue(), "error": error}), flush=True)


if __name__ == "__main__":
    main()
