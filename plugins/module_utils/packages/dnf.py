"""dnf and rpm."""

from __future__ import annotations

import configparser
import contextlib
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from .. import commands
from ..files import NOTICE, Changes, read_text
from . import download
from .manager import DISTRIBUTION, LONG, Manager, Request, Transaction, UnsolvableError, require, with_retries
from .repositories import Repository

VERSIONLOCK = "python3-dnf-plugin-versionlock"
_LOCKS = Path("/etc/dnf/plugins/versionlock.list")
_AMAZON_RELEASE = "nvidia-release"
_DRIVER_GLOBS = (
    "nvidia-driver*,nvidia-open*,nvidia-kmod*,kmod-nvidia*,cuda-drivers*,nvidia-persistenced,nvidia-modprobe"
)
_EXTRA_LINES = {
    # Without module streams any branch can be asked for by version. Only a driver install lifts the exclusion.
    "nvidia": f"gpgcheck=1\nmodule_hotfixes=1\nexcludepkgs={_DRIVER_GLOBS},libnvidia-[!c]*,libnvidia-cfg*\n",
    # Its vendor signs the index, which holds each package's checksum.
    "container_toolkit": "repo_gpgcheck=1\ngpgcheck=0\n",
    "docker": "gpgcheck=1\nmodule_hotfixes=1\n",
    "epel": "gpgcheck=1\nincludepkgs=dkms\n",
}


def _read_ini(*paths: Path) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    for path in paths:
        with contextlib.suppress(configparser.Error):
            parser.read_string(read_text(path))
    return parser


def _spec(name: str, version: str) -> str:
    return f"{name}-{version}" if version else name


def _extract(package: Path, folder: Path) -> None:
    extract = ["sh", "-c", 'rpm2archive - < "$0" | tar -xz -C "$1"', package, folder]
    commands.run(extract, failure=f"{package.name} is damaged.", timeout=LONG)


def parse_transaction(output: str) -> Transaction:
    """Reads dnf's table by its words, because a long name wraps its row."""
    table = re.sub(r"(?m)^\s+replacing\s+(\S+)\.\w+\s+\S+$", "", output.partition("Transaction Summary")[0])
    found = Transaction({}, re.findall(r"(?m)^\s+replacing\s+(\S+)\.\w+\s", output))
    for title, rows in re.findall(
        r"(?m)^(Installing|Upgrading|Downgrading|Removing)[a-z ]*:\n((?:(?: .*)?\n)+)", table
    ):
        for name, version in re.findall(r"(\S+)\s+(?:x86_64|aarch64|noarch|i686)\s+(\S+)", rows):
            if title == "Removing":
                found.remove.append(name)
            else:
                found.install[name] = version
    return found


class Dnf(Manager):
    def __init__(
        self, node: Mapping[str, Any], settings: Mapping[str, Any], changes: Changes, scratch: Path | None = None
    ) -> None:
        super().__init__(node, settings, changes, scratch)
        self._repos = self._link_hosts(Path("/etc/yum.repos.d"))
        self._keys = scratch or Path("/etc/pki/rpm-gpg")
        self._locks = scratch / _LOCKS.name if scratch else _LOCKS
        self._options = ["--setopt=install_weak_deps=0"]
        self._fresh = False
        if scratch:
            self._locks.write_text(read_text(_LOCKS))
            (scratch / "versionlock.conf").write_text(f"[main]\nenabled=1\nlocklist={self._locks}\n")
            self._options += [f"--setopt={name}={scratch}/{name}" for name in ("cachedir", "logdir", "persistdir")]
            self._options += [f"--setopt=reposdir={self._repos}", f"--setopt=pluginconfpath={_LOCKS.parent},{scratch}"]

    def _run(self, *arguments: str) -> commands.Outcome:
        return commands.attempt(["dnf", *self._options, *arguments], timeout=LONG)

    def _urls(self) -> dict[str, str]:
        """The address of each enabled repository."""
        parser = _read_ini(*sorted(self._repos.glob("*.repo")))
        return {
            name: re.sub(
                r"\$\{?releasever\}?", "9", re.sub(r"\$\{?basearch\}?", self.node["arch"], row.get("baseurl", ""))
            )
            for name, row in parser.items()
            if name != parser.default_section and row.get("enabled", "1").lower() in ("1", "true", "yes")
        }

    def _ids(self, name: str) -> list[str]:
        return [repository for repository, url in self._urls().items() if self.repositories[name].is_at(url)]

    def refresh(self) -> None:
        if not self._fresh:
            failure = "dnf cannot read its repositories. Mend or disable the one that it names."
            require(with_retries(lambda: self._run("--assumeyes", "--refresh", "makecache")), failure)
            self._fresh = True

    def _enable(self, name: str) -> None:
        if name == DISTRIBUTION:
            if self.platform.family == "amazon" and _AMAZON_RELEASE not in self.installed():
                self._enable_amazons()
        elif set(self._ids(name)) - {f"gpufleet-{name}"}:
            self.disable(name)
        else:
            self._add(self.repositories[name])
        self.refresh()

    def _own_proxy(self) -> str:
        return _read_ini(Path("/etc/dnf/dnf.conf")).get("main", "proxy", fallback="").replace("_none_", "")

    def _add(self, repository: Repository) -> None:
        name = f"gpufleet-{repository.name}"
        key = self._keys / f"{name}.asc"
        self._write(key, repository.key(self.proxy or self._own_proxy()))
        text = f"{NOTICE}[{name}]\nname={name}\nbaseurl={repository.url}\ngpgkey=file://{key}\nskip_if_unavailable=0\n"
        proxy = f"proxy={self.proxy}\n" if self.proxy else ""
        self._write(self._repos / f"{name}.repo", text + proxy + _EXTRA_LINES[repository.name])
        self._fresh = False

    def _enable_amazons(self) -> None:
        """A package holds the address of Amazon's NVIDIA repository."""
        self.refresh()
        if self.scratch is None:
            self.changes.needed(f"install {_AMAZON_RELEASE}")
            self.commit(Request({_AMAZON_RELEASE: ""}))
        elif self.offers(DISTRIBUTION, [_AMAZON_RELEASE]):
            # Not through dnf, which would import a key into the host's database.
            url = self._query("--location", "--latest-limit=1", _AMAZON_RELEASE).split()[-1]
            (self.scratch / "release.rpm").write_bytes(download.fetch(url, self._own_proxy()))
            _extract(self.scratch / "release.rpm", self.scratch)
            for path in self.scratch.glob("etc/yum.repos.d/*.repo"):
                self._write(self._repos / path.name, read_text(path).replace("file:///", f"file://{self.scratch}/"))
        self._fresh = False

    def disable(self, name: str) -> None:
        self.changes.remove(self._repos / f"gpufleet-{name}.repo")
        self.changes.remove(self._keys / f"gpufleet-{name}.asc")

    def _with_drivers(self) -> list[str]:
        ids = self._ids("nvidia")
        return [option for i in ids for option in (f"--disableexcludes={i}", f"--setopt={i}.module_hotfixes=1")]

    def _query(self, *arguments: str) -> str:
        self.refresh()
        everything = ["--disableplugin=versionlock", *self._with_drivers(), "--quiet"]
        outcome = self._run(*everything, "repoquery", "--available", f"--arch={self.node['arch']},noarch", *arguments)
        return require(outcome, "dnf cannot list its packages.")

    def offers(self, source: str, prefixes: Collection[str]) -> dict[str, list[str]]:
        if source == DISTRIBUTION:
            ids = set(self._urls()) - {repository for name in self.repositories for repository in self._ids(name)}
        else:
            ids = set(self._ids(source))
        found: dict[str, list[str]] = {}
        for row in self._query("--queryformat=%{name} %{evr} %{repoid}\n", *(f"{p}*" for p in prefixes)).splitlines():
            if len(row.split()) == 3 and row.split()[2] in ids:
                found.setdefault(row.split()[0], []).append(row.split()[1])
        return found

    def pin(self, part: str, pins: Mapping[str, str], before: Collection[str] = ()) -> None:
        """The list is shared with the site's own locks, which stay."""
        lines = read_text(self._locks).splitlines()
        ours = [f"{name}-{v if ':' in v else f'0:{v}'}.*" for name, v in sorted(pins.items())]
        stale = {*pins, *before}
        kept = [line for line in lines if line in ours or line.rsplit("-", 2)[0] not in stale]
        wanted = kept + [line for line in ours if line not in kept]
        if wanted != lines:
            self._write(self._locks, "".join(f"{line}\n" for line in wanted))

    def _arguments(self, request: Request) -> list[str]:
        options = self._with_drivers() if request.driver_source else []
        if request.driver_source:
            # B200 boards need libraries from the builder repository.
            builders = _read_ini(*self._repos.glob("*.repo")).sections()
            pattern = r"crb|codeready-builder-for-rhel-9-\w+(-rhui)?-rpms"
            options += [f"--enablerepo={name}" for name in builders if re.fullmatch(pattern, name)]
        wanted = [_spec(name, version) for name, version in request.install.items()]
        if not wanted:
            return [*options, "--setopt=clean_requirements_on_remove=0", "remove", *request.remove]
        return [*options, "--setopt=clean_requirements_on_remove=0", "--allowerasing", "install", *wanted]

    def resolve(self, request: Request) -> Transaction:
        if request.install:
            self.refresh()
        outcome = self._run("--assumeno", *self._arguments(request))
        if "Transaction Summary" not in outcome.out:
            require(outcome, "dnf cannot solve this.", UnsolvableError)
        return parse_transaction(outcome.out)

    def fetch(self, request: Request) -> None:
        outcome = with_retries(lambda: self._run("--assumeyes", *self._arguments(request), "--downloadonly"))
        require(outcome, "The packages could not be downloaded. Check the mirror, and run again.")

    def commit(self, request: Request) -> None:
        require(self._run("--assumeyes", *self._arguments(request)), "dnf failed.")
        # Conflicts went with the install. These are packages that nothing forced out.
        if request.install and (left := [name for name in request.remove if name in self.installed()]):
            self.commit(Request({}, left, request.driver_source))

    def _download(self, arguments: list[str], folder: Path) -> None:
        outcome = with_retries(lambda: self._run("--assumeyes", *arguments, "--downloadonly", f"--destdir={folder}"))
        require(outcome, "The packages could not be downloaded. Check the mirror, and run again.")

    def save(self, request: Request, folder: Path) -> None:
        self._download(self._arguments(request), folder)

    def save_installed(self, packages: Mapping[str, str], folder: Path) -> None:
        if packages:
            self._download([*self._with_drivers(), "reinstall", *(_spec(*item) for item in packages.items())], folder)

    def unpack(self, name: str, version: str, folder: Path) -> None:
        self.save(Request({name: version}, (), "nvidia"), folder)
        for package in folder.glob(f"{name}-[0-9]*.rpm"):
            _extract(package, folder)
