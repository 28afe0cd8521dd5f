"""Runs the smoke test through Ray, and judges what it saw."""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from .. import commands
from ..checks import Status, check, counted
from ..cuda import smoke as cuda_smoke
from ..cuda.verdict import sees_no_gpu
from ..errors import FleetError
from . import smoke_job

GPU_SHARES = (0, 1, 0.25)
_RESULT_PREFIX = "gpufleet-result: "
Seen = Mapping[str, Any]


class Layout(Protocol):
    @property
    def run_script(self) -> Path:
        """Runs its arguments in Ray's environment on the head."""


def run_job(layout: Layout, job: ModuleType, request: Mapping[str, Any], limit: float) -> dict[str, Seen]:
    """What `job.main(request)` returns in Ray's environment on the head."""
    call = f"json.dumps(main(json.loads({json.dumps(request)!r})))"
    program = f"{inspect.getsource(job)}\nimport json\nprint({_RESULT_PREFIX!r} + {call}, flush=True)\n"
    outcome = commands.attempt([layout.run_script, "python3", "-"], stdin=program, timeout=limit)
    for line in outcome.out.splitlines():
        if line.startswith(_RESULT_PREFIX):
            return dict(json.loads(line.removeprefix(_RESULT_PREFIX)))
    raise FleetError(f"The smoke test could not run on the Ray head.\n{outcome.tail()}")


def job_request(
    head: str,
    nodes: Sequence[str],
    busy_gpus: Mapping[str, Sequence[int]],
    timeout: float,
    busy_timeout: float,
    named_by: str = "NodeName",
) -> dict[str, Any]:
    """`named_by` is the field of `ray.nodes()` that `head` and `nodes` are values of."""
    return {
        "head": head,
        "nodes": list(nodes),
        "named_by": named_by,
        "busy_gpus": busy_gpus,
        "timeout": timeout,
        "busy_timeout": busy_timeout,
        "gpu_shares": GPU_SHARES,
        "probe": cuda_smoke.program(),
    }


def observe(
    layout: Layout,
    head: str,
    nodes: Sequence[str],
    busy_gpus: Mapping[str, Sequence[int]],
    timeout: float,
    busy_timeout: float,
    named_by: str = "NodeName",
) -> dict[str, Seen]:
    limit = 60 + 2 * timeout + len(GPU_SHARES) * (busy_timeout + 2 * timeout + 10)
    return run_job(layout, smoke_job, job_request(head, nodes, busy_gpus, timeout, busy_timeout, named_by), limit)


def _task(seen: Seen) -> tuple[Status, str]:
    task = seen["task"]
    if "failure" in task:
        return "fail", f"a task failed here: {task['failure']}"
    return ("pass", "ran a task") if task["node_id"] == seen["node_id"] else ("fail", "its task ran on another node")


def _object(seen: Seen) -> tuple[Status, str]:
    if "object" not in seen:
        return "skip", "no pair of working nodes to move an object between"
    moved, source = seen["object"], seen["object_source"]
    if "failure" in moved:
        return "fail", f"an object from {source} did not arrive: {moved['failure']}. Open Ray's ports between the nodes"
    if not moved["intact"] or moved["node_id"] != seen["node_id"]:
        return "fail", f"an object from {source} did not arrive here intact"
    return "pass", f"received {moved['bytes'] // 2**20} MiB from {source} intact"


def _gpu(probe: Seen | None, share: float) -> tuple[Status, str]:
    task = f"a task that asked for {share:g} GPU"
    if probe is None:
        return "skip", "Ray has no GPU on this node"
    if probe.get("busy"):
        return "skip", f"busy: other work holds the GPUs, so {task} was withdrawn"
    if "failure" in probe:
        return "fail", f"{task} failed: {probe['failure']}"
    gpus = probe["gpus"]
    if not share:
        if gpus:
            advice = "Remove RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO and RAY_EXPERIMENTAL_NOSET_* from ray_env"
            return "fail", f"{task} could use {len(gpus)}. {advice}"
        return ("pass", f"{task} saw none") if sees_no_gpu(probe) else ("fail", f"{task}: {probe['error']}")
    if len(gpus) != 1:
        return "fail", f"{task} saw {counted(len(gpus), 'GPU')}" + (f": {probe['error']}" if probe["error"] else "")
    gpu = gpus[0]
    if gpu["status"] == "pass":
        return "pass", f"{task} computed on {gpu['uuid']}"
    return (
        ("skip", gpu["message"]) if gpu["status"] == "skip" else ("fail", f"{task}, on {gpu['uuid']}: {gpu['message']}")
    )


def judge(seen: Seen | None) -> list[dict[str, str]]:
    if seen is None:
        return [check("ray_task", "fail", "the head does not list this node. Run cluster.yml")]
    return [
        check("ray_task", *_task(seen)),
        check("ray_object", *_object(seen)),
        *(check(f"ray_gpu_{share:g}", *_gpu(seen.get(f"gpu_{share:g}"), share)) for share in GPU_SHARES),
    ]
