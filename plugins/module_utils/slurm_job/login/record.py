"""The small record of a name's last job. It is in the home, where a purge does not reach."""

from __future__ import annotations

import errno
import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...errors import FleetError
from ...files import dump_state, read_state, write_atomically
from ..job import file_name
from . import storage

Record = dict[str, Any]


class Records:
    def __init__(self, prefix: str, cluster: str) -> None:
        # Several clusters may share one home.
        base = storage.expanded("gpufleet_prefix", prefix or "~/.local/share/gpufleet")
        self.folder = base / "slurm_job" / file_name(cluster)

    def _path(self, name: str) -> Path:
        return self.folder / f"{file_name(name)}.json"

    def read(self, name: str) -> Record:
        path = self._path(name)
        record = read_state(path)
        if not record and path.exists():
            raise FleetError(
                f"{path} is damaged, so a job of this name may still run. Look at `squeue --me`, then delete the file."
            )
        return record

    def names(self) -> list[str]:
        return sorted(json.dumps(read_state(path).get("name", path.stem)) for path in self.folder.glob("*.json"))

    def write(self, record: Record) -> None:
        with storage.writing(self.folder, "gpufleet_prefix"):
            write_atomically(self._path(record["name"]), dump_state(record).encode(), 0o600)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with storage.writing(self.folder, "gpufleet_prefix"):
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            lock = (self.folder / ".lock").open("w")
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
            except OSError as error:
                # Some shared file systems are mounted without locks.
                if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                    raise
            yield
