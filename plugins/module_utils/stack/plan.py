"""Solves a node's driver, CUDA and libraries together. Nothing here touches the node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ..checks import plan_step
from ..errors import FleetError
from ..versions import branch
from . import cuda, driver, libraries, pytorch, shelf
from . import wanted as wishes
from .catalog import Catalog
from .hardware import hardware_of
from .parts import SOURCE_TITLES, Part, Situation
from .platforms import ARCHITECTURES, platform_of

PARTS = ("driver", "cuda", "cudnn", "nccl", "container_toolkit")


def _situation(node: Mapping[str, Any], given: Mapping[str, Any], offers: shelf.Shelf | None) -> Situation:
    if not isinstance(node, Mapping) or any(key not in node for key in ("os", "arch", "pci_ids")):
        raise FleetError(f"A node needs os, arch and pci_ids, as gpu_facts returns them. This is {node!r:.200}.")
    if not isinstance(given, Mapping) or not all(isinstance(given.get(k) or {}, Mapping) for k in ("catalog", "lock")):
        raise FleetError(f'What is wanted must be a mapping, such as {{"driver": "580"}}. This is {given!r:.200}.')
    if node["arch"] not in ARCHITECTURES:
        raise FleetError(f"The architecture {node['arch']} is not supported. Use {' or '.join(ARCHITECTURES)}.")
    platform, wanted, catalog = platform_of(node["os"]), wishes.parse(given), Catalog(given.get("catalog") or {})
    look = shelf.locked(offers or shelf.Estimate(platform, catalog, wanted), wanted.locked)
    return Situation(node, platform, hardware_of(node, catalog), wanted, catalog, look)


def _parts(case: Situation) -> dict[str, Part]:
    if not case.hardware.gpus:
        return {name: Part(None, "no NVIDIA GPU is on the PCI bus") for name in PARTS}
    cuda.refuse_the_impossible(case)
    parts = {"driver": driver.choose(case)}
    parts["cuda"] = cuda.choose(case, parts["driver"])
    sources = cuda.sources(case, parts["driver"])
    for name, choose in (("cudnn", libraries.cudnn), ("nccl", libraries.nccl)):
        release = parts["cuda"].version
        parts[name] = choose(case, release, sources) if release else Part(None, "no CUDA release fits this host")
    return {**parts, "container_toolkit": libraries.container_toolkit(case)}


def _want(part: Part) -> str:
    if not part.packages:
        return "load the installed driver" if part.details.get("action") == "load" else "no change"
    extras = [
        f"{part.details['kernel_modules']} modules" if "kernel_modules" in part.details else "",
        "Fabric Manager" if part.details.get("fabric_manager") else "",
        "IMEX" if part.details.get("imex") else "",
        *(name for name in part.packages if name.startswith("cuda-toolkit") and len(part.packages) > 1),
    ]
    origin = SOURCE_TITLES.get(part.source or "", "NVIDIA's repository")
    return ", ".join([str(part.version), *filter(None, extras), f"from {origin}"])


def _lock_entry(case: Situation, parts: Mapping[str, Part]) -> dict[str, Any]:
    managed = {name: part for name, part in parts.items() if getattr(case.wanted, name) != wishes.NONE}
    entry: dict[str, Any] = {name: part.version for name, part in managed.items()}
    if "cuda" in managed and "home" not in managed["cuda"].details:
        entry["cuda"] = None
    if "driver" in managed:
        entry.update(source=managed["driver"].source, kernel_modules=managed["driver"].details.get("kernel_modules"))
    pins = {name: version for part in managed.values() for name, version in part.pins.items()}
    return {**entry, "packages": dict(sorted(pins.items()))}


def pytorch_wheel(node: Mapping[str, Any], given: Mapping[str, Any], python: str) -> dict[str, str] | None:
    """The plan's `pytorch`, for this Python, on a node that keeps the driver which `given` names."""
    case = _situation(node, given, None)
    return pytorch.choose(case, branch(case.wanted.driver), python)


def stack_plan(node: Mapping[str, Any], given: Mapping[str, Any], offers: shelf.Shelf | None = None) -> dict[str, Any]:
    """Without `offers`, the tables say what the repositories hold."""
    case = _situation(node, given, offers)
    parts = _parts(case)
    chosen, gpus = parts["driver"], case.hardware.gpus
    wheel = pytorch.choose(case, cuda.branch_of(case, chosen)) if gpus else None
    shown = {name: part for name, part in parts.items() if gpus or name == "driver"}
    steps = [plan_step(name, part.have, _want(part), part.why) for name, part in shown.items()]
    if gpus:
        advice = f"pip install '{wheel['requirement']}' --index-url {wheel['index_url']}" if wheel else "none"
        why = f"{'this' if wheel else 'no current'} wheel has kernels for its {case.hardware} and runs on its driver"
        steps.append(plan_step("pytorch", "not looked for", f"{advice} (advice only)", why))
    warnings = [warning for part in parts.values() for warning in part.warnings]
    return {
        "driver_branch": str(branch(chosen.version)) if chosen.version else None,
        "driver_version": chosen.version,
        "source": chosen.source,
        "kernel_modules": chosen.details.get("kernel_modules"),
        "fabric_manager": chosen.details.get("fabric_manager", False),
        "imex": chosen.details.get("imex", False),
        "cuda": None if case.wanted.cuda == wishes.NONE else parts["cuda"].version,
        **{name: parts[name].version for name in ("cudnn", "nccl", "container_toolkit")},
        "pytorch": wheel,
        "packages": [name for part in parts.values() for name in part.packages],
        "reasons": [*(f"{step['part']}: {step['want']}: {step['why']}" for step in steps), *warnings],
        "warnings": warnings,
        "steps": steps,
        "parts": {name: asdict(part) for name, part in parts.items()},
        "lock": _lock_entry(case, parts),
    }
