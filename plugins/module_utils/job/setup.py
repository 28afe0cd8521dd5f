"""Sets a job's instance up with the collection's own roles, and prepares the script's user and environment."""

from __future__ import annotations

import json
import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .. import commands
from ..errors import FleetError, without_logins
from ..files import Changes
from ..folders import hand_over
from ..provision.records import CUDA_LINK, SYSTEM_PREFIX
from ..ray import account, uv
from ..ray.sources import Sources
from ..stack.pytorch import FAMILY
from .places import COLLECTIONS, HOME, INPUT, LOGS, OUTPUTS, PREPARED, ROOT, STATE, USER

_COLLECTION = COLLECTIONS / "ansible_collections/gpufleet/cluster"
_VENV = ROOT / "venv"
Job = Mapping[str, Any]


def _sources(job: Job) -> Sources:
    variables = job["variables"]
    wheelhouse = variables.get("gpufleet_wheelhouse", "")
    if (INPUT / "wheelhouse").is_dir():
        # Where the script's user can read it.
        shutil.rmtree(ROOT / "wheelhouse", ignore_errors=True)
        wheelhouse = str((INPUT / "wheelhouse").replace(ROOT / "wheelhouse"))
    return Sources(
        wheelhouse, variables.get("gpufleet_pip_index_url", ""), variables.get("gpufleet_pip_extra_index_urls", [])
    )


def _get_uv(sources: Sources) -> uv.Uv:
    uv.install_missing_packages(ROOT, sources, Changes(check_mode=False))
    return uv.Uv(ROOT, sources, "Set ec2_job_python_version to the image's own, or let the instance reach uv's builds.")


def _python(version: str) -> str:
    """A path, or a version for uv to install."""
    if not version or version == f"{sys.version_info.major}.{sys.version_info.minor}":
        return sys.executable
    return shutil.which(f"python{version}") or version


def _inert(value: Any) -> Any:
    """The controller has templated these already."""
    if isinstance(value, dict):
        return {key: _inert(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_inert(entry) for entry in value]
    return {"__ansible_unsafe": value} if isinstance(value, str) and "{" in value else value


def _run_site(tool: uv.Uv, job: Job) -> dict[str, Any]:
    folder = ROOT / "ansible"
    shutil.rmtree(folder, ignore_errors=True)
    tool.create(folder, _python("" if sys.version_info >= (3, 11) else "3.12"))
    failure = "Ansible could not be installed. A wheelhouse needs the wheels of the collection's requirements.txt."
    tool.install(folder, (_COLLECTION / "requirements.txt").read_text().splitlines(), failure=failure)
    variables = {
        **job["variables"],
        **({"gpufleet_lock_file": str(INPUT / "lock")} if (INPUT / "lock").exists() else {}),
        "gpu_count": job["gpus"].get(json.loads(STATE.read_text())["instance_type"], 0),
        "gpufleet_runtime": "none",
        "gpufleet_report_dir": str(LOGS),
        "docker_enabled": False,
        "container_toolkit_enabled": False,
    }
    host = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    (INPUT / "hosts.json").write_text(json.dumps({"head": {"hosts": {"localhost": host}}}))
    (INPUT / "variables.json").write_text(json.dumps(_inert(variables)))
    settings = {
        "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
        "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false",
        "ANSIBLE_PIPELINING": "true",
    }
    report = LOGS / "site.json"
    report.unlink(missing_ok=True)
    argv = [f"{folder}/bin/ansible-playbook", "-i", "hosts.json", "-e", "@variables.json", "gpufleet.cluster.site"]
    code = subprocess.run(argv, cwd=INPUT, env={**os.environ, **settings}, check=False).returncode
    found: dict[str, Any] = json.loads(report.read_text()) if report.exists() else {}
    node = found.get("nodes", {}).get("localhost", {})
    checks = [*found.get("checks", ()), *node.get("checks", ())]
    if code or found.get("status", "fail") == "fail":
        failures = [entry["message"] for entry in checks if entry["status"] == "fail"]
        raise FleetError("\n".join(failures) or f"site.yml exited with {code}. See logs/setup.log.")
    return dict(node)


def _install_packages(tool: uv.Uv, job: Job, sources: Sources, pytorch: Mapping[str, str] | None) -> None:
    tool.create(_VENV, _python(job["python_version"]))
    packages = job["pip_packages"]
    failure = without_logins(f"ec2_job_pip_packages could not be installed: {', '.join(packages)}.")
    # Only a bare name leaves the choice to us, and a mirror may be all that the instance reaches.
    if pytorch and "torch" in packages and not (sources.wheelhouse or sources.index_url):
        family = [pytorch["requirement"], *(name for name in FAMILY if name in packages)]
        tool.install(_VENV, family, "--default-index", pytorch["index_url"], failure=failure)
    tool.install(_VENV, ["pip", *packages], failure=failure)


def _prepare_user() -> dict[str, Any]:
    """Returns the arguments with which subprocess starts a command as the script's user."""
    if not account.find(USER):
        commands.run(
            ["useradd", "--create-home", f"--home-dir={HOME}", "--shell=/bin/bash", USER],
            failure=f"{USER} could not be made.",
        )
    entry = pwd.getpwnam(USER)
    shutil.copytree(INPUT / "files", HOME, dirs_exist_ok=True)
    OUTPUTS.mkdir(exist_ok=True)
    for folder in (HOME, _VENV):
        hand_over(folder, (entry.pw_uid, entry.pw_gid))
    return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": account.gpu_groups(), "cwd": str(HOME)}


def _environment(job: Job, sources: Sources) -> dict[str, str]:
    folders = [f"{_VENV}/bin", f"{SYSTEM_PREFIX}/{CUDA_LINK}/bin", "/usr/local/cuda/bin", os.environ["PATH"]]
    identity = {"HOME": str(HOME), "USER": USER, "LOGNAME": USER, "PATH": ":".join(folders), "LANG": "C.UTF-8"}
    python = {"VIRTUAL_ENV": str(_VENV), "PYTHONUNBUFFERED": "1", **sources.pip_environment()}
    return {**identity, **python, "GPUFLEET_OUTPUTS": str(OUTPUTS), **job["env"]}


def _run_commands(lines: Sequence[str], as_user: Mapping[str, Any]) -> None:
    for number, line in enumerate(lines, 1):
        if code := subprocess.run(["bash", "-c", line], check=False, **as_user).returncode:
            raise FleetError(f"Entry {number} of ec2_job_setup_commands exited with {code}.")


def _prepare(prepared: dict[str, Any]) -> None:
    job = json.loads((INPUT / "job.json").read_text())
    sources = _sources(job)
    tool = _get_uv(sources)
    node = _run_site(tool, job)
    prepared["smoke_test"] = {"status": node["status"], "gpus": [gpu.get("name") for gpu in node["gpus"]]}
    _install_packages(tool, job, sources, (node["stack"] or {}).get("pytorch"))
    as_user = {**_prepare_user(), "env": _environment(job, sources)}
    _run_commands(job["setup_commands"], as_user)
    prepared["script"] = {"argv": job["argv"], **as_user}


def main() -> None:
    os.environ.update(HOME="/root", LC_ALL="C.UTF-8")
    prepared: dict[str, Any] = {}
    try:
        _prepare(prepared)
    except (FleetError, OSError) as error:
        print(error)
        prepared.update(error=str(error), needs_reboot=bool(re.match(r"A reboot is pending", str(error))))
    PREPARED.write_text(json.dumps(prepared))
