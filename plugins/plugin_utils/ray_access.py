"""The commands with which a person reaches a Ray cluster."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils.versions import minor

_FIRST_JOB = 'python -c "import ray; ray.init(); print(ray.cluster_resources())"'


def commands(cluster: Mapping[str, Any], ssh: Sequence[str], sudo: Sequence[str]) -> dict[str, str]:
    """`ssh` is the command that reaches the head or its login node, and is empty when that is this machine."""
    dashboard = cluster["dashboard_url"]
    dashboard_port = dashboard.rpartition(":")[2]
    client_port = cluster["client_address"].rpartition(":")[2]
    found = {}
    if ssh:
        forwards = [
            "-L",
            f"{dashboard_port}:{cluster.get('dashboard_address', f'127.0.0.1:{dashboard_port}')}",
            "-L",
            f"{client_port}:{cluster['client_address']}",
        ]
        found["tunnel"] = shlex.join([*ssh[:-1], "-N", *forwards, ssh[-1]])
    if cluster["token_file"]:
        # ssh hands its words to another shell.
        read = shlex.join([*ssh, *sudo, "cat", (shlex.quote if ssh else str)(cluster["token_file"])])
        found["token"] = f'export RAY_AUTH_MODE=token RAY_AUTH_TOKEN="$({read})"'
    python = f"python{minor(cluster['python_version'])}"
    found["install"] = f"{python} -m pip install 'ray[default]=={cluster['ray_version']}'"
    # On the head itself, its own environment saves installing a client.
    ray = "ray" if ssh or "dashboard_address" in cluster else shlex.join([*sudo, cluster["run_script"], "ray"])
    found["submit"] = f"{ray} job submit --address {dashboard} -- {_FIRST_JOB}"
    client = f"127.0.0.1:{client_port}" if ssh else cluster["client_address"]
    found["client"] = f'ray.init("ray://{client}")'
    return found
