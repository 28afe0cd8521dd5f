"""One call from the controller to the login node. It asks Slurm and writes small files, and installs nothing."""

from __future__ import annotations

import json
import os
import re
import secrets
import shlex
import shutil
import time
from collections.abc import Callable, Mapping
from typing import Any

from ... import commands
from ...errors import FleetError
from ...files import dump_state, write_atomically
from .. import scripts
from ..job import Job, Run, file_name
from . import cluster, preflight, queue, storage
from .record import Record, Records

REPLY_PREFIX = "gpufleet-reply: "
# Ray's logs are on the nodes, and Slurm gives a job's steps no time once it ends them.
RAY_NOTICE_SECONDS = 90
_ORDERLY_STOP_SECONDS = 75
# A user's own defaults would hide jobs, turn to another cluster, or make sbatch wait.
_DEFAULTS = re.compile(
    r"(SQUEUE|SCANCEL|SCONTROL|SACCT)_|SLURM_(CLUSTERS|TIME_FORMAT)|SBATCH_(WAIT|ARRAY|CLUSTERS|GPUS)"
)
Reply = dict[str, Any]


def _shell_command(run: Run, where: list[str]) -> str:
    # No more is exported, because the login node's paths may be those of another CPU architecture.
    srun = ["srun", *where, "--export=HOME,USER,LOGNAME,TERM,LANG", "--pty"]
    return shlex.join([*srun, "/bin/bash", "-l", str(run.script), "shell"])


def _new_shell(job: Job, run: Run) -> str:
    return _shell_command(run, job.allocation._replace(nodes=1).options())


class Visit:
    def __init__(self, request: Mapping[str, Any], program: bytes) -> None:
        self.request, self.program, self.name = request, program, request["name"]
        self.settings = {} if request.get("cluster") else cluster.settings()
        self.cluster = request.get("cluster") or self.settings["ClusterName"]
        self.records = Records(request["prefix"], self.cluster)

    def _last(self) -> tuple[Record, Reply | None]:
        """A record is written before sbatch is called. If that call never took, the record before it counts."""
        record = self.records.read(self.name)
        seen = queue.look(record) if record else None
        if record and not seen:
            record = record.get("before", {})
            seen = queue.look(record) if record else None
        return record, seen

    def _view(self, record: Record, seen: Reply) -> Reply:
        run = Run(record["folder"])
        is_purged = not run.description.exists()
        shells = {} if is_purged else {"shell": _new_shell(run.job(), run)}
        if seen["state"] == "RUNNING" and not is_purged:
            within = [f"--jobid={seen['id']}", "--overlap", "--nodes=1", "--ntasks=1"]
            shells["shell_in_job"] = _shell_command(run, within)
        return {
            **seen,
            **{key: record.get(key) for key in ("name", "fingerprint", "has_command")},
            # The job may have come to its own end first.
            "cancelled": bool(record.get("cancelled"))
            and (seen["state"] == "CANCELLED" or not (seen["state"] == "COMPLETED" or "exit_code" in seen["status"])),
            "run": run.id,
            "was_seen_ended": "end" in record,
            "output": str(run.output),
            "log": str(run.log) if run.log.exists() or not seen["has_ended"] else None,
            "is_purged": is_purged,
            "tail": queue.log_tail(run, self.request["log_lines"]),
            "commands": shells,
        }

    def _wait_for_news(self, run: Run) -> None:
        """Watches a file, which costs Slurm's controller nothing."""
        deadline = time.monotonic() + self.request.get("patience", 0)
        while time.monotonic() < deadline and queue.read_status(run).get("phase") == self.request.get("phase"):
            time.sleep(1)

    def look(self) -> Reply:
        if self.request.get("patience"):
            self._wait_for_news(Run(self.records.read(self.name)["folder"]))
        record, seen = self._last()
        if not seen:
            return {"job": None, "names": self.records.names()}
        if seen["has_ended"] and record.get("end") != seen and not self.request["check_mode"]:
            with self.records.locked():
                current = self.records.read(self.name)
                if current.get("folder") == record["folder"]:
                    self.records.write({**current, "end": seen})
        return {"job": self._view(record, seen)}

    def prepare(self) -> Reply:
        cleared = preflight.clear(Job.of(self.request["job"]), self.request, self.settings or cluster.settings())
        job, shared = cleared.job, cleared.scratch / "gpufleet"
        reply: Reply = {"checks": cleared.checks, "options": job.allocation.options()}
        if cleared.wants_wheels:
            if not self.request["wheels_digest"]:
                raise FleetError(
                    f"gpufleet_wheelhouse is {job.software.wheelhouse}, which is no folder on the cluster or on the "
                    "controller. Correct it."
                )
            archive = shared / "wheels" / f"{self.request['wheels_digest']}.zip"
            job = job._replace(software=job.software._replace(wheelhouse=str(archive)))
            reply["wheels"] = None if archive.exists() else str(archive)
        if self.request["check_mode"]:
            return reply
        storage.prove_room(self.records.folder, "gpufleet_prefix", 64 * 1024)
        storage.prove_room(shared, "slurm_job_scratch", 4 * 2**20)
        run = Run(shared / "jobs" / file_name(self.name) / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}")
        with storage.writing(shared, "slurm_job_scratch"):
            run.folder.mkdir(parents=True, mode=0o700)
            run.output.mkdir()
            (shared / "wheels").mkdir(exist_ok=True)
            write_atomically(run.description, dump_state({"job": job.values()}).encode(), 0o600)
            write_atomically(run.program, self.program, 0o600)
            write_atomically(run.script, scripts.batch(run, job.software.modules).encode(), 0o700)
        return {**reply, "folder": str(run.folder), "files": str(run.files), "shell": _new_shell(job, run)}

    def _sbatch(self, run: Run) -> commands.Outcome:
        job = run.job()
        label = re.sub(r"[\x00-\x1f\x7f]+", " ", job.name)
        ours = ["--parsable", f"--job-name={label}", "--no-requeue", "--open-mode=append"]
        ours += [f"--signal=B:USR1@{RAY_NOTICE_SECONDS}"] if job.software.ray else []
        # The compute node's own login shell sets the environment up, for its own CPU architecture.
        fixed = ["--export=NONE", f"--chdir={run.output}", f"--output={str(run.log).replace('%', '%%')}"]
        return commands.attempt(["sbatch", *ours, *job.allocation.options(), *fixed, run.script], timeout=300)

    def submit(self) -> Reply:
        run = Run(self.request["folder"])
        with self.records.locked():
            before, seen = self._last()
            if seen and Run(before["folder"]).id != self.request["after"]:
                # Another run of the playbook got here first.
                if before["folder"] != str(run.folder):
                    shutil.rmtree(run.folder, ignore_errors=True)
                return {"job": self._view(before, seen), "checks": [], "submitted": False}
            record = {
                "name": self.name,
                "folder": str(run.folder),
                "fingerprint": self.request["fingerprint"],
                "has_command": bool(run.job().argv),
            }
            self.records.write({**record, "before": before})
            answer = self._sbatch(run)
            number = re.search(r"(?m)^(\d+)(;.*)?$", answer.out)
            # When sbatch times out, Slurm may have taken the job all the same.
            queued = queue.Queued(number[1], "PENDING") if number else queue.find(run)
            if not queued:
                raise FleetError(f"sbatch did not take the job: {' '.join(answer.tail(5).split())}")
            record["job_id"] = queued.id
            self.records.write(record)
        links = storage.link_from_home(run, self.name)
        return {**self.look(), "checks": [links], "submitted": True}

    def cancel(self) -> Reply:
        with self.records.locked():
            record, seen = self._last()
            is_active = bool(seen and not seen["has_ended"])
            if not seen or not is_active or self.request["check_mode"]:
                return {"stopped": is_active}
            self.records.write({**record, "job_id": seen["id"], "cancelled": True})
        run = Run(record["folder"])
        if seen["state"] == "RUNNING" and seen["status"].get("ray_started"):
            commands.attempt(["scancel", "--batch", "--signal=USR2", seen["id"]])
            deadline = time.monotonic() + _ORDERLY_STOP_SECONDS
            while time.monotonic() < deadline and queue.read_status(run).get("phase") != "ended":
                time.sleep(0.5)
        try:
            cluster.ask("scancel", "--quiet", seen["id"])
        except FleetError:
            with self.records.locked():
                self.records.write(record)
            raise
        return {"stopped": True}


def main(request: Mapping[str, Any], program: bytes) -> None:
    for name in list(filter(_DEFAULTS.match, os.environ)):
        del os.environ[name]
    try:
        visit = Visit(request, program)
        step: Callable[[], Reply] = getattr(visit, request["step"])
        reply = {**step(), "cluster": visit.cluster}
    except FleetError as error:
        reply = {"error": str(error)}
    except OSError as error:
        reply = {"error": f"{error}. Mend that on the login node and run again."}
    print(f"\n{REPLY_PREFIX}{json.dumps(reply)}")
