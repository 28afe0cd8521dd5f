"""A Ray cluster across the allocation, as the batch job's first node runs it."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...checks import check, counted
from ...errors import FleetError
from ...files import read_text, write_atomically
from ...ray import membership, smoke
from ...ray.releases import Release
from ..job import NO_RAY_TOKEN, Job, Run
from . import environment, grant, port_blocks, ray_node
from .status import Status

_STOP_SECONDS = 40


class Cluster:
    def __init__(self, run: Run, job: Job, software: Mapping[str, Any], status: Status) -> None:
        self._run, self._job, self._software, self._status = run, job, software, status
        self._release = Release(software["ray"])
        self._block = port_blocks.claim(int(os.environ["SLURM_JOB_ID"]))
        self._ports, self._address = port_blocks.layout(self._block.start), grant.own_address()
        # Every node has this folder under the same name.
        self._temp = Path(job.temp_dir, f"gf-{secrets.token_hex(4)}")
        self._spill = run.folder / "ray-spill"
        if job.software.ray_token and not self._release.has_tokens:
            raise FleetError(f"The job's Ray is {self._release.version}. {NO_RAY_TOKEN}")
        self._token = secrets.token_hex(32) if job.software.ray_token else ""
        self._down: list[str] = []
        self._step: subprocess.Popen[str] | None = None
        self.run_script = run.folder / "ray-run"

    @property
    def variables(self) -> dict[str, str]:
        """For Ray's nodes and for every client in the job."""
        # A proxy for the internet does not reach other compute nodes.
        direct = ",".join(filter(None, [os.environ.get("no_proxy"), "localhost,127.0.0.1", self._address]))
        return {
            **environment.activation(self._temp / "env"),
            **({"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(self._run.token)} if self._token else {}),
            "RAY_ADDRESS": f"{self._address}:{self._ports['gcs']}",
            "RAY_TMPDIR": str(self._temp),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",
            # The first start reads thousands of small files from scratch.
            "RAY_raylet_start_wait_time_s": f"{self._job.ray_timeout:.0f}",
            "RAY_agent_register_timeout_ms": f"{self._job.ray_timeout * 1000:.0f}",
            "no_proxy": direct,
        }

    def _listen(self, step: subprocess.Popen[str]) -> None:
        for line in step.stdout or ():
            if line.startswith(ray_node.DOWN_PREFIX):
                self._down.append(line.removeprefix(ray_node.DOWN_PREFIX).strip())

    def _log_of(self, name: str) -> str:
        log = self._run.ray_logs / name / "start.log"
        return "\n".join([f"The end of {log}:", *read_text(log).splitlines()[-8:]])

    def require_alive(self) -> None:
        if self._down:
            raise FleetError(f"Ray has stopped on {self._down[0]}. {self._log_of(self._down[0])}")
        if self._step and self._step.poll() is not None:
            raise FleetError(
                f"srun, which ran Ray's nodes, exited with {self._step.returncode}. The job's log says why."
            )

    def _wait_for(self, names: list[str], url: str) -> list[membership.Node]:
        deadline = time.monotonic() + self._job.ray_timeout
        expected = [{"name": name, "gpus": self._job.allocation.gpus} for name in names]
        while True:
            self.require_alive()
            alive = []
            with contextlib.suppress(*membership.NO_ANSWER):
                alive = membership.alive_nodes(url, self._token)
            verdicts = membership.judge(expected, alive)
            missing = [name for name, verdict in verdicts.items() if verdict["missing"]]
            if not missing or time.monotonic() > deadline:
                break
            time.sleep(1)
        for name, verdict in verdicts.items():
            self._status.note([check("ray_member", "pass" if verdict["ok"] else "fail", verdict["message"])], name)
        if missing:
            raise FleetError(
                f"{', '.join(missing)} did not join Ray in {self._job.ray_timeout:g} seconds. If the start was only "
                f"slow, raise slurm_job_ray_timeout. {self._log_of(missing[0])}"
            )
        return alive

    def _write_access(self) -> None:
        if self._token:
            write_atomically(self._run.token, self._token.encode(), 0o600)
        else:
            message = "slurm_job_ray_token is false, so every user of the cluster can run code as you"
            self._status.note([check("ray_token", "warn", message)])
        words = [f"{name}={value}" for name, value in self.variables.items()]
        write_atomically(self.run_script, f'#!/bin/sh\nexec env {shlex.join(words)} "$@"\n'.encode(), 0o700)

    def start(self) -> dict[str, Any]:
        """Returns the report's `cluster`, once every node has joined and passed its test."""
        self._write_access()
        names, head = grant.node_names(), grant.node_name()
        plan = {
            **{"head": head, "address": self._address, "ports": self._block.start, "version": self._release.version},
            **{"temp_dir": str(self._temp), "spill": str(self._spill), "environment": self._software["folder"]},
        }
        # --wait ends the others if one node's task is killed and cannot say so.
        srun = grant.on_each_node("--job-name=ray", "--kill-on-bad-exit=0", f"--wait={_STOP_SECONDS}", "--input=all")
        self._step = subprocess.Popen(
            [*srun, *grant.own_program(self._run, "ray-node", json.dumps(plan))],
            env={**os.environ, **self.variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        threading.Thread(target=self._listen, args=(self._step,), daemon=True).start()
        dashboard = f"{self._address}:{self._ports['dashboard']}"
        alive = self._wait_for(names, f"http://{dashboard}")
        if self._job.smoke_test:
            seen = smoke.observe(self, head, names, {}, 120, 120)
            for name in names:
                self._status.note(smoke.judge(seen.get(name)), name)
        if failed := self._status.failed_nodes():
            raise FleetError(f"Ray failed its test on {counted(len(failed), 'node')}: {', '.join(failed)}.")
        return {
            "runtime": "ray",
            "nodes_alive": len(alive),
            "gpus": sum(map(membership.gpus_of, alive)),
            "cpus": int(sum(node["resources_total"].get("CPU", 0) for node in alive)),
            "dashboard_url": f"http://127.0.0.1:{self._ports['dashboard']}",
            "dashboard_address": dashboard,
            "head": head,
            "address": self.variables["RAY_ADDRESS"],
            "client_address": f"{self._address}:{self._ports['client']}",
            "ray_version": self._release.version,
            "python_version": self._software["python"],
            "token_file": str(self._run.token) if self._token else None,
            "run_script": str(self.run_script),
        }

    def stop(self) -> None:
        """srun would pass a signal on as SIGKILL, and the nodes have their logs to copy."""
        if self._step:
            with contextlib.suppress(subprocess.TimeoutExpired, OSError):
                if self._step.stdin:
                    self._step.stdin.close()
                self._step.wait(_STOP_SECONDS)
            self._step.terminate()
        self._run.token.unlink(missing_ok=True)
        shutil.rmtree(self._spill, ignore_errors=True)
