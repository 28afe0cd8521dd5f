"""Sees a stopped cluster off a host, and packs the logs that Ray left there."""

from __future__ import annotations

import os
import socket
import tarfile
from pathlib import Path

from ..checks import check
from .executors import command_lines
from .lifecycle import wait_until
from .places import Places

_TIMEOUT = 90


def _remaining(temp_dir: str) -> list[str]:
    """Ray's daemons name their cluster's folder on their command lines, and no other cluster has that folder."""
    return [process.name for process, line in command_lines() if f"={temp_dir}" in line]


def ended(temp_dir: str) -> dict[str, str]:
    # A node copies its logs as the last thing that it does.
    if wait_until(lambda: not _remaining(temp_dir), _TIMEOUT):
        return check("ray_stopped", "pass", "no process of the cluster is left")
    return check("ray_stopped", "fail", f"Ray's processes {' '.join(_remaining(temp_dir))} still run. End them")


def pack(places: Places, log_dir: str, temp_dir: str, archive: Path) -> tuple[str, bool]:
    """Returns the folder that Ray's logs were in, if any, and whether there is an archive."""
    collected = Path(log_dir, f"{Path(temp_dir).name}-logs", socket.gethostname())
    # A node that was killed, or could not copy them, leaves them where they were.
    folders = [collected, Path(temp_dir, "session_latest/logs")] if temp_dir else []
    found = next((folder for folder in folders if os.access(folder, os.R_OK) and any(folder.iterdir())), None)
    parts = {"ray": found, "driver.log": places.driver_log if os.access(places.driver_log, os.R_OK) else None}
    if any(parts.values()):
        with tarfile.open(archive, "w:gz") as packed:
            for name, path in parts.items():
                if path:
                    packed.add(path, name)
    return str(found or ""), any(parts.values())
