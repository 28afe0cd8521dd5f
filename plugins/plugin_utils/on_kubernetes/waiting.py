"""Waits for the cluster, and on a timeout says what Kubernetes knows about the cause."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator

from ansible.utils.display import Display

from ...module_utils.checks import some
from ...module_utils.errors import FleetError
from ..kubernetes.client import Object
from ..kubernetes.pods import is_ready
from ..parsed import dig
from ..report_view import printable
from .api import EVENTS, PODS, Api
from .session import Session

_QUIET_SECONDS = 30
_SHOWN = 8
_EVENTS_EACH = 4
_LOG_LINES = 5
# A claim that waits for its provisioner says so in an ordinary event.
_TELLING = ("FailedBinding", "ExternalProvisioning")


def watch(session: Session, what: str, pending: Callable[[], Iterable[str]], timeout: float = 0) -> list[str]:
    """What is still pending after a timeout without progress. So a rollout from node to node takes what it needs."""
    fewest, pause, deadline = math.inf, 0.2, math.inf
    spoken = time.monotonic()
    while left := list(pending()):
        now = time.monotonic()
        if len(left) < fewest:
            fewest, deadline = len(left), now + (timeout or session.settings.timeout)
        if now >= deadline:
            break
        if now - spoken >= _QUIET_SECONDS:
            Display().display(printable(session.outcome.masked(f"Waiting for {what}: {some(left, 3)}")))
            spoken = now
        time.sleep(min(pause, deadline - now))
        pause = min(pause * 1.2, 5)
    return left


def wait(session: Session, what: str, namespace: str, pending: Callable[[], Iterable[str]]) -> None:
    if left := watch(session, what, pending):
        raise FleetError(in_vain(session, what, namespace, left))


def settle(session: Session, what: str, pending: Callable[[], Iterable[str]], calm: float) -> list[str]:
    """As `watch`, but nothing may be pending for `calm` seconds on end: a status can be older than the last change."""
    deadline = math.inf
    while not (left := watch(session, what, pending)):
        start = time.monotonic()
        deadline = min(deadline, start + session.settings.timeout)
        while not left and time.monotonic() - start < calm:
            time.sleep(min(calm, 1))
            left = list(pending())
        if not left or time.monotonic() >= deadline:
            break
    return left


def in_vain(session: Session, what: str, namespace: str, left: list[str]) -> str:
    start = f"Waited {session.settings.timeout:g} s (kubernetes_timeout) in vain for {what}: {some(left, _SHOWN)}."
    return "\n".join([start, *explain(session.api, namespace)])


def explain(api: Api, namespace: str, job: str = "") -> Iterator[str]:
    """Each pod that is not ready, with its events; then the warnings of what could not make or serve pods."""
    events: dict[str, list[Object]] = {}
    for event in sorted(api.items(EVENTS, namespace), key=_time):
        if event.get("type") == "Warning" or event.get("reason") in _TELLING:
            about = event["involvedObject"]
            events.setdefault(f"{about.get('kind')} {about.get('name')}", []).append(event)
    pods = api.items(PODS, namespace, labelSelector=job and f"job-name={job}")
    stuck = [pod for pod in pods if not is_ready(pod) and pod["status"].get("phase") != "Succeeded"]
    for pod in sorted(stuck, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)[:_SHOWN]:
        name = f"Pod {pod['metadata']['name']}"
        yield f"{name} is {pod['status'].get('phase')} on {pod['spec'].get('nodeName', 'no node')}"
        yield from _lines(events.get(name, []))
        yield from _containers(api, pod)
    others = [name for name in events if not name.startswith("Pod ") and (not job or name == f"Job {job}")]
    for name in sorted(others, key=lambda name: _time(events[name][-1]))[-_SHOWN:]:
        yield name
        yield from _lines(events[name])


def _time(event: Object) -> str:
    return str(event.get("lastTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"])


def _lines(events: list[Object]) -> list[str]:
    texts = dict.fromkeys(f"  event {event.get('reason')}: {event.get('message', '')[:500]}" for event in events)
    return list(texts)[-_EVENTS_EACH:]


def _containers(api: Api, pod: Object) -> Iterator[str]:
    for status in [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]:
        if status.get("ready"):
            continue
        ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
        if ended:
            yield f"  container {status['name']} ended with code {ended['exitCode']} ({ended.get('reason')})"
        elif reason := dig(status, "state", "waiting", "reason"):
            yield f"  container {status['name']} waits: {reason}"
            continue
        yield from (f"    {line[:300]}" for line in api.log(pod, _LOG_LINES, status["name"]).splitlines())
