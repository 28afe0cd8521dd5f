"""What a job's instance downloads: the collection, and the job itself."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....module_utils.errors import FleetError
from ....module_utils.ray.sources import is_url, wheelhouse_folder
from ... import packing
from ...packing import Files
from ...variables import COLLECTION
from .description import PREFIX, Description

# The variables of the roles that run on the instance.
FORWARDED = (
    *("nvidia_driver_", "cuda_", "cudnn_", "smoke_test_"),
    *("gpufleet_wheelhouse", "gpufleet_pip_", "gpufleet_repositor", "gpufleet_catalog", "gpufleet_lock_file"),
)


def collection() -> Files:
    parts = ("meta", "playbooks", "plugins", "roles", "requirements.txt")
    trees = [
        packing.tree(
            "The collection", COLLECTION / part, f"ansible_collections/gpufleet/cluster/{part}", ["__pycache__"]
        )
        for part in parts
    ]
    return {name: path for tree in trees for name, path in tree.items()}


def _command(script: Path) -> list[str]:
    if not script.is_file():
        raise FleetError(f"{PREFIX}script: {script} is no file in {Path.cwd()}. Correct it.")
    try:
        content = script.read_bytes()
    except OSError as error:
        raise FleetError(f"{PREFIX}script: {script} cannot be read: {error.strerror}.") from None
    if not content.strip():
        raise FleetError(f"{PREFIX}script: {script} is empty, so the job would pass and do nothing. Check the file.")
    if script.suffix == ".py":
        return ["python", f"./{script.name}"]
    if script.suffix != ".sh" and not content.startswith(b"#!"):
        raise FleetError(f"{PREFIX}script: how to run {script} is unknown. Name it .py or .sh, or start it with #!")
    first_line = content.partition(b"\n")[0]
    if first_line.endswith(b"\r") or content.startswith((b"\xef\xbb\xbf", b"\xff\xfe")):
        raise FleetError(f"{PREFIX}script: {script} was saved for Windows. Save it as UTF-8, with no BOM and with LF.")
    # The file need not be executable here.
    interpreter = first_line[2:].decode(errors="replace").strip().split(None, 1) if content.startswith(b"#!") else []
    return [*(interpreter or ["bash"]), f"./{script.name}"]


def _users_files(description: Description) -> dict[str, Path]:
    script = packing.gathered(f"{PREFIX}script", [description.script], description.exclude)
    files = packing.gathered(f"{PREFIX}files", description.files, description.exclude, script)
    # They would be reported as this run's.
    return {f"files/{name}": file for name, file in files.items() if not f"{name}/".startswith("outputs/")}


def job(description: Description, variables: Mapping[str, Any], gpus: Mapping[str, int], scratch: Path) -> Files:
    """The user's text goes here and not in the user data, which anyone who may describe the instance can read."""
    command = _command(Path(description.script).expanduser())
    files = _users_files(description)
    forwarded = {name: value for name, value in variables.items() if name.startswith(FORWARDED)}
    wheelhouse = forwarded.get("gpufleet_wheelhouse")
    if wheelhouse and not is_url(wheelhouse):
        files |= packing.tree("gpufleet_wheelhouse", wheelhouse_folder(wheelhouse), "wheelhouse")
    if lock := forwarded.get("gpufleet_lock_file"):
        files |= packing.tree("gpufleet_lock_file", lock, "lock")
    content = {
        "argv": [*command, *description.arguments],
        "env": description.env,
        "python_version": description.python_version,
        "pip_packages": description.pip_packages,
        "setup_commands": description.setup_commands,
        "variables": forwarded,
        "gpus": gpus,
    }
    (scratch / "job.json").write_text(json.dumps(content, sort_keys=True))
    return {**files, "job.json": scratch / "job.json"}
