"""Finds the driver on offer that suits a node, or says why none does."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..errors import FleetError
from ..versions import branch, numbers, upstream
from . import names, releases
from .parts import SOURCE_TITLES, Situation
from .shelf import version_of
from .wanted import AUTO, accepts, is_exact

_CHOICES_SHOWN = 6


class Candidate(NamedTuple):
    source: str
    version: str
    kernel_modules: str

    def __str__(self) -> str:
        return f"{self.version} ({self.kernel_modules}, from {SOURCE_TITLES[self.source]})"


def needs_fabric_manager(case: Situation) -> bool:
    asked = case.wanted.fabric_manager
    return case.hardware.has_switches if asked == AUTO else asked == "true"


def package_names(case: Situation, candidate: Candidate) -> names.Names:
    where = (case.platform, candidate.source, branch(candidate.version))
    found = names.driver(*where, candidate.kernel_modules)
    if needs_fabric_manager(case):
        found = found.plus(names.fabric_manager(*where))
        if case.hardware.has("fabric"):
            found = found.plus(names.subnet_manager(*where))
    return found.plus(names.imex(*where)) if case.hardware.has("rack") else found


def _kinds(number: int) -> list[str]:
    """The kinds of module that a branch has, the better one first."""
    kinds = ["open", "proprietary"] if number >= releases.OPEN_BY_DEFAULT_FROM else ["proprietary", "open"]
    exists = {"open": number >= releases.FIRST_OPEN_BRANCH, "proprietary": number <= releases.LAST_PROPRIETARY_BRANCH}
    return [kind for kind in kinds if exists[kind]]


def on_offer(case: Situation, source: str) -> Iterator[Candidate]:
    offers = case.shelf(source)
    built = (version for name in offers if names.is_module_package(name) for version in offers[name])
    for version in sorted({upstream(v) for v in built if names.is_driver_version(v)}, key=numbers, reverse=True):
        for kind in _kinds(branch(version)):
            core = names.driver(case.platform, source, branch(version), kind)
            if all(version_of(offers, name, version) for name in core.tied):
                yield Candidate(source, version, kind)


def not_on_offer(case: Situation, candidate: Candidate) -> list[str]:
    offers, needed = case.shelf(candidate.source), package_names(case, candidate)
    tied = [name for name in needed.tied if not version_of(offers, name, candidate.version)]
    return tied + [name for name in needed.free if not version_of(offers, name)]


def _toolkits(case: Situation) -> list[str]:
    return [cuda for cuda in (case.wanted.cuda, *case.wanted.cuda_extra) if is_exact(cuda)]


def _runs_here(case: Situation, candidate: Candidate) -> bool:
    hardware = case.hardware
    return not hardware.against_driver(candidate.version) and not hardware.against_modules(candidate.kernel_modules)


def _is_asked_for(case: Situation, candidate: Candidate) -> bool:
    return (
        accepts(case.wanted.driver, candidate.version)
        and case.wanted.kernel_modules in (AUTO, candidate.kernel_modules)
        and all(case.catalog.runs(branch(candidate.version), cuda) for cuda in _toolkits(case))
    )


def is_usable(case: Situation, candidate: Candidate) -> bool:
    return _runs_here(case, candidate) and _is_asked_for(case, candidate) and not not_on_offer(case, candidate)


def refuse_the_impossible(case: Situation) -> None:
    """Conflicts that no repository could mend."""
    hardware, wanted = case.hardware, case.wanted
    if (old := hardware.against_modules("open")) and (new := hardware.against_modules("proprietary")):
        raise FleetError(
            f"No driver runs both its {old}, which needs the proprietary modules, and its {new}, which needs the open "
            "ones. Move one of them to another host."
        )
    if wanted.kernel_modules != AUTO and (gpu := hardware.against_modules(wanted.kernel_modules)):
        raise FleetError(
            f"The {wanted.kernel_modules} kernel modules do not support its {gpu}. "
            f"Set nvidia_driver_kernel_modules to {gpu.kernel_modules[0]} or auto for this host."
        )
    last = min(filter(None, (gpu.last_branch for gpu in hardware.gpus)), default=None)
    if last and (reason := hardware.against_driver(str(last))):
        raise FleetError(
            f"No driver runs both {hardware}: branch {last} is too old for {reason}. Move one of them to another host."
        )
    if not is_exact(wanted.driver):
        return
    if reason := hardware.against_driver(wanted.driver):
        raise FleetError(f"Driver {wanted.driver} does not support {reason}. Change nvidia_driver_version for it.")
    if wanted.kernel_modules not in (AUTO, *_kinds(branch(wanted.driver))):
        raise FleetError(
            f"Driver {wanted.driver} has no {wanted.kernel_modules} kernel modules. Set nvidia_driver_kernel_modules "
            f'to auto, or nvidia_driver_version to "{releases.PREFERRED_BRANCH}".'
        )
    for cuda in _toolkits(case):
        if not case.catalog.runs(branch(wanted.driver), cuda):
            raise FleetError(too_old_for(case, wanted.driver, cuda, "raise nvidia_driver_version"))


def too_old_for(case: Situation, driver: str, cuda: str, other_fix: str) -> str:
    return (
        f"CUDA {cuda} needs driver {case.catalog.lowest_branch_for(cuda)} or later, not {driver}. "
        f'Set cuda_version to "{case.catalog.cuda_of(branch(driver))}", or {other_fix}.'
    )


def _no_match(case: Situation) -> FleetError:
    wanted = case.wanted
    offered = [candidate for source in SOURCE_TITLES for candidate in on_offer(case, source)]
    fitting = [candidate for candidate in offered if _runs_here(case, candidate)]
    if not fitting:
        limit = next(filter(None, (case.hardware.against_driver(candidate.version) for candidate in offered)), "")
        return FleetError(
            f"No driver on offer for {case.node['os']} supports {limit or f'its {case.hardware}'}. Use another mirror "
            f"or system, or install a driver yourself: gpufleet keeps one that works.{case.lock_hint}"
        )
    matching = [c for c in fitting if _is_asked_for(case, c) and wanted.source in (AUTO, c.source)]
    complete = [candidate for candidate in fitting if not not_on_offer(case, candidate)]
    if matching:
        problem = (
            f"Driver {matching[0]} lacks {', '.join(not_on_offer(case, matching[0]))}, which this host needs. "
            "If its NVSwitches are managed elsewhere, set nvidia_driver_fabric_manager to false."
        )
    else:
        cuda = "".join(f", CUDA {cuda}" for cuda in _toolkits(case))
        problem = (
            f"No driver on offer for its {case.hardware} matches nvidia_driver_version {wanted.driver}, "
            f"nvidia_driver_source {wanted.source}, nvidia_driver_kernel_modules {wanted.kernel_modules}{cuda}."
        )
    target = branch(wanted.driver) if is_exact(wanted.driver) else releases.PREFERRED_BRANCH
    one_of_each: dict[tuple[str, str], Candidate] = {}
    for candidate in complete:
        one_of_each.setdefault((candidate.source, candidate.version), candidate)
    nearest = sorted(one_of_each.values(), key=lambda candidate: abs(branch(candidate.version) - target))
    choices = f" The nearest that fit: {'; '.join(map(str, nearest[:_CHOICES_SHOWN]))}." if nearest else ""
    return FleetError(f"{problem}{choices}{case.lock_hint}")


def search(case: Situation) -> tuple[Candidate, str]:
    known = all(gpu.known for gpu in case.hardware.gpus)
    asked = is_exact(case.wanted.driver)
    usable: list[Candidate] = []
    for source in SOURCE_TITLES if case.wanted.source == AUTO else [case.wanted.source]:
        usable += [candidate for candidate in on_offer(case, source) if is_usable(case, candidate)]
        # Returning early spares a look at the next source.
        for candidate in usable:
            if asked:
                return candidate, f"version {case.wanted.driver} is asked for"
            if known and branch(candidate.version) == releases.PREFERRED_BRANCH:
                return candidate, f"the long-term branch {releases.PREFERRED_BRANCH} supports its {case.hardware}"
    if not usable:
        raise _no_match(case)
    best = max(usable, key=lambda candidate: numbers(candidate.version))
    return best, f"it is the newest on offer that supports its {case.hardware}"
