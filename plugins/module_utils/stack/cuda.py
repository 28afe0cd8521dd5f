"""Chooses a node's CUDA toolkits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import FleetError
from ..versions import branch, minor, newest, numbers, satisfies, upstream
from . import names, releases
from .driver_search import too_old_for
from .parts import Part, Situation
from .wanted import NONE, is_exact


class Toolkit(NamedTuple):
    # With its update, where that is known.
    version: str
    source: str = ""
    package: str = ""
    package_version: str = ""

    @property
    def release(self) -> str:
        return minor(self.version)


def refuse_the_impossible(case: Situation) -> None:
    for cuda in filter(is_exact, (case.wanted.cuda, *case.wanted.cuda_extra)):
        if reason := case.hardware.against_cuda(cuda):
            raise FleetError(f"CUDA {cuda} does not support {reason}.")
        if case.catalog.lowest_branch_for(cuda) is None:
            raise FleetError(
                f"CUDA {cuda} is not in gpufleet's tables, which reach from 10.2 to "
                f"{max(case.catalog.toolkits, key=numbers)}. Choose one of those, or add it to gpufleet_catalog."
            )


def sources(case: Situation, driver: Part) -> list[str]:
    """Debian's toolkit needs Debian's driver libraries, and a host that takes Amazon's driver may have no other."""
    # Debian's legacy driver has libraries of other names, so its toolkit would bring a second driver's.
    is_legacy = bool(driver.version and branch(driver.version) == 470)
    if driver.source != "distribution" or case.platform.family not in ("debian", "amazon") or is_legacy:
        return ["nvidia"]
    return ["distribution", "nvidia"] if case.platform.family == "amazon" else ["nvidia", "distribution"]


def _present(case: Situation) -> list[Toolkit]:
    found = []
    for release in [] if case.was_cut_short("cuda") else case.node.get("cuda", []):
        debians = minor(case.installed.get(names.DEBIAN_CUDA, "")) == release
        package = names.DEBIAN_CUDA if debians else names.cuda_toolkit(release)
        found.append(Toolkit(upstream(case.installed.get(package, release)), "", package))
    return found


def _offered(case: Situation, source: str) -> Iterator[Toolkit]:
    for name, versions in case.shelf(source).items():
        is_debians = (name, source) == (names.DEBIAN_CUDA, "distribution")
        # An older update's parts would each come at their newest. Only a lock file can hold them all.
        if versions and (is_debians or re.fullmatch(r"cuda-toolkit-\d+-\d+", name)):
            yield Toolkit(upstream(newest(versions)), source, name, newest(versions))


def _fits(case: Situation, release: str, driver_branch: int) -> bool:
    return not case.hardware.against_cuda(release) and case.catalog.runs(driver_branch, release)


def _is_native(case: Situation, release: str, driver_branch: int) -> bool:
    return numbers(release) <= numbers(case.catalog.cuda_of(driver_branch))


def _best(case: Situation, toolkits: list[Toolkit], driver_branch: int) -> Toolkit | None:
    """The newest that the driver came with, or else the one closest to it."""
    native = [toolkit for toolkit in toolkits if _is_native(case, toolkit.release, driver_branch)]
    closest = min((numbers(toolkit.release) for toolkit in toolkits), default=())
    pool = native or [toolkit for toolkit in toolkits if numbers(toolkit.release) == closest]
    return max(pool, key=lambda toolkit: numbers(toolkit.version), default=None)


def _find(case: Situation, request: str, driver: Part, driver_branch: int) -> Toolkit | None:
    def usable(toolkits: list[Toolkit]) -> list[Toolkit]:
        asked = [toolkit for toolkit in toolkits if not is_exact(request) or satisfies(toolkit.version, request)]
        return [toolkit for toolkit in asked if _fits(case, toolkit.release, driver_branch)]

    present = usable(_present(case))
    recorded = case.node.get("records", {}).get("cuda", {}).get("version")
    if present or request == NONE:
        return next((t for t in present if t.release == recorded), None) or _best(case, present, driver_branch)
    offered: list[Toolkit] = []
    for source in sources(case, driver):
        offered += usable(list(_offered(case, source)))
        if any(is_exact(request) or _is_native(case, toolkit.release, driver_branch) for toolkit in offered):
            break
    return _best(case, offered, driver_branch)


def _require(case: Situation, request: str, driver: Part, driver_branch: int) -> Toolkit:
    if not case.catalog.runs(driver_branch, request):
        fix = "change the driver with upgrade_driver.yml first"
        raise FleetError(too_old_for(case, driver.version or str(driver_branch), request, fix))
    if toolkit := _find(case, request, driver, driver_branch):
        return toolkit
    offered = {toolkit.version for source in sources(case, driver) for toolkit in _offered(case, source)}
    fitting = sorted((version for version in offered if _fits(case, minor(version), driver_branch)), key=numbers)
    fix = f"Choose from: {', '.join(fitting)}." if fitting else "Set cuda_enabled to false, and use wheels or images."
    raise FleetError(f"CUDA {request} is not on offer for {case.node['os']}. {fix}{case.lock_hint}")


def _add(case: Situation, part: Part, toolkit: Toolkit) -> None:
    versions = case.shelf(toolkit.source) if toolkit.source else {n: [v] for n, v in case.installed.items()}
    if toolkit.package != names.DEBIAN_CUDA:
        own = re.compile(rf"(?!.*(compat|runtime|demo))\w.*-{toolkit.release.replace('.', '-')}($|-)")
        part.pins.update({name: newest(found) for name, found in versions.items() if found and own.match(name)})
    if toolkit.source:
        part.source = part.source or toolkit.source
        part.details["sources"].append(toolkit.source)
        part.packages[toolkit.package] = part.pins[toolkit.package] = toolkit.package_version


def ideal(case: Situation, driver_branch: int) -> str | None:
    """The release to build for, whether or not a source has it."""
    fitting = [Toolkit(release) for release in case.catalog.toolkits if _fits(case, release, driver_branch)]
    best = _best(case, fitting, driver_branch)
    return best.release if best else None


def branch_of(case: Situation, driver: Part) -> int:
    """Where the node has no driver and gets none, the one that it would get."""
    last = [gpu.last_branch for gpu in case.hardware.gpus if gpu.last_branch]
    return branch(driver.version) if driver.version else min([releases.PREFERRED_BRANCH, *last])


def choose(case: Situation, driver: Part) -> Part:
    request, driver_branch = case.wanted.cuda, branch_of(case, driver)
    main = (_require if is_exact(request) else _find)(case, request, driver, driver_branch)
    present = ", ".join(toolkit.release for toolkit in _present(case))
    part = Part(main.release if main else ideal(case, driver_branch), "", present or "none", details={"sources": []})
    if request == NONE:
        part.why = "host CUDA is switched off"
        return part
    if part.version is None:
        raise FleetError(
            f"No CUDA release supports its {case.hardware} on driver {driver_branch}. "
            "Move a GPU to another host, or set cuda_enabled to false."
        )
    if main is None:
        part.why = f"no source has a toolkit for its {case.hardware} and driver {driver_branch}"
        part.warnings.append(f"{part.why}, so none is installed. Use wheels or images, and set cuda_enabled to false")
        return part
    if is_exact(request):
        part.why = f"version {request} is asked for"
    else:
        origin = "on offer" if main.source else "installed"
        part.why = f"it is the best {origin} for its {case.hardware} and driver {driver_branch}"
    part.details["home"] = "/usr" if main.package == names.DEBIAN_CUDA else f"/usr/local/cuda-{main.release}"
    extras = [_require(case, extra, driver, driver_branch) for extra in case.wanted.cuda_extra]
    for toolkit in dict.fromkeys([*extras, main]):
        _add(case, part, toolkit)
        if not _is_native(case, toolkit.release, driver_branch):
            part.warnings.append(
                f"CUDA {toolkit.release} is newer than driver {driver_branch}: its programs run, unless they need "
                "their PTX compiled at run time"
            )
    return part
