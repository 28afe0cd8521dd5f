"""The smoke test of the granted GPUs, on each node of the allocation."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from ...checks import check, counted
from ...cuda import levels, survey, verdict
from ...cuda.isolation import Children
from ...errors import FleetError
from ..job import Run
from . import grant
from .status import Status

_RESULT_PREFIX = "gpufleet-node: "
_TIMEOUT = 120


def judge(result: dict[str, Any], granted: int) -> dict[str, Any]:
    """Wheels bring their own CUDA libraries, so only a fault of the GPUs themselves stops the job."""
    first, *others = result["checks"]
    if granted and first["status"] in ("skip", "warn"):
        first = verdict.check("fail", f"not all granted GPUs could be tested: {first['message']}")
    softened = [{**entry, "status": "warn"} if entry["status"] == "fail" else entry for entry in others]
    return {"gpus": result["gpus"], "checks": [first, *softened]}


def _test(granted: int) -> dict[str, Any]:
    if not granted:
        return {"gpus": [], "checks": [verdict.check("skip", "the job has no GPU")]}
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        # Slurm then confines the job by its devices, or not at all.
        seen = len(survey.take(Children(_TIMEOUT), _TIMEOUT).gpus)
        if seen > granted:
            message = (
                f"Slurm granted {counted(granted, 'GPU')} and CUDA sees {seen}, so the job would use other people's"
            )
            return {"gpus": [], "checks": [verdict.check("fail", f"{message}. Tell the site: gres.conf lacks File.")]}
    # The test reads the toolkit, and keeps its figures, below a prefix.
    with tempfile.TemporaryDirectory() as prefix:
        if toolkit := os.environ.get("CUDA_HOME"):
            Path(prefix, "cuda").symlink_to(toolkit)
        return judge(levels.run(levels.Request(Path(prefix), granted, _TIMEOUT, force=True)), granted)


def report_node(wanted: int) -> None:
    print(f"\n{_RESULT_PREFIX}{json.dumps([grant.node_name(), _test(max(wanted, grant.gpus()))])}", flush=True)


def run(folder: Run, status: Status, *, here_only: bool) -> None:
    names = [grant.node_name()] if here_only else grant.node_names()
    argv = [*(grant.on_each_node() if len(names) > 1 else []), *grant.own_program(folder, "gpu-test")]
    # Through srun and not through files, which a shared file system may show late.
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=False)
    lines = (line for line in done.stdout.splitlines() if line.startswith(_RESULT_PREFIX))
    results = dict(json.loads(line.removeprefix(_RESULT_PREFIX)) for line in lines)
    for name in names:
        silent = check("cuda", "fail", "the GPU test gave no result. The job's log says why")
        result = results.get(name, {"gpus": [], "checks": [silent]})
        status.note(result["checks"], name)
        status.values["nodes"][name]["gpus"] = result["gpus"]
    if failed := ",".join(status.failed_nodes()):
        raise FleetError(f"The GPU test failed. Tell the site, and add --exclude={failed} to slurm_job_options.")
