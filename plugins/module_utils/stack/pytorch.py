"""Chooses the PyTorch wheel that has kernels for a node's GPUs and runs on its driver."""

from __future__ import annotations

from ..versions import numbers
from .parts import Situation
from .wanted import is_exact

INDEX = "https://download.pytorch.org/whl"
# These must all come from one build.
FAMILY = ("torch", "torchvision", "torchaudio")
# Each CUDA build: its first and last PyTorch release, and its lowest and highest capability. From PyTorch's RELEASE.md.
_BUILDS = (
    ("11.8", "2.0", "2.7", "5.0", "9.0"),
    ("12.6", "2.6", "2.14", "5.0", "9.0"),
    ("12.8", "2.7", "2.11", "7.5", "12.9"),
    ("13.0", "2.9", "2.15", "7.5", "12.9"),
    ("13.2", "2.12", "2.15", "7.5", "12.9"),
    ("13.4", "2.15", "2.15", "7.5", "12.9"),
)
# The last release with wheels for an old Python.
_LAST_FOR_PYTHON = {"3.8": "2.4", "3.9": "2.8", "3.10": "2.14"}
_LOWEST_ON_ARM = (8, 0)
_FIRST_CUDA_ON_ARM = (12, 4)


def choose(case: Situation, driver_branch: int, python: str = "") -> dict[str, str] | None:
    on_arm = case.node["arch"] == "aarch64"

    def works(cuda: str, lowest: str, highest: str) -> bool:
        floor = max(numbers(lowest), _LOWEST_ON_ARM) if on_arm else numbers(lowest)
        return (
            all(floor <= capability <= numbers(highest) for capability in case.hardware.capabilities)
            and not case.hardware.against_cuda(cuda)
            and case.catalog.runs(driver_branch, cuda)
            and not (on_arm and numbers(cuda) < _FIRST_CUDA_ON_ARM)
        )

    def rank(build: tuple[str, str]) -> tuple[object, ...]:
        cuda, release = map(numbers, build)
        # Extensions compile only with a toolkit of the wheel's own major release.
        matches_host = is_exact(case.wanted.cuda) and numbers(case.wanted.cuda)[0] == cuda[0]
        return matches_host, release, cuda <= numbers(case.catalog.cuda_of(driver_branch)), cuda

    newest = _LAST_FOR_PYTHON.get(python, "99")
    usable = [
        (cuda, min(last, newest, key=numbers))
        for cuda, first, last, lowest, highest in _BUILDS
        if works(cuda, lowest, highest) and numbers(first) <= numbers(newest)
    ]
    if not usable:
        return None
    cuda, release = max(usable, key=rank)
    tag = f"cu{cuda.replace('.', '')}"
    return {"version": release, "tag": tag, "index_url": f"{INDEX}/{tag}", "requirement": f"torch=={release}.*"}
