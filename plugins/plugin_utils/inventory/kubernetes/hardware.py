"""A node's physical NVIDIA GPUs, from whichever labels and resources it has."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from ...kubernetes.quantities import whole_number
from ..models import canonical_model, is_other_vendor

Labels = Mapping[str, str]

# Karpenter and EKS Auto Mode know the instance type's GPUs before a driver exists.
_INSTANCE = ("karpenter.k8s.aws/instance-gpu-", "eks.amazonaws.com/instance-gpu-")
_PRODUCTS = (
    "nvidia.com/gpu.product",
    *(f"{prefix}name" for prefix in _INSTANCE),
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
    "alibabacloud.com/gpu-card-model",
)
_PRESENT = (
    "nvidia.com/gpu.present",
    *(f"feature.node.kubernetes.io/pci-{device}.present" for device in ("10de", "0300_10de", "0302_10de")),
)
_REPLICAS = ("nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu")
_SHARING = ("nvidia.com/gpu.sharing-strategy", "cloud.google.com/gke-gpu-sharing-strategy")
_PROFILE = re.compile(r"([1-7])g\.([1-9][0-9]{0,3})gb([.+]me(?!m))?")
_MIG_COUNT = re.compile(r"nvidia\.com/mig-(.+)\.count")
# Near enough to tell which share of the memory a MIG profile takes.
_MEMORY_GB = {"A30": 24, "H100": 80, "H800": 80, "H200": 141, "GH200": 96, "B200": 180, "GB200": 186}
_MEMORY_GB |= {"RTX PRO 6000": 96, "B300": 270, "GB300": 280}


class Gpus(NamedTuple):
    physical: int
    # False where the count is the least that explains what the node shows.
    exact: bool
    product: str | None
    model: str | None
    memory_mib: int | None
    replicas: int
    sharing: str
    # Slices by profile.
    mig: dict[str, int]


def gpus(labels: Labels, capacity: Mapping[str, object]) -> Gpus | None:
    product = _first(labels, _PRODUCTS)
    makers = {labels.get(f"{prefix}manufacturer", "nvidia").lower() for prefix in _INSTANCE}
    foreign = makers != {"nvidia"} or is_other_vendor(product) or product.startswith("tpu")
    if foreign:
        product = ""
    board, sliced, profile = product.removesuffix("-SHARED").partition("-MIG-")
    model = canonical_model(board) if board else None
    replicas = max(1, whole_number(_first(labels, _REPLICAS)))

    # With MIG's `single` strategy, and on GKE, slices are offered as if they were GPUs.
    profile = profile or labels.get("cloud.google.com/gke-gpu-partition-size", "")
    labelled = whole_number(labels.get("nvidia.com/gpu.count"))
    offered = _offered(capacity, "nvidia.com/gpu", replicas)
    if profile:
        mig = {profile: (labelled if sliced else 0) or offered}
        offered = 0
    else:
        mig = _mixed_slices(labels, capacity)
    mig = {name: slices for name, slices in mig.items() if slices}

    count = (
        (0 if sliced else labelled)
        or (0 if foreign else whole_number(_first(labels, (f"{prefix}count" for prefix in _INSTANCE))))
        or whole_number(capacity.get("alibabacloud.com/gpu-count") or capacity.get("aliyun.com/gpu-count"))
    )
    shared = replicas > 1 or product.endswith("-SHARED") or whole_number(capacity.get("nvidia.com/gpu.shared")) > 0
    exact = bool(count or (offered and not mig and (replicas > 1 or not shared)))
    count = count or offered + _boards(mig, board, model)
    if not (count or product or _is_present(labels) or _had_gpus(labels, capacity)):
        return None
    memory = (0 if sliced else whole_number(labels.get("nvidia.com/gpu.memory"))) or whole_number(
        _first(labels, (f"{prefix}memory" for prefix in _INSTANCE))
    )
    sharing = "none" if not shared else "mps" if _first(labels, _SHARING) == "mps" else "time-slicing"
    return Gpus(count or 1, exact, product or None, model, memory or None, replicas, sharing, mig)


def driver_version(labels: Labels) -> str | None:
    parts = [labels.get(f"nvidia.com/cuda.driver.{part}") for part in ("major", "minor", "rev")]
    return labels.get("nvidia.com/cuda.driver-version.full") or ".".join(filter(None, parts)) or None


def _first(labels: Labels, names: Iterable[str]) -> str:
    return next(filter(None, map(labels.get, names)), "")


def _is_present(labels: Labels) -> bool:
    return "true" in map(labels.get, _PRESENT) or labels.get("kubernetes.azure.com/accelerator") == "nvidia"


def _had_gpus(labels: Labels, capacity: Mapping[str, object]) -> bool:
    """A node whose driver has broken still lists the resource, with none to offer."""
    return "nvidia.com/gpu" in capacity and labels.get("nvidia.com/gpu.present") != "false"


def _offered(capacity: Mapping[str, object], resource: str, replicas: int) -> int:
    plain, renamed = whole_number(capacity.get(resource)), whole_number(capacity.get(f"{resource}.shared"))
    if renamed:
        # Without the number of replicas, they may all be one device.
        return plain + (math.ceil(renamed / replicas) if replicas > 1 else 1)
    return math.ceil(plain / replicas)


def _mixed_slices(labels: Labels, capacity: Mapping[str, object]) -> dict[str, int]:
    # Labels and resources can spell one profile differently, so they are never added up.
    if labelled := {match[1]: whole_number(labels[match[0]]) for match in map(_MIG_COUNT.fullmatch, labels) if match}:
        return labelled
    resources = [name.removesuffix(".shared") for name in capacity if name.startswith("nvidia.com/mig-")]
    return {name.removeprefix("nvidia.com/mig-"): _offered(capacity, name, 1) for name in resources}


def _boards(mig: Mapping[str, int], product: str, model: str | None) -> int:
    """The fewest GPUs that hold these slices. Each has at most seven shares of compute and eight of memory."""
    total_gb = (80 if "80gb" in product.lower() else 40) if model in ("A100", "A800") else _MEMORY_GB.get(model or "")
    fewest, compute, memory = 0, Fraction(0), Fraction(0)
    for profile, slices in mig.items():
        if not (match := _PROFILE.match(profile)):
            continue
        in_memory = 2 ** max(0, round(math.log2(total_gb / int(match[2])))) if total_gb else 8
        on_one = 1 if match[3] else min(7 // int(match[1]), in_memory)
        fewest = max(fewest, math.ceil(slices / on_one))
        compute += Fraction(slices * int(match[1]), 7)
        memory += Fraction(slices, in_memory)
    return max(fewest, math.ceil(compute), math.ceil(memory))
