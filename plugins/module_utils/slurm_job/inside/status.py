"""What a job says about itself: a file that the login node reads, and lines in its log."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...files import dump_state, write_atomically


def say(text: str) -> None:
    # A full quota must not end the job before it has said why.
    with contextlib.suppress(OSError):
        print(f"gpufleet: {text}", file=sys.stderr, flush=True)


class Status:
    """An interactive shell has no `path`."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.values: dict[str, Any] = {"job_id": os.environ["SLURM_JOB_ID"], "checks": [], "nodes": {}}

    def update(self, **values: object) -> None:
        self.values.update(values)
        try:
            if self._path:
                write_atomically(self._path, dump_state(self.values).encode(), 0o600)
        except OSError as error:
            say(f"{self._path} cannot be written: {error.strerror}")

    def note(self, checks: Iterable[dict[str, str]], node: str = "") -> None:
        holder = self.values["nodes"].setdefault(node, {"gpus": [], "checks": []}) if node else self.values
        for entry in checks:
            holder["checks"].append(entry)
            if entry["status"] != "skip":
                say(f"{entry['status']} {f'{node} ' if node else ''}[{entry['name']}] {entry['message']}")

    def failed_nodes(self) -> list[str]:
        nodes = self.values["nodes"].items()
        return [name for name, node in nodes if any(entry["status"] == "fail" for entry in node["checks"])]
