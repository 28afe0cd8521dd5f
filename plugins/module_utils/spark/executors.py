"""Who Spark's executors run as on this host, and which folders that user may use."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..files import read_text

_SPARK_WORKER = "org.apache.spark.deploy.worker.Worker"
ENTER, WRITE = 0o1, 0o2


def command_lines() -> Iterator[tuple[Path, str]]:
    for process in Path("/proc").glob("[0-9]*"):
        yield process, read_text(process / "cmdline")


def _has_access_list(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        return "system.posix_acl_access" in os.listxattr(folder)
    return False


class User(NamedTuple):
    uid: int
    groups: frozenset[int]

    def may(self, right: int, folder: Path) -> bool:
        """An access list gets the benefit of the doubt."""
        status = folder.stat()
        shift = 6 if status.st_uid == self.uid else 3 if status.st_gid in self.groups else 0
        return not self.uid or bool(status.st_mode >> shift & right) or _has_access_list(folder)

    def barrier(self, path: Path) -> Path | None:
        """The first folder on the way that this user cannot enter."""
        way = (folder for folder in (*reversed(path.parents), path) if os.path.isdir(folder))  # noqa: PTH112 (Path.is_dir may raise)
        return next((folder for folder in way if not self.may(ENTER, folder)), None)


def this_user() -> User:
    return User(os.getuid(), frozenset({os.getgid(), *os.getgroups()}))


def user() -> User | None:
    """A standalone worker's executors run as it does. YARN may run them as anybody."""
    for process, line in command_lines():
        if _SPARK_WORKER in line.split("\0"):
            ids = dict(re.findall(r"(?m)^(Uid|Gid|Groups):(.*)", read_text(process / "status")))
            if ids:
                return User(int(ids["Uid"].split()[1]), frozenset(map(int, f"{ids['Gid']} {ids['Groups']}".split())))
    return None
