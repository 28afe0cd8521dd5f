"""What the user asks of Ray on Spark."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from ..ray.layout import digest
from ..ray.releases import Release

# The settings that a running cluster cannot take on, each with its variable.
_FIXED_AT_START = {
    "master": "spark_master_url",
    "home": "spark_home",
    "address": "spark_driver_address",
    "conf": "spark_app_conf",
    "ray_version": "spark_ray_version",
    "python_version": "spark_ray_python_version",
    "packages": "spark_ray_pip_packages",
    "min_workers": "the number of workers",
    "max_workers": "the number of workers",
    "cpus": "spark_ray_worker_cpus",
    "gpus": "spark_ray_worker_gpus",
    "log_dir": "spark_ray_log_dir",
    "temp_dir": "spark_ray_temp_dir",
    "options": "spark_ray_options",
    "token": "spark_ray_token",
    "env": "spark_ray_env",
}


def with_our_names(message: str) -> str:
    """A message of the code that the role ray shares, naming the variables of the role spark."""
    renamed = re.sub(r"\bray_(version|pip_packages|python_mirror|python_catalog)\b", r"spark_ray_\1", message)
    return renamed.replace("ray_auth_token", "spark_ray_token")


@dataclass(frozen=True)
class Request:
    """It holds secrets. None leaves a number to what Spark has free."""

    ray_version: str
    master: str = ""
    master_ui: str = ""
    home: str = ""
    address: str = ""
    conf: dict[str, str] = field(default_factory=dict)
    python_version: str = ""
    packages: list[str] = field(default_factory=list)
    min_workers: int | None = None
    max_workers: int | None = None
    cpus: int | None = None
    gpus: int | None = None
    log_dir: str = ""
    temp_dir: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    token: str = ""
    env: dict[str, str] = field(default_factory=dict)
    timeout: float = 600

    @classmethod
    def from_json(cls, text: str) -> Request:
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def release(self) -> Release:
        return Release(self.ray_version)

    def fingerprints(self) -> dict[str, str]:
        return {name: digest(json.dumps(getattr(self, name), sort_keys=True), 16) for name in _FIXED_AT_START}

    def differences(self, running: dict[str, str]) -> list[str]:
        own = self.fingerprints()
        return list(dict.fromkeys(title for name, title in _FIXED_AT_START.items() if own[name] != running.get(name)))
