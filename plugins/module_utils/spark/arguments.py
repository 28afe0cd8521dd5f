"""Turns a request into what `setup_ray_cluster` and Ray's nodes are given."""

from __future__ import annotations

from typing import Any

from ..ray.releases import Release
from .request import Request

# As ray.util.spark.MAX_NUM_WORKER_NODES.
_ALL_THAT_FIT = -1


def for_setup(request: Request) -> dict[str, Any]:
    given = {
        "max_worker_nodes": request.max_workers or _ALL_THAT_FIT,
        "min_worker_nodes": request.min_workers,
        "num_cpus_worker_node": request.cpus,
        "num_gpus_worker_node": request.gpus,
        "collect_log_to_path": request.log_dir or None,
        "ray_temp_root_dir": request.temp_dir or None,
    }
    return {**{name: value for name, value in given.items() if value is not None}, **request.options}


def node_environment(release: Release) -> dict[str, str]:
    """For every process of the cluster. Nothing here is secret."""
    variables = {
        "RAY_USAGE_STATS_ENABLED": "0",
        # Newer Ray lets a task that asked for no GPU use every GPU.
        "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",
        # Spark grants GPUs by nvidia-smi's numbers.
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "RAY_raylet_start_wait_time_s": "120",
    }
    if release.has_tokens:
        variables["RAY_AUTH_MODE"] = "token"
    if release.can_mix_python_patches:
        variables["RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL"] = "minor"
    return variables
