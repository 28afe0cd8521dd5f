"""What Slurm's view of a job and the job's own come to. Nothing here calls anything."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...module_utils.checks import Status

Seen = Mapping[str, Any]
_PHASES = {
    "smoke_test": "testing its GPUs",
    "environment": "preparing its environment",
    "ray": "starting Ray",
    "command": "running the command",
    "ready": "serving Ray",
    "ended": "ending",
}
_REASONS = (
    (r"Priority", "other jobs are ahead of it"),
    (r"Resources", "it is next, and waits for nodes to come free"),
    (
        r"ReqNodeNotAvail.*|Nodes required.*",
        "its nodes are down or reserved; a shorter time may fit before a maintenance",
    ),
    (r".*Grp.*(Minutes|Mins|Wall).*", "the grant has too little left for the time asked"),
    (r"(QOS|Assoc).*", "your other jobs, or your group's, have reached a limit"),
    (r"JobHeld.*", "it is held; `scontrol release` lets it go"),
)
# With these reasons a job waits until someone changes it.
_HOPELESS = re.compile(
    r"(QOS|Assoc)(Max\w+Per(Job|Node)\w*|Min\w+)|Partition(TimeLimit|NodeLimit|Config)|BadConstraints"
    r"|InvalidQOS|(Account|QOS)NotAllowed|DependencyNeverSatisfied|.*requeued[ _]held"
)
_ENDINGS = {
    "TIMEOUT": "reached its time limit. Raise slurm_job_time",
    "OUT_OF_MEMORY": "ran out of memory. Raise slurm_job_memory",
    "CANCELLED": "was cancelled",
    "NODE_FAIL": "lost a node",
    "PREEMPTED": "was preempted",
    "GONE": "has left the queue with no result, and Slurm no longer knows why",
}


def is_ready(seen: Seen) -> bool:
    """Whether its Ray cluster can be used now."""
    return seen["state"] == "RUNNING" and "cluster" in seen["status"] and seen["status"]["phase"] != "ended"


def is_hopeless(seen: Seen) -> bool:
    return seen["state"] == "PENDING" and bool(_HOPELESS.fullmatch(seen["reason"]))


def is_settled(seen: Seen) -> bool:
    """Whether there is nothing more to wait for."""
    return bool(seen["has_ended"] or is_hopeless(seen) or (is_ready(seen) and not seen["has_command"]))


def is_spent(seen: Seen) -> bool:
    """Whether an ended job holds no result that a new run would pay for again."""
    status = seen["status"]
    if seen["cancelled"] or not seen["has_command"]:
        return bool(seen["cancelled"] or seen["was_seen_ended"] or "cluster" in status)
    never_began = not (status or seen["is_purged"] or seen["state"] == "COMPLETED")
    ended_early = status.get("phase") == "ended" and not status.get("command_started")
    return bool(seen["was_seen_ended"] and (never_began or ended_early))


def progress(seen: Seen) -> str:
    if seen["state"] == "PENDING":
        meaning = next((text for pattern, text in _REASONS if re.fullmatch(pattern, seen["reason"])), "")
        reason = f" ({': '.join(filter(None, [seen['reason'], meaning]))})" if seen["reason"] else ""
        start = (
            f"Slurm expects it to start at {seen['start']}" if seen["start"] else "Slurm has no start time for it yet"
        )
        return f"job {seen['id']} is pending{reason}. {start}"
    doing = (
        _PHASES.get(seen["status"].get("phase"), "starting") if seen["state"] == "RUNNING" else seen["state"].lower()
    )
    return f"job {seen['id']} is {doing}{f' on {nodes}' if (nodes := seen['nodes']) else ''}"


def _ending(seen: Seen) -> tuple[Status, str]:
    status, state = seen["status"], seen["state"]
    code = status.get("exit_code")
    if code == 0 and state in ("COMPLETED", "GONE"):
        return "pass", "has ended, and its command exited with 0"
    if seen["cancelled"]:
        return "fail" if seen["has_command"] else "skip", "was cancelled by you"
    at_limit = status.get("stopped_by") == "time_limit"
    if at_limit and not seen["has_command"] and "cluster" in status:
        return "skip", "has used its time, and its Ray cluster has stopped"
    if at_limit or (state in _ENDINGS and state != "GONE"):
        return "fail", _ENDINGS["TIMEOUT" if at_limit else state]
    if "error" in status:
        return "fail", f"failed: {status['error']}"
    if code:
        killed = " That is SIGKILL, which often means too little memory." if code == 137 else ""
        return "fail", f"failed: its command exited with {code}.{killed}"
    # With no trace of our runner, the 0 may be that of a profile which exits.
    if state == "COMPLETED" and (seen["is_purged"] or (status and seen["has_command"])):
        return "pass", "has completed, by Slurm's word"
    reason = f" ({seen['reason']})" if seen["reason"] else ""
    advice = "" if seen["is_purged"] else ". Its log may say why; also check the quota"
    return "fail", _ENDINGS.get(state, f"is {state}{reason} and left no result{advice}")


def judge(seen: Seen) -> tuple[Status, str]:
    """A job that has not ended has proved nothing, unless it is a cluster that is ready."""
    if seen["has_ended"]:
        status, words = _ending(seen)
        return status, f"job {seen['id']} {words}"
    if is_hopeless(seen):
        return (
            "fail",
            f"job {seen['id']} can never start as it is ({seen['reason']}). Cancel it, and change what it asks for",
        )
    left = f", with {seen['time_left']} left" if seen["state"] == "RUNNING" else ""
    return "pass" if is_settled(seen) else "skip", f"{progress(seen)}{left}"
