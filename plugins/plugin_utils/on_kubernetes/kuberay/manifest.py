"""The RayCluster object."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ....module_utils.ray import client_proxy
from ...kubernetes.client import Object
from ...parsed import dig
from .. import session
from ..api import RAY_CLUSTERS
from ..documents import digest, merged
from ..nodes import amounts, only_on
from ..storage import with_shared_volume
from .settings import Group, Settings

# On every pod, so that those of an earlier description can be told from the new ones.
STAMP = "gpufleet/description"
HEAD_GROUP = "headgroup"
DASHBOARD_PORT = 8265
_CONTAINER = "ray"
_PORTS = {"gcs-server": 6379, "dashboard": DASHBOARD_PORT, "client": 10001, "serve": 8000}


def ray_cluster(own: Settings, common: session.Settings, groups: Sequence[Group], token: str) -> Object:
    ports = [{"name": name, "containerPort": port} for name, port in _PORTS.items()]
    variables = [{"name": name, "value": value} for name, value in client_proxy.HEAD_VARIABLES.items()]
    head = _pod(own, common, own.head, {"ports": ports, "env": variables}, {})
    workers = [_worker(own, common, group) for group in groups]
    stamp = digest([head, workers, [group.name for group in groups], own.version, token])

    def template(spec: Object) -> Object:
        return {"metadata": {"annotations": {STAMP: stamp}}, "spec": spec}

    spec = {
        "rayVersion": own.version,
        "authOptions": {"mode": "token", "secretName": own.secret},
        # KubeRay otherwise leaves running pods as they are.
        "upgradeStrategy": {"type": "Recreate"},
        "headGroupSpec": {
            "rayStartParams": {"dashboard-host": "0.0.0.0", "num-gpus": "0", **({"num-cpus": "0"} if groups else {})},
            "template": template(head),
        },
        "workerGroupSpecs": [
            {
                "groupName": group.name,
                **dict.fromkeys(("replicas", "minReplicas", "maxReplicas"), group.count),
                # KubeRay does not count a resource such as nvidia.com/gpu.shared by itself.
                "rayStartParams": {"num-gpus": str(group.gpus)},
                "template": template(worker),
            }
            for group, worker in zip(groups, workers, strict=True)
        ],
    }
    metadata = {"name": own.name, "namespace": own.namespace}
    return {"apiVersion": RAY_CLUSTERS.api_version, "kind": "RayCluster", "metadata": metadata, "spec": spec}


def stamp_of(item: Object) -> str:
    """Of a pod or a template."""
    return str(dig(item, "metadata", "annotations", STAMP) or "")


def templates(cluster: Object) -> dict[str, tuple[int, Object]]:
    """The number of pods and their template, by group."""
    workers = {each["groupName"]: (each["replicas"], each["template"]) for each in cluster["spec"]["workerGroupSpecs"]}
    return {HEAD_GROUP: (1, cluster["spec"]["headGroupSpec"]["template"]), **workers}


def _worker(own: Settings, common: session.Settings, group: Group) -> Object:
    each = {name: amount * max(group.gpus, 1) for name, amount in amounts(own.per_gpu).items()}
    sizes = {"cpu": group.cpu or f"{int(each['cpu'] * 1000)}m", "memory": group.memory or str(int(each["memory"]))}
    placement: Object = {"nodeSelector": group.node_selector} if group.node_selector else {}
    placement |= {"affinity": only_on(group.node_names)} if group.node_names else {}
    if not group.gpus:
        return _pod(own, common, sizes, {}, placement)
    image = {"image": own.image or f"rayproject/ray:{own.version}-gpu"}
    return _pod(own, common, {**sizes, group.resource: str(group.gpus)}, image, placement | common.gpu_pod_spec)


def _pod(own: Settings, common: session.Settings, sizes: Mapping[str, str], container: Object, more: Object) -> Object:
    whole = {
        "name": _CONTAINER,
        "image": own.image or f"rayproject/ray:{own.version}",
        # Ray takes a node's CPUs and memory from the limits.
        "resources": {"requests": dict(sizes), "limits": dict(sizes)},
        **container,
    }
    given = dict(own.pod_spec)
    first, *sidecars = given.pop("containers", None) or [{}]
    entries = [{"name": "RAY_USAGE_STATS_ENABLED", "value": "0"}, *container.get("env", ()), *first.get("env", ())]
    # The user's entry replaces ours: a server-side apply takes no name twice.
    by_name = {str(dig(entry, "name")): entry for entry in entries}
    environment = {"env": list(by_name.values()), "name": _CONTAINER}
    tolerations = [*more.get("tolerations", ()), *given.pop("tolerations", ())]
    spec = merged(given, more, {"containers": [merged(whole, first, environment), *sidecars]})
    return with_shared_volume(spec | ({"tolerations": tolerations} if tolerations else {}), _CONTAINER, common)
