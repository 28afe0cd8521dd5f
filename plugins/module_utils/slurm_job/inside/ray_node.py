"""One node of a job's Ray cluster. It runs until its standard input closes, and ends only what it started."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import signal
import socket
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...ray import client_proxy, ports, supervisor
from ...ray.releases import Release
from ..job import Run
from . import grant, port_blocks

DOWN_PREFIX = "gpufleet-down: "
_COPY_SECONDS = 30
_SMALLEST_STORE = 80 * 2**20
Plan = Mapping[str, Any]


class LogCopier:
    """Appends what is new, so that copying often is cheap."""

    def __init__(self, source: Path, target: Path) -> None:
        self._source, self._target = source, target
        self._inodes: dict[Path, int] = {}
        self._lock = threading.Lock()

    def _copy(self, file: Path) -> None:
        copy = self._target / file.relative_to(self._source)
        now = file.stat()
        done = copy.stat().st_size if self._inodes.get(file) == now.st_ino else -1
        if done != now.st_size:
            # A smaller or a new file has been rotated.
            goes_on = 0 <= done < now.st_size
            copy.parent.mkdir(parents=True, exist_ok=True)
            with file.open("rb") as source, copy.open("ab" if goes_on else "wb") as target:
                source.seek(done if goes_on else 0)
                shutil.copyfileobj(source, target)
            self._inodes[file] = now.st_ino

    def copy(self) -> None:
        with self._lock:
            for parent, _, names in os.walk(self._source):
                for name in names:
                    with contextlib.suppress(OSError):
                        self._copy(Path(parent, name))

    def keep_copying(self, stop: threading.Event) -> None:
        while not stop.wait(_COPY_SECONDS):
            self.copy()


def resources(cpus: int, gpus: int, memory_mib: int, shared_memory: int) -> dict[str, int]:
    """Ray would count the whole machine. It keeps its own split: 30% for objects."""
    amounts = {"num-cpus": cpus, "num-gpus": gpus}
    if memory_mib:
        total = memory_mib * 2**20
        store = max(_SMALLEST_STORE, min(total * 3 // 10, shared_memory * 9 // 10))
        amounts.update({"object-store-memory": store, "memory": max(total - store, 0)})
    return amounts


def _address_towards(head: str) -> str:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        # This sends nothing.
        probe.connect((head, 1))
        return str(probe.getsockname()[0])


def _record(plan: Plan, own: Mapping[str, int], is_head: bool) -> dict[str, Any]:
    temp = Path(plan["temp_dir"])
    used = ports.resolve(own, Release(plan["version"]), is_head)
    gcs = f"{plan['address']}:{port_blocks.layout(plan['ports'])['gcs']}"
    flags: dict[str, object] = {
        "node-name": grant.node_name(),
        "node-ip-address": plan["address"] if is_head else _address_towards(plan["address"]),
        "log-color": "false",
        **resources(grant.cpus(), grant.gpus(), grant.memory_mib(), shutil.disk_usage("/dev/shm").free),
        **{ports.FLAGS[name]: port for name, port in used.items() if name in ports.FLAGS},
    }
    if is_head:
        # Compute nodes may have no sshd, so a tunnel ends on the login node and must reach the dashboard from there.
        flags.update({"include-dashboard": "true", "dashboard-host": plan["address"]})
        flags["temp-dir"] = temp / supervisor.SESSIONS_FOLDER
    else:
        flags["address"] = gcs
    start = [
        f"{temp}/env/bin/python",
        "-m",
        "ray.scripts.scripts",
        "start",
        "--block",
        *(["--head"] if is_head else []),
    ]
    # The job's own variables are in this process's environment, and win.
    for_clients = {name: os.environ.get(name, value) for name, value in client_proxy.HEAD_VARIABLES.items()}
    return {
        "is_head": is_head,
        "gcs_address": gcs,
        "temp_dir": str(temp),
        "log_sessions": 1,
        "command": [*start, *(f"--{flag}={value}" for flag, value in flags.items())],
        "env": {
            "DASHBOARD_METRIC_PORT": str(own["dashboard_metrics"]),
            "AUTOSCALER_METRIC_PORT": str(own["autoscaler_metrics"]),
            "RAY_object_spilling_directory": f"{plan['spill']}/{grant.node_name()}",
            **(for_clients if is_head else {}),
        },
    }


def _serve(run: Run, plan: Plan, temp: Path) -> bool:
    """Whether it ended because it was asked to."""
    is_head = grant.node_name() == plan["head"]
    block = None if is_head else port_blocks.claim(int(os.environ["SLURM_JOB_ID"]))
    logs = run.ray_logs / grant.node_name()
    logs.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", filename=logs / "start.log")
    # Ray starts workers through a shell without quoting Python's path, and scratch may have any name.
    (temp / "env").symlink_to(plan["environment"])
    record = _record(plan, port_blocks.layout(block.start if block else plan["ports"]), is_head)
    node = supervisor.Supervisor(record, {}, "", temp / supervisor.HOLD_FILE)
    copier, ended = LogCopier(temp / supervisor.SESSIONS_FOLDER / "session_latest/logs", logs), threading.Event()
    signal.signal(signal.SIGTERM, node.stop)
    threading.Thread(target=lambda: node.stop(os.read(0, 1)), daemon=True).start()
    threading.Thread(target=copier.keep_copying, args=(ended,), daemon=True).start()
    supervisor.adopt_orphans()
    supervisor.set_file_limit(65536)
    try:
        node.run_once()
    finally:
        ended.set()
        copier.copy()
    return node.stopping


def main(run: Run, plan: Plan) -> None:
    temp, was_asked = Path(plan["temp_dir"]), False
    try:
        temp.mkdir(mode=0o700)
        try:
            was_asked = _serve(run, plan, temp)
        finally:
            shutil.rmtree(temp, ignore_errors=True)
    finally:
        if not was_asked:
            print(f"\n{DOWN_PREFIX}{grant.node_name()}", flush=True)
    sys.exit(not was_asked)
