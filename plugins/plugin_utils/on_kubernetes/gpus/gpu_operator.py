"""NVIDIA's GPU Operator: whether it is wanted, whether it brings the driver, and when it is done."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ....module_utils.checks import check, some
from ....module_utils.errors import FleetError
from ...fields import Fields
from ...kubernetes.client import Object
from ...parsed import dig
from .. import charts, pod_security, releases, rights, session, waiting
from ..api import CLUSTER_POLICIES, DAEMON_SETS, NODES, PODS
from ..documents import merged
from ..nodes import Node, is_driver_pod, node_of
from ..room import Demand
from ..session import Session
from . import drivers, rollout

RELEASE = "gpu-operator"
_PRIVILEGED = {pod_security.LABEL: "privileged"}
# The Operator's status does not say which change it speaks of, so it has to hold for a while.
_CALM_SECONDS = 30
_DOWN = "is down"
_DRIVER_VERSION = r"\d+(\.\d+){0,2}|sha256:[0-9a-f]{64}"


class Settings(NamedTuple):
    """None stands for `auto`."""

    wanted: bool | None
    source: charts.Source
    namespace: str
    driver: bool | None
    driver_version: str
    values: Object


def read(fields: Fields) -> Settings:
    values = fields.mapping("gpu_operator_values")
    for key, variable in (("enabled", "gpu_operator_driver"), ("version", "gpu_operator_driver_version")):
        if dig(values, "driver", key) is not None:
            fields.problems.append(
                f"kubernetes_gpu_operator_values sets driver.{key}, which would go unchecked. "
                f"Use {fields.label(variable)} instead."
            )
    fix = 'Give the tag of a driver image without its system, in quotes, such as "580.178.04".'
    return Settings(
        session.tristate(fields, "gpu_operator"),
        charts.read_source(fields, RELEASE, "deployments/gpu-operator", "gpu_operator_chart", "gpu_operator_version"),
        session.name(fields, "gpu_operator_namespace"),
        session.tristate(fields, "gpu_operator_driver"),
        fields.text("gpu_operator_driver_version", "", _DRIVER_VERSION, fix),
        values,
    )


def brings_driver(settings: Settings, owners: Mapping[str, str], policy: Object) -> bool:
    def those(*kinds: str) -> list[str]:
        return [name for name, owner in owners.items() if owner in kinds]

    hosts, others = those(drivers.HOST), those(drivers.OPERATOR, drivers.NOBODY)
    if settings.driver is False and others:
        raise FleetError(
            f"kubernetes_gpu_operator_driver is false, which would leave {some(others, 8)} without a driver. "
            "Set it to auto, or give those hosts a driver of their own."
        )
    is_unneeded = bool(hosts) and len(hosts) == len(owners)
    if settings.driver and is_unneeded:
        raise FleetError(
            f"kubernetes_gpu_operator_driver is true, but every GPU host has its own driver ({some(hosts, 8)}), and "
            "two cannot be loaded. Set it to auto, or remove the hosts' driver."
        )
    # A pool that is scaled to zero says nothing about the driver of its hosts.
    is_off = bool(hosts) or dig(policy, "spec", "driver", "enabled") is False
    brings = (bool(others) or not is_off) if settings.driver is None else settings.driver
    if settings.driver_version and not brings:
        raise FleetError(
            f"kubernetes_gpu_operator_driver_version is {settings.driver_version}, but the driver is the hosts' own. "
            "Unset it, and change the driver with upgrade_driver.yml."
        )
    return brings


class GpuOperator:
    def __init__(
        self, run: Session, settings: Settings, nodes: Sequence[Node], owners: Mapping[str, str], policy: Object
    ) -> None:
        """`owners` has each node with a GPU, and `policy` is the ClusterPolicy as it is now."""
        opted_out = {node.name for node in nodes if drivers.has_opted_out(node)}
        owners = {name: owner for name, owner in owners.items() if name not in opted_out}
        self._run, self._settings, self._nodes, self._owners = run, settings, nodes, owners
        chart = charts.fetch(settings.source, run.helm, run.scratch)
        driver: Object = {"enabled": brings_driver(settings, owners, policy)}
        self._version = ""
        if driver["enabled"]:
            # A newer chart must not bring a newer driver unasked.
            current = dig(policy, "spec", "driver", "enabled") and dig(policy, "spec", "driver", "version")
            self._version = str(settings.driver_version or current or dig(chart.defaults, "driver", "version"))
            driver["version"] = self._version
        values: Object = {"driver": driver, "daemonsets": {"tolerations": run.settings.tolerations}}
        if run.settings.tolerations[1:]:
            own = dig(chart.defaults, "node-feature-discovery", "worker", "tolerations") or []
            values["node-feature-discovery"] = {"worker": {"tolerations": [*own, *run.settings.tolerations[1:]]}}
        if chart.is_unreleased:
            tag = {"version": f"v{settings.source.version.removeprefix('v')}"}
            values |= {"operator": tag, "validator": tag, "nodeStatusExporter": tag}
        self._values = merged(chart.defaults, values, settings.values)
        self._chart, self._chosen = chart, merged(values, settings.values)
        self._release = self._release_with({})
        self._is_edited = False
        self._has_driver = bool(dig(policy, "spec", "driver", "enabled"))
        # A label from before the Operator may not outlive its start.
        unmarked = [node.name for node in nodes if not (policy and drivers.is_left_to_host(node))]
        self._to_mark = [name for name in unmarked if self._version and owners.get(name) == drivers.HOST]

    def _release_with(self, more: Object) -> releases.Release:
        return releases.Release(self._run, self._settings.namespace, RELEASE, self._chart, merged(self._chosen, more))

    def problems(self) -> Iterator[str]:
        more = rights.to("list", DAEMON_SETS, self._settings.namespace)
        more |= rights.to("patch", NODES) if self._to_mark else set()
        fix = "A cluster has one GPU Operator: set kubernetes_gpu_operator: auto to use that one."
        yield from self._release.problems(fix, more)
        if not self._release.of_kind("ClusterPolicy") or dig(self._values, "driver", "nvidiaDriverCRD", "enabled"):
            yield (
                "kubernetes_gpu_operator_values asks for NVIDIADriver or GPUCluster objects, which gpufleet cannot "
                "follow. Remove that, or install the Operator yourself."
            )
        tolerations = dig(self._values, "daemonsets", "tolerations") or ()
        for node in self._nodes:
            if node.name in self._owners and not node.offered_gpus and (taints := node.obstacles(tolerations)):
                yield (
                    f"The GPU node {node.name} has the taint {', '.join(taints)}, which keeps the GPU Operator away. "
                    "Add it to kubernetes_gpu_tolerations."
                )

    def demands(self) -> list[Demand]:
        return self._release.demands()

    def apply(self) -> None:
        api, outcome = self._run.api, self._run.outcome
        self._release.ensure_namespace(_PRIVILEGED)
        if self._to_mark and not outcome.check_mode:
            self._await_discovery()
        for name in self._to_mark:
            if outcome.needed(f"label {name} {drivers.DEPLOY_LABEL}=false, as it has its own driver"):
                api.patch(NODES, "", name, {"metadata": {"labels": {drivers.DEPLOY_LABEL: "false"}}})
        self._release.apply()
        if not self._version or (outcome.check_mode and self._release.change):
            return
        # Helm does not undo an edit of a custom resource.
        place = self._release.place(self._release.of_kind("ClusterPolicy")[0])
        self._is_edited = dig(api.get(*place), "spec", "driver", "version") != self._version
        if self._is_edited and outcome.needed(f"set the ClusterPolicy's driver back to {self._version}"):
            api.patch(*place, {"spec": {"driver": {"version": self._version}}})

    def _await_discovery(self) -> None:
        """A host's label lasts only once the Operator has found its GPU, so a new driver stays off until then."""
        if not self._has_driver:
            self._release_with({"driver": {"enabled": False}}).apply()
            self._release = self._release_with({})

        def unfound() -> Iterator[str]:
            for node in map(node_of, self._run.api.items(NODES)):
                if node.name in self._to_mark and node.is_ready and not drivers.keeps_labels(node):
                    yield f"it has not found the GPU of {node.name}"

        waiting.wait(self._run, "the GPU Operator", self._settings.namespace, unfound)

    def prove(self) -> None:
        run, what = self._run, "the GPU Operator"
        is_changed = self._release.change or self._is_edited or self._to_mark
        calm = min(_CALM_SECONDS, run.settings.timeout / _CALM_SECONDS) if is_changed else 0
        if not (left := waiting.settle(run, what, self._pending, calm)):
            driver = f"driver {self._version}" if self._version else "its driver off"
            run.outcome.note(
                "gpu_operator", "pass", f"GPU Operator {self._settings.source.version} is ready, with {driver}"
            )
            return
        message = waiting.in_vain(run, what, self._settings.namespace, left)
        states = self._node_states()
        is_running = not any(
            releases.why_unready(self._release.live(each)) for each in self._release.of_kind("Deployment")
        )
        # One bad node also keeps the DaemonSets and the ClusterPolicy from being ready.
        if not is_running or all(states.values()) or not any(states.values()):
            raise FleetError(message)
        run.outcome.note("gpu_operator", "warn", f"Went on with the nodes that work. {message}")
        fix = f"Read the logs of its pods in {self._settings.namespace}, or label it {drivers.OPERANDS_LABEL}=false."
        for name, why in states.items():
            if why and why != _DOWN:
                run.outcome.note_node(name, check("gpu_operator", "fail", f"The node {why}. {fix}"))

    def _pending(self) -> Iterator[str]:
        api = self._run.api
        yield from self._release.unready()
        # A node that is down fails in the report, and is not waited for.
        yield from (f"{name} {why}" for name, why in self._node_states().items() if why and why != _DOWN)
        for item in api.items(DAEMON_SETS, self._settings.namespace):
            is_operand = any(each["kind"] == "ClusterPolicy" for each in item["metadata"].get("ownerReferences", ()))
            # The items of a list have no kind.
            if is_operand and (why := releases.why_unready({**item, "kind": "DaemonSet"})):
                yield f"DaemonSet {item['metadata']['name']} {why}"
        for policy in api.items(CLUSTER_POLICIES):
            if (state := dig(policy, "status", "state")) != "ready":
                yield f"ClusterPolicy {policy['metadata']['name']} is {state or 'not taken up'}"

    def _node_states(self) -> dict[str, str]:
        """What is wrong with each node that the Operator has to serve; empty for one that works."""
        api, states = self._run.api, {}
        pods = list(filter(is_driver_pod, api.items(PODS, self._settings.namespace)))
        sets = self._release.of_kind("DaemonSet")
        discovery = [
            each["spec"]["template"]["spec"] for each in sets if "feature-discovery" in each["metadata"]["name"]
        ]
        for node in map(node_of, api.items(NODES)):
            if drivers.has_opted_out(node):
                continue
            # The ClusterPolicy is ready also while no GPU has been found yet.
            if node.is_ready and drivers.is_undiscovered(node) and any(map(node.admits, discovery)):
                states[node.name] = "has no labels of Node Feature Discovery"
            elif node.gpus or node.name in self._owners:
                states[node.name] = self._state(node, [pod for pod in pods if pod["spec"].get("nodeName") == node.name])
        return states

    def _state(self, node: Node, driver_pods: Sequence[Object]) -> str:
        if not node.is_ready:
            return _DOWN
        is_labelled = bool(dig(self._values, "gfd", "enabled"))
        is_driven = self._version and not drivers.is_left_to_host(node)
        if is_driven and (why := rollout.why_not_on(self._version, node, driver_pods, is_labelled)):
            return why
        if not node.offered_gpus:
            return "offers no GPU"
        if is_labelled and "nvidia.com/gpu.product" not in node.labels:
            return "has no labels of GPU Feature Discovery"
        return ""
