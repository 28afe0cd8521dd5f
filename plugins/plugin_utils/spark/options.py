"""The further arguments of `setup_ray_cluster`, read from ray/util/spark/cluster_init.py of Ray 2.31 to 2.61."""

from __future__ import annotations

import math
import re
from typing import Any

from ..fields import Fields
from ..inventory.options import unknown

_BYTES = ("memory_worker_node", "memory_head_node", "object_store_memory_worker_node", "object_store_memory_head_node")
_LEAST = {"autoscale_upscaling_speed": 1, "autoscale_idle_timeout_minutes": 0}
_BOTH_NODES = ("temp_dir", "block", "head", "num_cpus", "num_gpus", "dashboard_agent_listen_port")
_PORTS = ("min_worker_port", "max_worker_port")
# The options of `ray start` that Ray on Spark refuses or sets, and those that our checks and commands rest on.
_TAKEN = {
    "head_node_options": (
        *(*_BOTH_NODES, *_PORTS, "node_ip_address", "port", "dashboard_host"),
        *("ray_client_server_port", "include_dashboard"),
    ),
    "worker_node_options": (*_BOTH_NODES, *_PORTS, "address", "memory", "object_store_memory"),
}
_KNOWN = (*_BYTES, *_LEAST, *_TAKEN, "num_cpus_head_node", "strict_mode")
_ELSEWHERE = {
    "max_worker_nodes": "Set spark_ray_max_workers.",
    "min_worker_nodes": "Set spark_ray_min_workers.",
    "num_worker_nodes": "Set spark_ray_workers.",
    "autoscale": "Set spark_ray_min_workers and spark_ray_max_workers.",
    **dict.fromkeys(("num_cpus_worker_node", "num_cpus_per_node"), "Set spark_ray_worker_cpus."),
    **dict.fromkeys(("num_gpus_worker_node", "num_gpus_per_node"), "Set spark_ray_worker_gpus."),
    "collect_log_to_path": "Set spark_ray_log_dir.",
    "ray_temp_root_dir": "Set spark_ray_temp_dir.",
    "num_gpus_head_node": "Spark grants GPUs to the workers alone. Set spark_ray_worker_gpus.",
}
_SMALLEST_STORE = 75 * 2**20


def _at_least(part: Fields, key: str) -> float:
    try:
        number = float(str(part.raw(key)))
    except ValueError:
        number = math.nan
    if not _LEAST[key] <= number < math.inf:
        part.refuse(key, f"Give a number, {_LEAST[key]} or more.")
    return number


def _node_options(part: Fields, key: str) -> dict[str, Any]:
    found = part.mapping(key)
    for name in found:
        if not re.fullmatch(r"[a-z]\w*", name, re.ASCII):
            part.problems.append(f"{part.label(key)} has {name!r}. Write `ray start --foo-bar` as foo_bar.")
        elif name in _TAKEN[key]:
            part.problems.append(f"{part.label(key)} cannot set {name}, which Ray on Spark decides. Remove it.")
    return found


def parse(fields: Fields) -> dict[str, Any]:
    given = fields.mapping("ray_options")
    part = Fields(given, f"{fields.label('ray_options')}.")
    options: dict[str, Any] = {}
    for key in given:
        if key in _ELSEWHERE:
            part.problems.append(f"{part.label(key)} cannot be used. {_ELSEWHERE[key]}")
        elif key not in _KNOWN:
            part.problems.append(f"{fields.label('ray_options')}: {unknown(key, _KNOWN)}")
        elif part.raw(key) is None:
            continue
        elif key in _TAKEN:
            options[key] = _node_options(part, key)
        elif key in _LEAST:
            options[key] = _at_least(part, key)
        elif key == "strict_mode":
            options[key] = part.switch(key)
        else:
            options[key] = part.number(key, 0, _SMALLEST_STORE if key in _BYTES else 0)
    fields.problems += part.problems
    return options
