"""What apt and dnf have in common. Given a scratch folder, either rehearses there and leaves the host as it is."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .. import commands
from ..errors import FleetError, without_logins
from ..files import Changes
from ..stack.platforms import platform_of
from . import download, installed, repositories

# The distribution's own NVIDIA packages, which need more components or one more repository.
DISTRIBUTION = "distribution"
LONG = 2 * 3600


class Request(NamedTuple):
    # An empty version means any.
    install: Mapping[str, str]
    remove: Collection[str] = ()
    # Set for the driver alone: only then may driver packages come from NVIDIA's repository, or held ones move.
    driver_source: str = ""


class Transaction(NamedTuple):
    install: dict[str, str]
    remove: list[str]


class UnsolvableError(FleetError):
    pass


class Manager:
    def __init__(
        self, node: Mapping[str, Any], settings: Mapping[str, Any], changes: Changes, scratch: Path | None = None
    ) -> None:
        self.node = node
        self.platform = platform_of(node["os"])
        self.proxy: str = settings["proxy"]
        self.repositories = repositories.for_node(node, settings["repositories"], self.proxy)
        self.changes = changes
        self.scratch = scratch
        self._enabled: set[str] = set()

    def installed(self) -> dict[str, installed.Package]:
        return installed.packages(self.platform.uses_apt)

    def enable(self, *names: str) -> None:
        """Set these repositories up, unless the site has, and read their indexes."""
        for name in names:
            if name not in self._enabled:
                self._enable(name)
                self._enabled.add(name)

    def _write(self, path: Path, text: str) -> None:
        if not path.parent.is_dir():
            self.changes.folder(path.parent)
        has_login = without_logins(text) != text
        self.changes.file(path, text, 0o600 if has_login else 0o644, show=without_logins)

    def _link_hosts(self, folder: Path) -> Path:
        """The host's folder, or in a rehearsal one of links to its files. Writing replaces a link, not its target."""
        if self.scratch is None:
            return folder
        copy = self.scratch / folder.name
        copy.mkdir()
        for path in folder.glob("*"):
            (copy / path.name).symlink_to(path)
        return copy

    def _enable(self, name: str) -> None:
        raise NotImplementedError

    def disable(self, name: str) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Read the indexes, unless that has been done."""
        raise NotImplementedError

    def offers(self, source: str, prefixes: Collection[str]) -> dict[str, list[str]]:
        raise NotImplementedError

    def pin(self, part: str, pins: Mapping[str, str], before: Collection[str] = ()) -> None:
        """Allow these packages at these versions only. `before` names what the part pinned until now."""
        raise NotImplementedError

    def hold(self, names: Collection[str]) -> None:
        """Keep these installed packages from being removed as a side effect."""

    def held(self) -> list[str]:
        return []

    def is_interrupted(self) -> bool:
        return False

    def repair(self) -> None:
        """Finish a run of the package manager that was cut short."""

    def resolve(self, request: Request) -> Transaction:
        raise NotImplementedError

    def fetch(self, request: Request) -> None:
        """Download all that `commit` will need."""
        raise NotImplementedError

    def commit(self, request: Request) -> None:
        raise NotImplementedError

    def save(self, request: Request, folder: Path) -> None:
        """In a rehearsal: put all that `commit` would download into `folder`."""
        raise NotImplementedError

    def save_installed(self, packages: Mapping[str, str], folder: Path) -> None:
        """Put the files of these installed packages into `folder`."""
        raise NotImplementedError

    def _cached(self, name: str, version: str) -> Path | None:
        return None

    def unobtainable(self, packages: Mapping[str, str], sources: Collection[str]) -> list[str]:
        """Those of the installed packages that `save_installed` would not find."""
        lost = {name: version for name, version in packages.items() if not self._cached(name, version)}
        for source in sources:
            if lost and (source == DISTRIBUTION or self.repositories[source].enabled):
                self.enable(source)
                offers = self.offers(source, list(lost))
                lost = {name: version for name, version in lost.items() if version not in offers.get(name, ())}
        return list(lost)

    def unpack(self, name: str, version: str, folder: Path) -> None:
        """Put a package's files below `folder`, without installing it."""
        raise NotImplementedError


def with_retries(action: Callable[[], commands.Outcome]) -> commands.Outcome:
    outcome = action()
    for attempt in range(1, download.ATTEMPTS):
        if outcome.code:
            time.sleep(download.PAUSE_SECONDS * attempt)
            outcome = action()
    return outcome


def require(outcome: commands.Outcome, failure: str, error: type[FleetError] = FleetError) -> str:
    if outcome.code:
        raise error(without_logins(f"{failure}\n{outcome.tail()}"))
    return outcome.out
