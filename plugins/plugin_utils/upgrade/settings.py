"""What the user asks of a rollout, checked."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils.errors import FleetError, raise_any
from ...module_utils.stack.wanted import is_exact
from ...module_utils.versions import satisfies
from .. import durations

ACTIONS = ("upgrade", "canary", "continue", "status", "pause", "resume", "skip", "retry", "rollback", "cancel")
# The actions that read nvidia_driver_version.
STARTING = ("upgrade", "canary")


@dataclass(frozen=True)
class Share:
    """A number of nodes, or a percentage of the fleet, rounded up."""

    number: float
    is_percentage: bool

    def of(self, nodes: int) -> int:
        if not self.is_percentage:
            return int(self.number)
        # In floats 2.2% of 1500 is a hair over 33, which must not become 34.
        return max(1, math.ceil(round(nodes * self.number / 100, 6)))


@dataclass(frozen=True)
class Settings:
    action: str
    max_closed: Share
    max_out_of_service: Share
    max_failures: int
    skip_down: bool
    drain_timeout: float
    kill_work: bool
    time_budget: float
    poll_interval: float
    node_timeout: float
    allow_ray_head: bool
    speed_tolerance: float


def _action(text: str) -> str:
    if text not in ACTIONS:
        raise ValueError(f"which is no action. Use one of: {', '.join(ACTIONS)}")
    return text


def _share(text: str) -> Share:
    match = re.fullmatch(rf"(\d+)|({durations.NUMBER})\s*%", text)
    if not match:
        raise ValueError("which is not understood. Use a number of nodes such as 4, or a share such as 25%")
    if float(match[2] or 0) > 100:
        raise ValueError("which is more than the whole fleet. Use 100% or less")
    if not float(match[1] or match[2]):
        raise ValueError("so no node could ever be taken. Use 1 or more")
    return Share(float(match[1] or match[2]), is_percentage=bool(match[2]))


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("which is no number of nodes. Use 0 or more")
    return int(text)


def _switch(text: str) -> bool:
    try:
        return bool(boolean(text))
    except TypeError:
        raise ValueError("which is neither true nor false. Use one of those") from None


def _duration_or_none(text: str) -> float:
    return math.inf if text in ("", "none") else durations.seconds(text, ", or none for no limit")


def _percentage(text: str) -> float:
    match = re.fullmatch(rf"({durations.NUMBER})\s*%?", text)
    if not match or not 1 <= float(match[1]) <= 100:
        raise ValueError("which is no percentage from 1 to 100. Use one such as 10")
    return float(match[1])


_PARSERS: dict[str, Callable[[str], Any]] = {
    "action": _action,
    "max_closed": _share,
    "max_out_of_service": _share,
    "max_failures": _count,
    "skip_down": _switch,
    "drain_timeout": _duration_or_none,
    "kill_work": _switch,
    "time_budget": _duration_or_none,
    "poll_interval": durations.seconds,
    "node_timeout": durations.seconds,
    "allow_ray_head": _switch,
    "speed_tolerance": _percentage,
}


def parse(given: Mapping[str, Any]) -> Settings:
    values, problems = {}, []
    for name, parser in _PARSERS.items():
        try:
            values[name] = parser(str(given[name]).strip().lower())
        except ValueError as error:
            problems.append(f"upgrade_driver_{name} is {given[name]!r}, {error}.")
    raise_any(problems)
    return Settings(**values)


def one_request(requests: Mapping[str, str]) -> str:
    """The nvidia_driver_version that the selected hosts agree on."""
    hosts: dict[str, str] = {}
    for host, request in requests.items():
        hosts.setdefault(request, host)
    if len(hosts) > 1:
        examples = " and ".join(f"{request} for {host}" for request, host in list(hosts.items())[:3])
        raise FleetError(
            f"nvidia_driver_version is {examples}, and a rollout has one version. "
            "Name it with -e nvidia_driver_version=X, or select hosts that agree with --limit."
        )
    return next(iter(hosts), "auto")


def as_planned(request: str, earlier: object) -> str:
    """In a workflow, a branch means the release that was shown for approval. `earlier` is the last job's summary."""
    rollout = earlier.get("rollout") if isinstance(earlier, Mapping) else None
    target = rollout.get("target") if isinstance(rollout, Mapping) and rollout.get("state") == "planned" else None
    return str(target) if target and is_exact(request) and satisfies(target, request) else request


def disagreements(by_host: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """One host's settings steer the whole rollout, and must not kill work on a host that has others."""
    (first, expected), *others = by_host.items()
    for name, value in expected.items():
        if other := next((host for host, own in others if str(own[name]) != str(value)), None):
            yield f"{name} differs between {first} and {other}, and a rollout has one value. Set it with -e or for all."
