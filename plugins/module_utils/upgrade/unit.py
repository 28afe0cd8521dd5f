"""The systemd unit that does a node's long steps, so that they outlive a connection, a controller and a reboot."""

from __future__ import annotations

import sys
from pathlib import Path
from types import ModuleType

from .. import commands, programs
from ..files import NOTICE, Changes, write_atomically
from .journal import Journal

NAME = "gpufleet-upgrade.service"
_UNIT = Path("/etc/systemd/system", NAME)
_AT_BOOT = _UNIT.parent / "multi-user.target.wants" / NAME


def is_running() -> bool:
    return commands.attempt(["systemctl", "is-active", NAME]).out.strip() in ("active", "activating", "deactivating")


def start(journal: Journal, entry: ModuleType) -> None:
    """systemd reads a new unit when it is first asked for, so no daemon-reload takes GPUs from containers."""
    program = journal.folder / "worker.pyz"
    write_atomically(program, programs.pack(entry, programs.imported()), 0o600)
    text = (
        f"{NOTICE}[Unit]\nDescription=gpufleet driver change\nWants=network-online.target\n"
        "After=network-online.target multi-user.target\nStartLimitIntervalSec=0\n\n"
        f'[Service]\nExecStart="{sys.executable}" -I "{program}" "{journal.prefix}"\nUMask=0022\n\n'
        "[Install]\nWantedBy=multi-user.target\n"
    )
    changes = Changes(check_mode=False)
    changes.file(_UNIT, text)
    _AT_BOOT.parent.mkdir(exist_ok=True)
    changes.link(_AT_BOOT, _UNIT)
    commands.run(["systemctl", "start", "--no-block", NAME], failure=f"{NAME} does not start.")


def retire() -> None:
    _AT_BOOT.unlink(missing_ok=True)


def remove(changes: Changes) -> None:
    changes.remove(_AT_BOOT)
    changes.remove(_UNIT)
