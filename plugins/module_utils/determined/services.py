"""The systemd units of the database, the master and the agent."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path

from .. import commands
from ..errors import without_logins
from ..files import NOTICE, Changes
from .layout import AGENT, DATABASE, MASTER, Layout

_UNITS = Path("/etc/systemd/system")
_NEEDS = {DATABASE: "docker.service", MASTER: "docker.service determined-db.service", AGENT: "docker.service"}


def fingerprint(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]


class Service:
    """Its unit takes the place of the package's. Settings stay out of it, so that none needs a daemon-reload."""

    def __init__(self, layout: Layout, part: str) -> None:
        self.part, self.name = part, f"determined-{part}"
        self.unit = _UNITS / f"{self.name}.service"
        self._at_boot = _UNITS / "multi-user.target.wants" / self.unit.name
        self.script = layout.root / f"start-{part}"
        # While this exists, neither a boot nor a package's script starts the service.
        self.hold = layout.root / f"{part}.held"

    def on_host(self, argv: Sequence[object], first: str = "") -> str:
        """The text of its script."""
        return f'#!/bin/sh\n{NOTICE}[ "$1" != ended ] || exit 0\n{first}exec {shlex.join(map(str, argv))}\n'

    def in_container(self, options: Sequence[object], first: str = "") -> str:
        # The journal has its output already.
        run = ["docker", "run", "--rm", f"--name={self.name}", "--network=host", "--log-driver=none", *options]
        return self.on_host(run, first).replace(NOTICE, f"{NOTICE}docker rm --force {self.name} >/dev/null 2>&1\n", 1)

    def write(self, script: str, changes: Changes) -> None:
        changes.file(self.script, script, 0o755)
        needs = f"network-online.target {_NEEDS[self.part]}"
        # For PostgreSQL, SIGTERM means to wait for every client.
        stopping = "KillSignal=SIGINT\nKillMode=mixed\nTimeoutStopSec=600\n" if self.part == DATABASE else ""
        changes.file(
            self.unit,
            f"{NOTICE}[Unit]\nDescription=Determined {self.part}\nWants={needs}\nAfter={needs}\n"
            f"ConditionPathExists=!{self.hold}\nStartLimitIntervalSec=0\n\n"
            f"[Service]\nExecStart={self.script}\nExecStopPost={self.script} ended\nRestart=always\nRestartSec=2\n"
            f"LimitNOFILE=65536\n{stopping}\n[Install]\nWantedBy=multi-user.target\n",
        )
        changes.link(self._at_boot, self.unit)

    def _show(self, name: str) -> str:
        return commands.attempt(["systemctl", "show", "--value", f"--property={name}", self.unit.name]).out.strip()

    def is_on(self) -> bool:
        """Also between a crash and the restart."""
        return self.unit.exists() and self._show("ActiveState") in ("active", "activating")

    def is_running(self) -> bool:
        return self._show("SubState") == "running"

    def crashes(self) -> int:
        return int(self._show("NRestarts") or 0)

    def start(self) -> None:
        self.hold.unlink(missing_ok=True)
        commands.run(["systemctl", "start", self.unit.name], failure=f"{self.unit.name} does not start.", timeout=300)

    def stop_and_hold(self) -> None:
        self.hold.touch()
        if self.unit.exists():
            commands.run(["systemctl", "stop", self.unit.name], failure=f"{self.unit.name} does not stop.", timeout=660)

    def log_tail(self) -> str:
        lines = commands.attempt(["journalctl", f"--unit={self.unit.name}", "--output=cat", "--lines=60"]).out
        # Both programs print their configuration, and stack traces.
        told = [line[:400] for line in lines.splitlines() if " configuration: {" not in line and line.strip()]
        return without_logins("\n".join([f"From journalctl -u {self.name}:", *list(dict.fromkeys(told))[-8:]]))

    def remove(self, changes: Changes) -> None:
        if self.is_on() and changes.needed(f"stop {self.unit.name}"):
            self.stop_and_hold()
        for path in (self._at_boot, self.unit, self.script, self.hold):
            changes.remove(path)
