"""Runs the manual's Spark recipe on a local cluster, and checks it against the runtime's answers.

    python scripts/check_spark.py MODEL DATA.csv

It writes to the current folder, and needs Java, pyspark, pandas and pyarrow.
"""

import os
import re
import sys
from pathlib import Path

import pandas as pd
from pyspark.sql import SparkSession

import mvcnn_runtime

MANUAL = Path(__file__).parents[1] / "docs" / "production.md"
COPIES = 200


def main(model: str, data: str) -> None:
    (recipe,) = re.findall(
        r"needs: Spark -->\n```python\n(.*?)```", MANUAL.read_text("utf-8"), re.S
    )
    Path("models").symlink_to(Path(model).resolve())
    runtime = mvcnn_runtime.load("models")
    columns = list(runtime.fields or ["text"])
    table = pd.concat([pd.read_csv(data)] * COPIES, ignore_index=True).reset_index()
    table.loc[0, columns[0]] = None

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    builder = SparkSession.builder.master("local-cluster[2,1,1024]")  # two executor processes
    with builder.config("spark.ui.enabled", "false").getOrCreate() as spark:
        Path("tickets.parquet").mkdir()
        for part in range(4):
            table[part::4].to_parquet(f"tickets.parquet/{part}.parquet", index=False)
        exec(recipe, {"spark": spark, "__name__": "__main__"})

    scored = pd.read_parquet("scored.parquet").sort_values("index").predicted_label.fillna("")
    expected = [label or "" for label in runtime.classify(table[columns].fillna(""))]
    if scored.tolist() != expected or len(set(expected)) < 2:
        raise SystemExit("Spark's answers are not the runtime's.")
    print(f"Spark scored {len(scored):,} rows as the runtime does.")


if __name__ == "__main__":
    main(*sys.argv[1:])
