"""Runs the tests' code against lakes. Each line of input is a request, and each line of output its answer."""

import contextlib
import functools
import gc
import io
import json
import sys
import textwrap
import traceback
from typing import Any
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
from ducklakepy import DuckLakeCatalog, partitioning
from ducklakepy.expressions import col

from auditing import Auditor
from reading import Reader
from writing import Writer, type_of, variant


@functools.lru_cache(maxsize=16)
def attach(handle: int, url: str, data_path: str, **settings: Any) -> DuckLakeCatalog:
    """A handle keeps its client, whose compiled statements are much of a small read's cost."""
    return DuckLakeCatalog("lake", url=url, data_path=data_path, **settings)


def older_pages() -> contextlib.AbstractContextManager[Any]:
    """DuckDB 1.5.5 cannot decrypt a compressed data page of version 2. That is pyarrow's default, and ducklakepy has no option for it."""
    start = pq.ParquetWriter.__init__
    return mock.patch.object(pq.ParquetWriter, "__init__", functools.partialmethod(start, data_page_version="1.0"))


def run(handle: int, url: str, data_path: str, settings: dict[str, Any], code: str) -> None:
    lake = attach(handle, url, data_path, **settings)
    writer = Writer(lake)
    names = {"lake": lake, "table": lake.load_table, "create": writer.create, "append": writer.append, "read": Reader(lake)}
    names |= {"pa": pa, "col": col, "by": partitioning, "type_of": type_of, "variant": variant, "json": json, "audit": Auditor(lake)}
    encrypted = "spec_version" not in settings and lake.is_encrypted()
    try:
        with older_pages() if encrypted else contextlib.nullcontext():
            exec(textwrap.dedent(code), names)
    finally:
        lake.engine.dispose()  # lakectl may want the catalog to itself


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
