"""Interpreters from conda-forge."""

import hashlib
import json
import os
import tempfile
from pathlib import Path

from tests.lab.cache import artefact, digest
from tests.lab.commands import run
from tests.lab.layout import SERVER_URL


def create_conda_environment(prefix: Path, *packages: str) -> None:
    with tempfile.TemporaryDirectory() as downloads:
        create = ("micromamba", "create", "--yes", "--override-channels", "--channel=conda-forge", "--always-copy")
        private = {"MAMBA_ROOT_PREFIX": downloads, "CONDA_PKGS_DIRS": downloads, "MAMBA_REGISTER_ENVS": "false"}
        run(*create, "--prefix", prefix, *packages, env={**os.environ, **private})


def old_python() -> Path:
    """A folder with CPython 3.9 as `python.tar`, for a site's module."""

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            create_conda_environment(Path(scratch, "python"), "python=3.9", "pip")
            run("tar", "-C", scratch, "--exclude=python/share", "-cf", folder / "python.tar", "python")

    return artefact("module-python", "3.9", build)


def uv_python() -> Path:
    """A stand-in for uv's CPython 3.11 builds, with the `downloads.json` that leads uv to it."""

    def build(folder: Path) -> None:
        archive = folder / "cpython.tar.gz"
        with tempfile.TemporaryDirectory() as scratch:
            prefix = Path(scratch, "python")
            create_conda_environment(prefix, "python=3.11", "pip")
            version = run(prefix / "bin/python3", "--version").stdout.split()[1]
            run("tar", "-C", scratch, "--exclude=python/share", "-I", "gzip -1", "-cf", archive, "python")
        major, minor, patch = map(int, version.split("."))
        entry = {
            "name": "cpython",
            "arch": {"family": "x86_64", "variant": None},
            "os": "linux",
            "libc": "gnu",
            "major": major,
            "minor": minor,
            "patch": patch,
            "prerelease": "",
            "variant": None,
            "url": f"{SERVER_URL}/python/{archive.name}",
            "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
        }
        (folder / "downloads.json").write_text(json.dumps({f"cpython-{version}-linux-x86_64-gnu": entry}))

    return artefact("uv-python", (SERVER_URL, digest(__file__)), build)
