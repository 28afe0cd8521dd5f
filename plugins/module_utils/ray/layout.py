"""Where a node keeps Ray."""

from __future__ import annotations

import hashlib
import os
import platform
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..errors import FleetError
from ..folders import folder_problems
from ..node import mount_table
from ..provision.records import SYSTEM_PREFIX
from .supervisor import HOLD_FILE, SESSIONS_FOLDER, USER_ENV_FILE

SERVICE = "gpufleet-ray"
SERVICE_HOME = Path("/var/lib/gpufleet-ray")
_SOCKET_PATH_LIMIT = 107
_LONGEST_SOCKET = f"/{SESSIONS_FOLDER}/session_2026-01-01_00-00-00_000000_4194304/sockets/dash_TaskEventsHead"
LONGEST_TEMP_DIR = _SOCKET_PATH_LIMIT - len(_LONGEST_SOCKET)
# Ray starts a job's workers through a shell, without quoting the path of Python.
_PLAIN_PATH = re.compile(r"/[\w./@+-]*")
_NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "lustre", "gpfs", "ceph", "beegfs", "cifs")


def _user_prefix() -> Path:
    home = os.path.expanduser("~")  # noqa: PTH111 (Path.home() raises for a user with no home)
    fallback = Path(f"/var/tmp/gpufleet-{os.getuid()}-{digest(home)}")
    # A home that appears later must not hide a node that runs from the fallback.
    in_use = fallback.is_dir() and fallback.lstat().st_uid == os.getuid()
    if in_use or not _PLAIN_PATH.fullmatch(home) or not os.access(home, os.W_OK):
        return fallback
    prefix = Path(home) / ".local/share/gpufleet"
    # Several nodes may share this home.
    is_shared = mount_table.file_system_of(Path(home)) in _NETWORK_FILE_SYSTEMS
    return prefix / platform.node() if is_shared else prefix


def digest(text: str, length: int = 8) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


class Layout:
    def __init__(self, scope: str, prefix: str) -> None:
        self.system = scope == "system"
        expanded = os.path.expanduser(prefix)  # noqa: PTH111
        if prefix and not _PLAIN_PATH.fullmatch(expanded):
            raise FleetError(
                f"gpufleet_prefix {expanded!r} cannot hold Ray, which needs a full path with no spaces or shell "
                "characters. Use one like /opt/gpufleet."
            )
        self.prefix = Path(expanded) if prefix else Path(SYSTEM_PREFIX) if self.system else _user_prefix()
        self.root = self.prefix / "ray"
        self.record = self.root / "node.json"
        self.user_env = self.root / USER_ENV_FILE
        self.hold = self.root / HOLD_FILE
        self.lifted_hold = self.root / "reopening.json"
        self.token = self.root / "token"
        self.supervisor = self.root / "supervisor.py"
        self.start_script = self.root / "start"
        self.run_script = self.root / "run"
        self.environments = self.root / "environments"
        self.current_environment = self.root / "venv"
        self.uv = self.root / "uv"
        self.download_cache = self.root / "cache"
        # The only folder here that the service may write to.
        self.live = self.root / "live"

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Layout:
        return cls(arguments["scope"], arguments["prefix"])

    def default_temp_dir(self) -> str:
        return "/var/cache/gpufleet-ray" if self.system else f"/tmp/gpufleet-{digest(f'{os.getuid()}{self.root}')}"

    def problems(self) -> Iterator[str]:
        yield from folder_problems(self.root, "gpufleet_prefix")
        if self.prefix.exists() and self.prefix.stat().st_uid not in (0, os.getuid()):
            yield f"gpufleet_prefix {self.prefix} belongs to another user. Choose a folder of your own."
        hidden = [str(part) for part in self.root.parents if part.is_dir() and not part.stat().st_mode & 0o001]
        if self.system and hidden:
            yield (
                f"gpufleet_prefix {self.prefix} is out of the service user's reach, as {hidden[0]} is private. Move it."
            )


def temp_dir_problems(temp_dir: str, system: bool) -> Iterator[str]:
    folder = Path(temp_dir)
    if not _PLAIN_PATH.fullmatch(temp_dir):
        yield (
            f"ray_temp_dir {temp_dir!r} is not a full path free of spaces and shell characters. Use one like /data/ray."
        )
    elif len(temp_dir.encode()) > LONGEST_TEMP_DIR:
        yield (
            f"ray_temp_dir {temp_dir!r} is too long: Ray puts sockets in it, and a socket path is limited to "
            f"{_SOCKET_PATH_LIMIT} bytes. Use at most {LONGEST_TEMP_DIR} characters."
        )
    elif not system and os.path.lexists(folder) and folder.lstat().st_uid != os.getuid():
        yield f"{temp_dir} belongs to another user. Set ray_temp_dir to a folder of your own."
    else:
        yield from folder_problems(folder, "ray_temp_dir")
