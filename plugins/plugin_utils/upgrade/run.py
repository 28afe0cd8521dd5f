"""A run of upgrade_driver.yml, one pass at a time."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils.errors import FleetError, raise_any
from ...module_utils.node.facts import identity
from ...module_utils.upgrade import phases
from . import driving, kubernetes, opening
from .member import Values
from .settings import Settings
from .state import State

_GOING = ("look", "plan", "mark", "drive")
_SHORTEST_PAUSE = 2


class Run:
    def __init__(self, state: State, settings: Settings, *, check_mode: bool) -> None:
        self.state, self._settings, self._check_mode = state, settings, check_mode
        self._extra: dict[str, Values] = {}

    @property
    def has_ended(self) -> bool:
        return self.state.step not in _GOING

    @property
    def pause(self) -> float:
        """Seconds until the next pass. They grow while nothing happens."""
        quiet = self.state.quiet_passes
        return min(self._settings.poll_interval, _SHORTEST_PAUSE * 1.5 ** min(quiet - 1, 30)) if quiet else 0

    def orders(self) -> dict[str, Values]:
        state, shared = self.state, {}
        if state.step == "drive":
            shared = {"skips": state.skips, "fence": state.fence, "rollout": state.rollout, "controller": identity()}
        elif state.step == "mark":
            shared = {"skips": state.skips}
        return {
            name: {
                **shared,
                "selected": member.selected,
                "describe": not member.facts,
                "drains": member.drains,
                "left_alone": state.is_left_alone(member),
                "node": {key: member.inventory[key] for key in ("slurm", "slurm_node_name")},
                **self._extra.get(name, {}),
            }
            for name, member in state.members.items()
        }

    def _visit_kubernetes(self, in_charge: bool) -> None:
        kubernetes.visit(
            self.state.members.values(),
            check_rights=self.state.step == "look" and self._settings.action not in ("status", "skip"),
            may_act=lambda member: in_charge and member.selected and not self.state.is_left_alone(member),
        )
        for member in self.state.members.values():
            member.problem_since = member.problem_since if member.problem else 0

    def _change_skips(self, hosts: set[str]) -> None:
        if sorted(hosts) != self.state.skips["hosts"]:
            self.state.skips = {"revision": self.state.skips["revision"] + 1, "hosts": sorted(hosts)}

    def _open(self, controls: list[Values]) -> str:
        state, action = self.state, self._settings.action
        selected = {name for name, member in state.members.items() if member.selected}
        if not selected:
            raise FleetError("No selected host is a GPU node that gpufleet manages with root. Check -i and --limit.")
        opening.adopt_the_last_rollout(state, controls)
        if action == "status" or (action == "continue" and not opening.is_running(state)):
            return "status"
        if action == "skip":
            self._change_skips({*state.skips["hosts"], *selected})
            return "planned" if self._check_mode else "mark"
        if action == "retry":
            self._change_skips(set(state.skips["hosts"]) - selected)
            state.retrying = sorted(name for name in selected if state.members[name].phase in phases.FAILED)
            if state.rollout.get("cancelled", True) and not state.retrying:
                return "planned" if self._check_mode else "mark"
        if all(state.members[name].unreachable for name in selected):
            raise FleetError("No selected GPU node answers. Check the connection, -i and --limit.")
        opening.choose_rollout(state, self._settings)
        if action in ("pause", "cancel"):
            return "planned" if self._check_mode else "drive"
        raise_any(opening.scheduler_problems(state, self._settings))
        return self._plan()

    def _plan(self) -> str:
        state = self.state
        going_back = state.rollout.get("direction") == phases.BACK
        unplanned = [] if going_back else opening.unplanned(state, self._settings)
        if not unplanned:
            if not state.rollout:
                raise FleetError("No selected node can be taken. The report says why for each.")
            if self._settings.action == "canary":
                # Kept on the nodes, so that a run which takes this one over stops there too.
                state.rollout.update(canaries_only=True, paused=False)
            return "planned" if self._check_mode else "drive"
        for member in unplanned:
            member.plan = {}
            self._extra[member.name] = {"plan": state.rollout.get("target", state.request)}
        return "plan"

    def _drive(self, now: float) -> str:
        one_pass = driving.Pass(self.state, self._settings, now)
        written = self.state.written == self.state.rollout["serial"]
        problems = list(self.state.problems)
        ending = one_pass.decide()
        self._extra = one_pass.orders
        self.state.written = self.state.rollout["serial"]
        if ending and not written:
            # The nodes must first have the last count of failures.
            self.state.problems = problems
            return "drive"
        for name, member in self.state.members.items():
            is_killing = self._extra.get(name, {}).get("do") == "kill"
            member.killing_since = (member.killing_since or now) if is_killing else 0
        if ending == "in_progress" and self._settings.action == "canary":
            self.state.problems.append("The run has ended before its canaries. Run it again, with more time.")
        is_eventful = any(order["do"] != "kill" for order in self._extra.values())
        self.state.quiet_passes = 0 if is_eventful else self.state.quiet_passes + 1
        return ending or "drive"

    def _next_step(self, controls: list[Values], now: float) -> str:
        state = self.state
        superseded = state.step == "drive" and any(control.get("fence", []) > state.fence for control in controls)
        self._visit_kubernetes(in_charge=state.step == "drive" and not superseded)
        if superseded:
            state.problems.append("Another run has taken the rollout over, so this one has stopped.")
            return "superseded"
        if state.step == "look":
            return self._open(controls)
        if state.step == "plan":
            raise_any(opening.scheduler_problems(state, self._settings))
            opening.freeze(state, [member for member in state.members.values() if member.plan])
            return self._plan()
        if state.step == "mark":
            if all(member.unreachable for member in state.members.values()):
                raise FleetError("No node can be reached, so the skip is kept nowhere.")
            return "status"
        state.passes += 1
        return self._drive(now)

    def advance(self, answers: Mapping[str, Values], now: float) -> None:
        controls = self.state.hear(answers, now)
        try:
            self.state.step = self._next_step(controls, now)
        except FleetError as error:
            self.state.problems.append(str(error))
            self.state.step = "refused"
