"""A job as its description has it, and the folder of one run of it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..files import read_state
from ..ray.layout import digest

RAY_TOKEN_PYTHON = (3, 10)
NO_RAY_TOKEN = (
    "A token needs Ray 2.52 and Python 3.10, or later ones. Load a newer Python module, or set "
    'slurm_job_python_version to "3.12". With slurm_job_ray_token false, every user of the cluster can run code as you.'
)


class Allocation(NamedTuple):
    """Amounts are for each node. Empty text and 0 leave the choice to Slurm, except that 0 GPUs are none."""

    account: str = ""
    partition: str = ""
    qos: str = ""
    nodes: int = 1
    gpus: int = 1
    gpu_type: str = ""
    cpus: int = 0
    memory_mib: int = 0
    minutes: int = 60
    extra_options: Sequence[str] = ()

    def options(self) -> list[str]:
        """As both sbatch and srun take them."""
        values = {
            "account": self.account,
            "partition": self.partition,
            "qos": self.qos,
            "nodes": self.nodes,
            "ntasks-per-node": 1,
            "gres": self.gpus and ":".join(filter(None, ["gpu", self.gpu_type, str(self.gpus)])),
            "cpus-per-task": self.cpus,
            "mem": self.memory_mib and f"{self.memory_mib}M",
            "time": clock(self.minutes),
        }
        return [*(f"--{name}={value}" for name, value in values.items() if value), *self.extra_options]


class Software(NamedTuple):
    modules: Sequence[str] = ()
    python_version: str = ""
    pip_packages: Sequence[str] = ()
    torch_build: str = "auto"
    torch_mirror: str = ""
    ray: bool = False
    ray_version: str = ""
    ray_token: bool = True
    wheelhouse: str = ""
    index_url: str = ""
    extra_index_urls: Sequence[str] = ()
    python_mirror: str = ""
    catalog: Any = None


class Job(NamedTuple):
    name: str
    allocation: Allocation
    software: Software
    argv: Sequence[str] = ()
    on_each_node: bool = True
    directory: str = ""
    env: Any = None
    smoke_test: bool = True
    ray_timeout: float = 300
    temp_dir: str = "/tmp"
    # Of the files that the controller sends.
    files_digest: str = ""

    def values(self) -> dict[str, Any]:
        return {**self._asdict(), "allocation": self.allocation._asdict(), "software": self.software._asdict()}

    @classmethod
    def of(cls, values: dict[str, Any]) -> Job:
        parts = {"allocation": Allocation(**values["allocation"]), "software": Software(**values["software"])}
        return cls(**{**values, **parts})

    @property
    def fingerprint(self) -> str:
        """Defaults are left out, so that a field of a later release does not make a queued job another one."""

        def given(part: Any) -> dict[str, Any]:
            own = {key: value for key, value in part._asdict().items() if not hasattr(value, "_fields")}
            return {key: value for key, value in own.items() if (value or 0) != (part._field_defaults.get(key) or 0)}

        return digest(json.dumps([given(self), given(self.allocation), given(self.software)], sort_keys=True), 16)


def clock(minutes: int) -> str:
    return f"{minutes // 60}:{minutes % 60:02}:00"


def file_name(name: str) -> str:
    """Any text as a file's name, and a different one for each text."""
    plain = re.sub(r"[^A-Za-z0-9_.]+", "-", name)[:48].strip("-.")
    return name if plain == name else f"{plain or 'job'}-{digest(name, 6)}"


class Run:
    """SCRATCH/gpufleet/jobs/NAME/ID. Slurm shows the id in the job's folder, which is how we know the job as ours."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.id = self.folder.name
        self.shared = self.folder.parents[2]
        self.script = self.folder / "job.sh"
        self.program = self.folder / "gpufleet.pyz"
        self.description = self.folder / "job.json"
        self.files = self.folder / "files.zip"
        self.status = self.folder / "status.json"
        self.token = self.folder / "ray-token"
        self.output = self.folder / "output"
        self.log = self.output / "job.log"
        self.ray_logs = self.output / "ray-logs"

    def job(self) -> Job:
        return Job.of(read_state(self.description)["job"])
