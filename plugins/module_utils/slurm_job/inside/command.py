"""The user's command: alone, once on each node, or beside Ray."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time

from ..job import Job, Run
from . import grant, port_blocks
from .ray_cluster import Cluster
from .status import say

_GRACE_SECONDS = 30
_NOT_FOUND = 127
# srun returns the highest code, which is that of a task that it has killed. So the first to fail makes a link.
_NOTE_FAILURE = 'trap : TERM USR1 USR2; "$@"; code=$?; [ $code = 0 ] || ln -s $code "$0" 2>/dev/null; exit $code'


def _end_group(command: subprocess.Popen[bytes]) -> None:
    """bash passes no signal on, and dies at once, while its children may have a checkpoint to write."""
    deadline = time.monotonic() + _GRACE_SECONDS
    with contextlib.suppress(ProcessLookupError):
        os.killpg(command.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            command.poll()
            os.killpg(command.pid, 0)
            time.sleep(0.1)
        os.killpg(command.pid, signal.SIGKILL)


def _wait_beside(cluster: Cluster, command: subprocess.Popen[bytes]) -> int:
    try:
        while command.poll() is None:
            cluster.require_alive()
            time.sleep(0.5)
        return command.returncode
    finally:
        _end_group(command)


def _wait(command: subprocess.Popen[bytes]) -> int:
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda received, _: command.send_signal(received))
    try:
        return command.wait()
    finally:
        # Slurm's SIGTERM has reached it too, and Slurm kills whatever outlives us.
        command.wait()


def run(folder: Run, job: Job, cluster: Cluster | None) -> int:
    argv, variables = list(job.argv), cluster.variables if cluster else {}
    first_failure = folder.folder / "first-failure"
    if not cluster and len(grant.node_names()) > 1:
        block = port_blocks.claim(int(os.environ["SLURM_JOB_ID"]))
        variables = {"MASTER_ADDR": grant.own_address(), "MASTER_PORT": str(block.start + 1)}
        if job.on_each_node:
            argv = [*grant.on_each_node("--kill-on-bad-exit=1"), "sh", "-c", _NOTE_FAILURE, str(first_failure), *argv]
    own = {name: value for name, value in (job.env or {}).items() if name != "PATH"}
    try:
        command = subprocess.Popen(
            argv,
            cwd=job.directory or folder.output,
            env={**os.environ, **variables, **own},
            stdin=subprocess.DEVNULL,
            start_new_session=bool(cluster),
        )
    except OSError as error:
        say(f"{error.filename} cannot be started: {error.strerror}")
        return _NOT_FOUND
    code = _wait_beside(cluster, command) if cluster else _wait(command)
    with contextlib.suppress(OSError):
        code = code and int(str(first_failure.readlink()))
    return code if code >= 0 else 128 - code
