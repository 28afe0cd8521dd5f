"""Decides whether a node keeps its driver, has it mended, or gets another."""

from __future__ import annotations

from ..errors import FleetError
from ..versions import branch, upstream
from . import names
from .driver_search import (
    Candidate,
    is_usable,
    needs_fabric_manager,
    not_on_offer,
    on_offer,
    package_names,
    refuse_the_impossible,
    search,
)
from .parts import Part, Situation
from .shelf import all_at, version_of
from .wanted import AUTO, NONE, accepts, is_exact

OWNER_TITLES = {
    "gpufleet": "gpufleet",
    "distribution": "the distribution's packages",
    "nvidia": "NVIDIA's packages",
    "runfile": "a .run installer",
    "dgx": "DGX OS",
    "cloud_image": "the cloud image",
    "gpu_operator": "the GPU Operator",
}


def _part(case: Situation, candidate: Candidate, why: str) -> Part:
    offers, needed = case.shelf(candidate.source), package_names(case, candidate)
    pins = all_at(offers, candidate.version, lambda name: names.is_driver_package(name) and "pinning" not in name)
    pins.update({name: version_of(offers, name) for name in needed.free if name not in pins})
    packages = {name: pins[name] for name in (*needed.tied, *needed.free, *needed.optional) if name in pins}
    if "nvlsm" in packages:
        packages.update(dict.fromkeys(names.infiniband_tools(case.platform), ""))
    details = {"kernel_modules": candidate.kernel_modules, "action": "install"}
    return Part(candidate.version, why, source=candidate.source, packages=packages, pins=pins, details=details)


def _drift(case: Situation, have: Candidate) -> list[str]:
    wanted = case.wanted
    differences = {
        f"version {wanted.driver}": not accepts(wanted.driver, have.version),
        f"{wanted.kernel_modules} modules": {wanted.kernel_modules, have.kernel_modules} == {"open", "proprietary"},
        f"source {wanted.source}": wanted.source not in (AUTO, have.source),
    }
    return [difference for difference, differs in differences.items() if differs and wanted.driver != NONE]


def _complete(case: Situation, have: Candidate, kept: Part) -> None:
    """Adds what our own driver lacks, such as Fabric Manager. No installed package changes."""
    if lacking := [name for name in not_on_offer(case, have) if name not in case.installed]:
        raise FleetError(f"Driver {have} lacks {', '.join(lacking)}, which is no longer on offer. Replace it.")
    whole, module = _part(case, have, ""), package_names(case, have).tied[0]
    kept.pins = {**whole.pins, **kept.pins}
    kept.packages = {name: kept.pins.get(name, "") for name in (module, *whole.packages)}
    kept.why, kept.details["action"] = "the installed driver is kept, and gets the packages that it lacks", "install"


def _keep(case: Situation, have: Candidate) -> Part:
    driver = case.node["driver"]
    ours = driver.get("owner") == "gpufleet"
    at_version = {name: v for name, v in case.installed.items() if names.is_driver_package(name)}
    part = Part(
        have.version or None,
        "a driver that works is never changed" if driver["state"] == "working" else "it only needs to be loaded",
        source=have.source or None,
        pins={name: version for name, version in at_version.items() if ours or upstream(version) == have.version},
        details={
            "kernel_modules": None if have.kernel_modules == AUTO else have.kernel_modules,
            "action": "keep" if driver["state"] == "working" else "load",
        },
    )
    if driver.get("owner") == "gpu_operator":
        part.why, part.details["action"] = "the GPU Operator owns the driver", "keep"
    elif drift := _drift(case, have):
        part.warnings.append(
            f"drift: driver {have.version} is kept, although the plan wants {' and '.join(drift)}. "
            "Change it with upgrade_driver.yml, which drains first"
        )
    needed = package_names(case, have) if ours and have.version and case.wanted.driver != NONE else None
    if needed and needed.tied[0] in case.installed:
        if any(name not in case.installed for name in (*needed.tied, *needed.free)):
            _complete(case, have, part)
    elif needs_fabric_manager(case) and not case.node.get("fabric_manager", True):
        part.warnings.append(f"CUDA needs Fabric Manager on this host. Install the one for driver {have.version}")
    return part


def _same_again(case: Situation, have: Candidate, module_package: str) -> Candidate | None:
    """A missing module or an install that was cut short is mended with the packages that the node has."""
    offered = on_offer(case, have.source) if have.version and have.source and not _drift(case, have) else ()
    same = (c for c in offered if c.version == have.version and package_names(case, c).tied[0] == module_package)
    return next((candidate for candidate in same if is_usable(case, candidate)), None)


def _decide(case: Situation) -> Part:
    driver = case.node.get("driver") or {"state": "absent"}
    state, owner = driver["state"], driver.get("owner", "unknown")
    version = driver.get("loaded") if state == "working" else driver.get("installed") or driver.get("loaded")
    have = Candidate(driver.get("source") or "", version or "", driver.get("kernel_modules") or AUTO)
    ours, wanted = owner == "gpufleet", case.wanted
    if owner == "gpu_operator":
        return _keep(case, have)
    if wanted.driver == NONE:
        return _keep(case, have) if have.version else Part(None, "the driver is left alone")
    refuse_the_impossible(case)
    if wanted.replace and owner == "dgx":
        raise FleetError("DGX OS owns this driver. Upgrade it with DGX OS, and leave nvidia_driver_migrate false.")
    if not wanted.replace and (state == "working" or (have.version and not ours)):
        return _keep(case, have)
    settled = ours and have.version and not _drift(case, have) and not case.was_cut_short("driver")
    if settled and (not wanted.replace or is_exact(wanted.driver)):
        return _keep(case, have)
    packaged, module_package = have._replace(version=driver.get("packaged") or ""), driver.get("module_package", "")
    if not wanted.replace and (same := _same_again(case, packaged, module_package)):
        return _part(case, same, "these packages are there, and their module is missing or unfinished")
    if (state == "no_module" or module_package) and not ours and not wanted.replace:
        raise FleetError(
            f"The running kernel has no module of the driver from {OWNER_TITLES.get(owner, 'elsewhere')}. "
            "Reinstall it for this kernel, or replace it by running provision.yml with nvidia_driver_migrate=true."
        )
    chosen, why = search(case)
    return _keep(case, have) if settled and chosen == have else _part(case, chosen, why)


def choose(case: Situation) -> Part:
    part = _decide(case)
    driver = case.node.get("driver") or {}
    owner = OWNER_TITLES.get(driver.get("owner", ""))
    part.have = driver.get("message", "none") + (f", from {owner}" if owner else "")
    part.details.update(
        fabric_manager=needs_fabric_manager(case),
        imex=case.hardware.has("rack"),
        subnet_manager=needs_fabric_manager(case) and case.hardware.has("fabric"),
    )
    part.warnings += [
        f"{gpu} is newer than gpufleet's tables, so it is taken to need the newest driver, open modules and CUDA 13. "
        "Describe it in gpufleet_catalog to override that"
        for gpu in case.hardware.gpus
        if not gpu.known
    ]
    if part.version and case.catalog.is_past_its_end(branch(part.version)):
        part.warnings.append(f"driver branch {branch(part.version)} is past its end of life: it gets no security fixes")
    return part
