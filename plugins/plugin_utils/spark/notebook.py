"""Renders the set-up as a notebook in Databricks' source form."""

from __future__ import annotations

import inspect
import pprint
import shlex
from collections.abc import Callable
from pathlib import Path

from ...module_utils import checks
from ...module_utils.cuda import errors, verdict
from ...module_utils.errors import FleetError
from ...module_utils.files import Changes
from ...module_utils.ray import smoke, smoke_job
from ...module_utils.spark import arguments, proof, session
from .description import Description

NOT_RUN = "This notebook has not been run on Databricks"
_HEADER = "# Databricks notebook source\n"
_SEPARATOR = "\n\n# COMMAND ----------\n\n"
_SIGNATURE = "Written by gpufleet"
# Read by ray.util.spark.databricks_hook.
_IDLE_LIMIT = "DATABRICKS_RAY_ON_SPARK_AUTOSHUTDOWN_MINUTES"
_FUNCTIONS: tuple[Callable[..., object], ...] = (
    *(session.start_ray, session.describe, checks.check, checks.counted, verdict.sees_no_gpu),
    *(smoke._task, smoke._object, smoke._gpu, smoke.judge),
)
_START = """\
if "RAY_ADDRESS" in os.environ:
    print("Ray is running at", os.environ["RAY_ADDRESS"])
else:
{token}    os.environ.update(VARIABLES)
    # Spark sets this for a worker that it grants GPUs. One that has none would claim all that it sees.
    start_ray(ARGUMENTS, {{**VARIABLES, "CUDA_VISIBLE_DEVICES": ""}}, lambda cluster: None)"""
_CHECK = """\
import ray

found = describe(FEWEST, TIMEOUT)
print("Resources:", found["resources"])
workers = {node["id"]: node for node in found["nodes"] if not node["is_head"]}
head = next(node["id"] for node in found["nodes"] if node["is_head"])
seen = main({**REQUEST, "head": head, "nodes": list(workers)})
ray.shutdown()
failures = [f"Ray has {len(workers)} of {FEWEST} workers"] if len(workers) < FEWEST else []
for key, node in workers.items():
    for entry in judge(seen.get(key)):
        line = f"{entry['status'].upper()} {node['address']} [{entry['name']}] {entry['message']}"
        print(line)
        failures += [line] * (entry["status"] == "fail")"""
_VERDICT = """\
if failures:
    raise RuntimeError("\\n".join(failures))"""
_SHUTDOWN = """\
from ray.util.spark import shutdown_ray_cluster

shutdown_ray_cluster()"""


def _magic(*lines: str) -> str:
    return "\n".join(f"# MAGIC {line}".rstrip() for line in lines)


def _constants(**values: object) -> str:
    return "\n".join(f"{name} = {pprint.pformat(value, width=110)}" for name, value in values.items())


def _token(wanted: Description) -> str:
    if not wanted.request.release.has_tokens:
        return ""
    scope, _, key = wanted.notebook_secret.partition("/")
    source = f"dbutils.secrets.get({scope!r}, {key!r})" if scope else "secrets.token_hex(32)"
    # Ray reads the token once in a process, so a second start must keep it.
    return f'    VARIABLES["RAY_AUTH_TOKEN"] = os.environ.get("RAY_AUTH_TOKEN") or {source}\n'


def _library() -> str:
    request = smoke.job_request("", [], {}, proof.TASK_TIMEOUT, proof.BUSY_TIMEOUT, "NodeID")
    functions = map(inspect.getsource, _FUNCTIONS)
    constants = f"NO_GPU = {errors.NO_GPU!r}\nGPU_SHARES = {smoke.GPU_SHARES!r}\nREQUEST = {request!r}"
    return "\n\n".join(["# DBTITLE 1,Functions of gpufleet\n" + inspect.getsource(smoke_job), *functions, constants])


def render(wanted: Description) -> str:
    request = wanted.request
    ending = (
        "Ray stays up: connect with `ray.init()`, and end it with `ray.util.spark.shutdown_ray_cluster()`. It also "
        f"ends when this notebook is detached, or has run no cell for `{_IDLE_LIMIT}` (30 unless set)."
        if wanted.keep
        else "The last cell shuts Ray down."
    )
    settings = _constants(
        ARGUMENTS=arguments.for_setup(request),
        VARIABLES={**arguments.node_environment(request.release), **request.env},
        FEWEST=request.min_workers or 1,
        TIMEOUT=request.timeout,
    )
    cells = [
        _magic("%md", "# Ray on Spark", "", f"{_SIGNATURE}. {NOT_RUN} by its makers.", "", ending),
        _magic(f"%pip install {shlex.join([f'ray[default]=={request.ray_version}', *request.packages])}"),
        "dbutils.library.restartPython()",
        f"# DBTITLE 1,Settings\nimport os\nimport secrets\n\n{settings}\n\n# Ray reads some of these on import.\n"
        "os.environ.update(VARIABLES)",
        _library(),
        "# DBTITLE 1,Start Ray\n" + _START.format(token=_token(wanted)),
        "# DBTITLE 1,Check each worker with 0, 1 and 0.25 GPU\n" + _CHECK,
        _VERDICT if wanted.keep else f"{_SHUTDOWN}\n{_VERDICT}",
    ]
    return _HEADER + _SEPARATOR.join(cells) + "\n"


def write(wanted: Description, directory: str, changes: Changes) -> Path:
    path = Path(wanted.notebook_file or Path(directory, "ray_on_spark.py")).expanduser().absolute()
    try:
        if path.exists() and _SIGNATURE.encode() not in path.read_bytes():
            raise FleetError(f"{path} is not a notebook of gpufleet's. Move it, or change spark_notebook_file.")
        if not changes.check_mode:
            path.parent.mkdir(parents=True, exist_ok=True)
        # spark_ray_env is in it.
        changes.file(path, render(wanted), 0o600)
    except OSError as error:
        raise FleetError(f"{path} cannot be written: {error.strerror}. Change spark_notebook_file.") from None
    return path
