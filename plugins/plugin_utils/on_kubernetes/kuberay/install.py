"""Ray by KubeRay, proven by asking the head with and without its token."""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Iterator, Sequence

from ....module_utils.checks import counted
from ....module_utils.errors import FleetError, raise_any
from ...kubernetes.client import Object, Reply
from ...kubernetes.pods import is_ready
from ...parsed import dig
from .. import charts, pod_security, releases, rights, storage, waiting
from ..api import CLAIMS, DEFINITIONS, DEPLOYMENTS, PODS, RAY_CLUSTERS, SECRETS, SERVICES, proxy_path, secret_object
from ..nodes import Node
from ..room import Demand
from ..session import Session
from . import groups, manifest
from .settings import OPERATOR, Group, Settings

_TOKEN = "auth_token"
_DEFINITION = "rayclusters.ray.io"
_ALIVE = {"limit": 10000, "filter_keys": "state", "filter_predicates": "=", "filter_values": "ALIVE"}


class KubeRay:
    def __init__(self, run: Session, own: Settings, nodes: Sequence[Node]) -> None:
        self._run, self._own, self._nodes = run, own, nodes
        needed = rights.to("get", SECRETS, own.namespace) | rights.to("list", DEPLOYMENTS)
        needed |= rights.to("get", RAY_CLUSTERS, own.namespace)
        raise_any(run.rights.problems(needed | rights.to("get", DEFINITIONS)))
        self._token = run.api.secret(own.namespace, own.secret).get(_TOKEN) or secrets.token_hex(32)
        run.outcome.hide(self._token)
        self._operator = None
        if self._manages_operator():
            chart = charts.fetch(own.source, run.helm, run.scratch)
            self._operator = releases.Release(run, own.operator_namespace, OPERATOR, chart, own.operator_values)
        self._groups = own.groups or self._discover()
        self._cluster = manifest.ray_cluster(own, run.settings, self._groups, self._token)
        if not own.groups:
            self._cluster["metadata"]["annotations"] = groups.record(self._groups)
        objects = [secret_object(own.secret, {_TOKEN: self._token}), self._cluster]
        self._release = releases.Release(
            run, own.namespace, own.name, charts.of_objects("ray", objects, run.scratch), {}
        )

    def _discover(self) -> list[Group]:
        run, own, tolerations = self._run, self._own, self._run.settings.tolerations
        earlier = groups.recorded(run.api.get(RAY_CLUSTERS, own.namespace, own.name))
        found = groups.discovered(self._nodes, tolerations, earlier)
        # A worker that is about to be replaced cannot come back to a closed node.
        stamp = _stamp(manifest.ray_cluster(own, run.settings, found, self._token))
        staying = [pod for pod in self._pods() if manifest.stamp_of(pod) == stamp]
        return [groups.with_held(group, self._nodes, tolerations, staying) for group in found]

    def _pods(self) -> list[Object]:
        return self._run.api.items(
            PODS, self._own.namespace, labelSelector=f"ray.io/cluster={self._own.name},ray.io/group"
        )

    def _manages_operator(self) -> bool:
        own = self._own
        if own.operator is not None:
            return own.operator
        if releases.is_ours(releases.status_of(self._run, own.operator_namespace, OPERATOR)):
            return True
        selectors = ("app.kubernetes.io/name in (kuberay,kuberay-operator)", f"app.kubernetes.io/component={OPERATOR}")
        return not any(self._run.api.items(DEPLOYMENTS, labelSelector=selector) for selector in selectors)

    def problems(self) -> Iterator[str]:
        run, own = self._run, self._own
        if self._operator:
            fix = "A cluster needs one KubeRay operator: set kubernetes_ray_operator: auto to use that one."
            yield from self._operator.problems(fix, set())
        definitions = [run.api.get(DEFINITIONS, "", _DEFINITION)] if not self._operator else []
        if self._operator and self._operator.change:
            definitions = [
                each for each in self._operator.chart.definitions() if each["metadata"]["name"] == _DEFINITION
            ]
        if not all(map(_knows_our_fields, definitions)):
            yield (
                "The cluster would have no KubeRay, or one too old to take a token and replace pods. Use 1.6 or "
                "later: upgrade the cluster's own, or see kubernetes_ray_operator and kubernetes_ray_operator_version."
            )
        more = rights.to("get", SERVICES, own.namespace, "proxy") | rights.to("get", CLAIMS, own.namespace)
        more |= rights.to("delete", PODS, own.namespace) if self._outdated() else set()
        yield from self._release.problems("Choose another kubernetes_ray_name.", more)
        specs = [template["spec"] for _, template in manifest.templates(self._cluster).values()]
        fix = "Change kubernetes_shared_volume or kubernetes_ray_pod_spec."
        yield from pod_security.problems(run.api, own.namespace, "Ray's pods", specs, fix)
        yield from storage.shared_volume_problems(
            run, own.namespace, sum(any(map(n.admits, specs)) for n in self._nodes)
        )

    def demands(self) -> list[Demand]:
        own = self._own
        selector = {"matchLabels": {"ray.io/cluster": own.name}}
        held = {group.name: group.held for group in self._groups}
        pods = [
            Demand(f"Ray's group {name}", count - held.get(name, 0), template["spec"], own.namespace, selector)
            for name, (count, template) in manifest.templates(self._cluster).items()
        ]
        return [*(self._operator.demands() if self._operator else ()), *(pods if self._release.change else ())]

    def apply(self) -> None:
        run, operator = self._run, self._operator
        if operator:
            operator.ensure_namespace()
            if operator.change and not run.outcome.check_mode:
                self._update_definitions(operator)
            operator.apply()
            if not run.outcome.check_mode:
                waiting.wait(run, "KubeRay's operator", operator.namespace, operator.unready)
        self._release.ensure_namespace()
        self._release.apply()
        # A new version of KubeRay marks the old head as up to date, and then never replaces it.
        outdated = self._outdated()
        if outdated and run.outcome.needed(f"delete Ray's {counted(len(outdated), 'pod')} of an earlier description"):
            for name in outdated:
                run.api.delete(PODS, self._own.namespace, name)

    def _outdated(self) -> list[str]:
        return [
            pod["metadata"]["name"]
            for pod in self._pods()
            if manifest.stamp_of(pod) != _stamp(self._cluster) and "deletionTimestamp" not in pod["metadata"]
        ]

    def _update_definitions(self, operator: releases.Release) -> None:
        """Helm installs those that are missing, and never updates one."""
        if self._run.api.get(DEFINITIONS, "", _DEFINITION):
            for definition in operator.chart.definitions():
                self._run.api.put(DEFINITIONS, "", definition)

    def prove(self) -> None:
        run, own = self._run, self._own
        nodes = 1 + sum(group.count - group.down for group in self._groups)
        gpus = sum((group.count - group.down) * group.gpus for group in self._groups)
        waiting.wait(run, "Ray", own.namespace, lambda: list(self._unready()) or list(self._unjoined(nodes, gpus)))
        if (status := self._ask({}).status) not in (401, 403):
            raise FleetError(
                f"Ray's dashboard answers {status} to a request without the token, so anyone in the cluster can run "
                f"code there. Check that the image has Ray {own.version}, and that nothing sets RAY_AUTH_MODE."
            )
        message = f"Ray {own.version} lists {counted(nodes, 'node')} and {counted(gpus, 'GPU')}, and demands its token"
        run.outcome.note("ray", "pass", message)
        for node in self._nodes if not own.groups else ():
            if node.gpu_resource and (taints := node.obstacles(run.settings.tolerations)):
                fix = "Add it to kubernetes_gpu_tolerations."
                run.outcome.note("ray", "warn", f"{node.name} gets no worker, as it has the taint {taints[0]}. {fix}")
        url = f"http://127.0.0.1:{manifest.DASHBOARD_PORT}"
        run.outcome.cluster |= {"nodes_alive": nodes, "gpus": gpus, "dashboard_url": url, "ray_version": own.version}
        run.outcome.details["groups"] = {
            group.name: {"count": group.count, "gpus": group.gpus} for group in self._groups
        }
        read_token = run.secret_command(own.namespace, own.secret, _TOKEN)
        run.outcome.details["access"] = {
            "tunnel": f"{run.kubectl(own.namespace)} port-forward service/{own.service} {manifest.DASHBOARD_PORT}",
            "url": url,
            "token": f"export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$({read_token})",
            "submit": f"ray job submit --address {url} --working-dir . -- python script.py",
        }

    def _unready(self) -> Iterator[str]:
        """The RayCluster's status does not say which description it speaks of, so the pods are counted."""
        pods, down = self._pods(), {group.name: group.down for group in self._groups}
        ready = Counter(
            (dig(pod, "metadata", "labels", "ray.io/group"), dig(pod, "metadata", "annotations", manifest.STAMP))
            for pod in pods
            if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
        )
        for name, (count, template) in manifest.templates(self._cluster).items():
            found = ready[name, template["metadata"]["annotations"][manifest.STAMP]]
            yield from (
                f"pod {number + 1} of {count} in {name} is not ready"
                for number in range(found + down.get(name, 0), count)
            )

    def _unjoined(self, nodes: int, gpus: int) -> Iterator[str]:
        reply = self._ask({"X-Ray-Authorization": f"Bearer {self._token}"})
        alive = dig(reply.parsed(), "data", "result", "result")
        if not isinstance(alive, list):
            yield f"the dashboard answers {reply.status}: {reply.data.decode(errors='replace')[:300]}"
            return
        seen = sum(int(node["resources_total"].get("GPU", 0)) for node in alive)
        # The head may still list a worker whose node is down.
        spare_nodes, spare_gpus = sum(g.down for g in self._groups), sum(g.down * g.gpus for g in self._groups)
        if not (nodes <= len(alive) <= nodes + spare_nodes and gpus <= seen <= gpus + spare_gpus):
            yield f"the head lists {len(alive)} of {counted(nodes, 'node')} and {seen} of {counted(gpus, 'GPU')}"

    def _ask(self, headers: dict[str, str]) -> Reply:
        path = proxy_path(self._own.namespace, self._own.service, manifest.DASHBOARD_PORT)
        return self._run.api.client.send("GET", f"{path}/api/v0/nodes", None, headers, **_ALIVE)


def _stamp(cluster: Object) -> str:
    return manifest.stamp_of(cluster["spec"]["headGroupSpec"]["template"])


def _knows_our_fields(definition: Object) -> bool:
    """The API server would silently drop those that it does not know."""
    version: Object = next((each for each in dig(definition, "spec", "versions") or () if each["name"] == "v1"), {})
    fields = dig(version, "schema", "openAPIV3Schema", "properties", "spec", "properties") or {}
    return "upgradeStrategy" in fields and dig(fields, "authOptions", "properties", "secretName") is not None
