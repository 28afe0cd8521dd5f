"""The text of a node's start script, its `run` wrapper and its systemd unit."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from typing import Any

from ..files import NOTICE, Owner
from ..node import docker
from ..provision.records import CUDA_LINK
from .layout import SERVICE, SERVICE_HOME, Layout
from .supervisor import STOP_GRACE_SECONDS

_HEADER = f"#!/bin/sh\n{NOTICE}"


def _shared_memory_mib() -> int:
    """Room for Ray's object store, which takes 30% of the memory."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**30 * 512 or 512


def _docker_run(record: Mapping[str, Any], layout: Layout, owner: Owner, image_gid: int) -> list[str]:
    folders = [f"{layout.root}:{layout.root}:ro"]
    folders += [f"{folder}:{folder}" for folder in (layout.live, record["temp_dir"], SERVICE_HOME)]
    options = record["docker_run_options"]
    chooses_gpus = any(option.startswith("--gpus") or "nvidia.com/gpu" in option for option in options)
    return [
        *("docker", "run", "--rm", "--init", f"--name={SERVICE}", "--network=host", "--log-driver=none"),
        f"--user={owner[0]}:{owner[1]}",
        # Ray's own images keep Python in a home folder that only this group may enter.
        f"--group-add={image_gid}",
        *(f"--env=HOME={SERVICE_HOME}", f"--env=USER={record['user']}", f"--workdir={SERVICE_HOME}"),
        *(f"--volume={folder}" for folder in folders),
        f"--shm-size={_shared_memory_mib()}m",
        f"--stop-timeout={STOP_GRACE_SECONDS + 10}",
        *([docker.gpu_option()] if record["gpus"] and not chooses_gpus else []),
        *record["setup"].get("volumes", ()),
        *options,
        f"--entrypoint={record['software'][0]}",
        record["setup"].get("image") or record["image"],
    ]


def _search_path(record: Mapping[str, Any], layout: Layout) -> str:
    folders = [record["bin_dir"], *([f"{layout.prefix}/{CUDA_LINK}/bin"] if layout.system else [])]
    return f'PATH={shlex.quote(":".join(folders))}:"$PATH"'


def start_script(record: Mapping[str, Any], layout: Layout, owner: Owner, image_gid: int) -> str:
    arguments = [str(layout.supervisor), str(layout.record)]
    if record["image"]:
        command = shlex.join([*_docker_run(record, layout, owner, image_gid), *arguments])
        return f"{_HEADER}docker rm --force {SERVICE} >/dev/null 2>&1\nexec {command}\n"
    command = shlex.join([record["software"][0], "-I", *arguments])
    return f"{_HEADER}export {_search_path(record, layout)}\nexec {command}\n"


def run_script(record: Mapping[str, Any], layout: Layout, client_environment: Mapping[str, str]) -> str:
    """`run COMMAND` runs a command in Ray's environment, as its user, connected to the cluster."""
    variables = {**client_environment, "RAY_ADDRESS": record["gcs_address"]}
    if record["is_head"]:
        variables["RAY_API_SERVER_ADDRESS"] = f"http://127.0.0.1:{record['ports']['dashboard']}"
    assignments = [f"{name}={value}" for name, value in sorted(variables.items())]
    if record["image"]:
        options = [f"--env={assignment}" for assignment in assignments]
        return f'{_HEADER}exec {shlex.join(["docker", "exec", "--interactive", *options, SERVICE])} "$@"\n'
    switch_user = ""
    if user := record["user"]:
        home = shlex.quote(record["env"].get("HOME", str(SERVICE_HOME)))
        switch_user = (
            'if [ "$(id -u)" = 0 ]; then\n'
            f'  exec setpriv --reuid={user} --regid="$(id -g {user})" --init-groups \\\n'
            f'    env HOME={home} USER={user} LOGNAME={user} "$0" "$@"\n'
            "fi\n"
            f'[ -r . ] && [ -x "$PWD" ] || cd {SERVICE_HOME}\n'
        )
    return f'{_HEADER}{switch_user}exec env {_search_path(record, layout)} {shlex.join(assignments)} "$@"\n'


def unit(record: Mapping[str, Any], layout: Layout) -> str:
    """Settings stay out of the unit, so that changing one needs no daemon-reload."""
    needs = "network-online.target docker.service" if record["image"] else "network-online.target"
    identity = "" if record["image"] else f"User={record['user']}\nEnvironment=HOME={SERVICE_HOME}\n"
    return f"""# Written by gpufleet, which overwrites edits. Use `systemctl edit` for your own.
[Unit]
Description=Ray node
Wants={needs}
After={needs} nvidia-persistenced.service nvidia-fabricmanager.service nvidia-cdi-refresh.service
StartLimitIntervalSec=0
ConditionPathExists=!{layout.hold}

[Service]
{identity}WorkingDirectory={SERVICE_HOME}
ExecStart={layout.start_script}
Restart=always
RestartSec=2
KillMode=mixed
TimeoutStopSec={STOP_GRACE_SECONDS + 20}
# One task that runs out of memory must not stop the node.
OOMPolicy=continue
TasksMax=infinity
LimitNOFILE=1048576
LimitMEMLOCK=infinity

[Install]
WantedBy=multi-user.target
"""
