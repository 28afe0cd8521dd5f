"""What a node's sources offer: asked of the real repositories, or estimated from the tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from ..versions import branch, newest, numbers, satisfies, upstream
from . import names, releases
from .catalog import Catalog
from .platforms import Platform
from .wanted import Wanted, is_exact

# Package name to versions.
Offers = Mapping[str, Sequence[str]]
# Called with nvidia, distribution or container_toolkit, and only when the plan needs that source.
Shelf = Callable[[str], Offers]
# A version that the tables cannot know.
ANY = "0"


def version_of(offers: Offers, name: str, release: str | None = None) -> str:
    """The newest build of a package, or of one release of it. Nothing where there is none."""
    return newest(version for version in offers.get(name, ()) if release in (None, upstream(version)))


def all_at(offers: Offers, release: str, belongs: Callable[[str], bool]) -> dict[str, str]:
    return {name: version for name in offers if belongs(name) and (version := version_of(offers, name, release))}


def locked(shelf: Shelf, exact: Mapping[str, str]) -> Shelf:
    """The same shelf without the versions that a lock file rules out."""

    def look(source: str) -> Offers:
        return {name: [v for v in found if exact.get(name, v) == v] for name, found in shelf(source).items()}

    return look if exact else shelf


class Estimate:
    """A shelf made from the tables."""

    def __init__(self, platform: Platform, catalog: Catalog, wanted: Wanted) -> None:
        self._platform, self._wanted = platform, wanted
        self._offers: dict[str, dict[str, list[str]]] = {"nvidia": {}, "distribution": {}, "container_toolkit": {}}
        drivers = [row.newest for number, row in catalog.branches.items() if number >= platform.oldest_nvidia_branch]
        self._add_drivers("nvidia", drivers)
        self._add_drivers("distribution", platform.own_drivers)
        for cuda in catalog.toolkits:
            if numbers(cuda) >= numbers(platform.oldest_nvidia_cuda):
                self._add_cuda("nvidia", cuda)
        if platform.family == "debian":
            self._add("distribution", [names.DEBIAN_CUDA], platform.own_cuda)
        elif platform.own_cuda:
            self._add_cuda("distribution", platform.own_cuda)
        toolkit = self._asked_or(releases.CONTAINER_TOOLKIT_RELEASE, wanted.container_toolkit)
        self._add("container_toolkit", names.CONTAINER_TOOLKIT, toolkit)

    def __call__(self, source: str) -> Offers:
        return self._offers[source]

    @staticmethod
    def _asked_or(known: str, request: str) -> str:
        """The tables hold only the newest release, so an older one that is asked for is taken on trust."""
        older = is_exact(request) and not satisfies(known, request) and numbers(request) < numbers(known)
        return request if older else known

    def _add(self, source: str, packages: Iterable[str], version: str) -> None:
        for name in packages:
            locked_version = self._wanted.locked.get(name, "")
            self._offers[source].setdefault(name, []).extend(filter(None, (version, locked_version)))

    def _add_drivers(self, source: str, versions: Iterable[str]) -> None:
        for known in versions:
            number = branch(known)
            same_branch = numbers(self._wanted.driver)[:1] == (number,)
            where = (self._platform, source, number)
            sets = [names.driver(*where, kind) for kind in ("open", "proprietary")]
            if (self._platform.family, source) != ("debian", "distribution"):
                sets += [names.fabric_manager(*where), names.subnet_manager(*where), names.imex(*where)]
            for packages in sets:
                version = self._asked_or(known, self._wanted.driver) if same_branch else known
                self._add(source, packages.tied + packages.optional, version)
                self._add(source, packages.free, ANY)

    def _add_cuda(self, source: str, cuda: str) -> None:
        updates = [asked for asked in (self._wanted.cuda, *self._wanted.cuda_extra) if satisfies(asked, cuda)]
        for version in (cuda, *updates):
            self._add(source, [names.cuda_toolkit(cuda)], version)
        major = numbers(cuda)[0]
        for known, cuda_majors in releases.CUDNN_RELEASES.items():
            version = self._asked_or(known, self._wanted.cudnn)
            if major in cuda_majors:
                self._add(source, names.cudnn(self._platform, numbers(version)[0], major), f"{version}-1+cuda{cuda}")
        nccl = self._asked_or(releases.NCCL_RELEASE, self._wanted.nccl)
        self._add(source, names.nccl(self._platform), f"{nccl}-1+cuda{cuda}")
