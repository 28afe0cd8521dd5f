"""Folders of wheels, and a package index over one of them."""

import hashlib
import re
import sys
from collections import defaultdict
from pathlib import Path

from tests.lab.cache import artefact, digest
from tests.lab.commands import run
from tests.lab.layout import CHECKOUT, DEFAULT_RAY

DOWNLOAD = ("-m", "pip", "download", "--python-version=3.11", "--only-binary=:all:")


def ray_wheelhouse(version: str) -> Path:
    wanted = (*DOWNLOAD, f"ray[default]=={version}", "uv", "pip")
    return artefact(f"wheels-{version}", wanted, lambda folder: run(sys.executable, *wanted, "--dest", folder))


def extra_wheelhouse() -> Path:
    """The default Ray's wheels, and one package that Ray does not need."""
    base = ray_wheelhouse(DEFAULT_RAY)
    wanted = (*DOWNLOAD, "cowsay==6.1")

    def build(folder: Path) -> None:
        for wheel in base.iterdir():
            (folder / wheel.name).hardlink_to(wheel)
        run(sys.executable, *wanted, "--dest", folder)

    return artefact("wheels-extra", (base.name, wanted), build)


def controller_wheelhouse() -> Path:
    """What `make venv` installs for the system's Python, which it prefers."""
    requirements, python = CHECKOUT / "requirements.txt", Path("/usr/bin/python3").resolve()
    download = (sys.executable, "-m", "pip", "--python", python, "download", "--only-binary=:all:", "-r", requirements)
    recipe = (requirements.read_text(), python.name)
    return artefact("wheels-controller", recipe, lambda folder: run(*download, "--dest", folder))


def simple_index() -> Path:
    """A PEP 503 view of the default Ray's wheels."""
    base = ray_wheelhouse(DEFAULT_RAY)

    def build(folder: Path) -> None:
        links = defaultdict(list)
        for wheel in sorted(base.iterdir()):
            project = re.sub(r"[-_.]+", "-", wheel.name.split("-")[0]).lower()
            (folder / project).mkdir(exist_ok=True)
            (folder / project / wheel.name).hardlink_to(wheel)
            checksum = hashlib.sha256(wheel.read_bytes()).hexdigest()
            links[project].append(f'<a href="{wheel.name}#sha256={checksum}">{wheel.name}</a>')
        for project, anchors in links.items():
            (folder / project / "index.html").write_text("\n".join(["<!DOCTYPE html>", *anchors]))

    return artefact("simple-index", (base.name, digest(__file__)), build)
