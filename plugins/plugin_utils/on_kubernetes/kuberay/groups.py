"""Worker groups for the GPUs that the nodes offer: one worker on each node, with all its GPUs."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...kubernetes.client import Object
from ...parsed import dig
from ..documents import as_json
from ..nodes import GPU, Node
from .settings import Group

# On the RayCluster: the groups that were discovered, without their sizes.
_RECORD = "gpufleet/groups"
_RECORDED = ("name", "gpus", "resource", "node_selector", "node_names")
_TELLING_LABELS = (f"{GPU}.product", f"{GPU}.count", "node.kubernetes.io/instance-type")


def discovered(nodes: Sequence[Node], tolerations: Sequence[Object], earlier: Sequence[Group] = ()) -> list[Group]:
    """A group outlives its nodes, with no worker: one that came, went or selected otherwise would restart Ray."""
    usable = [node for node in nodes if node.gpu_resource and not node.obstacles(tolerations)]
    alike = defaultdict(list)
    for node in usable:
        model = (node.gpus and node.gpus.model) or "gpu"
        alike[model, node.gpu_resource, int(node.capacity[node.gpu_resource])].append(node)
    groups = {group.name: replace(group, count=0) for group in earlier}
    for (model, resource, gpus), members in sorted(alike.items()):
        shared = set.intersection(*(set(node.labels.items()) for node in members))
        selector = {key: value for key, value in sorted(shared) if key in _TELLING_LABELS}
        names = tuple(sorted(node.name for node in members))
        # A small worker on a larger node would keep that node's own worker out.
        is_exact = all(node.name in names for node in usable if selector.items() <= node.labels.items())
        kind = resource.removeprefix(GPU).removeprefix("nvidia.com/")
        name = re.sub(r"[^a-z0-9]+", "-", f"{model} {kind} x{gpus}".lower())
        group = groups.get(name)
        if not group or [node for node in usable if _selects(group, node)] != members:
            group = Group(name, 0, gpus, resource, node_selector=selector, node_names=() if is_exact else names)
        groups[name] = replace(group, count=sum(_takes_worker(node, group, tolerations) for node in members))
    return [groups[name] for name in sorted(groups)]


def with_held(group: Group, nodes: Sequence[Node], tolerations: Sequence[Object], pods: Sequence[Object]) -> Group:
    """Also counts the workers on closed nodes. With a replica less, KubeRay might delete a busy worker."""
    places = {
        pod["spec"].get("nodeName")
        for pod in pods
        if pod["metadata"]["labels"]["ray.io/group"] == group.name
        and dig(pod, "status", "phase") not in ("Failed", "Succeeded")
    }
    closed = [node for node in nodes if node.name in places and not _takes_worker(node, group, tolerations)]
    down = sum(not node.is_ready for node in closed)
    return replace(group, count=group.count + len(closed), held=len(closed), down=down)


def record(groups: Sequence[Group]) -> dict[str, str]:
    return {_RECORD: as_json([{key: getattr(group, key) for key in _RECORDED} for group in groups])}


def recorded(cluster: Object) -> list[Group]:
    entries = json.loads(dig(cluster, "metadata", "annotations", _RECORD) or "[]")
    return [Group(**{**entry, "count": 0, "node_names": tuple(entry["node_names"])}) for entry in entries]


def _selects(group: Group, node: Node) -> bool:
    return group.node_selector.items() <= node.labels.items() and (
        not group.node_names or node.name in group.node_names
    )


def _takes_worker(node: Node, group: Group, tolerations: Sequence[Object]) -> bool:
    return node.is_open and node.offered_gpus >= group.gpus and not node.obstacles(tolerations)
