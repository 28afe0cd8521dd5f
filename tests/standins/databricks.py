"""A stand-in for Databricks' "Run all", for spark-submit: databricks.py NOTEBOOK SECRETS.json

Each code cell runs for real, with `spark` and a `dbutils`. `%pip install` only checks that its pins are installed.
"""

import json
import shlex
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

from pyspark.sql import SparkSession


def run_all(source, secrets):
    header, _, body = source.partition("\n")
    assert header == "# Databricks notebook source"
    dbutils = SimpleNamespace(
        library=SimpleNamespace(restartPython=lambda: None),
        secrets=SimpleNamespace(get=lambda scope, key: secrets[scope][key]),
    )
    names = {"__name__": "__main__", "spark": SparkSession.builder.getOrCreate(), "dbutils": dbutils}
    for number, cell in enumerate(body.split("\n# COMMAND ----------\n")):
        if cell.strip().startswith("# MAGIC %pip install "):
            for pin in shlex.split(cell.strip().removeprefix("# MAGIC %pip install ")):
                name, version = pin.split("==")
                assert metadata.version(name.partition("[")[0]) == version
        exec(compile(cell, f"cell {number}", "exec"), names)


if __name__ == "__main__":
    run_all(Path(sys.argv[1]).read_text(), json.loads(Path(sys.argv[2]).read_text()))
