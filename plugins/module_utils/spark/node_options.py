"""Checks options for `ray start` against the installed Ray, which would find a wrong one only on the executors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import commands
from ..errors import raise_any

_LIST_FLAGS = (
    "from ray.scripts.scripts import start; print(*(f for o in start.params for f in o.opts + o.secondary_opts))"
)


def require_known(python: Path, names: Mapping[str, Sequence[str]]) -> None:
    """`names` holds the options given for each kind of node."""
    if not any(names.values()):
        return
    flags = commands.run([python, "-c", _LIST_FLAGS], failure=f"The Ray of {python} does not run.").split()
    known = sorted(flag[2:].replace("-", "_") for flag in flags if flag.startswith("--"))
    wrong = [f"spark_ray_options.{kind}.{name}" for kind in names for name in names[kind] if name not in known]
    raise_any([f"`ray start` has no option for {', '.join(wrong)}. Use: {', '.join(known)}."] if wrong else [])
