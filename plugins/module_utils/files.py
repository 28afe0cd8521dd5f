"""Reads and writes a node's files, remembering what changed."""

from __future__ import annotations

import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .errors import FleetError

STATE_FORMAT = 1
# Files on nodes are recognised by this line, and a change to it would restart their services.
NOTICE = "# Written by gpufleet, which overwrites edits.\n"
Owner = tuple[int, int]


def read_text(path: Path) -> str:
    """A file's text, or nothing where it is absent or unreadable."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def dump_state(state: dict[str, Any]) -> str:
    return json.dumps({"format": STATE_FORMAT, **state}, indent=2, sort_keys=True) + "\n"


def read_state(path: Path) -> dict[str, Any]:
    """Our own JSON state. A damaged file counts as absent, so the next run writes it again."""
    try:
        state = json.loads(read_text(path))
    except ValueError:
        return {}
    if not isinstance(state, dict) or "format" not in state:
        return {}
    if state["format"] != STATE_FORMAT:
        raise FleetError(
            f"{path} has format {state['format']}, and this release of gpufleet reads format {STATE_FORMAT}. "
            "Upgrade the collection."
        )
    return state


def write_atomically(path: Path, content: bytes, mode: int, owner: Owner | None = None) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            if owner:
                os.fchown(descriptor, *owner)
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _has_access(path: Path, mode: int, owner: Owner | None) -> bool:
    status = path.stat()
    return stat.S_IMODE(status.st_mode) & 0o777 == mode and owner in (None, (status.st_uid, status.st_gid))


class Changes:
    """Brings files to a wanted state. Check mode takes the same path and only skips the act."""

    def __init__(self, check_mode: bool) -> None:
        self.check_mode = check_mode
        self.actions: list[str] = []
        self._diffs: list[dict[str, str]] = []

    def needed(self, action: str) -> bool:
        """Note a change, and say whether to carry it out."""
        self.actions.append(action)
        return not self.check_mode

    def folder(self, path: Path, mode: int = 0o755, owner: Owner | None = None) -> None:
        if (not path.is_dir() or not _has_access(path, mode, owner)) and self.needed(f"prepare {path}"):
            path.mkdir(parents=True, exist_ok=True, mode=mode)
            path.chmod(mode)
            if owner:
                os.chown(path, *owner)

    def file(
        self, path: Path, text: str, mode: int = 0o644, owner: Owner | None = None, show: Callable[[str], str] = str
    ) -> None:
        """`show` renders the text for --diff, and is where secrets are masked."""
        before = read_text(path)
        if before == text and path.exists() and _has_access(path, mode, owner):
            return
        if before != text:
            shown = show(before) if before else ""
            self._diffs.append(
                {"before_header": str(path), "after_header": str(path), "before": shown, "after": show(text)}
            )
        if self.needed(f"write {path}"):
            write_atomically(path, text.encode(), mode, owner)

    def link(self, path: Path, target: Path) -> None:
        if (not path.is_symlink() or path.readlink() != target) and self.needed(f"link {path} to {target}"):
            path.unlink(missing_ok=True)
            path.symlink_to(target)

    def remove(self, path: Path) -> None:
        if os.path.lexists(path) and self.needed(f"remove {path}"):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()

    def result(self) -> dict[str, Any]:
        summary = [{"prepared": "\n".join(self.actions)}] if self.actions else []
        return {"changed": bool(self.actions), "actions": self.actions, "diff": [*self._diffs, *summary]}
