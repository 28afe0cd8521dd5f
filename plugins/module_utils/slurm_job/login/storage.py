"""Scratch, quotas, and the links from home."""

from __future__ import annotations

import errno
import getpass
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...checks import check
from ...errors import FleetError
from ..job import Run, file_name

_SCRATCH_VARIABLES = ("SCRATCH", "PSCRATCH", "SCRATCHDIR", "SCRATCH_DIR")
_LINKS = "gpufleet-jobs"
_GIB = 2**30
# PyTorch with its CUDA libraries, in the cache and in the environment.
_TORCH_BYTES = 12 * _GIB


def expanded(variable: str, path: str) -> Path:
    """Only `~`, a leading `$NAME` and `$USER` stand for something. All else is text."""
    lead = re.match(r"\$(\w+)|\$\{(\w+)\}", path)
    if lead:
        name = lead[1] or lead[2]
        if not os.environ.get(name):
            raise FleetError(f"{variable} is {path!r}, but a login shell here has no ${name}. Give the full path.")
    start, rest = (os.environ[lead[1] or lead[2]], path[lead.end() :]) if lead else ("", path)
    rest = re.sub(r"\$USER\b|\$\{USER\}", getpass.getuser(), rest)
    return Path.home() / os.path.expanduser(start + rest)  # noqa: PTH111 (Path's raises for an unknown user)


def _is_usable(folder: Path) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)  # noqa: PTH112 (Path's raises when denied)


def scratch(given: str) -> Path:
    named = next((f"${name}" for name in _SCRATCH_VARIABLES if os.environ.get(name)), "")
    folder = expanded("slurm_job_scratch", given or named) if given or named else None
    if folder and re.search(r"[:\\]", str(folder)):
        raise FleetError(f"Scratch is {folder}, and PATH and Slurm split at : and \\. Change slurm_job_scratch.")
    # A purge may take the user's own folder too.
    if folder and (_is_usable(folder) or (folder.name == getpass.getuser() and _is_usable(folder.parent))):
        return folder
    user = getpass.getuser()
    guesses = [
        *(path for pattern in ("*scratch*", "*/*scratch*", "work", "lustre") for path in Path("/").glob(pattern)),
    ]
    found = [str(own) for base in guesses for own in (base / user, base / "people" / user) if _is_usable(own)]
    why = (
        f"Scratch is {folder}, which is no folder that you can write to" if folder else "A login shell has no $SCRATCH"
    )
    choices = f" These are yours: {', '.join(found)}." if found else ""
    raise FleetError(f"{why}. Set slurm_job_scratch to a large folder that the compute nodes see too.{choices}")


@contextmanager
def writing(place: Path, variable: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EDQUOT, errno.ENOSPC):
            raise FleetError(
                f"{error.filename or place} cannot be written: {error.strerror}. Change {variable}."
            ) from None
        fix = f"A quota counts both bytes and files. Delete some, or change {variable}."
        raise FleetError(f"{place} is full: {error.strerror}. {fix}") from None


def prove_room(folder: Path, variable: str, size: int) -> None:
    """Only a write shows a quota, as each file system has its own way of telling."""
    with writing(folder, variable):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".room.") as probe:
            probe.write(os.urandom(size))
            probe.flush()
            os.fsync(probe.fileno())


def judge_scratch(folder: Path, has_torch: bool) -> dict[str, str]:
    free = shutil.disk_usage(folder if folder.exists() else folder.parent).free
    fix = "Set slurm_job_scratch to a larger area"
    if free < (_TORCH_BYTES if has_torch else _GIB):
        return check("scratch", "warn", f"{folder} has {free / _GIB:.1f} GiB free, which may not be enough. {fix}")
    if folder.resolve().is_relative_to(Path.home().resolve()):
        return check("scratch", "warn", f"{folder} is in your home, whose quota environments can fill. {fix}")
    return check("scratch", "pass", str(folder))


def link_from_home(run: Run, name: str) -> dict[str, str]:
    """Nothing of the user's own is replaced."""
    to_scratch, to_output = Path.home() / "scratch", Path.home() / _LINKS / file_name(name)
    try:
        if not os.path.lexists(to_scratch):
            to_scratch.symlink_to(run.shared.parent)
        to_output.parent.mkdir(exist_ok=True)
        if to_output.is_symlink():
            to_output.unlink()
        to_output.symlink_to(run.output)
    except OSError as error:
        return check("links", "warn", f"{error.filename2 or error.filename} was not linked: {error.strerror}")
    return check("links", "pass", f"{to_output} leads to the output")
