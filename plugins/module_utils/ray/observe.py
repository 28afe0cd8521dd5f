"""One read-only look at what a node has of Ray, and at what stands in its way."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from ..errors import raise_any
from ..files import read_state
from ..node import addresses, docker, processes, pythons
from . import account, environment, hold, lifecycle, ports, token, uv
from .layout import Layout, temp_dir_problems
from .settings import Settings
from .sources import Sources, is_url, wheelhouse_folder

_PUBLIC_FIELDS = (
    *("name", "is_head", "ray_version", "python_version", "managed_python", "image"),
    *("address", "gcs_address", "ports", "temp_dir", "gpus"),
)


def installed(layout: Layout) -> dict[str, Any]:
    record = read_state(layout.record)
    return {
        "installed": {name: record[name] for name in _PUBLIC_FIELDS if name in record},
        "running": lifecycle.is_running(layout),
        "token_fingerprint": token.fingerprint(token.read(layout)),
    }


def _busy_ports(layout: Layout, settings: Settings) -> Iterator[str]:
    record = read_state(layout.record)
    own_uid = (account.find(record.get("user", "")) or (os.getuid(),))[0]
    is_active = lifecycle.is_running(layout) or (not layout.system and lifecycle.own_processes(layout))
    own_ports = set(record.get("ports", {}).values()) if is_active else set()
    taken = {
        listener.port: listener
        for listener in processes.listeners()
        if listener.port not in own_ports or listener.uid != own_uid
    }
    for name, port in ports.single_ports(settings.ports).items():
        if port in taken:
            yield (
                f"Port {port}, Ray's {name} port, is in use by {processes.describe_owner(taken[port])}. "
                f"Stop that program, or set ray_ports to {{{name}: ANOTHER_PORT}}."
            )


def _image_problems(layout: Layout, image: str, gpus: int) -> Iterator[str]:
    if image and not layout.system:
        yield f"ray_docker_image {image!r} needs root. Unset it, or use gpufleet_scope system."
    elif image and gpus and not docker.can_pass_gpus():
        yield (
            f"ray_docker_image {image!r} cannot get this host's GPUs: the NVIDIA container toolkit is not installed. "
            "Run provision.yml with container_toolkit_enabled, or unset ray_docker_image."
        )


def _address(layout: Layout, choice: Mapping[str, str]) -> str:
    present = addresses.local_addresses()
    conditions = {name: str(choice.get(name) or "") for name in ("ip", "subnet", "interface")}
    if any(conditions.values()):
        return addresses.select(present, **conditions)
    preferred = [choice.get("reached_at", ""), read_state(layout.record).get("address", "")]
    return addresses.guess(present, preferred=preferred, default_route=addresses.default_interface())


def wanted(
    layout: Layout, settings: Settings, address_choice: Mapping[str, str], sources: Sources, gpus: int
) -> dict[str, Any]:
    """What the cluster's plan needs from this node. Raises if Ray cannot run here as asked."""
    temp_dir = settings.temp_dir or layout.default_temp_dir()
    missing = [] if settings.docker_image else uv.missing_packages(layout.root, sources)
    problems = [
        *hold.problems(layout),
        *layout.problems(),
        *lifecycle.other_install(layout),
        *temp_dir_problems(temp_dir, layout.system),
        *_busy_ports(layout, settings),
        *_image_problems(layout, settings.docker_image, gpus),
    ]
    if missing and not layout.system:
        problems += uv.problems_without_root(layout.root, sources)
    raise_any(problems)
    on_node = not sources.wheelhouse or is_url(sources.wheelhouse) or wheelhouse_folder(sources.wheelhouse).is_dir()
    if sources.wheelhouse and on_node and not (missing or settings.docker_image or layout.uv.exists()):
        # Raises now, before any change, if the wheelhouse is out of reach or lacks uv.
        uv.wheel_in(sources.wheelhouse)
    return {
        "ray_version": settings.release.version,
        "python_request": settings.python_version,
        "packages": settings.pip_packages,
        "image": settings.docker_image,
        "address": _address(layout, address_choice),
        "ports": settings.ports,
        "temp_dir": temp_dir,
        "temp_dir_given": bool(settings.temp_dir),
        "pythons": pythons.find(for_other_user=layout.system),
        "environments": {
            name: {"packages": stamp["packages"]} for name, stamp in environment.stamps(layout).items() if stamp
        },
        "absent_wheelhouse": "" if on_node or settings.docker_image else sources.wheelhouse,
    }
