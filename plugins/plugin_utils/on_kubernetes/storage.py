"""Whether volume claims can be met, and the volume that task pods share."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

from ..kubernetes.client import Object
from ..parsed import dig
from . import rights
from .api import CLAIMS, Api, Resource
from .nodes import amounts
from .session import Session, Settings

_CLASSES = Resource("storage.k8s.io/v1", "storageclasses")
_VOLUMES = Resource("v1", "persistentvolumes")
_DEFAULT = "storageclass.kubernetes.io/is-default-class"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_SHARED = "gpufleet-shared"
RIGHTS = rights.to("list", _CLASSES) | rights.to("list", _VOLUMES)


def _size(claim: Object) -> Decimal:
    return amounts(dig(claim, "spec", "resources", "requests"))["storage"]


def claim_problems(api: Api, wanted: Object, live: Object, class_variable: str) -> Iterator[str]:
    name, asked = wanted["metadata"]["name"], wanted["spec"].get("storageClassName")
    classes = {item["metadata"]["name"]: item for item in api.items(_CLASSES)}
    if live:
        yield from _change_problems(wanted, live, classes, class_variable)
        return
    defaults = [key for key, item in classes.items() if dig(item, "metadata", "annotations", _DEFAULT) == "true"]
    chosen = asked or next(iter(defaults), "")
    if chosen in classes and classes[chosen]["provisioner"] != _NO_PROVISIONER:
        return
    for volume in api.items(_VOLUMES):
        is_free = dig(volume, "status", "phase") == "Available" and volume["spec"].get("storageClassName", "") == chosen
        if is_free and amounts(volume["spec"]["capacity"])["storage"] >= _size(wanted):
            return
    if chosen in classes:
        why = f"the storage class {chosen} makes no volumes"
    else:
        why = f"there is no storage class {chosen}" if chosen else "the cluster has no default storage class"
    yield (
        f"The claim {name} would never be bound: {why}, and no free volume fits. Set {class_variable} to one that "
        f"works (the cluster has: {', '.join(classes) or 'none'}), or add a PersistentVolume."
    )


def _change_problems(wanted: Object, live: Object, classes: dict[str, Object], class_variable: str) -> Iterator[str]:
    name, asked, has = live["metadata"]["name"], wanted["spec"].get("storageClassName"), live["spec"]
    used, size = has.get("storageClassName", ""), has["resources"]["requests"]["storage"]
    if "deletionTimestamp" in live["metadata"]:
        yield f"The claim {name} is being deleted. Remove the pods that use it, and run again when it has gone."
    if asked and asked != used:
        yield f"The claim {name} has the storage class {used!r}, which cannot become {asked}. Unset {class_variable}."
    if _size(wanted) < _size(live):
        yield f"The claim {name} has {size}, and a claim cannot shrink. Ask for {size}."
    elif _size(wanted) > _size(live) and not dig(classes, used, "allowVolumeExpansion"):
        yield f"The claim {name} has {size}, and its storage class cannot expand it. Ask for {size}."


def shared_volume_problems(session: Session, namespace: str, node_count: int) -> Iterator[str]:
    name = dig(session.settings.shared_volume, "persistentVolumeClaim", "claimName")
    if not name:
        return
    claim = session.api.get(CLAIMS, namespace, name)
    if not claim:
        yield f"kubernetes_shared_volume names the claim {name}, which the namespace {namespace} lacks. Create it."
    elif node_count > 1 and not {"ReadWriteMany", "ReadOnlyMany"} & set(claim["spec"]["accessModes"]):
        yield (
            f"kubernetes_shared_volume names the claim {name}, which only one of {node_count} nodes can mount at a "
            "time. Use a claim with the access mode ReadWriteMany."
        )


def with_shared_volume(pod_spec: Object, container_name: str, settings: Settings) -> Object:
    if not settings.shared_volume or any(volume["name"] == _SHARED for volume in pod_spec.get("volumes") or ()):
        return pod_spec
    containers = [dict(each) for each in pod_spec.get("containers") or ()]
    if not any(each.get("name") == container_name for each in containers):
        containers.append({"name": container_name})
    for each in containers:
        if each.get("name") == container_name:
            mount = {"name": _SHARED, "mountPath": settings.shared_path}
            each["volumeMounts"] = [*(each.get("volumeMounts") or ()), mount]
    volumes = [*(pod_spec.get("volumes") or ()), {"name": _SHARED, **settings.shared_volume}]
    return {**pod_spec, "containers": containers, "volumes": volumes}
