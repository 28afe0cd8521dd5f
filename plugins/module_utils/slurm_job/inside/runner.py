"""The batch job: test the GPUs, get the environment, start Ray, run the command, and exit with its code."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

from ... import archives
from ...checks import check
from ...errors import FleetError
from ...files import read_state
from ...ray.sources import Sources, is_url
from .. import modules
from ..job import Job, Run
from ..scripts import SETUP_FAILED
from . import command, environment, gpu_test, grant, pytorch, ray_cluster, ray_node
from .status import Status, say

_SIGNALS = {signal.SIGUSR1: "time_limit", signal.SIGUSR2: "cancel", signal.SIGTERM: "slurm"}


class Stop(BaseException):
    """Slurm, or the user through it, wants the job to end."""


def _stop(number: int, _: object) -> None:
    _hold_signals()
    raise Stop(_SIGNALS[signal.Signals(number)])


def _hold_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)


def _variables(run: Run, job: Job) -> dict[str, str]:
    software = job.software
    has_folder = software.wheelhouse and (is_url(software.wheelhouse) or Path(software.wheelhouse).is_dir())
    sources = Sources(software.wheelhouse if has_folder else "", software.index_url, list(software.extra_index_urls))
    return {
        **environment.cache_variables(run.shared),
        **sources.pip_environment(),
        **({} if job.allocation.gpus or grant.gpus() else {"CUDA_VISIBLE_DEVICES": ""}),
        # sbatch's --export=NONE would also empty the environment of the user's own srun.
        "SLURM_EXPORT_ENV": "ALL",
        "PYTHONUNBUFFERED": "1",
        "GPUFLEET_OUTPUTS": str(run.output),
        **(job.env or {}),
    }


def _unpack_files(run: Run) -> None:
    if run.files.exists():
        archives.unpack(run.files, run.output)
        run.files.unlink()


def _set_up(run: Run, job: Job, status: Status, *, here_only: bool) -> dict[str, Any]:
    os.environ.update(_variables(run, job))
    if job.smoke_test:
        status.update(phase="smoke_test")
        gpu_test.run(run, status, here_only=here_only)
    else:
        status.note([check("cuda", "skip", "slurm_job_smoke_test is false")])
    status.update(phase="environment")
    _unpack_files(run)
    software = environment.ensure(run.shared, job.software, job.allocation.gpus)
    status.update(environment=software)
    how = "reused" if software["reused"] else "built"
    status.note([check("environment", "pass", f"{how} {software['folder']}, with Python {software['python']}")])
    environment.activate(software["folder"], job.env or ())
    if software["torch"] and job.allocation.gpus and job.smoke_test:
        status.note([pytorch.prove(Path(software["folder"], "bin/python"))])
    return software


def _work(run: Run, job: Job, status: Status) -> int:
    software = _set_up(run, job, status, here_only=False)
    with contextlib.ExitStack() as stack:
        cluster = None
        if job.software.ray:
            cluster = ray_cluster.Cluster(run, job, software, status)
            stack.callback(cluster.stop)
            # Once the job's outcome is known, no late signal may cut the copying of logs short.
            stack.callback(_hold_signals)
            status.update(phase="ray", ray_started=True)
            status.update(cluster=cluster.start())
            say(f"Ray is ready at {status.values['cluster']['address']}")
        if job.argv:
            status.update(phase="command", command_started=True)
            code = command.run(run, job, cluster)
            status.update(exit_code=code)
            return code
        status.update(phase="ready")
        while cluster:
            cluster.require_alive()
            time.sleep(1)
    return 0


def _explained(error: Exception) -> str:
    text = str(error)
    is_full = any(os.strerror(number) in text for number in (errno.EDQUOT, errno.ENOSPC))
    return (
        f"{text}\nScratch or its quota is full. Delete files there, or change slurm_job_scratch." if is_full else text
    )


def _batch(run: Run) -> int:
    status, ending = Status(run.status), {}
    try:
        job = run.job()
        _hold_signals()
        # Without Ray, the other two are the user's own.
        for number in _SIGNALS if job.software.ray else [signal.SIGTERM]:
            signal.signal(number, _stop)
        code = _work(run, job, status)
        _hold_signals()
    except (FleetError, OSError) as error:
        _hold_signals()
        code, ending = SETUP_FAILED, {"error": _explained(error)}
        say(ending["error"])
    except Stop as stop:
        ending = {"stopped_by": str(stop)}
        is_idle_cluster = str(stop) == "time_limit" and status.values.get("phase") == "ready"
        code = 0 if is_idle_cluster else 128 + signal.SIGTERM
        say({"time_limit": "stopped just before the time limit"}.get(str(stop), "stopped by Slurm"))
    status.update(phase="ended", **ending)
    if ending.get("stopped_by") == "cancel":
        # scancel follows at once, and Slurm should record it as the cause.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        time.sleep(15)
    return code


def _shell(run: Run) -> NoReturn:
    job, running = run.job(), read_state(run.status)
    try:
        if running.get("job_id") != os.environ["SLURM_JOB_ID"]:
            _set_up(run, job, Status(None), here_only=True)
        elif "environment" in running:
            os.environ.update(_variables(run, job))
            environment.activate(running["environment"]["folder"], job.env or ())
        else:
            raise FleetError("The job has not yet built its environment. Try again soon.")
    except (FleetError, OSError) as error:
        say(_explained(error))
        sys.exit(SETUP_FAILED)
    has_cluster = running.get("job_id") == os.environ["SLURM_JOB_ID"] and "cluster" in running
    os.chdir(job.directory or run.output)
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    # No ~/.bashrc, which could put another Python first.
    argv = [*([running["cluster"]["run_script"]] if has_cluster else []), "bash", "--norc"]
    os.execvp(argv[0], argv)


def _bad_module(run: Run, mode: str) -> int:
    message = modules.explain(sys.stdin.read(), f"the compute node {grant.node_name()}")
    Status(run.status if mode == "batch" else None).update(phase="ended", error=message)
    say(message)
    return SETUP_FAILED


def main(mode: str, folder: str, argument: str = "") -> None:
    run = Run(folder)
    if mode == "gpu-test":
        gpu_test.report_node(run.job().allocation.gpus)
    elif mode == "ray-node":
        ray_node.main(run, json.loads(argument))
    elif mode == "bad-module":
        sys.exit(_bad_module(run, argument))
    elif mode == "shell":
        _shell(run)
    else:
        sys.exit(_batch(run))
