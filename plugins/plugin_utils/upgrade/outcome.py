"""A rollout as people see it: a line of progress, and the report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ...module_utils.checks import Status, check, plan_step
from ...module_utils.schedulers.interface import OURS, THEIRS
from ...module_utils.upgrade import phases
from .. import report
from ..report_view import printable, some
from . import driving, opening
from .member import Member, Values
from .settings import Settings
from .state import State

_SHOWN = 6
_FAILURES = {
    phases.UNSTAGED: "Driver {to} could not be staged, and the node has not changed: {message}",
    phases.ROLLED_BACK: "Rolled back to {from}. Logs: {logs} on the node. {message}",
    phases.STRANDED: "It has no proven driver, and stays closed. Logs: {logs} on the node. {message}",
}


def _words(phase: str) -> str:
    return phase.replace("_", " ")


def progress(state: State) -> str:
    members = [member for member in state.members.values() if member.selected]
    counts = Counter(
        "no answer" if member.problem else _words(member.phase)
        for member in members
        if member.problem or member.is_part_of(state.rollout)
    )
    tally = ", ".join(f"{count} {word}" for word, count in sorted(counts.items())) or "no node has started"
    lines = [f"{opening.title(state.rollout).capitalize()}: {tally}"]
    active = [
        f"  {member.name}: {member.problem or _doing(member)}"
        for member in members
        if member.problem or member.phase in phases.CLOSED or (member.journal.get("waited") and member.work)
    ]
    more = [f"  and {len(active) - _SHOWN} more"] * (len(active) > _SHOWN)
    return "\n".join(printable(line).partition("\n")[0] for line in (*lines, *active[:_SHOWN], *more))


def news(now: str, before: str) -> str:
    """The tally, and the nodes of which something else is said. A rollout prints this thousands of times."""
    tally, *nodes = now.split("\n")
    return "\n".join([tally, *(line for line in nodes if line not in before.split("\n"))])


def _doing(member: Member) -> str:
    waiting = member.work and member.phase in (phases.STAGED, phases.DRAINING)
    detail = f"waits for {some(member.work, 3)}" if waiting else member.journal["message"]
    return ": ".join(filter(None, (_words(member.phase), detail)))


def _verdict(member: Member, state: State, settings: Settings) -> tuple[Status, str]:
    journal, rollout = member.journal, state.rollout
    if member.name in state.skips["hosts"]:
        return "warn", "skipped on request. Undo that with upgrade_driver_action=retry"
    if state.is_skipped(member, settings):
        return "warn", f"skipped, as it is down: {member.why_down}"
    if member.problem:
        return "fail", member.problem
    is_part = member.is_part_of(rollout)
    if member.phase == phases.STRANDED or (is_part and member.phase in _FAILURES):
        return "fail", _FAILURES[member.phase].format_map(journal)
    if is_part and member.is_changed:
        return "pass", f"changed from {journal['from']} to {journal['to']}"
    if is_part and member.phase == phases.DONE and not (member.loaded and state.step == "planned"):
        return "fail", f"was changed to {journal['to']}, and now has {member.loaded or 'no driver'} loaded"
    going_back = rollout.get("direction") == phases.BACK
    if not going_back and state.has_target(member) and member.phase not in phases.CLOSED:
        return "pass", f"has driver {member.loaded} already"
    if going_back and not is_part and member.loaded != rollout["target"]:
        return "skip", f"has driver {member.loaded or 'none'}, so there is nothing to roll back"
    if exclusion := state.exclusion(member, settings):
        return "warn", f"left out, as {exclusion}"
    if going_back and not is_part and not driving.can_go_back(member, state):
        return "warn", f"stays on {member.loaded}, as this rollout kept no earlier packages for it"
    if state.step == "planned":
        return "skip", "not changed in check mode"
    if is_part and member.phase != phases.DONE:
        return "warn", _doing(member)
    is_due = rollout and state.adds_nodes and state.step != "refused"
    return "warn" if is_due else "skip", f"not started: {member.facts['driver']}"


def _checks(member: Member, state: State, settings: Settings) -> Iterator[dict[str, str]]:
    yield check("upgrade", *_verdict(member, state, settings))
    was_tested = member.is_changed or member.phase in (phases.ROLLED_BACK, phases.STRANDED)
    if was_tested and member.is_part_of(state.rollout) and member.name not in state.skips["hosts"]:
        yield from member.journal["checks"]
    if theirs := member.closures(THEIRS):
        yield check("scheduler", "skip", f"an administrator's closure is left as it is ({'; '.join(theirs)})")
    if (ours := member.closures(OURS)) and not member.must_stay_closed:
        yield check("scheduler", "warn", f"still closed by gpufleet ({'; '.join(ours)}). Run again, or reopen it")


def _plan(member: Member, state: State, settings: Settings) -> dict[str, str]:
    plan, journal = member.plan, member.journal
    if member.is_part_of(state.rollout) and member.phase not in phases.FINAL:
        want = f"{journal['to']} ({_words(member.phase)})"
    elif state.rollout.get("direction") == phases.BACK and driving.can_go_back(member, state):
        want = journal["from"]
    elif "source" in plan:
        want = f"{plan['version']}, {plan['kernel_modules']} modules" + ", no rollback" * (not plan["can_roll_back"])
    else:
        return plan_step("driver", member.loaded or "none", "no change", _verdict(member, state, settings)[1])
    why = f"in the way: {some(member.work, _SHOWN)}" if member.work else "no work is in the way"
    return plan_step("driver", member.loaded or member.facts.get("driver", "none"), want, why)


def _summary(state: State, failed: bool) -> Values:
    ending = state.step
    if ending == "status":
        ending = next((word for word in ("cancelled", "paused") if state.rollout.get(word)), "")
        ending = ending or ("in_progress" if any(state.open_members()) else "done" if state.rollout else "none")
    phases_seen = Counter(member.phase for member in state.members.values() if member.is_part_of(state.rollout))
    return {
        "state": "failed" if failed and ending in ("done", "in_progress") else ending,
        **{key: state.rollout.get(key) for key in ("target", "direction")},
        "phases": dict(phases_seen),
    }


def build(state: State, settings: Settings | None) -> report.Report:
    results: dict[str, list[Values]] = {
        name: [{"checks": [check("upgrade", "skip", f"left out, as {why}")]}] for name, why in state.left_out.items()
    }
    for name, member in state.members.items():
        if settings and member.selected and (member.facts or member.problem):
            gpus = member.journal.get("gpus", []) if member.is_part_of(state.rollout) else []
            own = {"checks": list(_checks(member, state, settings)), "plan": [_plan(member, state, settings)]}
            results[name] = [{"gpus": member.facts.get("gpus", [])}, {**own, "gpus": gpus}]
    built = report.build("upgrade_driver", results, head="", runtime="none")
    for name, node in built["nodes"].items():
        journal = state.members[name].journal if name in state.members else {}
        node["upgrade"] = {key: journal.get(key) for key in ("phase", "from", "to")}
        if node["status"] == "pass" and node["checks"][0]["status"] == "skip":
            node["status"] = "skip"
    built["checks"] += [check("rollout", "fail", problem) for problem in state.problems]
    if beyond := [member.name for member in state.open_members() if not member.selected]:
        built["checks"].append(
            check("rollout", "warn", f"A rollout is open beyond --limit, on {some(beyond, _SHOWN)}.")
        )
    summary = _summary(state, failed=bool(state.problems) or built["status"] == "fail")
    if summary["state"] in ("in_progress", "paused"):
        how = "with upgrade_driver_action=resume" if summary["state"] == "paused" else "by running it again"
        built["checks"].append(check("rollout", "warn", f"The rollout is {_words(summary['state'])}. Go on {how}."))
    return {**built, "status": report.status_of([*built["nodes"].values(), *built["checks"]]), "rollout": summary}
