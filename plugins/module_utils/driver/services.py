"""The daemons that go with the driver."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .. import commands
from ..errors import FleetError
from ..files import NOTICE, Changes

PERSISTENCED, FABRIC_MANAGER, IMEX = (
    "nvidia-persistenced.service",
    "nvidia-fabricmanager*.service",
    "nvidia-imex*.service",
)
# In starting order. Each holds the driver, or loads it behind our back.
HOLDERS = (
    *(PERSISTENCED, FABRIC_MANAGER, IMEX, "nvidia-powerd.service", "nvidia-gridd.service", "nvidia-topologyd.service"),
    *("nvidia-dcgm.service", "dcgm.service", "*dcgm-exporter.service", "nvidia-cdi-refresh.path"),
)
PERSISTENCE_DROP_IN = Path(f"/etc/systemd/system/{PERSISTENCED}.d/gpufleet.conf")
IMEX_NODES = Path("/etc/nvidia-imex/nodes_config.cfg")


def existing(patterns: Sequence[str]) -> list[str]:
    if not patterns:
        return []
    rows = commands.attempt(["systemctl", "list-unit-files", "--no-legend", *patterns]).out.splitlines()
    units = [row.split()[0] for row in rows if row.split()[1:2] not in (["masked"], ["alias"], [])]
    return [unit for pattern in patterns for unit in fnmatch.filter(units, pattern)]


def having(state: str, units: Iterable[str]) -> list[str]:
    """`state` is active or enabled."""
    return [unit for unit in units if not commands.attempt(["systemctl", f"is-{state}", unit]).code]


def stop(units: Sequence[str]) -> None:
    for unit in reversed(units):
        commands.run(["systemctl", "stop", unit], failure=f"{unit} does not stop.")


def start(units: Sequence[str], changes: Changes) -> None:
    for unit in units:
        if not having("active", [unit]) and changes.needed(f"start {unit}"):
            commands.attempt(["systemctl", "reset-failed", unit])
            if commands.attempt(["systemctl", "start", unit], timeout=600).code or not having("active", [unit]):
                log = commands.attempt(["journalctl", "--unit", unit, "--lines=12", "--output=cat"]).tail()
                raise FleetError(f"{unit} does not start. Its log says:\n{log}")


def enable(units: Sequence[str], changes: Changes) -> None:
    for unit in units:
        if not having("enabled", [unit]) and changes.needed(f"enable {unit}"):
            commands.run(["systemctl", "enable", "--no-reload", unit], failure=f"{unit} cannot be enabled.")


def persistence_drop_in(unit_text: str) -> str:
    """Ubuntu's unit leaves persistence off, which is the daemon's whole job."""
    command = re.search(r"(?m)^ExecStart=.*--no-persistence-mode.*$", unit_text)
    if not command:
        return ""
    persistent = command[0].replace("--no-persistence-mode", "--persistence-mode")
    return (
        f"{NOTICE}[Unit]\nStopWhenUnneeded=false\n\n[Service]\nExecStart=\n{persistent}\n\n"
        "[Install]\nWantedBy=multi-user.target\n"
    )
