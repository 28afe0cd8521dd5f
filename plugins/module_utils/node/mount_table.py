"""What is mounted where."""

from __future__ import annotations

import re
from pathlib import Path

from ..files import read_text

_TABLE = Path("/proc/self/mounts")


def _unescaped(field: str) -> str:
    """The kernel writes a space, tab, line break or backslash in octal."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _mounts() -> dict[Path, str]:
    """The type at each mount point. A later mount hides an earlier one."""
    rows = (line.split(" ") for line in read_text(_TABLE).split("\n") if line)
    return {Path(_unescaped(row[1])): row[2] for row in rows}


def file_system_of(path: Path) -> str:
    """Its type, such as nfs4, or nothing where the table cannot be read. The path need not exist."""
    mounts, real = _mounts(), path.resolve()
    return next((mounts[folder] for folder in (real, *real.parents) if folder in mounts), "")


def mounted_below(folder: Path) -> list[Path]:
    real = folder.resolve()
    return [point for point in _mounts() if real in point.parents]
