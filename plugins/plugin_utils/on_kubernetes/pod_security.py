"""What the Pod Security level of a namespace would reject in pods that a runtime makes later."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...module_utils.checks import some
from ..kubernetes.client import Object
from ..parsed import dig
from .api import NAMESPACES, Api
from .documents import merged

LABEL = "pod-security.kubernetes.io/enforce"
_RESTRICTED_VOLUMES = {
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
}


def problems(api: Api, namespace: str, what: str, specs: Iterable[Object], fix: str) -> Iterator[str]:
    level = dig(api.get(NAMESPACES, "", namespace), "metadata", "labels", LABEL)
    if found := list(dict.fromkeys(each for spec in specs for each in violations(level, spec))):
        yield (
            f"The namespace {namespace} has {LABEL}={level}, which would reject {what} for {some(found, 4)}. "
            f"{fix} Or relax that label."
        )


def violations(level: str | None, spec: Object) -> Iterator[str]:
    """The rules that our settings commonly break, not the whole standard."""
    if level not in ("baseline", "restricted"):
        return
    yield from (key for key in ("hostNetwork", "hostPID", "hostIPC") if spec.get(key))
    for volume in spec.get("volumes") or ():
        for kind in volume.keys() - {"name"}:
            if kind == "hostPath" or (level == "restricted" and kind not in _RESTRICTED_VOLUMES):
                yield f"the {kind} volume {dig(volume, kind, 'path') or volume['name']}"
    for container in [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]:
        context = merged(spec.get("securityContext") or {}, container.get("securityContext") or {})
        if context.get("privileged"):
            yield f"the privileged container {container.get('name')}"
        elif level == "restricted" and not _is_confined(context):
            yield f"the securityContext of the container {container.get('name')}"


def _is_confined(context: Object) -> bool:
    return (
        context.get("allowPrivilegeEscalation") is False
        and context.get("runAsNonRoot") is True
        and "ALL" in (dig(context, "capabilities", "drop") or ())
        and dig(context, "seccompProfile", "type") in ("RuntimeDefault", "Localhost")
    )
