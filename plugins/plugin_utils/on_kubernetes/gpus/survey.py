"""Decides who makes the cluster's GPUs usable: our GPU Operator, or something that is already there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ....module_utils.checks import some
from ....module_utils.errors import FleetError
from ...parsed import dig
from .. import releases
from ..api import CLUSTER_POLICIES
from ..nodes import Node
from ..session import Session
from . import drivers, gpu_operator, jobs
from .gpu_operator import GpuOperator

_OWNERS = {
    drivers.OPERATOR: "the GPU Operator's",
    drivers.HOST: "the host's",
    drivers.NOBODY: "none yet",
    drivers.UNKNOWN: "not known",
}


class Survey(NamedTuple):
    # The driver's owner on each node that has a GPU.
    owners: dict[str, str]
    operator: GpuOperator | None


def owner_now(run: Session, nodes: Sequence[Node]) -> dict[str, str]:
    has_driver = any(dig(policy, "spec", "driver", "enabled") for policy in run.api.items(CLUSTER_POLICIES))
    return drivers.known_owners(nodes, has_driver)


def take(run: Session, settings: gpu_operator.Settings, job: jobs.Settings, nodes: Sequence[Node]) -> Survey:
    policy = next(iter(run.api.items(CLUSTER_POLICIES)), {})
    owners = owner_now(run, nodes)
    is_ours = settings.wanted is not False and releases.is_ours(
        releases.status_of(run, settings.namespace, gpu_operator.RELEASE)
    )
    is_served = any(node.offered_gpus for node in nodes)
    unknown, why_not = drivers.unknown_nodes(nodes, owners), ""
    if settings.wanted is False:
        why_not = "kubernetes_gpu_operator is false"
    elif settings.wanted is None and not is_ours and policy:
        why_not = f"the cluster has a GPU Operator of its own ({releases.owner(policy) or 'not from Helm'})"
    elif settings.wanted is None and not is_ours and is_served:
        why_not = "a device plugin already offers the GPUs"
    elif unknown and settings.driver is None:
        if run.outcome.check_mode:
            run.outcome.note("driver", "skip", f"check mode starts no Job to look at {some(unknown, 8)}")
        else:
            owners |= drivers.look(run, job, unknown)
            unknown = []
    if not (why_not or owners or unknown or is_ours or settings.wanted):
        why_not = "no node has an NVIDIA GPU"
    _note_owners(run, owners)
    if not why_not:
        if is_served and not policy and dig(settings.values, "devicePlugin", "enabled") is not False:
            fix = "Remove it, or set devicePlugin.enabled to false in kubernetes_gpu_operator_values."
            run.outcome.note("device_plugin", "warn", f"Another device plugin already offers GPUs. {fix}")
        return Survey(owners, GpuOperator(run, settings, nodes, owners, policy))
    if settings.driver_version:
        raise FleetError(
            f"kubernetes_gpu_operator_driver_version is {settings.driver_version}, but this run manages no GPU "
            f"Operator: {why_not}. Unset it, or set kubernetes_gpu_operator: true."
        )
    run.outcome.note("gpu_operator", "skip", f"left out, as {why_not}")
    return Survey(owners, None)


def _note_owners(run: Session, owners: dict[str, str]) -> None:
    names = defaultdict(list)
    for name, owner in sorted(owners.items()):
        names[_OWNERS[owner]].append(name)
    if names:
        message = "; ".join(f"{owner} on {some(nodes, 8)}" for owner, nodes in names.items())
        run.outcome.note("driver", "skip" if drivers.UNKNOWN in owners.values() else "pass", message)
