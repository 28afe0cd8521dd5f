"""Finds our job in Slurm, and reads what it has left on scratch."""

from __future__ import annotations

import contextlib
import os
import secrets
from typing import Any, NamedTuple

from ... import commands
from ...files import read_state
from ...slurm.node import said
from ..job import Run
from .cluster import ask
from .record import Record

_ENDED = (
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED"),
    *("BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY", "REVOKED"),
)
# Ours, for a job that Slurm no longer knows.
GONE = "GONE"
_LONGEST_TAIL = 256 * 1024


class Queued(NamedTuple):
    id: str
    state: str
    reason: str = ""
    start: str = ""
    nodes: str = ""
    time_left: str = ""

    @property
    def has_ended(self) -> bool:
        return self.state in (*_ENDED, GONE)


def parse_queue(text: str, token: str, run_id: str, job_id: str) -> Queued | None:
    """Slurm uses numbers again, and a user may queue other jobs from our folder, so neither alone makes a job ours."""
    for row in text.split(token)[1:]:
        job, state, start, nodes, left, reason, script, folder = row.split(f"|{token[:4]}|", 7)
        if run_id in folder and (job == job_id if job_id else script.endswith(f"{run_id}/job.sh")):
            return Queued(job, state, "" if reason == "None" else reason, said(start), nodes, left)
    return None


def find(run: Run, job_id: str = "") -> Queued | None:
    token = secrets.token_hex(8)
    columns = token + f"|{token[:4]}|".join(["%A", "%T", "%S", "%N", "%L", "%r", "%o", "%Z"])
    # By user, because for a job that it has forgotten squeue fails as it does when Slurm is down.
    text = ask("squeue", "--noheader", "--all", "--states=all", f"--user={os.getuid()}", f"--format={columns}")
    return parse_queue(text, token, run.id, job_id)


def _from_accounting(job_id: str, run: Run) -> Queued:
    columns = "--format=State,WorkDir"
    outcome = commands.attempt(["sacct", "--noheader", "--parsable2", "--allocations", f"--jobs={job_id}", columns])
    state = outcome.out.partition("|")[0].partition(" ")[0] if run.id in outcome.out else ""
    return Queued(job_id, state if state in _ENDED else GONE)


def log_tail(run: Run, lines: int) -> str:
    try:
        with run.log.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LONGEST_TAIL))
            text = log.read().decode(errors="replace")
    except OSError:
        return ""
    # A progress bar redraws its line.
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.rstrip("\n").split("\n")[-lines:])


def read_status(run: Run) -> dict[str, Any]:
    # Opening the folder makes an NFS client ask again which file has the name.
    with contextlib.suppress(OSError):
        os.scandir(run.folder).close()
    return read_state(run.status)


def look(record: Record) -> dict[str, Any] | None:
    """Slurm's view of the job and the job's own. None if sbatch never took it."""
    run = Run(record["folder"])
    if end := record.get("end"):
        # What was missing then may only have been late.
        state = _from_accounting(end["id"], run).state if end["state"] == GONE else end["state"]
        return {**end, "state": state, "status": read_status(run) or end["status"]}
    queued = find(run, record.get("job_id", ""))
    # After the queue, so that a job which has ended there has written its last word.
    status = read_status(run)
    job_id = record.get("job_id") or status.get("job_id")
    if not queued and not job_id:
        return None
    queued = queued or _from_accounting(str(job_id), run)
    return {**queued._asdict(), "has_ended": queued.has_ended, "status": status}
