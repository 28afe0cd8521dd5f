"""Which rollout a run belongs to, and whether it may start. Nothing here changes a node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils.errors import FleetError, raise_any
from ...module_utils.stack.wanted import is_exact
from ...module_utils.upgrade import phases
from ...module_utils.versions import numbers, satisfies
from ..report_view import some
from .member import Member, Values
from .settings import STARTING, Settings
from .state import State

_NAMES_SHOWN = 5


def new_rollout(target: str, direction: str = phases.FORWARD) -> Values:
    progress = {"paused": False, "cancelled": False, "failed": [], "swapping": [], "serial": 0}
    return {"target": target, "direction": direction, **progress}


def adopt_the_last_rollout(state: State, controls: Sequence[Values]) -> None:
    known = [control for control in controls if "rollout" in control]
    if known:
        last = max(known, key=lambda control: (control["fence"], control["rollout"]["serial"]))
        state.rollout, state.fence[0] = last["rollout"], last["fence"][0]
    state.fence[0] += 1


def title(rollout: Values) -> str:
    return f"the rollout of {rollout['target']}" if rollout["direction"] == phases.FORWARD else "a fleet rollback"


def _refuse_another(state: State, asked: str) -> None:
    if other := [member for member in state.open_members() if not member.is_part_of(state.rollout)]:
        journal = other[0].journal
        again = "upgrade_driver_action=rollback"
        if journal["direction"] == phases.FORWARD:
            again = f"nvidia_driver_version={journal['target']}"
        raise FleetError(
            f"{asked} is refused, as {title(journal)} is open on {some([m.name for m in other], _NAMES_SHOWN)}. "
            f"Finish it with -e {again}, or end it with -e upgrade_driver_action=cancel."
        )


def _continues(state: State) -> bool:
    """A branch resumes the version that was frozen for it."""
    last = state.rollout
    if not last or last["cancelled"] or last["direction"] != phases.FORWARD:
        return False
    unfinished = last["failed"] or last["paused"] or any(state.open_members())
    return bool(
        last["target"] == state.request
        or (unfinished and (not is_exact(state.request) or satisfies(last["target"], state.request)))
    )


def _start_or_continue(state: State) -> None:
    if not _continues(state):
        state.rollout = {}
        # Failures of an earlier rollout are not this one's. A stranded node still needs `retry`.
        unchanged = (phases.UNSTAGED, phases.ROLLED_BACK)
        state.retrying = [name for name, member in state.members.items() if member.phase in unchanged]
    if not (state.rollout or is_exact(state.request)):
        _refuse_another(state, "A run without a version")
        raise FleetError(
            "nvidia_driver_version names no version, and no rollout is open. Add -e nvidia_driver_version=X."
        )
    _refuse_another(state, f"Driver {state.request}")


def choose_rollout(state: State, settings: Settings) -> None:
    """Leaves `rollout` empty where the nodes' plans must first give an exact version."""
    action, last = settings.action, state.rollout
    if action == "continue":
        return
    if action in STARTING:
        _start_or_continue(state)
    elif not last or (last["cancelled"] and action in ("pause", "resume")):
        raise FleetError(f"upgrade_driver_action is {action}, and no rollout is open. Start one, or check -i.")
    elif action in ("pause", "cancel"):
        if beyond := [member.name for member in state.open_members() if not member.selected]:
            raise FleetError(
                f"upgrade_driver_action is {action}, and --limit leaves out {some(beyond, _NAMES_SHOWN)}, where the "
                "rollout is open too. Run it without --limit."
            )
        last.update(paused=action == "pause", cancelled=action == "cancel")
    elif action == "rollback" and last["direction"] == phases.FORWARD:
        state.rollout = {**new_rollout(last["target"], phases.BACK), "swapping": last["swapping"]}
    else:
        last.update(paused=False, cancelled=False)
        if action == "resume":
            last["canaries_only"] = False


def is_running(state: State) -> bool:
    rollout = state.rollout
    return bool(rollout and not rollout["paused"] and not rollout["cancelled"] and any(state.open_members()))


def scheduler_problems(state: State, settings: Settings) -> Iterator[str]:
    """One that cannot be asked could be hiding work, or closed nodes."""
    alike: dict[str, list[str]] = {}
    for member in state.members.values():
        is_skipped = member.name in state.skips["hosts"] or (settings.skip_down and not member.selected)
        # A node that is being swapped must be seen to the end, whatever its scheduler does.
        if member.problem and not (member.unreachable or is_skipped or member.phase in phases.OUT_OF_SERVICE):
            alike.setdefault(member.problem, []).append(member.name)
    return (f"{some(names, _NAMES_SHOWN)}: {problem}" for problem, names in alike.items())


def needs_staging(state: State, member: Member, settings: Settings) -> bool:
    if not member.selected or member.problem or not member.facts or member.phase in phases.WORKING:
        return False
    if state.is_skipped(member, settings) or state.exclusion(member, settings):
        return False
    if not member.is_part_of(state.rollout):
        return state.adds_nodes and (not state.has_target(member) or bool(member.journal.get("unproven")))
    if member.phase == phases.DONE:
        # Someone has changed its driver since.
        return state.adds_nodes and member.loaded not in ("", member.journal["to"])
    retried = member.name in state.retrying and member.phase in (phases.UNSTAGED, phases.ROLLED_BACK)
    return (member.phase == phases.CANCELLED or retried) and not state.has_target(member)


def unplanned(state: State, settings: Settings) -> list[Member]:
    target = state.rollout.get("target")
    return [
        member
        for member in state.members.values()
        if needs_staging(state, member, settings) and (not target or member.plan.get("version") != target)
    ]


def freeze(state: State, planned: Sequence[Member]) -> None:
    """The oldest of the nodes' choices is the one that all are most likely to be offered."""
    alike: dict[str, list[str]] = {}
    target = state.rollout.get("target")
    for member in planned:
        version = member.plan.get("version")
        other = f"It would get driver {version}, and the rollout's is {target}. Check its mirror."
        if problem := member.plan.get("problem", other if target and version != target else ""):
            alike.setdefault(problem, []).append(member.name)
    raise_any(f"{some(names, _NAMES_SHOWN)}: {problem}" for problem, names in alike.items())
    if planned and not target:
        state.rollout = new_rollout(min((member.plan["version"] for member in planned), key=numbers))
