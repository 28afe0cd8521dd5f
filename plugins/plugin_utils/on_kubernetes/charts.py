"""A private copy of a chart, from a repository, an archive or a checkout."""

from __future__ import annotations

import hashlib
import re
import tarfile
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import yaml

from ...module_utils.errors import FleetError, without_logins
from ...module_utils.versions import numbers
from ..fields import Fields
from ..kubernetes.client import Object
from ..parsed import LOADER
from .documents import as_json
from .helm import Helm

_VERSION = r"v?\d+\.\d+\.\d+([-+][\w.-]+)?"


class Source(NamedTuple):
    name: str
    # Where the chart lies in its project's checkout.
    subfolder: str
    location: str
    version: str
    location_variable: str
    version_variable: str


def read_source(fields: Fields, name: str, subfolder: str, location_key: str, version_key: str) -> Source:
    location = fields.text(location_key)
    if without_logins(location) != location:
        fields.problems.append(
            f"{fields.label(location_key)} has a login in its URL, which a command line would show. Use `helm repo "
            f"add NAME URL` or `helm registry login`, and then give NAME/{name} or the plain URL."
        )
    for key in (location_key, version_key):
        if fields.raw(key) is None:
            fields.refuse(key, "Give a value, or leave the variable out.")
    version = fields.text(version_key, "", _VERSION, 'Give a whole version, in quotes, such as "1.2.3".')
    return Source(name, subfolder, location, version, fields.label(location_key), fields.label(version_key))


class Chart:
    def __init__(self, files: Mapping[str, bytes], scratch: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self._files = dict(files)
        self.metadata: Object = yaml.load(files["Chart.yaml"], LOADER) or {}
        self.defaults: Object = yaml.load(files.get("values.yaml", b""), LOADER) or {}
        for name, content in files.items():
            self._write(name, content)

    @property
    def is_unreleased(self) -> bool:
        """A checkout's chart may have a placeholder for a version, and so for its images' tag."""
        version = str(self.metadata.get("version"))
        return version == "0.0.0" or version.endswith("-devel")

    @property
    def has_definitions(self) -> bool:
        return any(name.startswith("crds/") for name in self._files)

    def definitions(self) -> list[Object]:
        texts = [text for name, text in self._files.items() if re.fullmatch(r"crds/.*\.(ya?ml|json)", name)]
        return [item for text in texts for item in yaml.load_all(text, LOADER) if item]

    def digest(self) -> str:
        """Of the content. A checkout changes without its version, and a version can be published twice."""
        hashed = hashlib.sha256()
        for name, content in sorted(self._files.items()):
            hashed.update(name.encode() + hashlib.sha256(content).digest())
        return hashed.hexdigest()[:20]

    def set_template(self, name: str, items: Iterable[Object]) -> None:
        """Make this template give exactly these objects."""
        text = "".join(f"---\n{as_json(item)}\n" for item in items)
        self._files[name] = text.replace("{{", '{{"{{"}}').encode()
        self._write(name, self._files[name])

    def _write(self, name: str, content: bytes) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)


def of_objects(name: str, items: Iterable[Object], scratch: Path) -> Chart:
    chart = Chart({"Chart.yaml": as_json({"apiVersion": "v2", "name": name, "version": "1.0.0"}).encode()}, scratch)
    chart.set_template("templates/objects.yaml", items)
    return chart


def fetch(source: Source, helm: Helm, scratch: Path) -> Chart:
    said = f"{source.location_variable} is {source.location!r}"
    try:
        files = _files(source, helm, scratch)
        if "Chart.yaml" not in files:
            raise FleetError(f"{said}, which holds no Chart.yaml. Name a repository, an archive or a checkout.")
        chart = Chart(files, scratch)
    except (OSError, EOFError, tarfile.TarError, yaml.YAMLError) as error:
        raise FleetError(f"{said}, which cannot be read as a chart: {error}. Check the path and the file.") from error
    if chart.metadata.get("name") != source.name:
        raise FleetError(f"{said}, which is the chart {chart.metadata.get('name')}. Name the chart {source.name}.")
    found = str(chart.metadata.get("version"))
    if not chart.is_unreleased and numbers(found.removeprefix("v")) != numbers(source.version.removeprefix("v")):
        raise FleetError(
            f"{said}, which is the chart of {found}, but {source.version_variable} is {source.version}. "
            "Change one to match the other."
        )
    return chart


def _files(source: Source, helm: Helm, scratch: Path) -> dict[str, bytes]:
    location, path = source.location, Path(source.location).expanduser()
    is_archive = location.partition("?")[0].endswith((".tgz", ".tar.gz"))
    if "://" not in location and (path.exists() or is_archive or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", location)):
        if not path.is_dir():
            return _unpacked(path)
        root = path if (path / "Chart.yaml").exists() else path / source.subfolder
        names = [file.relative_to(root) for file in root.rglob("*") if file.is_file()]
        return {str(name): (root / name).read_bytes() for name in names if ".git" not in name.parts}
    is_repository = location.startswith(("http://", "https://")) and not is_archive
    words = [source.name, f"--repo={location}"] if is_repository else [location]
    words += [] if is_archive else [f"--version={source.version}"]
    folder = Path(tempfile.mkdtemp(dir=scratch))
    failure = (
        f"The chart {source.name} {source.version} cannot be fetched from {location}. Check {source.version_variable}, "
        f"or set {source.location_variable} to a mirror, an archive or a checkout."
    )
    helm.run("pull", *words, f"--destination={folder}", failure=failure)
    return _unpacked(next(folder.iterdir()))


def _unpacked(archive: Path) -> dict[str, bytes]:
    """Without the folder that holds it all."""
    files = {}
    with tarfile.open(archive) as content:
        for member in content:
            parts = PurePosixPath(member.name).parts[1:]
            if member.isfile() and parts and ".." not in parts and (stream := content.extractfile(member)):
                files["/".join(parts)] = stream.read()
    return files
