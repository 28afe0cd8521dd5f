"""Brings a node's driver to what the plan says."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path
from typing import NamedTuple

from .. import commands
from ..errors import FleetError
from ..files import NOTICE, read_text
from ..node import docker
from ..node.kernels import has_headers
from ..packages.manager import LONG, Request
from ..provision import parts
from ..provision.host import Host
from ..provision.transactions import Spec
from . import building, loading, owner, services, state

_BLACKLIST = Path("/etc/modprobe.d/gpufleet-nouveau.conf")
_MODULE_OPTIONS = Path("/etc/modprobe.d/gpufleet-nvidia.conf")
_BOOT_MODULES = Path("/etc/modules-load.d/gpufleet-nvidia.conf")
_SUBNET_MODULES = ("mlx5_core", "ib_umad")
_UNINSTALLER = Path("/", owner.RUNFILE_UNINSTALLER)
_INITRAMFS_COMMANDS = (("update-initramfs", "-u", "-k", "all"), ("dracut", "--force", "--regenerate-all"))


class Result(NamedTuple):
    reboot_reason: str
    warnings: list[str]


def refuse_busy() -> None:
    if busy := loading.users():
        raise FleetError(f"The driver cannot be replaced while {', '.join(busy)} uses a GPU. Drain this host first.")


def _make_way(host: Host, spec: Spec) -> None:
    """Proves that the new module builds before the earlier driver is touched."""
    if not spec.get("staged"):
        host.manager.commit(Request({**spec["support"], "dkms": ""}, (), spec["source"]))
        building.try_out(host.manager, spec["pins"], next(iter(spec["packages"])), spec["version"], spec["kernels"])
        if host.node["driver"]["state"] == "working":
            refuse_busy()
    if _UNINSTALLER.exists():
        if reason := loading.unload():
            raise FleetError(f"The driver of the .run installer cannot be removed, as {reason}. Drain this host first.")
        commands.run([_UNINSTALLER, "--silent"], failure="The .run installer's driver cannot be removed.", timeout=LONG)


def _install_packages(host: Host, spec: Spec) -> bool:
    """Says whether an earlier driver was replaced."""
    driver, version = host.node["driver"], spec["version"]
    module = next(iter(spec["packages"]))
    has_earlier = bool(driver["loaded"] or driver["installed"]) or driver["packaged"] not in ("", version)
    replacing = has_earlier and module in parts.missing(host, spec)
    was_bare = not (has_earlier or host.records.read("driver").get("applied"))
    started = time.time()
    try:
        parts.install(host, "driver", spec, (lambda: _make_way(host, spec)) if replacing else lambda: None)
        if not host.changes.check_mode:
            building.require_modules(version, spec["kernels"], started)
    except FleetError as error:
        log = building.failure_log(version, started)
        if not log:
            raise
        if was_bare:
            # Half-installed packages would fail every later use of the package manager.
            with contextlib.suppress(FleetError):
                parts.remove(host, "driver")
        summary = f"Driver {version} does not build for {' and '.join(spec['kernels'])}. Choose another version."
        raise FleetError(f"{summary}\n{log}") from error
    return replacing


def _rebuild_initramfs(host: Host) -> None:
    command = next((argv for argv in _INITRAMFS_COMMANDS if commands.which(argv[0])), None)
    if command and host.changes.needed("rebuild the initramfs"):
        commands.run(command, failure="The initramfs could not be rebuilt. Do not reboot yet.", timeout=LONG)


def _configure(host: Host, spec: Spec, *, ours: bool) -> None:
    rules = "".join(f"blacklist {module}\n" for module in loading.OPEN_SOURCE_DRIVERS) + "options nouveau modeset=0\n"
    unfinished = ours and not host.records.read("driver").get("applied")
    if host.write(_BLACKLIST, NOTICE + rules) or unfinished:
        try:
            _rebuild_initramfs(host)
        except FleetError:
            # Its absence makes the next run try again.
            _BLACKLIST.unlink()
            raise
    if not ours:
        return
    if spec["imex"]:
        host.write(_MODULE_OPTIONS, f"{NOTICE}options nvidia NVreg_CreateImexChannel0=1\n")
    if spec["subnet_manager"]:
        host.write(_BOOT_MODULES, NOTICE + "".join(f"{module}\n" for module in _SUBNET_MODULES))
    drop_in = services.persistence_drop_in(read_text(Path("/lib/systemd/system", services.PERSISTENCED)))
    changed = drop_in and host.write(services.PERSISTENCE_DROP_IN, drop_in)
    if changed and not host.changes.check_mode and not docker.containers_hurt_by_reload():
        commands.run(["systemctl", "daemon-reload"], failure="systemd does not reload.")
        services.stop([services.PERSISTENCED])


def _units(spec: Spec) -> list[str]:
    wanted = {services.PERSISTENCED: True, services.FABRIC_MANAGER: spec["fabric_manager"], services.IMEX: spec["imex"]}
    return services.existing([pattern for pattern, needed in wanted.items() if needed])


def ensure(host: Host, spec: Spec) -> Result:
    changes, kernel = host.changes, spec["kernel"]
    ours = spec["action"] == "install" or host.node["driver"]["owner"] == "gpufleet"
    replaced = False
    if spec["action"] == "install" and (
        parts.missing(host, spec)
        or not all(map(has_headers, spec["kernels"]))
        or building.unbuilt(spec["version"], spec["kernels"])
        or not host.records.read("driver").get("applied")
    ):
        replaced = _install_packages(host, spec)
        if changes.check_mode:
            return Result("", [])
    _configure(host, spec, ours=ours)
    units = _units(spec) if ours else []
    if ours:
        # If someone has changed the version, the recorded pins would undo that at the next upgrade.
        record = host.records.read("driver")
        pins = record["pins"] if record["version"] == spec["version"] else spec["pins"]
        host.manager.hold(set(pins) & set(host.manager.installed()))
        services.enable(units, changes)
        parts.finish(host, "driver", version=spec["version"], pins=pins, kernel_modules=spec["kernel_modules"])
    extra_modules = _SUBNET_MODULES if ours and spec["subnet_manager"] else ()
    if spec["action"] != "keep" and (
        reason := loading.load(kernel, changes, replaced=replaced, extra_modules=extra_modules)
    ):
        return Result(reason, [])
    if spec["action"] == "install" and not changes.check_mode and state.loaded_version(Path("/")) != spec["version"]:
        raise FleetError(
            f"Driver {spec['version']} is installed, but another has loaded. See `dkms status` on the host."
        )
    waiting = [unit for unit in units if "imex" in unit and not services.IMEX_NODES.exists()]
    services.start([unit for unit in units if unit not in waiting], changes)
    return Result("", [f"{unit} waits for the rack's addresses in {services.IMEX_NODES}" for unit in waiting])


def remove(host: Host) -> str:
    """Returns why the driver is kept, or nothing."""
    if not host.records.read("driver"):
        return ""
    if busy := loading.users():
        return f"kept the driver, as {', '.join(busy)} uses a GPU"
    if kept := parts.remove(host, "driver"):
        return kept
    had_blacklist = _BLACKLIST.exists()
    for path in (_BLACKLIST, _MODULE_OPTIONS, _BOOT_MODULES, services.PERSISTENCE_DROP_IN):
        host.changes.remove(path)
    if had_blacklist:
        _rebuild_initramfs(host)
    if not host.changes.check_mode:
        loading.unload()
    return ""
