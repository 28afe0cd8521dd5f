"""apt and dpkg."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .. import commands
from ..errors import FleetError, without_logins
from ..files import NOTICE, Changes, read_text
from . import apt_sources
from .manager import DISTRIBUTION, LONG, Manager, Request, Transaction, UnsolvableError, require, with_retries
from .repositories import Repository, debian_architecture

_ETC = Path("/etc/apt")
_CACHE = Path("/var/cache/apt/archives")
_LOCK_WAIT_SECONDS = 900
_LOCKED = re.compile(r"Could not get lock|lock was locked by|is locked by another")
# needrestart would restart services under running jobs.
_UNATTENDED = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
_KEEP_SETTINGS = ("--force-confdef", "--force-confold")
_COMPONENTS = {"debian": ("contrib", "non-free", "non-free-firmware"), "ubuntu": ("restricted", "multiverse")}
_NVIDIA_RELEASE = "release l=NVIDIA CUDA"


def _when_unlocked(argv: Sequence[object]) -> commands.Outcome:
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        outcome = commands.attempt(argv, timeout=LONG, env=_UNATTENDED)
        if not (outcome.code and _LOCKED.search(outcome.err)) or time.monotonic() > deadline:
            return outcome
        time.sleep(2)


class Apt(Manager):
    def __init__(
        self, node: Mapping[str, Any], settings: Mapping[str, Any], changes: Changes, scratch: Path | None = None
    ) -> None:
        super().__init__(node, settings, changes, scratch)
        self._sources = self._link_hosts(_ETC / "sources.list.d")
        self._preferences = self._link_hosts(_ETC / "preferences.d")
        self._keys = (scratch or _ETC) / "keyrings"
        self._settings = (scratch or _ETC) / "apt.conf.d"
        self._options: list[str] = []
        self._update: commands.Outcome | None = None
        if scratch:
            # apt downloads as its own user.
            scratch.chmod(0o755)
            for folder in (scratch / "lists/partial", scratch / "archives/partial", self._settings):
                folder.mkdir(parents=True)
            hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
            (scratch / "apt.conf").write_text(
                f'Dir::State::lists "{scratch}/lists"; Dir::Cache "{scratch}"; Dir::Log "{scratch}";\n'
                f'Dir::Etc::sourceparts "{self._sources}"; Dir::Etc::preferencesparts "{self._preferences}";\n'
                f'Acquire::Languages "none";\n#include "{self._settings}/";\n'
                + "".join(f"#clear APT::Update::{hook};\n" for hook in hooks)
            )
            self._options = ["-c", str(scratch / "apt.conf")]

    def _run(self, program: str, *arguments: str) -> commands.Outcome:
        return _when_unlocked([program, *self._options, *arguments])

    def _site_sources(self, without: str) -> list[apt_sources.Source]:
        lists = [_ETC / "sources.list", *sorted(self._sources.glob("*.list"))]
        stanzas = [
            path for path in sorted(self._sources.glob("*.sources")) if path.name != f"gpufleet-{without}.sources"
        ]
        found = [source for path in lists for source in apt_sources.parse_list(read_text(path))]
        found += [source for path in stanzas for source in apt_sources.parse_deb822(read_text(path))]
        return [s._replace(uri=s.uri.replace("$(ARCH)", debian_architecture(self.node["arch"]))) for s in found]

    def _indexes(self) -> list[list[str]]:
        """The address, suite, origin and label of each index that apt has read."""
        fields = "$(REPO_URI)|$(RELEASE)|$(ORIGIN)|$(LABEL)"
        rows = self._run("apt-get", "indextargets", "--format", fields, "Identifier: Packages").out.splitlines()
        return [["" if cell.startswith("$(") else cell for cell in row.split("|", 3)] for row in rows if "|" in row]

    def refresh(self) -> None:
        # A source of the site's own may be broken for good, so only a missing index or package is an error.
        self._update = self._update or with_retries(lambda: self._run("apt-get", "update", "-q", "--error-on=any"))

    def _update_errors(self) -> str:
        return f"\n{without_logins(self._update.err.strip())[-800:]}" if self._update and self._update.code else ""

    def _enable(self, name: str) -> None:
        if name == DISTRIBUTION:
            self._enable_components(_COMPONENTS[self.platform.family])
            return
        repository = self.repositories[name]
        ours = not any(repository.is_at(source.uri) for source in self._site_sources(without=name))
        if ours:
            self._add(repository)
        else:
            self.disable(name)
        self.refresh()
        if not any(repository.is_at(row[0]) for row in self._indexes()):
            raise FleetError(f"apt cannot read {without_logins(repository.url)}.{self._update_errors()}")
        if name == "nvidia" and ours:
            self._rank_last(self._nvidia_release())
        if name == "nvidia" and self.platform.family == "debian":
            self._enable_components(("contrib",), "contrib")

    def _add(self, repository: Repository) -> None:
        name, key = f"gpufleet-{repository.name}", self._keys / f"gpufleet-{repository.name}.asc"
        self._write(key, repository.key(self.proxy or self._own_proxy(repository.key_url)))
        if self.proxy:
            place = urlsplit(repository.url)
            self._write(
                self._settings / f"90{name}", f'Acquire::{place.scheme}::Proxy::{place.hostname} "{self.proxy}";\n'
            )
        else:
            self.changes.remove(self._settings / f"90{name}")
        if repository.name == "nvidia" and not (self._preferences / name).exists():
            self._rank_last(_NVIDIA_RELEASE)
        fields = {
            "Types": "deb",
            "URIs": repository.url,
            "Suites": repository.suite,
            "Components": repository.component,
            "Signed-By": key,
        }
        self._write(self._sources / f"{name}.sources", NOTICE + "".join(f"{k}: {v}\n" for k, v in fields.items() if v))
        self._update = None

    def _own_proxy(self, url: str) -> str:
        settings = dict(re.findall(r'(?m)^Acquire::(\S+) "(.+)";', commands.attempt(["apt-config", "dump"]).out))
        place = urlsplit(url)
        names = (f"{place.scheme}::Proxy::{place.hostname}", f"{place.scheme}::Proxy", "http::Proxy")
        proxy: str = next((settings[name] for name in names if name in settings), "")
        return proxy if "://" in proxy else ""

    def _nvidia_release(self) -> str:
        """How a pin can name NVIDIA's repository. A mirror may have labels of its own, or none."""
        indexes = self._indexes()
        is_nvidia = self.repositories["nvidia"].is_at
        for url, _, origin, label in indexes:
            others = [row for row in indexes if not is_nvidia(row[0])]
            if is_nvidia(url) and label and (label == "NVIDIA CUDA" or all(row[3] != label for row in others)):
                return f"release l={label}"
            if is_nvidia(url) and origin and all(row[2] != origin for row in others):
                return f"release o={origin}"
        return f'origin "{urlsplit(self.repositories["nvidia"].url).hostname or ""}"'

    def _rank_last(self, pin: str) -> None:
        """It shares package names with the distribution, so at a normal rank an upgrade would replace the driver."""
        names = "*" if pin.startswith("release") else "*nvidia* libnv* libcuda* libxnvctrl* cuda-drivers*"
        self._write(self._preferences / "gpufleet-nvidia", f"{NOTICE}Package: {names}\nPin: {pin}\nPin-Priority: 1\n")

    def _enable_components(self, components: Sequence[str], name: str = DISTRIBUTION) -> None:
        self.refresh()
        if name == DISTRIBUTION:
            self.disable("contrib")
        indexes = self._indexes()
        own = {apt_sources.repository_key(*row[:2]) for row in indexes if row[2].lower() == self.platform.family}
        text = apt_sources.missing_components(self._site_sources(without=name), own, components)
        path = self._sources / f"gpufleet-{name}.sources"
        if text and text != read_text(path):
            self._write(path, text)
            self._update = None
            self.refresh()

    def disable(self, name: str) -> None:
        own = f"gpufleet-{name}"
        for path in (self._sources / f"{own}.sources", self._preferences / own, self._keys / f"{own}.asc"):
            self.changes.remove(path)
        self.changes.remove(self._settings / f"90{own}")

    def offers(self, source: str, prefixes: Collection[str]) -> dict[str, list[str]]:
        def is_from_source(url: str) -> bool:
            if source != DISTRIBUTION:
                return self.repositories[source].is_at(url)
            return not any(vendor._replace(is_default=True).is_at(url) for vendor in self.repositories.values())

        self.refresh()
        found: dict[str, list[str]] = {}
        known = [name for name in self._run("apt-cache", "pkgnames").out.split() if name.startswith(tuple(prefixes))]
        for row in self._run("apt-cache", "madison", *known).out.splitlines() if known else ():
            name, version, origin = (cell.strip() for cell in row.split("|", 2))
            if origin.endswith("Packages") and ":" not in name and is_from_source(origin.split()[0]):
                found.setdefault(name, []).append(version)
        return found

    def pin(self, part: str, pins: Mapping[str, str], before: Collection[str] = ()) -> None:
        by_version: dict[str, list[str]] = {}
        for name, version in sorted(pins.items()):
            by_version.setdefault(version, []).append(name)
        stanzas = [
            f"Package: {' '.join(names)}\nPin: version {v}\nPin-Priority: 1001\n" for v, names in by_version.items()
        ]
        # apt takes the first pin that matches, so this name sorts before others.
        path = self._preferences / f"00-gpufleet-{part}"
        if stanzas:
            self._write(path, NOTICE + "\n".join(stanzas))
        else:
            self.changes.remove(path)

    def held(self) -> list[str]:
        return self._run("apt-mark", "showhold").out.split()

    def hold(self, names: Collection[str]) -> None:
        loose = sorted(set(names) - set(self.held()))
        if loose and self.changes.needed(f"hold {' '.join(loose)}"):
            require(self._run("apt-mark", "hold", *loose), "The packages could not be held.")

    def is_interrupted(self) -> bool:
        pending = any(Path("/var/lib/dpkg/updates").glob("[0-9]*"))
        return pending or not all(package.complete for package in self.installed().values())

    def repair(self) -> None:
        if not (self.is_interrupted() and self.changes.needed("finish an interrupted dpkg run")):
            return
        _when_unlocked(["dpkg", *_KEEP_SETTINGS, "--configure", "--pending"])
        if self.is_interrupted():
            self.refresh()
            mend = self._run("apt-get", *self._arguments(Request({})), "--fix-broken", "--no-remove")
            require(mend, "An earlier dpkg run was cut short, and cannot be finished. Mend it with apt-get -f install.")

    def _arguments(self, request: Request) -> list[str]:
        options = ["-q", "--yes", "--no-install-recommends", "--allow-downgrades"]
        options += [f"-oDpkg::Options::={option}" for option in _KEEP_SETTINGS]
        if request.driver_source:
            # Nothing else is purged: purging docker.io deletes every image and volume.
            options += ["--ignore-hold", "--allow-change-held-packages", "--purge"]
        if request.driver_source == "nvidia" and (release := self._nvidia_release()).startswith("release"):
            # The driver needs that repository's newer dkms.
            options.append(f"--target-release={release.partition(' ')[2]}")
        wanted = [f"{name}={version}" if version else name for name, version in request.install.items()]
        return ["install", *options, *wanted, *(f"{name}-" for name in request.remove)]

    def resolve(self, request: Request) -> Transaction:
        if request.install:
            self.refresh()
        outcome = self._run("apt-get", *self._arguments(request), "--simulate")
        plan = require(outcome, f"apt cannot solve this.{self._update_errors()}", UnsolvableError)
        return Transaction(
            dict(re.findall(r"(?m)^Inst ([^\s:]+)\S* (?:\[\S+\] )?\((\S+)", plan)),
            re.findall(r"(?m)^(?:Remv|Purg) ([^\s:]+)", plan),
        )

    def fetch(self, request: Request) -> None:
        outcome = with_retries(lambda: self._run("apt-get", *self._arguments(request), "--download-only"))
        require(outcome, "The packages could not be downloaded. Check the mirror, and run again.")

    def commit(self, request: Request) -> None:
        require(self._run("apt-get", *self._arguments(request)), "apt failed.")

    def save(self, request: Request, folder: Path) -> None:
        self.fetch(request)
        for package in self.scratch.glob("archives/*.deb") if self.scratch else ():
            shutil.move(str(package), folder)

    def _cached(self, name: str, version: str) -> Path | None:
        return next(_CACHE.glob(f"{name}_{version.replace(':', '%3a')}_*.deb"), None)

    def save_installed(self, packages: Mapping[str, str], folder: Path) -> None:
        for name, version in packages.items():
            if cached := self._cached(name, version):
                shutil.copy(cached, folder)
            else:
                self._download(name, version, folder)

    def _download(self, name: str, version: str, folder: Path) -> None:
        download = ["env", f"--chdir={folder}", "apt-get", *self._options, "download", f"{name}={version}"]
        require(with_retries(lambda: _when_unlocked(download)), f"{name} {version} could not be downloaded.")

    def unpack(self, name: str, version: str, folder: Path) -> None:
        self._download(name, version, folder)
        for package in folder.glob(f"{name}_*.deb"):
            commands.run(["dpkg-deb", "--extract", package, folder], failure=f"{name} is damaged.", timeout=LONG)
