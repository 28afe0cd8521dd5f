"""Every finding's code, how bad it is, and what to do about it."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

Severity = Literal["info", "warn", "fail"]

_RESET = "Drain the GPU, then reset it with nvidia-smi -r or reboot."
_RESET_OR_RETURN = f"{_RESET} If it comes back, send nvidia-bug-report.sh's output to the vendor."
_RETURN = "Drain the GPU, run NVIDIA's field diagnostics, and have it replaced."
_POWER_CYCLE = "Drain the node and power-cycle it. If it comes back, have the GPU reseated or replaced."
_REINSTALL = "Install nvidia-smi and the libraries from the same release as the driver."
_LOOK = "Run nvidia-smi -q on the node, and read the lines of dmesg that start with NVRM."
_LINKS = "Drain the node, then reset its GPUs or reboot. If it comes back, have the board or bridge checked."

# The actions follow NVIDIA's Xid catalogue and the manuals of nvidia-smi, NVML and DCGM. The severities are ours.
CODES: dict[str, tuple[Severity, str]] = {
    "ecc_uncorrectable": ("fail", _RESET_OR_RETURN),
    "sram_threshold_exceeded": ("fail", _RETURN),
    "memory_unrepairable": ("fail", _RETURN),
    "row_remap_failure": ("fail", _RETURN),
    "row_remap_pending": ("warn", f"Work may go on. When it suits: {_RESET}"),
    "repair_pending": ("warn", f"Work may go on. When it suits: {_RESET}"),
    "page_retirement_pending": ("warn", f"Work may go on. When it suits: {_RESET}"),
    "retired_pages_high": ("warn", "Watch the count, and plan to replace the GPU if it grows."),
    "retired_pages_limit": ("fail", _RETURN),
    "power_brake": ("fail", "Check the node's power supplies, their feeds and the GPU's cables."),
    "hw_thermal_slowdown": ("fail", "Drain the GPU, and check fans, airflow and heat sink."),
    "hw_slowdown": ("fail", "Check the node's power supplies and cooling."),
    "sw_thermal_slowdown": ("warn", "Check fans, airflow and the inlet temperature."),
    "recovery_action": ("fail", "Drain the GPU and do as the driver asks. A reboot covers every case."),
    "fabric_not_ready": ("fail", "Start nvidia-fabricmanager, and read its log if it does not stay up."),
    "fabric_unhealthy": ("fail", f"Read Fabric Manager's log. {_LINKS}"),
    "fabric_degraded": ("warn", f"Read Fabric Manager's log. {_LINKS}"),
    "nvlink_down": ("fail", _LINKS),
    "nvlink_inactive": ("warn", "Compare with what this board or its bridges should have. Reseat the bridges."),
    "gpu_lost": ("fail", _POWER_CYCLE),
    "gpu_unreadable": ("fail", _LOOK),
    "reading_failed": ("warn", _LOOK),
    "gpu_not_shown": ("fail", f"{_LOOK} If this host is meant to see fewer GPUs, set gpufleet_expected_gpus."),
    "gpu_missing": ("fail", "Look for it with lspci -d 10de: and power-cycle the node, or correct the inventory."),
    "xid_application": ("info", "Debug the application. Suspect the GPU only if many programs cause it."),
    "xid_notice": ("info", "Nothing needs doing."),
    "xid_engine": ("warn", "Restart the application. If it comes back, run the smoke test on this GPU."),
    "xid_memory_contained": ("warn", "Restart the application, and reset the GPU when it suits."),
    "xid_memory": ("fail", _RESET_OR_RETURN),
    "xid_hung": ("fail", _RESET_OR_RETURN),
    "xid_bus": ("fail", _POWER_CYCLE),
    "xid_power": ("fail", "Power the node off and check the GPU's power cables."),
    "xid_nvlink": ("fail", _LINKS),
    "xid_nvlink_nonfatal": ("warn", "Work may go on. If it repeats, have the link checked."),
    "xid_recovery": ("fail", "Drain the GPU and do as the line says. A reboot covers every case."),
    "xid_unknown": ("warn", "Look the number up in NVIDIA's Xid catalogue."),
    "sxid_fatal": ("fail", "Drain the node and reboot it. If it comes back, have the board checked."),
    "sxid_nonfatal": ("warn", "Work may go on. If it repeats, have the switch checked."),
    "driver_not_loaded": ("fail", "Load it with modprobe nvidia, or install one with the playbook provision."),
    "driver_mismatch": ("fail", "A reload or reboot is needed: drain the node and reboot it."),
    "smi_missing": ("fail", _REINSTALL),
    "smi_timeout": ("fail", "The driver is probably stuck on a GPU. Read dmesg, then drain the node and reboot it."),
    "smi_output_truncated": ("fail", "Run nvidia-smi -q -x again, and keep all of its output."),
    "smi_output_invalid": ("fail", "Run nvidia-smi -q -x again, and keep its output unchanged."),
    "smi_bad_argument": ("fail", _REINSTALL),
    "smi_not_supported": ("fail", "Install a driver branch that supports this GPU."),
    "smi_no_permission": ("fail", "Let this user open /dev/nvidia*, or run as root with -b."),
    "smi_no_devices": ("fail", _LOOK),
    "smi_power_cables": ("fail", "Power the node off and attach the GPU's power cables."),
    "smi_interrupt": ("fail", _POWER_CYCLE),
    "smi_library_missing": ("fail", _REINSTALL),
    "smi_function_missing": ("fail", _REINSTALL),
    "inforom_corrupt": ("fail", "Reboot. If it stays, ask the vendor to reflash or replace the GPU."),
    "smi_failed": ("fail", _LOOK),
}
_LONGEST_QUOTE = 240


class Finding(NamedTuple):
    # A bus id, or None where the finding is about the whole node.
    gpu: str | None
    code: str
    severity: Severity
    message: str
    action: str


def finding(code: str, message: str, gpu: str | None = None) -> Finding:
    severity, action = CODES[code]
    return Finding(gpu, code, severity, message, action)


def quote(text: str) -> str:
    """Another program's words as one short, printable line."""
    line = " ".join(text[: 4 * _LONGEST_QUOTE].split())
    return "".join(letter if letter.isprintable() else "?" for letter in line[:_LONGEST_QUOTE])


def bus_id(text: str) -> str | None:
    """As sysfs writes it. nvidia-smi pads the domain to 8 digits, and Xid lines leave out the function."""
    match = re.search(r"([0-9a-f]{4,8}):([0-9a-f]{2}):([0-9a-f]{2})(?:\.([0-7]))?", text.lower())
    return f"{int(match[1], 16):04x}:{match[2]}:{match[3]}.{match[4] or 0}" if match else None
