"""The Python environment on scratch: one for each CPU architecture, module set and list of packages.

Shared file systems do not all lock across nodes, so nothing is changed in place. Each build has a folder of its own,
and a link says which is current.
"""

from __future__ import annotations

import contextlib
import json
import os
import platform
import secrets
import shutil
import sys
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ... import commands
from ...errors import FleetError, without_logins
from ...ray import releases, uv
from ...ray.layout import digest
from ...ray.sources import Sources, is_url
from ...stack.pytorch import FAMILY
from ...versions import minor, numbers
from ..job import NO_RAY_TOKEN, RAY_TOKEN_PYTHON, Software
from . import purges, pytorch
from .status import say

_CACHES = {
    "XDG_CACHE_HOME": "",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "HF_HOME": "huggingface",
    "TORCH_HOME": "torch",
    "TRITON_CACHE_DIR": "triton",
    "CUDA_CACHE_PATH": "cuda",
}
_OFFLINE_ADVICE = "If compute nodes have no internet, stage the wheels and set gpufleet_wheelhouse."


class Recipe(NamedTuple):
    arch: str
    modules: str
    # A path, or a version for uv to install.
    python: str
    python_version: str
    requirements: list[str]
    torch: pytorch.Wheel | None
    sources: list[str]

    @property
    def name(self) -> str:
        return f"{self.arch}-py{minor(self.python_version)}-{digest(json.dumps(self), 12)}"


def _python(wanted: str) -> tuple[str, str]:
    """The modules' Python comes first, as it is the one that their libraries were built for."""
    candidates = [os.environ.get("GPUFLEET_MODULE_PYTHON"), sys.executable, wanted and shutil.which(f"python{wanted}")]
    for path in filter(None, candidates):
        version = commands.run([path, "-V"], failure=f"{path} does not run on this node.").split()[-1]
        if wanted in ("", minor(version)):
            return path, version
    return wanted, wanted


def recipe_for(software: Software, gpus: int) -> Recipe:
    python, version = _python(software.python_version)
    requirements = list(software.pip_packages)
    if software.ray:
        if software.ray_token and numbers(version) < RAY_TOKEN_PYTHON:
            raise FleetError(f"The job's Python is {version}. {NO_RAY_TOKEN}")
        # An old Python gets the last Ray that has wheels for it.
        span = f">={'.'.join(map(str, releases.OLDEST))},<={releases.NEWEST_TESTED}"
        requirements.append(f"ray[default]{f'=={software.ray_version}' if software.ray_version else span}")
    sources = [software.wheelhouse, software.index_url, *software.extra_index_urls, software.torch_mirror]
    torch = pytorch.choose(software, minor(version), gpus)
    return Recipe(
        platform.machine(), os.environ.get("LOADEDMODULES", ""), python, version, requirements, torch, sources
    )


@contextlib.contextmanager
def _borrowed_cache(home: Path, place: Path) -> Iterator[None]:
    """uv would install from a half-purged cache without a word, so the cache is sealed between builds."""
    with contextlib.suppress(OSError):
        home.rename(place)
    if purges.facts_if_whole(place) is None:
        shutil.rmtree(place, ignore_errors=True)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            purges.seal(place)
            home.parent.mkdir(parents=True, exist_ok=True)
            place.rename(home)
        shutil.rmtree(place, ignore_errors=True)


def _install(folder: Path, recipe: Recipe, software: Software) -> None:
    wheelhouse = software.wheelhouse
    if wheelhouse.endswith(".zip") and not is_url(wheelhouse):
        with zipfile.ZipFile(wheelhouse) as archive:
            archive.extractall(wheelhouse := str(folder / "wheels"))
    sources = Sources(wheelhouse, software.index_url, list(software.extra_index_urls), software.python_mirror)
    try:
        tool = uv.Uv(folder, sources, "Load a Python module, or set slurm_job_python_mirror.")
    except FleetError as error:
        raise FleetError(str(error) if wheelhouse else f"{error}\n{_OFFLINE_ADVICE}") from None
    tool.create(folder / "env", recipe.python)
    requirements, wheel = recipe.requirements, recipe.torch
    here = f"Python {recipe.python_version} on {recipe.arch}"
    if wheel and not wheelhouse:
        family = [each for each in requirements if pytorch.project(each) in FAMILY]
        index = pytorch.index_url(software, wheel)
        failure = without_logins(f"PyTorch for {here} could not be installed from {index}. {_OFFLINE_ADVICE}")
        only_there = uv.Uv(folder, Sources(index_url=index), "")
        only_there.install(folder / "env", [*filter(None, [wheel.requirement]), *family], failure=failure)
    elif wheel and not is_url(wheelhouse):
        requirements = [*requirements, *pytorch.staged(wheel, os.listdir(wheelhouse), requirements)]  # noqa: PTH208
    advice = f"Add its wheels for {here} to gpufleet_wheelhouse." if wheelhouse else _OFFLINE_ADVICE
    failure = f"{', '.join(recipe.requirements)} could not be installed. Check slurm_job_pip_packages. {advice}"
    if requirements:
        tool.install(folder / "env", requirements, failure=failure)
    with contextlib.suppress(FleetError):
        tool.install(folder / "env", ["pip"], failure="")
    shutil.rmtree(folder / "wheels", ignore_errors=True)
    (folder / "uv").unlink(missing_ok=True)


def _version_of(package: str, env: Path) -> str | None:
    found = next(env.glob(f"lib/*/site-packages/{package}-[0-9]*.dist-info"), None)
    return found.stem.partition("-")[2] if found else None


def _build(shared: Path, family: Path, recipe: Recipe, software: Software) -> Path:
    folder = family / secrets.token_hex(4)
    folder.mkdir(parents=True)
    # A link to the cache would have the cache's age, and be purged early.
    os.environ.update(UV_LINK_MODE="copy")
    try:
        if recipe.requirements or not recipe.python.startswith("/"):
            with _borrowed_cache(shared / "cache" / recipe.arch / "builds", folder / "cache"):
                _install(folder, recipe, software)
        else:
            # This needs no internet and no wheel, and keeps the packages that the modules bring.
            venv = [recipe.python, "-m", "venv", "--without-pip", "--system-site-packages", folder / "env"]
            commands.run(venv, failure=f"{recipe.python} could not make an environment.")
        if not (folder / "env/bin/pip").exists():
            # The modules' pip would install into the home.
            commands.attempt([folder / "env/bin/python", "-m", "ensurepip", "--default-pip"], timeout=300)
        versions = {name: _version_of(name, folder / "env") for name in ("torch", "ray")}
        purges.seal(folder, arch=recipe.arch, python=recipe.python_version, **versions)
        draft = family / f".{folder.name}"
        draft.symlink_to(folder.name)
        draft.replace(family / "current")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder


def ensure(shared: Path, software: Software, gpus: int) -> dict[str, Any]:
    recipe = recipe_for(software, gpus)
    family = shared / "environments" / recipe.name
    folder = (family / "current").resolve()
    facts = purges.facts_if_whole(folder)
    reused = facts is not None and (folder / "env/bin/python").exists()
    if not reused:
        why = "there is none for this description" if folder.name == "current" else "the last one has lost files"
        say(f"building an environment in {family}, as {why}")
        folder = _build(shared, family, recipe, software)
        facts = purges.facts_if_whole(folder)
    return {**(facts or {}), "folder": str(folder / "env"), "reused": reused}


def cache_variables(shared: Path) -> dict[str, str]:
    """A cache that the user or the site has already moved out of the home stays where it is."""
    caches = shared / "cache"
    own = {
        name: caches / ("" if name in ("HF_HOME", "TORCH_HOME") else platform.machine()) / part
        for name, part in _CACHES.items()
    }
    moved = {name for name in own if os.environ.get(name) and not Path(os.environ[name]).is_relative_to(Path.home())}
    # Hugging Face keeps its login below HF_HOME.
    login = Path(os.environ.get("HF_HOME") or Path.home() / ".cache/huggingface") / "token"
    kept = {"HF_TOKEN_PATH": str(login)} if "HF_TOKEN_PATH" not in os.environ else {}
    return {**kept, **{name: str(path) for name, path in own.items() if name not in moved}}


def activation(env: Path | str) -> dict[str, str]:
    return {"VIRTUAL_ENV": str(env), "PATH": f"{env}/bin:{os.environ['PATH']}"}


def activate(env: str, given: Collection[str]) -> None:
    """`given` names the user's own variables."""
    os.environ.update(activation(env))
    if os.environ.get("PYTHONPATH") and "PYTHONPATH" not in given:
        # A module's own copy of a package would come before the one that was asked for.
        own = map(str, Path(env).glob("lib/python*/site-packages"))
        os.environ["PYTHONPATH"] = ":".join([*own, os.environ["PYTHONPATH"]])
