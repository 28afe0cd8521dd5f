"""The vendors' repositories: where each is for a node, and which keys may sign it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..errors import FleetError, without_logins
from ..stack.platforms import platform_of
from . import download, keys

# Address and key fingerprints, as each vendor publishes them.
_VENDORS = {
    "nvidia": (
        "https://developer.download.nvidia.com/compute/cuda/repos",
        (
            "EB693B3035CD5710E231E123A4B469963BF863CC",
            "02182E60104FCDC26EAE1B8597A5D4CB8793F200",
            "610C7B14E068A878070DA4E99CD0A493D42D0685",
        ),
    ),
    "container_toolkit": (
        "https://nvidia.github.io/libnvidia-container",
        ("C95B321B61E88C1809C4F759DDCAE044F796ECB0",),
    ),
    "docker": (
        "https://download.docker.com/linux",
        ("9DC858229FC7DD38854AE2D88D81803C0EBFCD88", "060A61C51B558A7F742B77AAC52FEB6B621E9F35"),
    ),
    "epel": ("https://dl.fedoraproject.org/pub/epel", ("FF8AD1344597106ECE813B918A3872BF3228467C",)),
}
_FIELDS = ("url", "key_url", "fingerprints", "enabled")
_URL = r"(https?|file)://\S+"

OPTIONS = {
    "repositories": {"type": "dict", "default": {}},
    "proxy": {"type": "str", "default": ""},
}


class Repository(NamedTuple):
    name: str
    base: str
    path: str
    key_url: str
    fingerprints: tuple[str, ...]
    enabled: bool
    is_default: bool
    suite: str = "/"
    component: str = ""

    @property
    def url(self) -> str:
        return f"{self.base}/{self.path}"

    def is_at(self, url: str) -> bool:
        """Whether a source that the site has set up is this repository, perhaps on a mirror."""
        theirs = without_logins(url).rstrip("/")
        tail = f"/linux/{self.path}" if self.name == "docker" else f"/{self.path}"
        alike = re.sub(r"/linux/(centos|rocky)/", "/linux/rhel/", theirs)
        return theirs == without_logins(self.url) or (self.is_default and alike.endswith(tail))

    def key(self, proxy: str) -> str:
        origin, setting = without_logins(self.key_url), f"gpufleet_repositories.{self.name}"
        return keys.verified(download.fetch(self.key_url, proxy), self.fingerprints, origin=origin, setting=setting)


def debian_architecture(arch: str) -> str:
    return "amd64" if arch == "x86_64" else "arm64"


def _place(name: str, system: str, arch: str) -> tuple[str, ...]:
    """The repository's path and its key's, below the base; for apt, also the suite and component."""
    platform, distribution = platform_of(system), system.partition("-")[0]
    if name == "nvidia":
        path = f"{platform.nvidia_folder}/{'x86_64' if arch == 'x86_64' else 'sbsa'}"
        return path, f"{path}/{platform.nvidia_key}"
    if name == "container_toolkit":
        return f"stable/deb/{debian_architecture(arch)}" if platform.uses_apt else f"stable/rpm/{arch}", "gpgkey"
    if name == "epel":
        return f"9/Everything/{arch}", "RPM-GPG-KEY-EPEL-9"
    if platform.uses_apt:
        return distribution, f"{distribution}/gpg", platform.codename, "stable"
    # Docker's folder for Rocky has at times lacked the engine.
    return f"rhel/9/{arch}/stable", "rhel/gpg"


def _validate(name: str, own: object) -> None:
    setting = f"gpufleet_repositories.{name}"
    if name not in _VENDORS:
        raise FleetError(f"{setting} is not a repository that gpufleet uses. Use: {', '.join(_VENDORS)}.")
    if not isinstance(own, Mapping) or set(own) - set(_FIELDS):
        raise FleetError(f"{setting} is {without_logins(repr(own))}. Make it a mapping of: {', '.join(_FIELDS)}.")
    for field in ("url", "key_url"):
        if field in own and not re.fullmatch(_URL, str(own[field])):
            raise FleetError(
                f"{setting}.{field} is {without_logins(repr(own[field]))}. Give an http, https or file URL."
            )
    listed = own.get("fingerprints", [])
    if not isinstance(listed, list) or not all(re.fullmatch(r"([0-9a-fA-F] *){40}", str(item)) for item in listed):
        raise FleetError(f"{setting}.fingerprints is {listed!r}. Give a list of whole fingerprints, 40 digits each.")
    if str(own.get("enabled", True)).lower() not in ("true", "false"):
        raise FleetError(f"{setting}.enabled is {own['enabled']!r}. Use true or false.")


def for_node(node: Mapping[str, Any], overrides: Mapping[str, Any], proxy: str) -> dict[str, Repository]:
    if proxy and not re.fullmatch(r'https?://[^\s"]+', proxy):
        raise FleetError(f"gpufleet_repository_proxy is {without_logins(proxy)!r}. Give a URL like http://proxy:3128.")
    for name, own in overrides.items():
        _validate(name, own)
    found = {}
    for name, (default, fingerprints) in _VENDORS.items():
        own = overrides.get(name, {})
        base = own.get("url", default).rstrip("/")
        path, key, *dist = _place(name, node["os"], node["arch"])
        trusted = tuple(str(item).replace(" ", "").upper() for item in own.get("fingerprints") or fingerprints)
        enabled = str(own.get("enabled", True)).lower() == "true"
        found[name] = Repository(
            name, base, path, own.get("key_url", f"{base}/{key}"), trusted, enabled, base == default, *dist
        )
    return found
