"""Looks at a Spark host, and gives it Ray's environment and the GPU discovery script."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..errors import FleetError, raise_any
from ..files import Changes, Owner, read_text
from ..folders import claim, folder_problems, is_ours
from ..node import addresses, pci, pythons
from ..ray import environment, uv
from ..ray.releases import Release
from ..ray.sources import Sources, is_url, wheelhouse_folder
from .arguments import node_environment
from .places import Places

_SPARK_WORKER = "org.apache.spark.deploy.worker.Worker"
# Ray changes this file's mode at each start, which only its owner may do.
RAY_LOCK = Path("/tmp/ray_on_spark_worker_startup_barrier_lock.lock")
DISCOVERY_SCRIPT = r"""#!/bin/sh
# Written by gpufleet. Tells Spark this host's GPUs.
set -e
if [ -n "${CUDA_VISIBLE_DEVICES+set}" ]; then
    # Ray reads Spark's addresses as positions in this list.
    numbers=$(echo "$CUDA_VISIBLE_DEVICES" | awk -F, '{ for (i = 0; i < NF; i++) print i }')
else
    numbers=$(nvidia-smi --query-gpu=index --format=csv,noheader) || { echo "nvidia-smi: $numbers" >&2; exit 1; }
fi
addresses=
for number in $numbers; do
    addresses="$addresses${addresses:+, }\"$number\""
done
echo "{\"name\": \"gpu\", \"addresses\": [$addresses]}"
"""


def command_lines() -> Iterator[tuple[Path, str]]:
    for process in Path("/proc").glob("[0-9]*"):
        yield process, read_text(process / "cmdline")


def _executor_uid() -> int | None:
    """A standalone worker's executors run as it does. YARN may run them as anybody."""
    for process, line in command_lines():
        if _SPARK_WORKER in line.split("\0"):
            with contextlib.suppress(OSError):
                return process.stat().st_uid
    return None


def closed_folder(path: Path, uid: int) -> str:
    """A folder on the way that is closed to all but its owner, who is not this user."""
    for folder in (path, *path.parents):
        if uid and folder.is_dir() and folder.stat().st_uid != uid and not folder.stat().st_mode & 0o011:
            return str(folder)
    return ""


def in_use(places: Places) -> dict[str, Any]:
    """The stamp of the environment that executors are led to."""
    script = read_text(places.python)
    return next(
        (stamp for stamp in environment.stamps(places.ray).values() if stamp and stamp["executable"] in script), {}
    )


def observe(places: Places, sources: Sources, log_dir: str) -> dict[str, Any]:
    uid = _executor_uid()
    problems = list(folder_problems(places.root, "gpufleet_prefix"))
    if places.prefix.exists() and places.prefix.stat().st_uid not in (0, os.getuid()):
        problems.append(f"gpufleet_prefix {places.prefix} belongs to another user. Choose a folder of your own.")
    for variable, path in (("gpufleet_prefix", places.prefix), ("spark_ray_log_dir", Path(log_dir or "/"))):
        if closed := closed_folder(path, uid or 0):
            problems.append(
                f"Spark's executors run as user id {uid}, and cannot reach {path}, as {closed} is private. "
                f"Set {variable} to a folder that they can reach, such as one in /var/tmp."
            )
    if missing := uv.missing_packages(places.ray.root, sources):
        problems.append(f"This host cannot download Ray. Install {' and '.join(missing)}, or set gpufleet_wheelhouse.")
    on_host = not sources.wheelhouse or is_url(sources.wheelhouse) or wheelhouse_folder(sources.wheelhouse).is_dir()
    return {
        "problems": problems,
        "root": str(places.root),
        "discovery_script": str(places.discovery_script),
        "names": [socket.gethostname(), *(address.ip for address in addresses.local_addresses())],
        "executor_uid": uid,
        "lock_uid": RAY_LOCK.stat().st_uid if RAY_LOCK.exists() else None,
        "gpus": [gpu._asdict() for gpu in pci.scan(Path("/")).gpus],
        "pythons": pythons.find(for_other_user=places.ray.system or uid not in (None, os.getuid())),
        "environments": {name: stamp["packages"] for name, stamp in environment.stamps(places.ray).items() if stamp},
        "python_in_use": in_use(places).get("python_version", ""),
        "lacks_wheelhouse": not on_host,
    }


def launcher(folder: Path, variables: Mapping[str, str], command: str) -> str:
    """A script that runs `command` with the environment in `folder` first on PATH, where Ray looks for `ray`."""
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    return f'#!/bin/sh\n# Written by gpufleet.\n{exports}export PATH={folder}/bin:"$PATH"\nexec {command}\n'


def _prepare_log_dir(folder: Path, changes: Changes) -> None:
    # The executors may run as any user. A folder that exists keeps its mode.
    if not folder.is_dir():
        raise_any(folder_problems(folder, "spark_ray_log_dir"))
        if changes.needed(f"prepare {folder}"):
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o1777)
        return
    uid, status = _executor_uid(), folder.stat()
    if uid and status.st_uid != uid and not status.st_mode & 0o022:
        raise FleetError(
            f"spark_ray_log_dir {folder} is closed to Spark's executors, which run as user id {uid}, so Ray would drop "
            "its logs. Let them write there, or name a folder that does not exist yet."
        )


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hosts may share a prefix, and runs a host."""
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def prepare(
    places: Places, recipe: environment.Recipe, sources: Sources, log_dir: str, starter: Owner | None, changes: Changes
) -> None:
    """`starter` is the user who will start the cluster, and is given on the driver only."""
    claim(changes, places.root)
    _prepare_log_dir(Path(log_dir or places.default_log_dir), changes)
    # Executors cannot write to the environment, and without bytecode Ray's agents miss their deadline.
    os.environ["UV_COMPILE_BYTECODE"] = "1"
    with contextlib.nullcontext() if changes.check_mode else locked(places.root):
        environment.ensure(places.ray, recipe, sources, changes)
    folder = places.ray.environments / recipe.name
    variables = node_environment(Release(recipe.ray_version))
    changes.file(places.python, launcher(folder, variables, f'{folder}/bin/python "$@"'), 0o755)
    changes.file(places.discovery_script, DISCOVERY_SCRIPT, 0o755)
    if starter:
        changes.folder(places.live, 0o700, starter if places.ray.system else None)


def remove(places: Places, changes: Changes) -> None:
    """The discovery script stays, because Spark's workers may need it to start."""
    if is_ours(places.root):
        for path in (places.ray.root, places.python, places.live):
            changes.remove(path)
