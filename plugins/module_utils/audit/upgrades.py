"""Whether automatic upgrades can replace the driver's libraries under the loaded module."""

from __future__ import annotations

import configparser
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from .. import commands
from ..checks import check, some
from ..driver import services
from ..files import read_text
from ..stack import names
from ..versions import upstream
from .node import Node

NAME = "unattended_upgrades"
# These carry the driver's version, and work with any other.
_HARMLESS = re.compile(r"nvidia-(persistenced|modprobe|settings|xconfig|driver-pinning|detect|installer|support)")
_APT_INSTALLED, _APT_AVAILABLE = 100, 500
_SHOWN = 4


class Pin(NamedTuple):
    packages: list[str]
    target: str
    priority: int


def _regex_matches(pattern: str, name: str) -> bool:
    try:
        return bool(re.match(pattern, name))
    except re.error:
        return False


def _pins(root: Path) -> Iterator[Pin]:
    """In apt's order. It ignores a file with any extension but .pref."""
    parts = sorted(path for path in root.glob("etc/apt/preferences.d/*") if path.suffix in ("", ".pref"))
    for path in [root / "etc/apt/preferences", *parts]:
        for stanza in re.split(r"\n\s*\n", read_text(path)):
            fields = {key.lower(): value for key, value in re.findall(r"(?m)^([\w-]+):(.*(?:\n[ \t].*)*)", stanza)}
            priority = fields.get("pin-priority", "").strip()
            if re.fullmatch(r"-?\d+", priority):
                yield Pin(fields.get("package", "").split(), " ".join(fields.get("pin", "").split()), int(priority))


def _names(pattern: str, name: str, source: str) -> bool:
    subject = source if pattern.startswith("src:") else name
    pattern = pattern.removeprefix("src:")
    if pattern.startswith("/"):
        return _regex_matches(f".*(?:{pattern.strip('/')})", subject)
    return pattern != "*" and fnmatchcase(subject, pattern.partition(":")[0])


def _is_pinned(pins: list[Pin], name: str, source: str, version: str) -> bool:
    """A pin on a branch, such as 580*, still lets a newer release in."""
    for pin in pins:
        if not any(_names(pattern, name, source) for pattern in pin.packages):
            continue
        if pin.target in ("version *", "release *"):
            return pin.priority < _APT_INSTALLED
        wanted = pin.target.removeprefix("version ")
        if fnmatchcase(version, wanted):
            return upstream(version) in wanted and pin.priority > _APT_AVAILABLE
    return False


def _apt_exposed(node: Node, packages: list[str]) -> list[str] | None:
    if not commands.which("unattended-upgrade"):
        return None
    rows = re.findall(r'(?m)^(\S+) "(.*)";$', commands.attempt(["apt-config", "dump"]).out)
    settings = {key.lower(): value for key, value in rows}
    periods = settings.get("apt::periodic::enable", "1"), settings.get("apt::periodic::unattended-upgrade", "0")
    if "0" in periods or (node.has_systemd and not services.having("enabled", ["apt-daily-upgrade.timer"])):
        return None
    blacklist = [
        value for key, value in rows if key.lower().startswith("unattended-upgrade::package-blacklist") and value
    ]
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Want} ${source:Package}\n", *packages]
    states = {row[0]: row[1:] for row in map(str.split, commands.attempt(query).out.splitlines()) if len(row) == 3}
    pins = list(_pins(node.root))

    def is_safe(name: str) -> bool:
        wanted, source = states.get(name, ["", name])
        listed = any(_regex_matches(pattern, name) for pattern in blacklist)
        return wanted == "hold" or listed or _is_pinned(pins, name, source, node.packages[name].version)

    return [name for name in packages if not is_safe(name)]


def _ini(path: Path) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    try:
        parser.read_string(read_text(path))
    except configparser.Error:
        return {}
    return {section: dict(parser[section]) for section in parser.sections()}


def _is_on(value: str) -> bool:
    return value.lower() in ("1", "yes", "true", "on")


def _dnf_locks(etc: Path) -> list[str]:
    plugin = _ini(etc / "dnf/plugins/versionlock.conf").get("main", {})
    listing = etc.parent / plugin.get("locklist", "/etc/dnf/plugins/versionlock.list").lstrip("/")
    lines = read_text(listing).splitlines() if plugin and _is_on(plugin.get("enabled", "1")) else []
    # A line that starts with ! only rules out one version.
    locks = [re.sub(r"^\d+:", "", line.strip()).rsplit("-", 2)[0] for line in lines if not line.startswith(("#", "!"))]
    return locks + re.findall(r'(?m)^name\s*=\s*"(.+)"', read_text(etc / "dnf/versionlock.toml"))


def _dnf_exposed(node: Node, packages: list[str]) -> list[str] | None:
    etc = node.root / "etc"
    automatic = _ini(etc / "dnf/automatic.conf")
    timers = ["dnf-automatic-install.timer"]
    if _is_on(automatic.get("commands", {}).get("apply_updates", "no")):
        timers += ["dnf-automatic.timer", "dnf5-automatic.timer"]
    if not services.having("enabled", timers):
        return None
    sections = [_ini(etc / "dnf/dnf.conf").get("main", {}), automatic.get("base", {})]
    for path in etc.glob("yum.repos.d/*.repo"):
        sections += [
            section
            for name, section in _ini(path).items()
            if re.search("nvidia|cuda", name) and _is_on(section.get("enabled", "1"))
        ]
    excluded = " ".join(section.get(key, "") for section in sections for key in ("exclude", "excludepkgs"))
    patterns = [*_dnf_locks(etc), *excluded.replace(",", " ").split()]
    return [name for name in packages if not any(fnmatchcase(name, pattern) for pattern in patterns)]


def judge(node: Node) -> dict[str, str]:
    if not node.manager:
        return check(NAME, "skip", "only the upgrades of apt and dnf can be judged")
    packages = sorted(
        name
        for name, package in node.packages.items()
        if names.is_driver_package(name) and names.is_driver_version(package.version) and not _HARMLESS.match(name)
    )
    if not packages:
        return check(NAME, "skip", "no driver package is installed")
    if node.manager == "apt":
        tool, fix, exposed = "unattended-upgrades", "apt-mark hold", _apt_exposed(node, packages)
    else:
        tool, fix, exposed = "dnf-automatic", "dnf versionlock add", _dnf_exposed(node, packages)
    if exposed is None:
        return check(NAME, "pass", f"{tool} is off")
    if not exposed:
        return check(NAME, "pass", f"{tool} is on, and every driver package is protected from it")
    listed = some(exposed, _SHOWN)
    message = f"{tool} may replace {listed} under the loaded driver, which stops new GPU work until a reboot."
    return check(NAME, "warn", f"{message} Run: {fix} {' '.join(exposed)}")
