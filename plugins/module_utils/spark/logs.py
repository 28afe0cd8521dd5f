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
from .session import collected_in

_TIMEOUT = 90


def _remaining(temp_dir: str) -> list[str]:
    """Ray's daemons name their cluster's folder on their command lines, and no other cluster has that folder."""
    return [process.name for process, line in command_lines() if f"={temp_dir}" in line]


def ended(temp_dir: str) -> dict[str, str]:
    # A node copies its logs as the last thing that it does.
    if wait_until(lambda: not _remaining(temp_dir), _TIMEOUT):
        return check("ray_stopped", "pass", "no process of the cluster is left")
    return check("ray_stopped", "fail", f"Ray's processes {' '.join(_remaining(temp_dir))} still run. End them")


def _folders(log_dir: str, temp_dir: str) -> dict[str, Path]:
    """This host's logs, by their name in the archive."""
    collected, host = collected_in(log_dir, temp_dir), socket.gethostname()
    later = {worker.name: worker / collected.name / host for worker in sorted(collected.glob("worker-*"))}
    # A node that was killed, or could not copy them, leaves them where they were.
    places = {"ray": collected / host, **later, "uncopied": Path(temp_dir, "session_latest/logs")}
    return {name: folder for name, folder in places.items() if os.access(folder, os.R_OK) and any(folder.iterdir())}


def pack(places: Places, log_dir: str, temp_dir: str, archive: Path) -> tuple[str, bool]:
    """Returns a folder that Ray's logs were in, if any, and whether there is an archive."""
    folders = _folders(log_dir, temp_dir) if temp_dir else {}
    parts = {**folders, **({"driver.log": places.driver_log} if os.access(places.driver_log, os.R_OK) else {})}
    if parts:
        with tarfile.open(archive, "w:gz") as packed:
            for name, path in parts.items():
                packed.add(path, name)
    return str(next(iter(folders.values()), "")), bool(parts)
