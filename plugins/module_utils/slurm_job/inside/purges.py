"""Notices what a purge has taken. It deletes old files one by one, so a folder's presence proves nothing."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ...files import dump_state, read_state, write_atomically

_SEAL = "gpufleet.json"


def _files(folder: Path) -> set[str]:
    """From listings alone, as a stat of each file is slow on a parallel file system."""
    found = set()
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        found |= {os.path.relpath(os.path.join(parent, name), folder) for name in (*files, *folders)}  # noqa: PTH118
    return found - {_SEAL}


def seal(folder: Path, **facts: object) -> None:
    write_atomically(folder / _SEAL, dump_state({"facts": facts, "files": sorted(_files(folder))}).encode(), 0o644)


def facts_if_whole(folder: Path) -> dict[str, Any] | None:
    """Files may have been added since the seal, but none lost."""
    state = read_state(folder / _SEAL)
    return dict(state["facts"]) if state and _files(folder).issuperset(state["files"]) else None
