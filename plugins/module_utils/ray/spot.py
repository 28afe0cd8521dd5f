"""The service that runs spot_watch on a spot instance."""

from __future__ import annotations

import sys

from .. import ec2_metadata, programs
from ..files import NOTICE, Changes, write_atomically
from . import lifecycle, spot_watch
from .layout import Layout

_UNIT = lifecycle.UNIT.with_name("gpufleet-spot.service")
_AT_BOOT = lifecycle.UNIT_LINK.with_name(_UNIT.name)


def ensure(layout: Layout, url: str, changes: Changes) -> None:
    """Settings stay out of the unit, because a daemon-reload takes GPUs from some containers."""
    program, script = layout.root / "spot.pyz", layout.root / "watch-spot"
    content, earlier = programs.pack(spot_watch, programs.imported()), len(changes.actions)
    if not (program.exists() and program.read_bytes() == content) and changes.needed(f"write {program}"):
        write_atomically(program, content, 0o644)
    changes.file(
        script,
        f"#!/bin/sh\nexec '{sys.executable}' -I {program} {layout.prefix} '{ec2_metadata.checked_url(url)}'\n",
        0o755,
    )
    changes.file(
        _UNIT,
        f"{NOTICE}[Unit]\nDescription=Drain Ray on EC2's spot interruption notice\nStartLimitIntervalSec=0\n\n"
        f"[Service]\nExecStart={script}\nRestart=always\nRestartSec=2\n\n[Install]\nWantedBy=multi-user.target\n",
    )
    changes.link(_AT_BOOT, _UNIT)
    is_due = len(changes.actions) > earlier or not lifecycle.is_switched_on(_UNIT.name)
    if is_due and changes.needed("watch for EC2's interruption notice"):
        lifecycle.systemctl("restart", _UNIT.name)


def remove(layout: Layout, changes: Changes) -> None:
    if _UNIT.exists() and changes.needed("stop watching for EC2's interruption notice"):
        lifecycle.systemctl("stop", _UNIT.name)
    for path in (_AT_BOOT, _UNIT, layout.root / "spot.pyz", layout.root / "watch-spot"):
        changes.remove(path)
