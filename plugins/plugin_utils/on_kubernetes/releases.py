"""One Helm release: what it would be, what stands in its way, and making it so only if it differs."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import yaml

from ...module_utils.checks import some
from ...module_utils.errors import FleetError, raise_any
from ..kubernetes.client import Object
from ..parsed import LOADER, dig
from . import rights, waiting
from .api import DEFINITIONS, EVENTS, NAMESPACES, PODS, SECRETS, Place
from .charts import Chart
from .documents import as_json, merged, title
from .room import Demand
from .session import Session

# A value that no chart reads. It says whose the release is, and from which chart.
_MARK = "gpufleet"
_KEEP = {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}
_OWNER = ("meta.helm.sh/release-namespace", "meta.helm.sh/release-name")


def is_ours(status: Object) -> bool:
    return bool(dig(status, "config", _MARK))


def status_of(session: Session, namespace: str, name: str) -> Object:
    raise_any(session.rights.problems(rights.to("get list", SECRETS, namespace)))
    return session.helm.status(namespace, name)


def owner(item: Object) -> str:
    """`NAMESPACE/RELEASE`, or nothing."""
    return "/".join(filter(None, (dig(item, "metadata", "annotations", key) for key in _OWNER)))


def _comparable(values: Any) -> Any:
    """Helm drops a null in some versions."""
    if isinstance(values, Mapping):
        return {key: _comparable(value) for key, value in values.items() if value is not None}
    return values


class Release:
    def __init__(self, session: Session, namespace: str, name: str, chart: Chart, values: Object) -> None:
        self._session, self.namespace, self.name, self.chart = session, namespace, name, chart
        self.title = f"{namespace}/{name}"
        self._status = status_of(session, namespace, name)
        self._state = dig(self._status, "info", "status") or "absent"
        rendered = self._render(values)
        for source, items in rendered.items():
            # Helm reads this from the release alone, so it has to be in the chart. `helm uninstall` then heeds it too.
            if source.startswith("templates/") and all(item["kind"] == "PersistentVolumeClaim" for item in items):
                chart.set_template(source, [merged(item, _KEEP) for item in items])
        self._values = {**values, _MARK: {"chart": chart.digest()}}
        everything = [item for items in rendered.values() for item in items]
        self._hooks = [item for item in everything if dig(item, "metadata", "annotations", "helm.sh/hook")]
        self.objects = [item for item in everything if item not in self._hooks]

    def of_kind(self, kind: str) -> list[Object]:
        return [item for item in self.objects if item["kind"] == kind]

    def place(self, item: Object) -> Place:
        return self._session.api.place(item, self.namespace)

    def live(self, item: Object) -> Object:
        return self._session.api.get(*self.place(item))

    @cached_property
    def change(self) -> str:
        """Why Helm has to act; empty if it need not."""
        if self._state != "deployed":
            return f"it is {self._state}"
        have, want = _comparable(self._status.get("config") or {}), _comparable(json.loads(as_json(self._values)))
        if differing := sorted(key for key in have | want if have.get(key) != want.get(key)):
            return "changed: " + some(["the chart" if key == _MARK else key for key in differing], 8)
        for item in self.objects:
            live = self.live(item)
            if not live or (dig(live, "spec", "replicas") == 0 and dig(item, "spec", "replicas")):
                return f"{title(item)} is {'scaled to 0' if live else 'missing'}"
        return ""

    def problems(self, clash_fix: str, more_rights: set[rights.Right]) -> Iterator[str]:
        """Raises if the user may not even look."""
        places = [self.place(item) for item in self.objects]
        needed = more_rights | rights.to("get", NAMESPACES)
        needed |= {right for place in places for right in rights.to("get", place.resource, place.namespace)}
        needed |= rights.to("list", EVENTS, self.namespace) | rights.to("get", PODS, self.namespace, "log")
        is_blind = not all(map(self._session.rights.has, needed))
        if is_blind or self.change:
            needed |= self._rights_to_change(is_blind)
        raise_any(self._session.rights.problems(needed))
        if self._state.startswith("pending") or self._state == "uninstalling":
            yield (
                f"The release {self.title} is {self._state}: Helm is at work on it, or was interrupted. Wait, or undo "
                f"that with: helm -n {self.namespace} {'rollback' if self._status['version'] > 1 else 'uninstall'} "
                f"{self.name}"
            )
        if self._status and not is_ours(self._status) and not self._session.settings.take_over:
            yield (
                f"The release {self.title} was not made by gpufleet, and would lose its values. Choose another name "
                "or namespace, or copy its values from `helm get values` and set kubernetes_take_over: true."
            )
        clashes = defaultdict(list)
        for item in self.objects if self.change else ():
            if (live := self.live(item)) and owner(live) != self.title:
                clashes[f"the release {owner(live)}" if owner(live) else "no release"].append(title(item))
        yield from self._escalations()
        for other, names in clashes.items():
            yield f"The release {self.title} would clash on {some(names, 5)}, of {other}. {clash_fix}"

    def demands(self) -> list[Demand]:
        specs = {title(item): item["spec"] for item in self.of_kind("Deployment")} if self.change else {}
        return [
            Demand(name, spec.get("replicas", 1), spec["template"]["spec"], self.namespace, spec["selector"])
            for name, spec in specs.items()
        ]

    def ensure_namespace(self, labels: Mapping[str, str] | None = None) -> None:
        api, labels = self._session.api, dict(labels or {})
        live = api.get(NAMESPACES, "", self.namespace)
        body = {"metadata": {"name": self.namespace, "labels": labels}}
        if not live:
            if self._session.outcome.needed(f"create the namespace {self.namespace}"):
                api.create(NAMESPACES, "", body)
        elif not labels.items() <= (live["metadata"].get("labels") or {}).items():
            pairs = ", ".join(map("=".join, labels.items()))
            if self._session.outcome.needed(f"label the namespace {self.namespace} {pairs}"):
                api.patch(NAMESPACES, "", self.namespace, body)

    def apply(self) -> None:
        session, revision = self._session, self._status.get("version", 0)
        verb = {"absent": ["install"], "uninstalled": ["install", "--replace"]}.get(self._state, ["upgrade"])
        why = f" ({self.change})" if verb == ["upgrade"] else ""
        if self.change and session.outcome.needed(f"{verb[0]} the release {self.title}{why}"):
            try:
                session.helm.deploy(verb, self.namespace, self.name, self.chart.folder, self._values)
            except FleetError as error:
                raise FleetError("\n".join([str(error), *waiting.explain(session.api, self.namespace)])) from error
            revision += 1
        session.outcome.details["releases"][self.title] = revision

    def unready(self) -> Iterator[str]:
        for item in [*self.of_kind("Deployment"), *self.of_kind("DaemonSet")]:
            if why := why_unready(self.live(item)):
                yield f"{title(item)} {why}"

    def _escalations(self) -> Iterator[str]:
        """A user may grant only the rights that they have, which nothing but a rehearsal shows."""
        for role in self.of_kind("ClusterRole") if self.change else ():
            reply = self._session.api.client.send("POST", self.place(role).resource.path(), role, dryRun="All")
            if reply.status == 403:
                said = " ".join(str(reply.parsed().get("message")).split())[:400]
                yield f"This user may not make {title(role)}: {said}. Use a context with more rights."

    def _rights_to_change(self, is_blind: bool) -> set[rights.Right]:
        needed = rights.to("create update", SECRETS, self.namespace)
        for place in map(self.place, [*self.objects, *self._hooks]):
            needed |= rights.to("create patch", place.resource, place.namespace)
        if is_blind or not self._session.api.get(NAMESPACES, "", self.namespace):
            needed |= rights.to("create", NAMESPACES)
        return needed | (rights.to("create patch", DEFINITIONS) if self.chart.has_definitions else set())

    def _render(self, values: Object) -> dict[str, list[Object]]:
        """The objects, by the template that they come from."""
        options = [f"--namespace={self.namespace}", f"--kube-version={self._session.server_version}", "--skip-tests"]
        options += [] if self._state in ("absent", "uninstalled") else ["--is-upgrade"]
        failure = f"The chart of {self.title} refuses its values. Correct them."
        text = self._session.helm.run(
            "template", self.name, self.chart.folder, *options, failure=failure, values=values
        )
        rendered = defaultdict(list)
        for source, document in re.findall(r"(?ms)^# Source: [^/\n]*/([^\n]*)\n(.*?)(?=^# Source: |\Z)", text):
            try:
                items = [item for item in yaml.load_all(document, LOADER) if item]
            except yaml.YAMLError:
                # Its message would quote the text, which may be secret.
                raise FleetError(f"With these values, {source} of {self.title} is not YAML. Correct them.") from None
            for item in items:
                rendered[source].append(item)
        return rendered


def why_unready(workload: Object) -> str:
    """For a Deployment or DaemonSet. Pods of an earlier revision do not count."""
    if not workload:
        return "does not exist"
    status = workload.get("status") or {}
    if status.get("observedGeneration", 0) < workload["metadata"]["generation"]:
        return "has not been taken up by its controller"
    if workload["kind"] == "DaemonSet":
        keys = ("desiredNumberScheduled", "updatedNumberScheduled", "currentNumberScheduled", "numberAvailable")
        wanted, updated, present, available = (status.get(key, 0) for key in keys)
    else:
        wanted = workload["spec"]["replicas"]
        updated, present, available = (
            status.get(key, 0) for key in ("updatedReplicas", "replicas", "availableReplicas")
        )
    ready = max(0, available - (present - updated))
    return "" if ready >= wanted and present <= updated else f"has {ready} of {wanted} new pods ready"
