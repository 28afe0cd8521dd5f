"""One node as a rollout knows it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils.schedulers.interface import OPEN, OURS, THEIRS
from ...module_utils.upgrade import phases

Values = dict[str, Any]


@dataclass
class Member:
    name: str
    # Within --limit.
    selected: bool
    # From the inventory: `gpu_count`, and the node's names and connections in its schedulers.
    inventory: Values
    # The node's last answers. They stay when it is lost.
    facts: Values = field(default_factory=dict)
    plan: Values = field(default_factory=dict)
    journal: Values = field(default_factory=dict)
    views: Values = field(default_factory=dict)
    handles: list[str] = field(default_factory=list)
    loaded: str = ""
    # Why it, or one of its schedulers, gave no answer in the last pass; and since when.
    problem: str = ""
    unreachable: bool = False
    problem_since: float = 0
    # Whether this run has deferred it. An earlier run's deferral is tried again.
    deferred: bool = False
    # Since when each pass has told it to kill its work, or 0. Kubernetes follows in the next pass.
    killing_since: float = 0

    @property
    def phase(self) -> str:
        return str(self.journal.get("phase", ""))

    @property
    def is_changed(self) -> bool:
        """It was proven with the driver that it still has."""
        return self.phase == phases.DONE and self.loaded == self.journal["to"]

    @property
    def in_kubernetes(self) -> bool:
        return bool(self.inventory["kubernetes"] or self.facts.get("kubelet"))

    @property
    def drains(self) -> bool:
        return self.in_kubernetes or "slurm" in self.views or "determined" in self.views

    @property
    def work(self) -> list[str]:
        return [*(name for view in self.views.values() for name in view["work"]), *self.handles]

    @property
    def free_in(self) -> float | None:
        times = [view["free_in"] for view in self.views.values() if view["work"]]
        return None if self.handles or None in times else max(times, default=0)

    @property
    def unsealed(self) -> list[str]:
        """Ray is closed at the last moment, because its drain cannot be undone."""
        return [name for name, view in self.views.items() if view["closed_by"] == OPEN and name != "ray"]

    @property
    def must_stay_closed(self) -> bool:
        return self.phase in phases.CLOSED or bool(self.journal.get("unproven"))

    def closures(self, by: str) -> list[str]:
        return [
            f"{name}: {view['reason'] or 'no reason'}" for name, view in self.views.items() if view["closed_by"] == by
        ]

    @property
    def why_down(self) -> str:
        if self.problem:
            return self.problem
        if self.phase in phases.CHANGING:
            return ""
        if self.journal.get("unproven"):
            return "it has no proven driver"
        if down := [name for name, view in self.views.items() if view["down"]]:
            return f"it is down in {' and '.join(down)}"
        return "" if self.loaded else "it has no driver loaded"

    @property
    def closed_by_others(self) -> bool:
        """Also by an earlier pass or rollout, as long as that closure stands."""
        return bool(self.closures(THEIRS) or (self.closures(OURS) and self.phase not in phases.CLOSED))

    def is_part_of(self, rollout: Values) -> bool:
        return bool(self.journal) and all(self.journal[key] == rollout.get(key) for key in ("target", "direction"))

    def hear(self, answer: Values, now: float) -> None:
        self.unreachable = "has_gpu" not in answer
        problem = answer.get("msg", "it gave no answer").partition("\nCheck its")[0] if self.unreachable else ""
        if not self.unreachable:
            self.journal, self.loaded = answer["journal"], answer["loaded"]
            self.views, self.handles = answer.get("views", {}), answer.get("handles", [])
            self.facts, self.plan = answer.get("facts", self.facts), answer.get("plan", self.plan)
        self.problem = problem or answer.get("problem", "")
        self.problem_since = self.problem_since or now
