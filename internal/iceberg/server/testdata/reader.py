"""Reads tables through pyiceberg or Spark, set up by what `lakectl connect` has printed.

Usage: reader.py pyiceberg|spark SETTINGS [JAR...]

Each line of input is a request. Its rows go to a Parquet file in a folder, and the answer is a line with the number of data files read.
"""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

Reader = Callable[[dict[str, Any]], int]


def pyiceberg(settings: str) -> Reader:
    import pyarrow.parquet

    names: dict[str, Any] = {}
    exec(settings, names)

    def read(request: dict[str, Any]) -> int:
        table = names["catalog"].load_table(tuple(request["table"]))
        snapshot = table.snapshot_by_name(request["tag"]).snapshot_id if request["tag"] else request["snapshot"] or None
        scan = table.scan(row_filter=request["filter"], snapshot_id=snapshot)
        pyarrow.parquet.write_table(scan.to_arrow(), request["into"] + "/rows.parquet")
        return len(list(scan.plan_files())) if request["count"] else 0

    return read


def spark(settings: str) -> Reader:
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[1]")
    own = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": os.pathsep.join(sys.argv[3:]),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    }
    printed = dict(line.split("=", 1) for line in settings.splitlines() if not line.startswith("#"))
    session = builder.config(map=own | printed).getOrCreate()

    def read(request: dict[str, Any]) -> int:
        name = ".".join(f"`{part}`" for part in ["lake", *request["table"]])
        version = request["tag"] or request["snapshot"]
        rows = session.sql(f"SELECT * FROM {name} {f'VERSION AS OF {version!r}' if version else ''} WHERE {request['filter']}")
        rows.write.mode("overwrite").parquet(request["into"])
        if not request["count"]:
            return 0
        rows.collect()
        scan = rows._jdf.queryExecution().executedPlan().collectLeaves().head()
        return int(scan.metrics().apply("resultDataFiles").value())

    return read


def main() -> None:
    # Java writes to the standard output that it inherits.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    read = {"pyiceberg": pyiceberg, "spark": spark}[sys.argv[1]](sys.argv[2])
    for line in sys.stdin:
        try:
            answer: dict[str, Any] = {"files": read(json.loads(line))}
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), file=answers, flush=True)


main()
