"""The values of Determined's chart, from our few variables and the cluster's nodes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from ....module_utils.checks import some
from ....module_utils.errors import FleetError
from ...kubernetes.client import Object
from ...parsed import dig
from .. import session
from ..documents import merged
from ..nodes import GPU, Node
from ..storage import with_shared_volume
from .database import Record
from .settings import Settings

_CONTAINER = "determined-container"
# Unlike the chart's own, it outlives a reboot.
_CHECKPOINTS = "/var/lib/determined/checkpoints"
# By their names in the chart, and in a pool.
_POD_SPECS = {"cpuPodSpec": "cpu_pod_spec", "gpuPodSpec": "gpu_pod_spec"}
_DEFAULT_POOLS = ("defaultAuxResourcePool", "defaultComputeResourcePool")


def slots_per_pod(nodes: Sequence[Node]) -> int:
    """The most that divides every node's GPUs, so that a job of many pods can fill each node. 0 without GPUs."""
    return math.gcd(*(int(node.capacity.get(GPU, 0)) for node in nodes))


def build(own: Settings, common: session.Settings, record: Record, nodes: Sequence[Node], live: Object) -> Object:
    """`live` has the values of the release as it is now."""
    ours: Object = {
        # The chart of a checkout would ask for the image 0.0.0.
        "detVersion": own.version,
        "initialUserPassword": record.admin_password,
        "telemetry": {"enabled": False},
        "useNodePortForMaster": True,
        "masterCpuRequest": own.sizes["master_cpu"],
        "masterMemRequest": own.sizes["master_memory"],
        "defaultImages": {"postgreSQL": record.db_image},
        "db": {
            "password": record.db_password,
            "cpuRequest": own.sizes["db_cpu"],
            "memRequest": own.sizes["db_memory"],
            "storageSize": own.sizes["db_size"],
            **({"storageClassName": own.storage_class} if own.storage_class else {}),
        },
        # A GPU pool that is scaled to zero must not restart the master.
        "maxSlotsPerPod": own.max_slots or slots_per_pod(nodes) or live.get("maxSlotsPerPod") or 1,
        "checkpointStorage": _checkpoints(own, common),
        "resourcePools": [{"pool_name": own.cpu_pool}, {"pool_name": own.gpu_pool}],
        "defaultAuxResourcePool": own.cpu_pool,
        "defaultComputeResourcePool": own.gpu_pool,
        **({"imageRegistry": own.registry} if own.registry else {}),
    }
    values = merged(ours, own.values)
    pools = values["resourcePools"]
    if not isinstance(pools, list) or not all(isinstance(dig(pool, "pool_name"), str) for pool in pools):
        raise FleetError(
            "resourcePools in kubernetes_determined_values must be a list, with a pool_name in each entry."
        )
    if common.shared_volume:
        pods = {key: _pod(dig(values, "taskContainerDefaults", key), common) for key in _POD_SPECS}
        values = merged(values, {"taskContainerDefaults": pods})
    return {**values, "resourcePools": [_pool(pool, values, own, common) for pool in pools]}


def _checkpoints(own: Settings, common: session.Settings) -> Object:
    if common.shared_volume and not own.checkpoint_path and not dig(own.values, "checkpointStorage", "hostPath"):
        return {"type": "directory", "containerPath": f"{common.shared_path}/checkpoints"}
    return {"type": "shared_fs", "hostPath": own.checkpoint_path or _CHECKPOINTS}


def _pod(given: Object | None, common: session.Settings, more: Object | None = None) -> Object:
    spec = dict(dig(given, "spec") or {})
    for key, value in (more or {}).items():
        if isinstance(value, list):
            spec[key] = [*(spec.get(key) or ()), *(entry for entry in value if entry not in (spec.get(key) or ()))]
        else:
            spec.setdefault(key, value)
    return {"apiVersion": "v1", "kind": "Pod", **(given or {}), "spec": with_shared_volume(spec, _CONTAINER, common)}


def _pool(pool: Object, values: Object, own: Settings, common: session.Settings) -> Object:
    """A pool's pod spec replaces the general one, so it has to repeat it."""
    defaults = dict(pool.get("task_container_defaults") or {})
    for general, key in _POD_SPECS.items():
        given = defaults.get(key) or dig(values, "taskContainerDefaults", general)
        if pool["pool_name"] == own.gpu_pool:
            # With the runtime class, a task that asked for no GPU could see them all.
            more = common.gpu_pod_spec if key == "gpu_pod_spec" else {"tolerations": common.tolerations}
            defaults[key] = _pod(given, common, more)
        elif defaults.get(key):
            defaults[key] = _pod(given, common)
    return {**pool, "task_container_defaults": defaults} if defaults else pool


def pool_names(values: Object) -> list[str]:
    return [pool["pool_name"] for pool in values["resourcePools"]]


def pool_problems(values: Object) -> Iterator[str]:
    names = pool_names(values)
    for key in _DEFAULT_POOLS:
        if values.get(key) not in names:
            yield (
                f"{key} is the pool {values.get(key)!r}, which is not defined. Add it to resourcePools in "
                f"kubernetes_determined_values, or set {key} there to one of: {', '.join(names)}."
            )
    for name in sorted({name for name in names if names.count(name) > 1}):
        yield f"resourcePools in kubernetes_determined_values defines {name} twice. Keep one."


def _task_specs(values: Object) -> list[Object]:
    return [
        dig(dig(pool, "task_container_defaults", key) or dig(values, "taskContainerDefaults", general), "spec") or {}
        for pool in values["resourcePools"]
        for general, key in _POD_SPECS.items()
    ]


def task_pods(values: Object) -> list[Object]:
    """With what the master adds: the checkpoints' volume, and an init container that no value can confine."""
    storage = values["checkpointStorage"]
    volumes = (
        [{"name": "checkpoints", "hostPath": {"path": storage.get("hostPath")}}]
        if storage["type"] == "shared_fs"
        else []
    )
    return [
        {
            **spec,
            "volumes": [*volumes, *(spec.get("volumes") or ())],
            "initContainers": [{"name": "determined-init-container"}, *(spec.get("initContainers") or ())],
        }
        for spec in _task_specs(values)
    ]


def task_nodes(values: Object, nodes: Sequence[Node]) -> list[str]:
    specs = _task_specs(values)
    return [node.name for node in nodes if any(map(node.admits, specs))]


def checkpoint_problems(values: Object, own: Settings, nodes: Sequence[Node]) -> Iterator[str]:
    storage, names = values["checkpointStorage"], task_nodes(values, nodes)
    path = storage.get("hostPath") if storage["type"] == "shared_fs" else None
    if storage["type"] == "directory":
        volumes = [_volume_at(str(storage.get("containerPath")), spec) for spec in _task_specs(values)]
        if not all(volumes) or any("emptyDir" in volume for volume in volumes):
            yield (
                f"Checkpoints would go to {storage.get('containerPath')}, which is on no lasting volume in some task "
                "pods, and be lost with them. Set kubernetes_shared_volume, and a path below kubernetes_shared_path."
            )
        path = next((volume["hostPath"].get("path") for volume in volumes if "hostPath" in volume), None)
    if path and len(names) > 1 and not own.checkpoints_shared:
        yield (
            f"Checkpoints would go to {path} on whichever of {len(names)} nodes runs the task ({some(names, 4)}), and "
            "a trial that moves would lose them. Use a kubernetes_shared_volume that is no hostPath, or a bucket as "
            "checkpointStorage in kubernetes_determined_values. If all nodes mount one file system at that path, set "
            "kubernetes_determined_checkpoints_shared: true."
        )


def _volume_at(path: str, spec: Object) -> Mapping[str, Object]:
    containers = [each for each in spec.get("containers") or () if each.get("name") == _CONTAINER]
    mounts = [mount for each in containers for mount in each.get("volumeMounts") or ()]
    above = [mount for mount in mounts if PurePosixPath(path).is_relative_to(mount["mountPath"])]
    name = max(above, key=lambda mount: len(mount["mountPath"]))["name"] if above else None
    return next((volume for volume in spec.get("volumes") or () if volume["name"] == name), {})
