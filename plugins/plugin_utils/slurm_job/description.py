"""The slurm_job_ variables, checked."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ...module_utils.errors import FleetError, raise_any
from ...module_utils.ray.layout import LONGEST_TEMP_DIR
from ...module_utils.ray.releases import Release
from ...module_utils.ray.sources import is_url, wheelhouse_folder
from ...module_utils.slurm_job.job import NO_RAY_TOKEN, RAY_TOKEN_PYTHON, Allocation, Job, Software, clock
from ...module_utils.stack.catalog import Catalog
from ...module_utils.versions import numbers
from .. import durations, packing
from ..fields import Fields, under
from . import sites

PREFIX = "slurm_job_"
ACTIONS = ("run", "rerun", "wait", "status", "logs", "cancel", "shell")
_WORD = (r"[\w.+@:-]+", "Give one name, with no spaces or commas.")
_UNITS_MIB = {"m": 1, "g": 2**10, "t": 2**20}
_SHORTEST_RAY_MINUTES = 5
_LONGEST_LIKELY_MINUTES = 21 * 1440
# A variable sets each of these, or gpufleet depends on its own value.
_OWN_OPTIONS = {
    **{"account": "A", "partition": "p", "qos": "q", "nodes": "N", "time": "t", "job-name": "J", "cpus-per-task": "c"},
    **{"gpus": "G", "ntasks": "n", "chdir": "D", "output": "o", "error": "e", "array": "a", "wait": "W"},
    "clusters": "M",
    **dict.fromkeys(("mem", "gres", "gpus-per-node", "ntasks-per-node", "export", "wrap", "test-only"), ""),
}


@dataclass(frozen=True)
class Description:
    action: str
    job: Job
    wait: bool
    wait_limit: float
    log_lines: int
    scratch: str
    account_suffix: str
    check_modules: bool
    prefix: str
    files: packing.Files
    # The wheelhouse's files, if the controller has it.
    wheels: packing.Files


def _minutes(fields: Fields) -> int:
    value = fields.raw("time")
    text = str(value).strip().lower()
    # YAML reads an unquoted 24:00:00 as 86400, and Slurm reads a bare number as minutes.
    if isinstance(value, int) and value >= 3600 and not value % 300:
        if value <= _LONGEST_LIKELY_MINUTES:
            Display().warning(f"{PREFIX}time is read as {clock(value // 60)}. If you meant minutes, write {value}m.")
        return value // 60
    if in_days := re.fullmatch(r"(\d+)-(\d+)(?::(\d+))?(?::(\d+))?", text):
        total = sum(int(part or 0) * unit for part, unit in zip(in_days.groups(), (86400, 3600, 60, 1), strict=True))
    elif in_hours := re.fullmatch(r"(\d+):([0-5]?\d):([0-5]?\d)", text):
        total = sum(int(part) * unit for part, unit in zip(in_hours.groups(), (3600, 60, 1), strict=True))
    else:
        try:
            total = 0 if re.fullmatch(durations.NUMBER, text) else int(durations.seconds(text))
        except ValueError:
            total = 0
    if not total:
        fields.refuse("time", 'Write it with a unit, as 90m, 24h or 2d, or in quotes as "1:30:00" or "2-00:00:00".')
    return math.ceil(total / 60) or 60


def _memory_mib(fields: Fields, key: str) -> int:
    if fields.raw(key) is None:
        return 0
    amount = re.fullmatch(rf"({durations.NUMBER}) *(?:([mgt])(?:i?b)?)?", str(fields.raw(key)).strip().lower())
    # Slurm would read 32 as megabytes.
    if not amount or not float(amount[1]) or (not amount[2] and float(amount[1]) < 1000):
        fields.refuse(key, "Write it with a unit, as 32G or 46000M.")
        return 0
    return math.ceil(float(amount[1]) * _UNITS_MIB[amount[2] or "m"])


def _options(fields: Fields) -> list[str]:
    options = fields.words("options")
    for position, option in enumerate(options):
        long = option[2:].partition("=")[0] if option.startswith("--") else ""
        short = option[1:2] if option.startswith("-") and not long else ""
        # sbatch takes abbreviations.
        if long and "signal".startswith(long):
            if fields.switch("ray") or not re.fullmatch(r"--signal=B:(SIG)?USR[12](@\d+)?", option):
                fields.refuse("options", "The command can get --signal=B:USR1@SECONDS or USR2, but not beside Ray.")
        elif (long and any(own.startswith(long) for own in _OWN_OPTIONS)) or (short and short in _OWN_OPTIONS.values()):
            fields.refuse("options", f"gpufleet sets {option} itself. Remove it, and use the variable for it.")
        elif not option.startswith("-") and not (position and re.fullmatch(r"-\w|--[\w-]+", options[position - 1])):
            fields.refuse("options", "Give sbatch's options, such as [--constraint=memfs, --mail-type=END].")
    return options


def _allocation(fields: Fields, site: Fields) -> Allocation:
    gpus = fields.number("gpus", 1)
    return Allocation(
        account=fields.text("account", "", *_WORD),
        partition=fields.text("partition", "", *_WORD),
        qos=fields.text("qos", "", *_WORD),
        nodes=fields.number("nodes", 1, 1),
        gpus=gpus,
        gpu_type=fields.text("gpu_type", "", r"[\w.+-]+", "Give the type that Slurm's Gres has, such as a100."),
        cpus=fields.number("cpus", site.number("cpus_per_gpu", 0, 1) * gpus, 1),
        memory_mib=_memory_mib(fields, "memory") or _memory_mib(site, "memory_per_gpu") * gpus,
        minutes=60 if fields.raw("time") is None else _minutes(fields),
        extra_options=_options(fields),
    )


def _packages(fields: Fields) -> list[str]:
    value = fields.decoded("pip_packages")
    # As after `pip install`. A comma also belongs to versions, as in torch>=2,<3.
    packages = (
        re.split(r",?\s+|,(?=[A-Za-z])(?![^\[]*\])", value.strip())
        if isinstance(value, str)
        else fields.texts("pip_packages")
    )
    if not all(re.match(r"[A-Za-z0-9/][^\n\r]*\Z", package) for package in packages):
        fix = (
            "Name one package in each entry. For an index, use gpufleet_pip_extra_index_urls or slurm_job_torch_build."
        )
        fields.problems.append(f"{PREFIX}pip_packages has an option, or an empty entry. {fix}")
    return packages


def _software(fields: Fields, common: Fields) -> Software:
    ray_version = fields.text("ray_version")
    python = fields.text("python_version", "", r"3\.\d+", 'Write it like "3.12".')
    try:
        release = Release.parse(ray_version) if ray_version else None
        Catalog(common.mapping("catalog"))
    except FleetError as error:
        fields.problems.append(str(error).replace("ray_version", f"{PREFIX}ray_version"))
        release = None
    if release and python and python not in release.pythons:
        fields.refuse("python_version", f"Ray {release.version} has wheels for {', '.join(release.pythons)}.")
    has_no_token = (release and not release.has_tokens) or (python and numbers(python) < RAY_TOKEN_PYTHON)
    if fields.switch("ray") and fields.switch("ray_token", True) and has_no_token:
        fields.refuse("ray_version" if release else "python_version", NO_RAY_TOKEN)
    return Software(
        modules=fields.texts("modules", r"[\w.+/@=~][\w.+/@=~:-]*", "Give names such as cuda/12.6, in loading order."),
        python_version=python,
        pip_packages=_packages(fields),
        torch_build=fields.text(
            "torch_build", "auto", r"auto|none|cpu|cu\d+", "Use auto, none, or a build such as cu116."
        ),
        torch_mirror=fields.text("torch_mirror"),
        ray=fields.switch("ray"),
        ray_version=release.version if release else "",
        ray_token=fields.switch("ray_token", True),
        wheelhouse=common.text("wheelhouse"),
        index_url=common.text("pip_index_url"),
        extra_index_urls=common.texts("pip_extra_index_urls"),
        python_mirror=fields.text("python_mirror"),
        catalog=common.mapping("catalog"),
    )


def _argv(fields: Fields) -> list[str]:
    """Text is for bash, and fails where a pipe's first part does. A list is run as it is."""
    if isinstance(fields.decoded("command"), list):
        return fields.words("command")
    text = fields.text("command").replace("\r\n", "\n")
    return ["bash", "-e", "-o", "pipefail", "-c", text] if text.strip() else []


def _check(description: Description, fields: Fields) -> None:
    job = description.job
    if description.action in ("run", "rerun") and not (job.argv or job.software.ray):
        fix = f"Set it, or set {PREFIX}ray to true for a Ray cluster, or {PREFIX}action to shell."
        fields.refuse("command", fix)
    if job.software.ray and job.allocation.minutes < _SHORTEST_RAY_MINUTES:
        fields.refuse("time", f"Ray needs time to start and to save its logs. Give {_SHORTEST_RAY_MINUTES}m or more.")
    if job.software.ray and 0 < job.allocation.memory_mib < 1024:
        fields.refuse("memory", "Ray's own processes need about 1G. Give more.")
    if len(job.temp_dir) > (longest := LONGEST_TEMP_DIR - len("/gf-12345678")):
        fields.refuse("temp_dir", f"Ray's sockets lie below it, so it may have {longest} characters at most.")
    fields.check_environment("env", job.env)
    if any("\0" in text for text in (job.name, job.directory, description.scratch, *job.argv, *job.env.values())):
        fields.problems.append(f"A {PREFIX} variable holds a zero byte, which no path or argument can. Remove it.")


def _wheels(wheelhouse: str) -> dict[str, Path]:
    folder = wheelhouse_folder(wheelhouse) if wheelhouse and not is_url(wheelhouse) else None
    return {path.name: path for path in folder.iterdir() if path.is_file()} if folder and folder.is_dir() else {}


def parse(values: Mapping[str, Any]) -> Description:
    preset = str(values.get(f"{PREFIX}site") or "").strip()
    site = Fields(sites.load(preset) if preset else {}, f"{preset}: ")
    fields, common = Fields(under(PREFIX, values), PREFIX, site), Fields(under("gpufleet_", values), "gpufleet_")
    common.problems = fields.problems
    action, software, argv = fields.choice("action", *ACTIONS), _software(fields, common), _argv(fields)
    stages = action in ("run", "rerun", "shell")
    files = packing.gathered(f"{PREFIX}files", fields.texts("files"), fields.texts("files_exclude")) if stages else {}
    if clash := {"job.log", "ray-logs"} & set(files):
        fields.refuse("files", f"The job writes {min(clash)} itself. Add it to {PREFIX}files_exclude.")
    job = Job(
        name=fields.text("name", "ray" if software.ray and not argv else "job"),
        allocation=_allocation(fields, site),
        software=software,
        argv=argv,
        on_each_node=fields.switch("on_each_node", True),
        directory=fields.text("directory"),
        env={**site.text_mapping("env"), **fields.own().text_mapping("env")},
        smoke_test=fields.switch("smoke_test", True),
        ray_timeout=fields.seconds("ray_timeout", 300),
        temp_dir=fields.text("temp_dir", "/tmp", r"/[\w./-]*", "Give a short, plain path on the compute nodes."),
        files_digest=packing.digest(files) if files else "",
    )
    description = Description(
        action=action,
        job=job,
        wait=fields.switch("wait", True),
        wait_limit=fields.seconds("wait_limit", math.inf),
        log_lines=fields.number("log_lines", 200 if action == "logs" else 20, 1),
        scratch=fields.text("scratch"),
        account_suffix=site.text("account_suffix", "", *_WORD),
        check_modules=fields.switch("check_modules", True),
        prefix=common.text("prefix"),
        files=files,
        wheels=_wheels(software.wheelhouse) if stages else {},
    )
    _check(description, fields)
    raise_any(fields.problems)
    return description
