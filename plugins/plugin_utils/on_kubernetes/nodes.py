"""The cluster's nodes: their GPUs, which pods they admit, and what their pods have taken."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from ..inventory.kubernetes import hardware
from ..kubernetes.budgets import selects
from ..kubernetes.client import Object
from ..kubernetes.pods import is_ready
from ..parsed import dig
from .api import NODES, PODS, Api

GPU = "nvidia.com/gpu"
Amounts = dict[str, Decimal]
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName!="
# Kubernetes sets these while a node is down, cordoned or short of something.
_PASSING_TAINTS = "node.kubernetes.io/"


class Tenant(NamedTuple):
    """A pod on a node."""

    namespace: str
    labels: Mapping[str, str]
    requests: Amounts
    is_driver: bool


@dataclass(frozen=True)
class Node:
    name: str
    labels: Mapping[str, str]
    taints: list[Object]
    is_ready: bool
    is_cordoned: bool
    addresses: Mapping[str, str]
    capacity: Amounts
    allocatable: Amounts
    gpus: hardware.Gpus | None
    tenants: list[Tenant]

    @property
    def is_open(self) -> bool:
        return self.is_ready and not self.is_cordoned

    @property
    def gpu_resource(self) -> str:
        """What a pod asks for to get a GPU here; empty if no device plugin has spoken. Whole GPUs come first."""
        names = [name for name, count in self.capacity.items() if count and name.startswith((GPU, "nvidia.com/mig-"))]
        return min(names, default="")

    @property
    def offered_gpus(self) -> int:
        return int(self.allocatable.get(self.gpu_resource, 0))

    @property
    def has_whole_gpus(self) -> bool:
        return bool(self.gpus and not self.gpus.mig and self.gpus.sharing == "none")

    def free(self, without: Iterable[tuple[str, Object]] = ()) -> Amounts:
        """`without` gives the namespace and the label selector of pods that are about to be replaced."""
        leaving = list(without)
        left = dict(self.allocatable)
        for pod in self.tenants:
            if not any(pod.namespace == namespace and selects(selector, pod.labels) for namespace, selector in leaving):
                left = less(left, pod.requests)
        return left

    def obstacles(self, tolerations: Iterable[Object]) -> list[str]:
        """The lasting taints that keep such a pod away."""
        given = list(tolerations)
        return [
            taint["key"]
            for taint in self.taints
            if taint["effect"] != "PreferNoSchedule"
            and not taint["key"].startswith(_PASSING_TAINTS)
            and not any(_tolerates(toleration, taint) for toleration in given)
        ]

    def admits(self, pod_spec: Object) -> bool:
        required = dig(pod_spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
        return (
            not self.obstacles(pod_spec.get("tolerations") or ())
            and (pod_spec.get("nodeSelector") or {}).items() <= self.labels.items()
            and (not required or any(map(self._matches, required["nodeSelectorTerms"])))
        )

    def _matches(self, term: Object) -> bool:
        by_labels = selects({"matchExpressions": term.get("matchExpressions", ())}, self.labels)
        return by_labels and selects({"matchExpressions": term.get("matchFields", ())}, {"metadata.name": self.name})


def _tolerates(toleration: Object, taint: Object) -> bool:
    is_any_value = toleration.get("operator") == "Exists"
    return (
        toleration.get("key") in (None, "", taint["key"])
        and toleration.get("effect") in (None, "", taint["effect"])
        and (is_any_value or toleration.get("value", "") == taint.get("value", ""))
    )


def only_on(names: Iterable[str]) -> Object:
    """A pod's affinity. A term may name only one node."""
    terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]} for name in names]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def amounts(quantities: Mapping[str, object] | None) -> Amounts:
    from kubernetes.utils.quantity import parse_quantity

    return {name: parse_quantity(str(value)) for name, value in (quantities or {}).items()}


def less(have: Amounts, taken: Amounts) -> Amounts:
    return {name: amount - taken.get(name, 0) for name, amount in have.items()}


def requests(pod_spec: Object) -> Amounts:
    """As the scheduler counts. A limit stands in for a missing request, and plain init containers take turns."""
    total: Amounts = defaultdict(Decimal, pods=Decimal(1))
    peak: Amounts = defaultdict(Decimal)
    starters = [(each, each.get("restartPolicy") == "Always") for each in pod_spec.get("initContainers") or ()]
    for container, stays in [*starters, *((each, True) for each in pod_spec["containers"])]:
        asked = amounts(dig(container, "resources", "limits")) | amounts(dig(container, "resources", "requests"))
        for name, amount in asked.items():
            peak[name] = max(peak[name], total[name] + amount)
            total[name] += amount if stays else 0
    return {name: max(amount, peak[name]) for name, amount in total.items()}


def is_driver_pod(pod: Object) -> bool:
    return f"{GPU}.deploy.driver" in (pod["spec"].get("nodeSelector") or ())


def node_of(item: Object, tenants: Iterable[Tenant] = ()) -> Node:
    labels, status = item["metadata"].get("labels") or {}, item.get("status") or {}
    return Node(
        name=item["metadata"]["name"],
        labels=labels,
        taints=dig(item, "spec", "taints") or [],
        is_ready=is_ready(item),
        is_cordoned=bool(dig(item, "spec", "unschedulable")),
        addresses={entry["type"]: entry["address"] for entry in status.get("addresses") or ()},
        capacity=amounts(status.get("capacity")),
        allocatable=amounts(status.get("allocatable")),
        gpus=hardware.gpus(labels, status.get("capacity") or {}),
        tenants=list(tenants),
    )


def observe(api: Api) -> list[Node]:
    def convert(pod: Object) -> tuple[str, Tenant]:
        metadata, spec = pod["metadata"], pod["spec"]
        tenant = Tenant(metadata["namespace"], metadata.get("labels") or {}, requests(spec), is_driver_pod(pod))
        return spec["nodeName"], tenant

    tenants = defaultdict(list)
    for name, tenant in api.client.collect(PODS.path(), convert, fieldSelector=_UNFINISHED):
        tenants[name].append(tenant)
    return api.client.collect(NODES.path(), lambda item: node_of(item, tenants[item["metadata"]["name"]]))
