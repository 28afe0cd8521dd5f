"""Turns settings into the record that a node is started from."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..node.addresses import is_loopback
from . import client_proxy, ports
from .layout import Layout, digest
from .settings import Settings
from .supervisor import INSTANCE_PLACEHOLDER, SESSIONS_FOLDER

INSTANCE_LABEL = "gpufleet/instance"
_PORT_VARIABLES = {"dashboard_metrics": "DASHBOARD_METRIC_PORT", "autoscaler_metrics": "AUTOSCALER_METRIC_PORT"}


class Placement(NamedTuple):
    """A node's place in the cluster."""

    address: str
    gcs_address: str
    temp_dir: str


def _command(settings: Settings, place: Placement, ray: str, gpus: int) -> list[str]:
    labels = {**dict(sorted(settings.labels.items())), INSTANCE_LABEL: INSTANCE_PLACEHOLDER}
    pairs = ",".join(f"{name}={value}" for name, value in labels.items())
    flags: dict[str, object] = {
        "log-style": "pretty",
        "log-color": "false",
        "node-name": settings.name,
        "node-ip-address": place.address,
        "num-gpus": gpus,
        "num-cpus": settings.num_cpus,
        "object-store-memory": settings.object_store_memory,
        "resources": json.dumps(settings.resources, sort_keys=True),
        "labels": pairs if settings.release.takes_labels_as_pairs else json.dumps(labels),
        **{ports.FLAGS[name]: port for name, port in settings.ports.items() if name in ports.FLAGS},
    }
    if settings.is_head:
        flags.update(
            {
                "include-dashboard": "true",
                "dashboard-host": settings.dashboard_host,
                "temp-dir": f"{place.temp_dir}/{SESSIONS_FOLDER}",
            }
        )
    else:
        flags["address"] = place.gcs_address
    options = [f"--{flag}={value}" for flag, value in flags.items() if value != "auto" or flag == "node-name"]
    return [ray, "start", "--block", *(["--head"] if settings.is_head else []), *options, *settings.start_options]


def client_environment(settings: Settings, place: Placement, layout: Layout) -> dict[str, str]:
    """What any process on this node needs in order to talk to the cluster."""
    variables = {"RAY_USAGE_STATS_ENABLED": "0"}
    if settings.release.has_tokens:
        variables.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN_PATH=str(layout.token))
    if settings.release.can_mix_python_patches:
        variables["RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL"] = "minor"
    if is_loopback(place.address):
        # Otherwise Ray swaps 127.0.0.1 for an outward address, and listens on every interface.
        variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    if layout.system and not settings.docker_image:
        # The environment is root's, so the service user keeps its bytecode elsewhere.
        variables["PYTHONPYCACHEPREFIX"] = str(layout.live / "bytecode")
    return variables


def _node_environment(settings: Settings) -> dict[str, str]:
    return {
        # Newer Ray lets a task that asked for no GPU use every GPU.
        "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",
        "RAY_ROTATION_MAX_BYTES": str(settings.log_max_bytes),
        "RAY_ROTATION_BACKUP_COUNT": str(settings.log_backups),
        # A first start compiles bytecode, and on a loaded machine would miss Ray's own deadline.
        "RAY_raylet_start_wait_time_s": "120",
        "PYTHONUNBUFFERED": "1",
        **(client_proxy.HEAD_VARIABLES if settings.is_head else {}),
        **{variable: str(settings.ports[name]) for name, variable in _PORT_VARIABLES.items() if name in settings.ports},
    }


def build_record(
    settings: Settings,
    place: Placement,
    layout: Layout,
    *,
    software: Mapping[str, Any],
    gpus: int,
    setup: Mapping[str, Any],
    user_env: Mapping[str, str],
    token_fingerprint: str,
) -> dict[str, Any]:
    """Everything in the record needs a restart to take effect, and nothing else does."""
    # So that ~ means to a task what it meant to the set-up.
    home = {"HOME": setup["home"]} if setup else {}
    record = {
        "name": settings.name,
        "is_head": settings.is_head,
        "ray_version": settings.release.version,
        "python_version": software["python_version"],
        "managed_python": software["managed_python"],
        "software": [software["executable"], software["generation"]],
        "image": settings.docker_image,
        "docker_run_options": settings.docker_run_options if settings.docker_image else [],
        "setup": dict(setup),
        "user": settings.user if layout.system else "",
        **place._asdict(),
        "ports": settings.ports,
        "gpus": gpus,
        "live_dir": str(layout.live),
        "file_limit": settings.file_limit,
        "log_sessions": settings.log_sessions,
        "token_fingerprint": token_fingerprint,
        "command": _command(settings, place, software["ray"], gpus),
        "env": {**client_environment(settings, place, layout), **_node_environment(settings), **home},
        "user_env_fingerprint": digest(json.dumps(user_env, sort_keys=True)),
        "bin_dir": str(Path(software["ray"]).parent),
    }
    return {**record, "fingerprint": digest(json.dumps(record, sort_keys=True), 16)}
