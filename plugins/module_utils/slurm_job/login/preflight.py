"""Everything that can be known before a job is queued."""

from __future__ import annotations

import getpass
import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ... import commands
from ...checks import check
from ...errors import FleetError, raise_any
from ...ray.sources import is_url
from .. import modules, scripts
from ..job import Allocation, Job
from . import cluster, limits, storage

Check = dict[str, str]
_OUT_OF_SERVICE = re.compile(r"DOWN|DRAIN|FAIL|MAINT|RESERVED|NOT_RESPONDING|REBOOT|\*")


class Cleared(NamedTuple):
    job: Job
    scratch: Path
    checks: list[dict[str, str]]
    # Whether the wheelhouse is a folder that the cluster lacks.
    wants_wheels: bool


def _cluster(settings: Mapping[str, str]) -> limits.Cluster:
    enforced = settings.get("AccountingStorageEnforce", "")
    found = limits.Cluster(cluster.partitions(), cluster.nodes)
    found = found._replace(tracks_memory="MEMORY" in settings.get("SelectTypeParameters", "").upper())
    if "associations" not in enforced:
        return found
    user, name = getpass.getuser(), settings["ClusterName"]
    return found._replace(
        associations=cluster.associations(user, name),
        default_account=cluster.default_account(user, name),
        qualities=cluster.qualities(),
        enforces_limits="limits" in enforced,
    )


def _allocation(wanted: Allocation, suffix: str, settings: Mapping[str, str]) -> tuple[Allocation, set[str], Check]:
    known = _cluster(settings)
    usual = {key: os.environ.get(f"SBATCH_{key.upper()}", "") for key in ("account", "partition", "qos")}
    wanted = wanted._replace(**{key: getattr(wanted, key) or value for key, value in usual.items()})  # type: ignore[arg-type]
    settled, nodes = limits.settle(wanted, suffix, known)
    trial = commands.attempt(["sbatch", "--test-only", *settled.options(), "--wrap=true"], timeout=120)
    # Slurm has the same words for nodes that are closed for now and for nodes that do not exist.
    are_closed = sum(not _OUT_OF_SERVICE.search(node.state) for node in nodes) < settled.nodes
    can_wait = r"not available \(down|nodes are busy" + "|configuration is not available" * are_closed
    if trial.code and not re.search(can_wait, trial.err):
        accounts = ", ".join(sorted({row["Account"] for row in known.associations}))
        raise FleetError(
            f"Slurm refuses {' '.join(settled.options())}: {' '.join(trial.tail(5).split())}. "
            + (f"Your accounts: {accounts}. " if accounts else "")
            + f"Partitions for this account: {', '.join(limits.open_partitions(known, settled.account)) or 'none'}."
        )
    start = re.search(r"to start at (\S+)", trial.err)
    outlook = f"could start at {start[1]}" if start else f"has to wait: {trial.tail(1)}"
    verdict = check("allocation", "warn" if trial.code else "pass", f"{' '.join(settled.options())} {outlook}")
    return settled, {node.arch for node in nodes if node.arch}, verdict


def _modules(names: Sequence[str], architectures: set[str], same_modules: bool) -> dict[str, str]:
    if not same_modules or architectures - {platform.machine()}:
        return check("modules", "skip", "the compute nodes have modules of their own, so the job checks them")
    # A profile may print, so the explanation has a descriptor of its own.
    argv = ["sh", "-c", 'exec bash -lc "$0" 3>&1 >/dev/null', scripts.module_trial(names)]
    trial = commands.attempt(argv, timeout=300)
    if trial.code == scripts.SETUP_FAILED:
        advice = "If only compute nodes have it, set slurm_job_check_modules to false."
        raise FleetError(f"{modules.explain(trial.out, 'the login node')} {advice}")
    if trial.code:
        return check("modules", "skip", f"could not be tried here, so the job checks them: {trial.tail(2)}")
    return check("modules", "pass", f"{' '.join(names)} can be loaded")


def clear(job: Job, request: Mapping[str, Any], settings: Mapping[str, str]) -> Cleared:
    problems, checks = [], []
    architectures: set[str] = set()
    try:
        allocation, architectures, verdict = _allocation(job.allocation, request["account_suffix"], settings)
        job = job._replace(allocation=allocation)
        checks.append(verdict)
        if job.software.modules:
            checks.append(_modules(job.software.modules, architectures, request["check_modules"]))
    except FleetError as error:
        problems.append(str(error))
    try:
        scratch = storage.scratch(request["scratch"])
        checks.append(storage.judge_scratch(scratch, any("torch" in name for name in job.software.pip_packages)))
        if job.directory:
            job = job._replace(directory=str(storage.expanded("slurm_job_directory", job.directory)))
            if not os.path.isdir(job.directory):  # noqa: PTH112 (Path's raises when denied)
                raise FleetError(
                    f"slurm_job_directory is {job.directory}, which is no folder on the cluster. Correct it."
                )
    except FleetError as error:
        problems.append(str(error))
    raise_any(problems)
    wheelhouse, wants_wheels = job.software.wheelhouse, False
    if wheelhouse and not is_url(wheelhouse):
        given = wheelhouse.removeprefix("file://")
        folder = storage.expanded("gpufleet_wheelhouse", given) if given.startswith(("~", "$")) else Path(given)
        # A relative path means the controller's working directory.
        wants_wheels = not (folder.is_absolute() and os.path.isdir(folder))  # noqa: PTH112
        job = job._replace(software=job.software._replace(wheelhouse=str(folder)))
    return Cleared(job, scratch, checks, wants_wheels)
