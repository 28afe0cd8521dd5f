"""Gets uv onto a node from its wheel, with no install script, and makes environments with it."""

from __future__ import annotations

import hashlib
import html
import importlib.util
import io
import platform
import re
import sys
import tempfile
import urllib.parse
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from .. import commands, web
from ..errors import FleetError, without_logins
from ..files import Changes, write_atomically
from ..versions import numbers
from .sources import Sources, has_certificate_store, is_url, pip_settings, wheelhouse_folder

VERSION = "0.13.15"
NO_SOURCE = (
    "There is neither pip nor uv, and no package index is named. "
    "Set gpufleet_pip_index_url or gpufleet_wheelhouse, or install pip."
)
_TIMEOUT = 3600
_WHEELHOUSE, _INDEX = "gpufleet_wheelhouse", "gpufleet_pip_index_url"


def pip_command() -> list[str] | None:
    """How to run a pip that the node already has."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    ensurepip = importlib.util.find_spec("ensurepip")
    bundled = sorted(Path(ensurepip.origin).parent.glob("_bundled/pip-*.whl")) if ensurepip and ensurepip.origin else []
    if bundled:
        return [sys.executable, f"{bundled[-1]}/pip"]
    program = commands.which("pip3")
    return [program] if program else None


def choose_wheel(locations: Iterable[str], arch: str) -> str | None:
    """Our pinned uv if it is on offer, else the newest."""
    versions = {}
    for location in locations:
        match = re.search(rf"(?:^|/)uv-([\d.]+)-py3-none-[^/]*linux[^/]*_{arch}[^/]*\.whl(#.*)?$", location)
        if match:
            versions[location] = (match.group(1) == VERSION, numbers(match.group(1)))
    return max(versions, key=versions.__getitem__, default=None)


def _download(url: str, setting: str) -> tuple[bytes, str]:
    try:
        return web.download(url, 60, ca_file=pip_settings().get("cert", ""))
    except web.FAULTS as error:
        raise FleetError(f"Cannot read {web.public(url)}: {error}. Check {setting}.") from None


def _listing(place: str, setting: str) -> list[str]:
    if not is_url(place):
        return [str(path) for path in wheelhouse_folder(place).glob("uv-*.whl")]
    page, base = _download(place, setting)
    links = re.findall(r"""href=["']([^"']+)""", page.decode(errors="replace"))
    return [urllib.parse.urljoin(base, html.unescape(link)) for link in links]


def wheel_in(wheelhouse: str) -> str:
    wheel = choose_wheel(_listing(wheelhouse, _WHEELHOUSE), platform.machine())
    if not wheel:
        raise FleetError(
            f"gpufleet_wheelhouse {without_logins(wheelhouse)} has no uv wheel for {platform.machine()}. "
            "Fill it with `pip download 'ray[default]==VERSION' uv pip`."
        )
    return wheel


def _read_wheel(location: str, setting: str) -> bytes:
    if not is_url(location):
        return Path(location).read_bytes()
    content, _ = _download(location, setting)
    promised = location.partition("#sha256=")[2]
    if promised and hashlib.sha256(content).hexdigest() != promised:
        raise FleetError(f"The uv wheel does not match the checksum that {setting} lists. Replace the wheel.")
    return content


def _wheel_through_pip(pip: list[str], index_url: str) -> bytes:
    environment = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", **Sources(index_url=index_url).pip_environment()}
    failure = "pip could not download uv. Set gpufleet_pip_index_url or gpufleet_wheelhouse."
    with tempfile.TemporaryDirectory() as folder:
        download = [*pip, "download", "--no-deps", "--no-cache-dir", "--only-binary=:all:", "-d", folder]
        try:
            commands.run([*download, f"uv=={VERSION}"], env=environment, failure=failure, timeout=600)
        except FleetError as error:
            # A curated mirror may offer only other versions.
            if not re.search(r"from versions: \d", str(error)):
                raise
            commands.run([*download, "uv"], env=environment, failure=failure, timeout=600)
        return next(Path(folder).glob("uv-*.whl")).read_bytes()


def _named_index(sources: Sources) -> str:
    pip = pip_settings()
    return (sources.index_url or pip.get("index-url", "")) if sources.uses_index(pip) else ""


def _wheel_without_pip(index_url: str) -> bytes:
    wheel = choose_wheel(_listing(f"{index_url.rstrip('/')}/uv/", _INDEX), platform.machine())
    if not wheel:
        raise FleetError(f"{web.public(index_url)} has no uv wheel for {platform.machine()}. Check {_INDEX}.")
    return _read_wheel(wheel, _INDEX)


def ensure(destination: Path, sources: Sources) -> Path:
    if destination.exists():
        return destination
    if sources.wheelhouse:
        wheel = _read_wheel(wheel_in(sources.wheelhouse), _WHEELHOUSE)
    elif pip := pip_command():
        wheel = _wheel_through_pip(pip, sources.index_url)
    elif program := commands.which("uv"):
        return Path(program)
    elif index_url := _named_index(sources):
        wheel = _wheel_without_pip(index_url)
    else:
        raise FleetError(NO_SOURCE)
    try:
        with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
            binary = archive.read(next(name for name in archive.namelist() if name.endswith("/scripts/uv")))
    except (zipfile.BadZipFile, StopIteration):
        raise FleetError("The uv wheel is damaged. Download it again.") from None
    write_atomically(destination, binary, 0o755)
    return destination


def missing_packages(folder: Path, sources: Sources) -> list[str]:
    """What root should add to a bare host for downloading uv and wheels."""
    needs_pip = not (sources.wheelhouse or (folder / "uv").exists() or pip_command() or commands.which("uv"))
    needs_roots = sources.wheelhouse.startswith("https:") and not has_certificate_store()
    return [*(["python3-pip"] if needs_pip else []), *(["ca-certificates"] if needs_roots else [])]


def install_missing_packages(folder: Path, sources: Sources, changes: Changes) -> None:
    packages = missing_packages(folder, sources)
    if not packages or not changes.needed(f"install {' and '.join(packages)}"):
        return
    failure = f"{' and '.join(packages)} could not be installed. Check that this host reaches its package mirror."
    install = ["dnf", "-y", "install"]
    if commands.which("apt-get"):
        # A fresh machine runs its own updates, and apt-get update waits for no lock.
        script = "for try in 1 2 3 4 5 6; do apt-get update && exit; sleep 10; done; exit 1"
        commands.run(["sh", "-c", script], failure=failure, timeout=900)
        install = ["apt-get", "-o", "DPkg::Lock::Timeout=600", "install", "-y", "--no-install-recommends"]
    commands.run([*install, *packages], env={"DEBIAN_FRONTEND": "noninteractive"}, failure=failure, timeout=1200)
    importlib.invalidate_caches()


def problems_without_root(folder: Path, sources: Sources) -> Iterator[str]:
    needs_index = "python3-pip" in missing_packages(folder, sources)
    source = _named_index(sources) if needs_index else sources.wheelhouse
    if needs_index and not source:
        yield NO_SOURCE
    elif source.startswith("https:") and not (has_certificate_store() or pip_settings().get("cert")):
        yield f"There are no certificates to check {web.public(source)} with. Have ca-certificates installed."


class Uv:
    """Keeps itself, its cache and its Pythons in `folder`. `advice` is for a Python that cannot be had."""

    def __init__(self, folder: Path, sources: Sources, advice: str) -> None:
        self._program, self._advice = ensure(folder / "uv", sources), advice
        pip = pip_settings()
        self._index_options = [] if sources.uses_index(pip) else ["--no-index"]
        self._environment = {
            "UV_CACHE_DIR": str(folder / "cache"),
            "UV_PYTHON_INSTALL_DIR": str(folder / "python"),
            "UV_NO_CONFIG": "1",
            # A site's own authority is in the system's store. Where there is no store, uv has its own roots.
            "UV_SYSTEM_CERTS": str(int(has_certificate_store())),
            "NO_COLOR": "1",
            **sources.uv_environment(pip),
        }

    def _run(self, *arguments: object, failure: str, stdin: str = "") -> None:
        commands.run([self._program, *arguments], env=self._environment, timeout=_TIMEOUT, failure=failure, stdin=stdin)

    def create(self, folder: Path, python: str) -> None:
        """`python` is a path, or a version to install."""
        options = ["--no-python-downloads"]
        if not python.startswith("/"):
            self._run(
                "python",
                "install",
                "--no-bin",
                python,
                failure=f"Python {python} could not be installed. {self._advice}",
            )
            options.append("--managed-python")
        self._run("venv", "--no-project", *options, "--python", python, folder, failure=f"{folder} could not be made.")

    def install(self, folder: Path, requirements: Iterable[str], *options: str, failure: str) -> None:
        arguments = ["pip", "install", *options, "--python", folder, *self._index_options, "--requirements", "-"]
        # A package's URL may hold a password, which must not be on a command line.
        self._run(*arguments, stdin="\n".join(requirements), failure=failure)
