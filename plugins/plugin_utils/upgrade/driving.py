"""One pass of an open rollout: from what the nodes said to their next orders."""

from __future__ import annotations

from ...module_utils.checks import counted
from ...module_utils.upgrade import phases
from ..report_view import some
from . import opening, planner
from .member import Member, Values
from .settings import Settings
from .state import State

_NAMES_SHOWN = 8
_STEPS: dict[str, planner.Step] = {
    phases.STAGING: "staging",
    phases.STAGED: "waiting",
    phases.DEFERRED: "deferred",
    phases.DRAINING: "draining",
    phases.SWAPPING: "swapping",
    phases.ROLLING_BACK: "swapping",
    phases.REOPENING: "swapping",
}


def _is_under_way(member: Member) -> bool:
    return _STEPS.get(member.phase) in ("draining", "swapping")


class Pass:
    def __init__(self, state: State, settings: Settings, now: float) -> None:
        self._state, self._settings, self._now = state, settings, now
        self._counted = [
            member
            for member in state.members.values()
            if not state.is_skipped(member, settings) or (_is_under_way(member) and not member.problem)
        ]
        self.orders: dict[str, Values] = {}
        self._keep_count()

    def _keep_count(self) -> None:
        """These lists hold for nodes that cannot be asked. A node that answers corrects them."""
        rollout = self._state.rollout
        failed, swapping = set(rollout["failed"]), set(rollout["swapping"])
        for member in self._state.members.values():
            if member.unreachable:
                # It never came back from its swap.
                if member.name in swapping and not self._is_awaited(member):
                    failed.add(member.name)
            else:
                has_failed = member.is_part_of(rollout) and member.phase in phases.FAILED
                (failed.add if has_failed else failed.discard)(member.name)
                # Reopening follows a mere drain too.
                if member.phase != phases.REOPENING:
                    (swapping.add if _STEPS.get(member.phase) == "swapping" else swapping.discard)(member.name)
        self._update(failed=sorted(failed - set(self._state.retrying)), swapping=sorted(swapping))

    def _update(self, **fields: list[str] | bool) -> None:
        rollout = self._state.rollout
        if any(rollout.get(key) != value for key, value in fields.items()):
            rollout.update(fields, serial=rollout["serial"] + 1)

    @property
    def _failures(self) -> list[str]:
        return [name for name in self._state.rollout["failed"] if name not in self._state.skips["hosts"]]

    @property
    def _ending(self) -> str:
        """Why no more nodes are taken, or nothing."""
        if self._state.rollout["cancelled"]:
            return "cancelled"
        if self._state.rollout["paused"]:
            return "paused"
        return "failed" if len(self._failures) > self._settings.max_failures else ""

    def _order(self, member: Member, do: str, **details: str) -> None:
        self.orders[member.name] = {"do": do, "in_phase": member.phase, **details}
        if member.name in self._state.retrying:
            self._state.retrying.remove(member.name)

    def _prepare(self, member: Member) -> None:
        """Orders that no limit applies to, because they close nothing."""
        state, settings, phase = self._state, self._settings, member.phase
        is_part, going_back = member.is_part_of(state.rollout), state.rollout["direction"] == phases.BACK
        unwanted = state.is_skipped(member, settings) or state.exclusion(member, settings)
        if phase in (phases.STAGED, phases.DEFERRED, phases.DRAINING) and (settings.action == "cancel" or not is_part):
            self._order(member, "leave", outcome=phases.CANCELLED)
        elif unwanted:
            if phase == phases.DRAINING:
                self._order(member, "leave", outcome=phases.STAGED)
        elif self._ending:
            pass
        elif is_part and (
            (phase == phases.DEFERRED and not member.deferred)
            or (going_back and phase == phases.CANCELLED)
            or (member.name in state.retrying and (going_back or phase == phases.STRANDED))
        ):
            self._order(member, "again")
        elif going_back:
            if not is_part and can_go_back(member, state):
                self._order(member, "reverse")
        elif opening.needs_staging(state, member, settings):
            self._order(member, "stage")
        elif member.name in state.retrying and is_part:
            # Someone has given it the driver by hand.
            self._order(member, "leave", outcome=phases.CANCELLED)

    def _node(self, member: Member) -> planner.Node:
        step = _STEPS.get(member.phase, "aside")
        down, closed = bool(member.why_down), member.closed_by_others
        if member.is_part_of(self._state.rollout) and member.is_changed:
            step = "proven"
        elif member.unreachable and member.name in self._state.rollout["swapping"] and self._is_awaited(member):
            step, down = "swapping", False
        elif member.problem:
            # It keeps its place, also as a canary, and gets no move.
            step = "swapping" if _is_under_way(member) and self._is_awaited(member) else "aside"
        elif member.name in self.orders and step != "draining":
            step = "staging"
        elif not member.selected or member.name in self.orders or self._state.exclusion(member, self._settings):
            down, closed, step = down or step == "swapping", closed or step == "draining", "aside"
        return planner.Node(
            member.name,
            step,
            member.journal.get("kind", ""),
            down=down,
            closed_by_others=closed,
            busy=bool(member.work),
            free_in=member.free_in,
            drains=member.drains,
            sealed=not member.unsealed,
            overdue=member.journal.get("waited", 0) > self._settings.drain_timeout,
            goes_last=bool(member.facts.get("is_ray_head") or member.facts.get("is_determined_head")),
        )

    def _carry_out(self, member: Member, move: planner.Move) -> None:
        if move == "kill" and self._now - (member.killing_since or self._now) > self._settings.node_timeout:
            # A disruption budget or a hung process outlives any kill.
            move = "defer"
        if move == "defer":
            blockers = some(member.work, _NAMES_SHOWN) or f"{' and '.join(member.unsealed)}, which stays open"
            message = f"the drain timed out. In the way: {blockers}"
            self._order(member, "leave", outcome=phases.DEFERRED, message=message)
        elif move == "release":
            self._order(member, "leave", outcome=phases.STAGED)
        else:
            self._order(member, move)
        # A node may also defer itself, and is then not tried again in this run either.
        member.deferred = member.deferred or move in ("defer", "swap")
        if move == "swap":
            self._update(swapping=sorted({*self._state.rollout["swapping"], member.name}))

    def _is_awaited(self, member: Member) -> bool:
        """Whether the run is worth keeping up for this node."""
        if member.problem:
            is_ours = member.name in self._state.rollout["swapping"] or member.phase not in ("", *phases.FINAL)
            is_wanted = member.name not in self._state.skips["hosts"]
            return is_ours and is_wanted and self._now - member.problem_since < self._settings.node_timeout
        return member.phase in phases.WORKING

    def _blockage(self, rules: planner.Rules) -> str:
        down = [f"{member.name} ({member.why_down})" for member in self._counted if member.why_down]
        closed = [m.name for m in self._counted if not m.why_down and (m.closed_by_others or m.must_stay_closed)]
        causes = [
            f"{title}: {some(names, _NAMES_SHOWN)}." for title, names in (("Down", down), ("Closed", closed)) if names
        ]
        return (
            f"No node can be taken with at most {rules.max_closed} closed and {rules.max_out_of_service} out of "
            f"service. {' '.join(causes)} Raise upgrade_driver_max_closed or upgrade_driver_max_out_of_service, set "
            "upgrade_driver_skip_down, or skip those nodes."
        )

    def decide(self) -> str:
        """Fills `orders`. Returns how the run ends, or nothing while it goes on."""
        state, settings, size = self._state, self._settings, len(self._state.members)
        selected = [member for member in state.members.values() if member.selected]
        for member in selected:
            if not member.problem:
                self._prepare(member)
        nodes = [self._node(member) for member in self._counted]
        if state.rollout.get("canaries_only") and not self._ending and planner.canaries_have_ended(nodes):
            self._update(canaries_only=False, paused=any(node.step not in ("aside", "proven") for node in nodes))
        rules = planner.Rules(
            settings.max_closed.of(size), settings.max_out_of_service.of(size), settings.kill_work, bool(self._ending)
        )
        decision = planner.decide(nodes, rules)
        # One pass with orders is always made, so that a short budget still moves the rollout on.
        is_late = self._now - state.started > settings.time_budget and state.passes > 1 and not self._ending
        if is_late and (self.orders or any(node.step not in ("aside", "proven") for node in nodes)):
            self.orders.clear()
            return "in_progress"
        for name, move in decision.moves.items():
            self._carry_out(state.members[name], move)
        if self.orders or (any(map(self._is_awaited, selected)) and self._now - state.started <= settings.time_budget):
            return ""
        if self._ending == "failed":
            state.problems.append(
                f"The rollout has stopped, as {counted(len(self._failures), 'node')} failed "
                f"({some(self._failures, _NAMES_SHOWN)}) and upgrade_driver_max_failures is {settings.max_failures}. "
                "Go on with upgrade_driver_action retry or skip, or end it with rollback or cancel."
            )
        unproven = planner.deferred_without_canary(nodes)
        if settings.action == "canary" and self._ending == "paused" and unproven:
            state.problems.append(
                f"No canary has been proven for {some(unproven, _NAMES_SHOWN)}, as all of that kind were deferred. "
                "Mend what the report says of them, and run it again."
            )
        if self._ending:
            return self._ending
        if decision.blocked:
            state.problems.append(self._blockage(rules))
            return "failed"
        steps = {node.step for node in nodes if not (node.goes_last and node.step == "waiting")}
        only_the_head_waits = "deferred" not in steps and any(node.step == "waiting" for node in nodes)
        if steps & {"waiting", "draining"} or only_the_head_waits:
            return ""
        return "in_progress" if "deferred" in steps or any(map(self._is_awaited, selected)) else "done"


def can_go_back(member: Member, state: State) -> bool:
    journal = member.journal
    changed = member.phase in (phases.DONE, phases.STRANDED) and journal["direction"] == phases.FORWARD
    return bool(changed and journal["target"] == state.rollout["target"] and journal["reversible"])
