"""A site's preset: the values that every job there would otherwise repeat."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.errors import FleetError, raise_any
from ..inventory.options import unknown
from ..inventory.saved import read_text
from ..variables import COLLECTION

FOLDER = COLLECTION / "roles/slurm_job/files/sites"
OWN_KEYS = ("account_suffix", "cpus_per_gpu", "memory_per_gpu")
# The defaults of the variables with these names.
SHARED_KEYS = (
    *("account", "partition", "qos", "gpu_type", "cpus", "memory", "options", "scratch", "temp_dir"),
    *("modules", "check_modules", "python_version", "python_mirror", "torch_build", "torch_mirror", "env"),
)


def load(name: str) -> dict[str, Any]:
    presets = {path.stem: path for path in FOLDER.glob("*.yml")}
    is_file = bool(re.search(r"/|\.ya?ml$", name))
    if not is_file and name.lower() not in presets:
        raise FleetError(
            f"slurm_job_site is {name!r}, which is no preset. Use one of: {', '.join(sorted(presets))}, or the path of "
            "your own .yml file."
        )
    path = Path(name).expanduser() if is_file else presets[name.lower()]
    try:
        values = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise FleetError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise FleetError(f"{path} is not a site's preset. Write it like {presets['ares']}")
    known = (*OWN_KEYS, *SHARED_KEYS)
    raise_any(f"{path}: {unknown(key, known)}" for key in values if key not in known)
    return values
