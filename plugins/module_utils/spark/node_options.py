"""Checks options for `ray start` against the installed Ray, which would find a wrong one only on the executors."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import commands
from ..errors import raise_any

# It parses each option as `ray start` would, and starts nothing.
_PARSE = """
import json, sys, click
from ray.scripts.scripts import start
from ray.util.spark.cluster_init import _convert_ray_node_options

flags = (flag for option in start.params for flag in option.opts + option.secondary_opts)
known = sorted(flag[2:].replace("-", "_") for flag in flags if flag.startswith("--"))
problems = []
for kind, options in json.load(sys.stdin).items():
    for name, value in options.items():
        try:
            start.make_context("start", _convert_ray_node_options({name: value}))
        except click.ClickException as error:
            reason = error.format_message() if name in known else f"It has no such option. Use: {', '.join(known)}."
            problems.append(f"`ray start` refuses spark_ray_options.{kind}.{name}. {reason}")
print(json.dumps(problems))
"""


def require_valid(python: Path, options: Mapping[str, Mapping[str, Any]]) -> None:
    """`options` holds those given for each kind of node."""
    if any(options.values()):
        failure = f"The Ray of {python} could not check spark_ray_options."
        answer = commands.run([python, "-c", _PARSE], stdin=json.dumps(options), failure=failure)
        raise_any(json.loads(answer.splitlines()[-1]))
