"""Ray's software on a node: a uv environment, or a Docker image."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .. import commands
from ..errors import FleetError, without_logins
from ..files import Changes, dump_state, read_state, write_atomically
from ..folders import claim
from ..node import docker
from ..versions import minor
from . import uv
from .layout import Layout, digest
from .sources import Sources

_STAMP = "gpufleet.json"
_INSTALL_TIMEOUT = 3600
_DESCRIBE_IMAGE = """
import importlib.metadata as metadata, json, os, platform, shutil, sys
print(json.dumps({"found": metadata.version("ray"), "python_version": platform.python_version(),
                  "executable": sys.executable, "ray": shutil.which("ray"), "uid": os.getuid(), "gid": os.getgid()}))
"""


class Recipe(NamedTuple):
    """`python` is a path on the node, or the version for uv to install."""

    ray_version: str
    python: str = ""
    python_version: str = ""
    packages: tuple[str, ...] = ()
    image: str = ""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Recipe:
        return cls(**{**values, "packages": tuple(values.get("packages", ()))})

    @property
    def name(self) -> str:
        """A new Ray or Python gets a new folder, so that a failed install leaves the running one whole."""
        if self.image:
            return f"image-{self.ray_version}-{digest(self.image)}"
        return f"ray-{self.ray_version}-py{minor(self.python_version)}-{digest(self.python, 6)}"

    @property
    def packages_fingerprint(self) -> str:
        return digest("\n".join(self.packages))

    def is_met_by(self, stamp: Mapping[str, Any]) -> bool:
        return stamp.get("packages") == self.packages_fingerprint


def read_stamp(folder: Path) -> dict[str, Any]:
    """What a finished install left, if it can still run."""
    stamp = read_state(folder / _STAMP)
    if "image" in stamp:
        return stamp if docker.image_id(stamp["image"]) == stamp["generation"] else {}
    return stamp if (folder / "bin/python").exists() and (folder / "bin/ray").exists() else {}


def stamps(layout: Layout) -> dict[str, dict[str, Any]]:
    return {folder.name: read_stamp(folder) for folder in layout.environments.glob("*")}


def _write_stamp(folder: Path, stamp: dict[str, Any]) -> None:
    write_atomically(folder / _STAMP, dump_state(stamp).encode(), 0o644)


def forget(folder: Path) -> None:
    """The next run installs it afresh."""
    (folder / _STAMP).unlink(missing_ok=True)


def _distributions(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("lib/*/site-packages/*.dist-info")}


def _install_wheels(layout: Layout, recipe: Recipe, sources: Sources, changes: Changes) -> None:
    folder = layout.environments / recipe.name
    before = read_stamp(folder)
    tool = uv.Uv(
        layout.root, sources, "Set ray_python_mirror or ray_python_catalog to a source that this host reaches."
    )
    if not before:
        changes.remove(folder)
        tool.create(folder, recipe.python)
    # Ray builds a job's `runtime_env` with the environment's own pip.
    requirements = [f"ray[default]=={recipe.ray_version}", "pip", *recipe.packages]
    tool.install(
        folder,
        requirements,
        "--exact",
        failure=f"{', '.join(requirements)} could not be installed. "
        "Check ray_version and ray_pip_packages, and that gpufleet_wheelhouse or the package index has them.",
    )
    distributions = _distributions(folder)
    # Running processes keep working when packages are only added.
    only_added = bool(before) and set(before["distributions"]) <= distributions
    banner = commands.run([folder / "bin/python", "-V"], failure=f"The Python in {folder} does not run.")
    stamp = {
        "python_version": banner.split()[-1],
        "executable": str(folder / "bin/python"),
        "ray": str(folder / "bin/ray"),
        "packages": recipe.packages_fingerprint,
        "distributions": sorted(distributions),
        "generation": before["generation"] if only_added else digest(" ".join(sorted(distributions))),
    }
    _write_stamp(folder, stamp)


def _install_image(layout: Layout, recipe: Recipe) -> None:
    image = recipe.image
    if not commands.which("docker"):
        raise FleetError(
            f"ray_docker_image {image!r} needs Docker, which is not installed. Run site.yml to install it."
        )
    if not docker.image_id(image):
        failure = f"ray_docker_image {image!r} could not be pulled. Check its name, and this host's registry login."
        commands.run(["docker", "pull", "--quiet", image], failure=failure, timeout=_INSTALL_TIMEOUT)
    answer = commands.run(
        ["docker", "run", "--rm", "--network=none", "--entrypoint=python3", image, "-c", _DESCRIBE_IMAGE],
        failure=f"ray_docker_image {image!r} has no python3 with Ray on its PATH. Use an image with ray[default].",
    )
    content = json.loads(answer.splitlines()[-1])
    found = content.pop("found")
    if found != recipe.ray_version:
        raise FleetError(
            f"ray_docker_image {image!r} holds Ray {found}, but ray_version is {recipe.ray_version}. "
            f'Set ray_version to "{found}".'
        )
    if not content["ray"]:
        raise FleetError(f"ray_docker_image {image!r} has no `ray` program on its PATH. Add it to the image's PATH.")
    folder = layout.environments / recipe.name
    folder.mkdir(exist_ok=True)
    _write_stamp(
        folder,
        {**content, "image": image, "packages": recipe.packages_fingerprint, "generation": docker.image_id(image)},
    )


def ensure(layout: Layout, recipe: Recipe, sources: Sources, changes: Changes) -> None:
    if recipe.is_met_by(read_stamp(layout.environments / recipe.name)):
        return
    claim(changes, layout.root)
    changes.folder(layout.environments)
    if layout.system and not recipe.image:
        uv.install_missing_packages(layout.root, sources, changes)
    packages = map(without_logins, recipe.packages)
    if changes.needed(f"install {recipe.image or ', '.join([f'Ray {recipe.ray_version}', *packages])}"):
        if recipe.image:
            _install_image(layout, recipe)
        else:
            _install_wheels(layout, recipe, sources, changes)


def remove_others(layout: Layout, keep: str, changes: Changes) -> None:
    unused = [folder for folder in layout.environments.glob("*") if folder.name != keep]
    for folder in [*unused, layout.download_cache] if unused else []:
        changes.remove(folder)
