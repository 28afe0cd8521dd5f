"""Looks at a Spark host, and gives it Ray's environment and the GPU discovery script."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import shutil
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..files import Changes, Owner, read_text
from ..folders import claim, folder_problems, is_ours
from ..node import addresses, pci, pythons
from ..ray import environment, uv
from ..ray.releases import Release
from ..ray.sources import Sources, is_url, wheelhouse_folder
from . import executors
from .arguments import node_environment
from .places import Places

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


def in_use(places: Places) -> dict[str, Any]:
    """The stamp of the environment that executors are led to."""
    script = read_text(places.python)
    return next(
        (stamp for stamp in environment.stamps(places.ray).values() if stamp and stamp["executable"] in script), {}
    )


def _log_dir_problems(folder: Path, user: executors.User | None) -> Iterator[str]:
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises below a closed folder)
        yield from folder_problems(folder, "spark_ray_log_dir")
    elif user and not user.may(executors.WRITE, folder):
        yield (
            f"spark_ray_log_dir {folder} is closed to Spark's executors, which run as user id {user.uid}, so Ray "
            "would drop its logs. Let them write there, or name a folder that does not exist yet."
        )


def temp_dir_problems(temp_dir: str, user: executors.User, who: str) -> Iterator[str]:
    """Each node makes its own folder there, with any parent that is missing."""
    folder = Path(temp_dir)
    nearest = next(part for part in (folder, *folder.parents) if os.path.lexists(part))
    if not nearest.is_dir() or user.barrier(nearest) or not user.may(executors.WRITE, nearest):
        yield (
            f"spark_ray_temp_dir {folder} is closed to {who}, user id {user.uid}, as {nearest} is not a folder that "
            "this user can write to. Open it to that user, or name another."
        )


def observe(places: Places, sources: Sources, log_dir: str, temp_dir: str) -> dict[str, Any]:
    user = executors.user()
    uid = user.uid if user else None
    problems = list(folder_problems(places.root, "gpufleet_prefix"))
    if places.prefix.exists() and places.prefix.stat().st_uid not in (0, os.getuid()):
        problems.append(f"gpufleet_prefix {places.prefix} belongs to another user. Choose a folder of your own.")
    for variable, path in (("gpufleet_prefix", places.prefix), ("spark_ray_log_dir", Path(log_dir or "/"))):
        if user and (closed := user.barrier(path)):
            problems.append(
                f"Spark's executors run as user id {uid}, and cannot reach {path}, as {closed} is private. "
                f"Set {variable} to a folder that they can reach, such as one in /var/tmp."
            )
    problems += _log_dir_problems(Path(log_dir or places.default_log_dir), user)
    if user and temp_dir:
        problems += temp_dir_problems(temp_dir, user, "Spark's executors")
    if not places.ray.system:
        problems += uv.problems_without_root(places.ray.root, sources)
    wheels = sources.wheelhouse
    # The controller's folder may be one that this user cannot even look for.
    on_host = not wheels or is_url(wheels) or os.access(wheelhouse_folder(wheels), os.R_OK)
    return {
        "problems": problems,
        "root": str(places.root),
        "discovery_script": str(places.discovery_script),
        "names": [socket.gethostname(), *(address.ip for address in addresses.local_addresses())],
        "executor_uid": uid,
        "memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "shared_memory": shutil.disk_usage("/dev/shm").total,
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
    if not folder.is_dir() and changes.needed(f"prepare {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o1777)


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
