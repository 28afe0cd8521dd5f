"""Sees what a running cluster holds, and proves it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..checks import check, counted
from ..errors import FleetError
from ..ray import smoke
from . import session
from .places import Places
from .sizing import Size

TASK_TIMEOUT = 120
BUSY_TIMEOUT = 10
Node = Mapping[str, Any]


def describe(places: Places, fewest: int = 0, timeout: float = 0) -> dict[str, Any]:
    try:
        return smoke.run_job(places.ray, session, {"fewest": fewest, "timeout": timeout}, timeout + TASK_TIMEOUT)
    except FleetError as error:
        reason = str(error).partition("\n")[2]
        raise FleetError(f"Ray's head does not answer. Set spark_action to restart.\n{reason}") from None


def count(nodes: Sequence[Node], fewest: int) -> dict[str, str]:
    """Ray's own set-up returns without an error when some workers never come."""
    alive = sum(not node["is_head"] for node in nodes)
    if alive < fewest:
        advice = "See in Spark's web pages whether the application has its executors, and what they logged."
        return check("ray_workers", "fail", f"Ray has {counted(alive, 'worker')}, and needs {fewest}. {advice}")
    return check("ray_workers", "pass", f"Ray has {counted(alive, 'worker')}")


def shape(node: Node, size: Size) -> dict[str, str]:
    has = size._replace(cpus=node["cpus"], gpus=node["gpus"])
    if has != size:
        return check("ray_resources", "fail", f"a worker has {has.shape}, and Spark granted {size.shape}")
    return check("ray_resources", "pass", f"a worker has {has.shape}")


def shared_gpus(nodes: Sequence[Node], seen: Mapping[str, smoke.Seen]) -> Iterator[tuple[str, str]]:
    """The id of each worker that computed on the same GPU as another on its host, and that GPU."""
    taken = set()
    for node in nodes:
        for gpu in seen.get(node["id"], {}).get("gpu_1", {}).get("gpus", ()):
            if (node["address"], gpu["uuid"]) in taken:
                yield node["id"], gpu["uuid"]
            taken.add((node["address"], gpu["uuid"]))


def gpu_check(places: Places, nodes: Sequence[Node]) -> dict[str, list[dict[str, str]]]:
    """The checks of each worker, by its id. One host may hold several."""
    head = next(node["id"] for node in nodes if node["is_head"])
    workers = [node["id"] for node in nodes if not node["is_head"]]
    seen = smoke.observe(places.ray, head, workers, {}, TASK_TIMEOUT, BUSY_TIMEOUT, "NodeID")
    gone = [check("ray_task", "fail", "a worker left during the check. Run again")]
    checks = {worker: smoke.judge(seen[worker]) if worker in seen else gone for worker in workers}
    for worker, uuid in shared_gpus(nodes, seen):
        advice = "Give the Spark workers of this host different GPUs"
        checks[worker].append(check("ray_resources", "fail", f"two workers were both granted {uuid}. {advice}"))
    return checks
