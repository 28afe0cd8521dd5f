"""Which PyTorch this node gets, and the proof that it computes there."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ... import commands
from ...checks import check
from ...driver.state import loaded_version
from ...errors import FleetError
from ...node import pci
from ...stack import plan, pytorch
from ...stack.pytorch import FAMILY
from ..job import Software

_PROOF = """
import torch
print(torch.__version__, flush=True)
ones = torch.ones(64, 64, device="cuda")
total = float((ones @ ones).sum())
if total != 64**3:
    raise SystemExit(f"a product of ones summed to {total}")
"""


class Wheel(NamedTuple):
    tag: str
    # Empty where the user's own requirement stands.
    requirement: str = ""


def project(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0].lower()


def for_node(node: Mapping[str, object], driver: str, python: str, loaded: str, catalog: object) -> Wheel:
    """`loaded` is LOADEDMODULES. Extensions compile only with a toolkit of the wheel's own major release."""
    toolkit = re.search(r"(?i)(?:^|[:/])cuda/(1\d\.\d)", loaded)
    wanted = {"driver": driver, "cuda": toolkit[1] if toolkit else "auto", "catalog": catalog}
    # A wheel does not depend on the distribution, and the planner knows only those that it installs on.
    wheel = plan.pytorch_wheel({"os": "rocky-9", **node}, wanted, python)
    if not wheel:
        raise FleetError(
            f"No PyTorch wheel that gpufleet knows fits this node's GPU, driver {driver} and Python {python}. "
            "Name a build in slurm_job_torch_build, such as cu116, or load a newer Python."
        )
    return Wheel(wheel["tag"], wheel["requirement"])


def choose(software: Software, python: str, gpus: int) -> Wheel | None:
    """None leaves PyTorch to the ordinary sources."""
    build, packages = software.torch_build, software.pip_packages
    family = [each for each in packages if project(each) in FAMILY]
    has_own_index = any(re.search(r"/(cu\d+|cpu)/?$", url) for url in (software.index_url, *software.extra_index_urls))
    if not family or build == "none":
        return None
    if build != "auto":
        return Wheel(build)
    # A version of the user's may not exist in the build that we would choose.
    if has_own_index or not gpus or any(each not in FAMILY for each in family):
        return None
    node = {"arch": platform.machine(), "pci_ids": [gpu.pci_id for gpu in pci.scan(Path("/")).gpus]}
    driver = loaded_version(Path("/"))
    if not (driver and node["pci_ids"]):
        raise FleetError("This node does not show its GPU or driver. Set slurm_job_torch_build, such as to cu126.")
    return for_node(node, driver, python, os.environ.get("LOADEDMODULES", ""), software.catalog)


def index_url(software: Software, wheel: Wheel) -> str:
    return f"{(software.torch_mirror or pytorch.INDEX).rstrip('/')}/{wheel.tag}"


def staged(wheel: Wheel, files: Iterable[str], packages: Sequence[str]) -> list[str]:
    """A wheelhouse may hold builds for several kinds of node, and a resolver would take the highest."""
    names = list(files)
    pins = []
    for name in {"torch"} | {project(each) for each in packages} & set(FAMILY):
        versions = {found[1] for file in names if (found := re.match(rf"{name}-([\d.]+\+\w+)-", file))}
        others = [version for version in versions if not version.endswith(f"+{wheel.tag}")]
        if len(others) < len(versions):
            pins += [f"{name}!={version}" for version in others]
    return sorted(pins)


def prove(python: Path) -> dict[str, str]:
    outcome = commands.attempt([python, "-c", _PROOF], timeout=900)
    version = f"PyTorch {outcome.out.strip()}".strip()
    if outcome.code:
        raise FleetError(
            f"{version} does not compute on this node's GPU:\n{outcome.tail(6)}\nList torch with no version in "
            "slurm_job_pip_packages, so that gpufleet chooses the build, or set slurm_job_torch_build."
        )
    return check("pytorch", "pass", f"{version} computed a checked product on the GPU")
