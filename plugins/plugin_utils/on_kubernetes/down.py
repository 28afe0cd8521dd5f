"""kubernetes_down.yml: removes the releases that gpufleet made, and keeps data and drivers unless told otherwise."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.checks import counted
from ...module_utils.errors import raise_any
from ..kubernetes.client import Object
from ..parsed import LOADER, dig
from . import releases, rights, session, waiting
from .api import CLAIMS, PODS, RAY_CLUSTERS, SECRETS, Place
from .determined import database
from .determined.settings import secret_name
from .gpus import gpu_operator
from .kuberay.settings import OPERATOR
from .outcome import Outcome
from .session import Session
from .up import fields_of


class _Installed:
    def __init__(self, run: Session, namespace: str, name: str) -> None:
        self._run, self.namespace, self.name = run, namespace, name
        self.title = f"{namespace}/{name}"
        self._status = releases.status_of(run, namespace, name)
        self.is_ours = releases.is_ours(self._status) and dig(self._status, "info", "status") != "uninstalled"
        self.is_foreign = bool(self._status) and not releases.is_ours(self._status)
        items = yaml.load_all(self._status["manifest"], LOADER) if self.is_ours else ()
        self._objects: list[Object] = [item for item in items if item]
        run.outcome.hide_within(self._status.get("config"))

    def needed_rights(self) -> set[rights.Right]:
        places = [self._run.api.place(item, self.namespace) for item in self._objects]
        needed = {right for place in places for right in rights.to("get delete", place.resource, place.namespace)}
        return needed | (rights.to("update delete", SECRETS, self.namespace) if self.is_ours else set())

    def remove(self) -> None:
        run = self._run
        if self.is_foreign:
            run.outcome.note("release", "warn", f"{self.title} was not made by gpufleet, and is left alone.")
        elif not self.is_ours:
            run.outcome.note("release", "pass", f"{self.title} is not installed")
        elif run.outcome.needed(f"uninstall the release {self.title}"):
            run.helm.uninstall(self.namespace, self.name)
            waiting.wait(run, f"the pods of {self.title} to end", self.namespace, self._pods)
            run.outcome.note("release", "pass", f"{self.title} is removed")

    def _pods(self) -> Iterator[str]:
        selectors = [dig(item, "spec", "selector", "matchLabels") for item in self._objects]
        selectors += [{"ray.io/cluster": i["metadata"]["name"]} for i in self._objects if i["kind"] == "RayCluster"]
        for labels in filter(None, selectors):
            pods = self._run.api.items(PODS, self.namespace, labelSelector=",".join(map("=".join, labels.items())))
            yield from (pod["metadata"]["name"] for pod in pods)


def take_down(values: Mapping[str, Any], outcome: Outcome) -> None:
    fields = fields_of(values, outcome)
    common = session.read(fields, values["gpufleet_runtime"])
    names = {
        "determined": (session.name(fields, "determined_namespace"), session.name(fields, "determined_release")),
        "ray": (session.name(fields, "ray_namespace"), session.name(fields, "ray_name")),
    }
    ray_operator, operator = (session.name(fields, f"{key}_operator_namespace") for key in ("ray", "gpu"))
    purges, removes_operator = fields.switch("purge_data"), fields.switch("gpu_operator_remove")
    raise_any(fields.problems)
    with tempfile.TemporaryDirectory(prefix="gpufleet-charts-") as scratch:
        run = Session(common, outcome, Path(scratch))
        doomed = [_Installed(run, *names[common.runtime])] if common.runtime in names else []
        if common.runtime == "ray":
            doomed += _idle_operator(run, doomed[0], ray_operator)
        doomed += [_Installed(run, operator, gpu_operator.RELEASE)] if removes_operator else []
        data = _data(run, doomed[0]) if common.runtime == "determined" else []
        needed = {right for release in doomed for right in release.needed_rights()}
        needed |= {right for place in data if purges for right in rights.to("delete", place.resource, place.namespace)}
        raise_any(run.rights.problems(needed))
        for release in doomed:
            release.remove()
        if common.runtime == "determined":
            (_purge if purges else _note_kept)(run, data)
            _note_tasks(run, doomed[0])
        for runtime, (namespace, name) in names.items():
            may_look = not any(run.rights.problems(rights.to("get list", SECRETS, namespace)))
            if runtime != common.runtime and may_look and _Installed(run, namespace, name).is_ours:
                fix = f"To remove it, set gpufleet_runtime={runtime}."
                outcome.note("release", "warn", f"{namespace}/{name} is still installed. {fix}")


def _idle_operator(run: Session, cluster: _Installed, namespace: str) -> list[_Installed]:
    operator = _Installed(run, namespace, OPERATOR)
    if not operator.is_ours:
        return []
    others = [
        item for item in run.api.items(RAY_CLUSTERS) if not cluster.is_ours or releases.owner(item) != cluster.title
    ]
    if others:
        run.outcome.note("release", "skip", f"{operator.title} stays for {counted(len(others), 'other RayCluster')}")
    return [] if others else [operator]


def _data(run: Session, release: _Installed) -> list[Place]:
    """Only what has our Secret beside it is ours. The Secret comes last, so that a purge can be run again."""
    secret = Place(SECRETS, release.namespace, secret_name(release.name))
    if release.is_foreign or not run.api.get(*secret):
        return []
    claims = database.claims(run, release.namespace, release.name)
    return [*(Place(CLAIMS, release.namespace, claim["metadata"]["name"]) for claim in claims), secret]


def _shown(place: Place) -> str:
    return f"the {'claim' if place.resource == CLAIMS else 'Secret'} {place.namespace}/{place.name}"


def _purge(run: Session, data: list[Place]) -> None:
    def delete(place: Place) -> None:
        run.api.delete(*place)
        waiting.wait(run, "the data to go", place.namespace, lambda: [_shown(place)] if run.api.get(*place) else [])

    for place in data:
        if run.outcome.needed(f"delete {_shown(place)}"):
            delete(place)


def _note_kept(run: Session, data: list[Place]) -> None:
    if data:
        kept = " and ".join(map(_shown, data))
        run.outcome.note("data", "pass", f"kept {kept}, which kubernetes_purge_data=true deletes")


def _note_tasks(run: Session, release: _Installed) -> None:
    """The master makes them, so Helm does not know them; and they do not say whose they are."""
    if release.is_ours and (pods := run.api.items(PODS, release.namespace, labelSelector="determined")):
        fix = f"If they are this master's: {run.kubectl(release.namespace)} delete jobs,pods -l determined"
        run.outcome.note("tasks", "warn", f"Determined's tasks still have {counted(len(pods), 'pod')}. {fix}")
