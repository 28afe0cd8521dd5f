"""The health of a live node, or of files saved from one."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import commands
from ..checks import counted, overall
from ..driver.state import is_loaded, loaded_version
from ..errors import FleetError
from ..files import read_text
from ..node import pci
from . import gpu, kernel_log, nvlink, smi
from .findings import Finding, finding

OPTIONS: dict[str, Any] = {
    "gpu_count": {"type": "int", "default": 0},
    "expected_gpus": {"type": "int"},
    "timeout": {"type": "int", "default": 45},
}
OPERATOR_ROOT = "run/nvidia/driver"
_SECOND_LOOK_AFTER_S = 1


@dataclass
class Health:
    driver_version: str | None = None
    gpus: list[dict[str, Any]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # What could not be looked at, and why.
    unseen: dict[str, str] = field(default_factory=dict)
    # The version of the NVML library, as far as nvidia-smi gave it away.
    libraries: str = ""

    def result(self) -> dict[str, Any]:
        status = overall(entry.severity for entry in self.findings)
        return {
            "status": "skip" if status == "pass" and not self.gpus else status,
            "driver_version": self.driver_version,
            "gpus": [
                {**one, "status": overall(entry.severity for entry in self.findings if entry.gpu == one["pci_bus_id"])}
                for one in self.gpus
            ],
            "findings": [entry._asdict() for entry in self.findings],
            "unseen": self.unseen,
        }


def judge_output(outcome: commands.Outcome) -> Health:
    tree, problems = smi.read(outcome)
    health = Health(findings=problems)
    if tree is not None:
        health.driver_version = smi.driver_version(tree)
        for index, element in enumerate(tree.findall("gpu")):
            readings, faults = gpu.judge(element, index)
            health.gpus.append(readings)
            health.findings += faults
    library = re.search(r"NVML library version: (\d[\d.]*)", outcome.tail())
    health.libraries = library[1] if library else health.driver_version or ""
    return health


def read_saved(path: str, option: str) -> str:
    try:
        return smi.decode(Path(path).read_bytes())
    except OSError as error:
        raise FleetError(f"{option} is {path}: {error.strerror}. Give a file on the host that runs the task.") from None


def _too_few(found: int, expected: int) -> Iterator[Finding]:
    if found < expected:
        yield finding("gpu_missing", f"{counted(expected, 'GPU')} expected, and {found} found")


def saved(xml: str, log: str | None = None, expected: int = 0) -> Health:
    health = judge_output(commands.Outcome(0, xml, ""))
    health.findings += [*_too_few(len(health.gpus), expected), *kernel_log.judge(log or "")]
    if log is None:
        health.unseen["kernel_log"] = "no kernel log was given, so Xid errors were not looked for"
    return health


def _smi_command(root: Path) -> list[str]:
    if commands.which("nvidia-smi"):
        return ["nvidia-smi"]
    in_container = (root / OPERATOR_ROOT / "usr/bin/nvidia-smi").exists() and os.geteuid() == 0
    return ["chroot", str(root / OPERATOR_ROOT), "nvidia-smi"] if in_container else []


def _query(command: list[str], timeout: int) -> Health:
    health = judge_output(commands.attempt([*command, "-q", "-x"], timeout=timeout))
    # This flag also flickers while a GPU changes its clocks, so it must last.
    if any(entry.code == "hw_slowdown" for entry in health.findings):
        time.sleep(_SECOND_LOOK_AFTER_S)
        return judge_output(commands.attempt([*command, "-q", "-x"], timeout=timeout))
    return health


def _add_links(health: Health, command: list[str], bus: pci.Bus, timeout: int) -> None:
    listing = commands.attempt([*command, "nvlink", "-s"], timeout=timeout)
    links = nvlink.parse(listing.out)
    if listing.code == commands.TIMED_OUT:
        health.findings.append(finding("smi_timeout", f"nvidia-smi nvlink -s gave no answer in {timeout} seconds"))
    elif "MIG mode" in listing.out:
        health.unseen["nvlink"] = "a GPU in MIG mode does not show its NVLinks"
    elif listing.code and not links:
        health.unseen["nvlink"] = f"nvidia-smi nvlink -s failed with code {listing.code}"
    health.findings += nvlink.judge(health.gpus, links, bool(bus.nvswitches))
    for one in health.gpus:
        one["nvlinks"] = links[one["uuid"]].active if one["uuid"] in links else None


def _ask_driver(root: Path, bus: pci.Bus, timeout: int) -> Health:
    command, loaded = _smi_command(root), is_loaded(root)
    # nvidia-smi loads a missing module, even without root, wherever NVIDIA has a device. A look must change nothing.
    if not loaded and any(read_text(path).strip() == "0x10de" for path in root.glob("sys/bus/pci/devices/*/vendor")):
        holders = sorted({device.kernel_driver for device in bus.gpus} - {""})
        message = "the NVIDIA driver is not loaded" + (f", and {', '.join(holders)} holds the GPU" if holders else "")
        return Health(findings=[finding("driver_not_loaded", message)] if bus.gpus else [])
    if not command:
        hint = ". The GPU Operator's copy needs root: pass -b" if (root / OPERATOR_ROOT).is_dir() else ""
        return Health(findings=[finding("smi_missing", f"nvidia-smi is not installed{hint}")] if loaded else [])
    health = _query(command, timeout)
    if health.gpus:
        _add_links(health, command, bus, timeout)
    return health


def _add_unshown(health: Health, bus: pci.Bus, promised: int, expected: int | None) -> None:
    shown = {one["pci_bus_id"] for one in health.gpus}
    unshown = [device for device in bus.gpus if device.pci_bus_id not in shown]
    # Counted, not only matched: a sandbox or WSL gives the driver's GPUs other addresses.
    if len(shown) >= (len(bus.gpus) if expected is None else expected):
        unshown = []
    for device in unshown:
        address = device.pci_bus_id
        health.gpus.append(
            {"pci_bus_id": address, "pci_id": device.pci_id, "name": None, "uuid": None, "memory_mib": None}
        )
        holder = f", and {device.kernel_driver} holds it" if device.kernel_driver not in ("", "nvidia") else ""
        message = f"it is on the PCI bus, but the driver does not show it{holder}"
        health.findings.append(finding("gpu_not_shown", message, address))
    health.findings += _too_few(len(health.gpus), promised if expected is None else expected)


def live(
    bus: pci.Bus,
    timeout: int,
    promised: int = 0,
    expected: int | None = None,
    log: str | None = None,
    root: Path = Path("/"),
) -> Health:
    """`expected` overrides both the bus and `promised`, and `log` stands in for the node's kernel log."""
    if timeout < 1:
        raise FleetError(f"timeout is {timeout}. Give the seconds that nvidia-smi may take, at least 1.")
    health = _ask_driver(root, bus, timeout)
    loaded = loaded_version(root)
    health.driver_version = health.driver_version or loaded or None
    wants_gpus = bool(bus.gpus or promised) if expected is None else expected > 0
    for index, entry in enumerate(health.findings):
        if entry.code == "driver_mismatch":
            message = (
                f"driver {loaded or '?'} is loaded, and its libraries are {health.libraries or 'of another version'}"
            )
            health.findings[index] = entry._replace(message=message)
        elif not wants_gpus and entry.code in ("driver_not_loaded", "smi_no_devices"):
            # A CPU node made from the fleet's GPU image.
            health.findings[index] = entry._replace(severity="info", action="If it should have GPUs, set gpu_count.")
    _add_unshown(health, bus, promised, expected)
    if log is None and (wants_gpus or health.gpus or loaded):
        log = kernel_log.read()
        if log is None:
            health.unseen["kernel_log"] = "this user cannot read the kernel log, so Xid errors were not seen. Pass -b"
    health.findings += kernel_log.judge(log or "")
    return health
