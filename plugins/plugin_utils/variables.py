"""Finds mistakes in variables that Ansible itself lets through."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import yaml

from .parsed import LOADER

# Resolved, because a clone is a collection through links.
COLLECTION = Path(__file__).resolve().parents[2]
_OURS = "gpufleet_"
# The inventory plugins set these, which resemble variables of the roles.
_DISCOVERED = ("kubernetes_driver_version", "kubernetes_os_image", "slurm_partitions")


def known_names() -> set[str]:
    """Every variable in the argument specs of roles and playbooks."""
    paths = (*COLLECTION.glob("roles/*/meta/argument_specs.yml"), *COLLECTION.glob("playbooks/*.meta.yml"))
    specs = (yaml.load(path.read_bytes(), LOADER)["argument_specs"] for path in paths)
    return {name for spec in specs for entry in spec.values() for name in entry.get("options", {})}


def is_from_awx(name: str, names: Collection[str]) -> bool:
    """AWX tells a job about itself in variables, each with two prefixes."""
    prefix, _, rest = name.partition("_")
    return prefix in ("awx", "tower") and f"awx_{rest}" in names and f"tower_{rest}" in names


def problems(names: Iterable[str], value_of: Callable[[str], object], known: Collection[str]) -> Iterator[str]:
    for name in sorted(names):
        if name.startswith(_OURS) and name not in known:
            close = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
            ours = ", ".join(sorted(option for option in known if option.startswith(_OURS)))
            fix = f"Did you mean {close[0]}?" if close else f"Remove it, or use one of: {ours}."
            yield f"{name} is not a gpufleet variable. {fix}"
        elif name in known and name.endswith("_version") and isinstance(value := value_of(name), float):
            yield (
                f"{name} is the number {value}, not text, so a trailing zero would be lost. Put it in quotes, exactly "
                f"""as meant: {name}: "X.Y" in YAML, or {name}="'X.Y'" on a host's line of an INI inventory."""
            )


def unknown(names: Collection[str], known: Collection[str]) -> Iterator[str]:
    """Without those of Ansible, AWX and the inventory plugins, and those that `problems` refuses."""
    for name in sorted(names):
        if not (name in known or name.startswith(("ansible_", "_", _OURS, *_DISCOVERED)) or is_from_awx(name, names)):
            yield name


def ignored(name: str, advice: str) -> str:
    return f"{name} is not a gpufleet variable, and is ignored. {advice}"


def near_misses(names: Collection[str], known: Collection[str]) -> Iterator[str]:
    """Only a warning, because other people's roles use prefixes such as docker_ too."""
    for name in unknown(names, known):
        for close in difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.85):
            yield ignored(name, f"Did you mean {close}?")
