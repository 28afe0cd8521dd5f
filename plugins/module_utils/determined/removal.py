"""Takes Determined off a node."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from .. import commands
from ..errors import raise_any
from ..folders import is_ours
from ..node import docker, mount_table
from ..packages.manager import Request
from ..provision import parts
from ..provision.host import Host
from ..schedulers.determined import Determined
from . import config, database
from .layout import AGENT, CONFIG_FOLDER, DATABASE, MASTER, Layout, config_file
from .services import Service
from .software import reload_problems

_FILES = {MASTER: (config.CERTIFICATE, config.KEY), AGENT: (config.TRUSTED,)}


def remove_part(host: Host, layout: Layout, part: str) -> None:
    changes, service = host.changes, Service(layout, part)
    if not layout.record(part):
        return
    has_package = service.name in host.manager.installed()
    raise_any(reload_problems(host) if has_package else ())
    service.remove(changes)
    if part == AGENT:
        tasks = Determined(str(layout.prefix)).container_ids()
        if tasks and changes.needed(f"end the tasks' containers {' '.join(tasks)}"):
            commands.run(["docker", "rm", "--force", *tasks], failure="Docker does not end them.")
        changes.remove(layout.mark)
    if has_package and changes.needed(f"remove {service.name}"):
        host.manager.commit(Request({}, [service.name]))
    for path in (*config_file(part).parent.glob(f"{config_file(part).name}*"), *_FILES[part]):
        changes.remove(path)
    changes.remove(layout.root / f"{part}.json")


def remove(host: Host, layout: Layout, data_dir: str, *, purge_data: bool) -> list[str]:
    """Returns what is kept."""
    changes, earlier = host.changes, len(host.changes.actions)
    data = Path(layout.record(MASTER).get("data_dir") or layout.record(AGENT).get("data_dir") or data_dir)
    remove_part(host, layout, AGENT)
    remove_part(host, layout, MASTER)
    if layout.root.is_dir():
        Service(layout, DATABASE).remove(changes)
    changes.remove(layout.root)
    if len(changes.actions) > earlier and not changes.check_mode:
        with contextlib.suppress(OSError):
            CONFIG_FOLDER.rmdir()
        if not docker.containers_hurt_by_reload():
            commands.run(["systemctl", "daemon-reload"], failure="systemd does not reload.")
    has_data = is_ours(data) and any(path.is_file() and path.parent != data for path in data.glob("*/**/*"))
    if has_data and not purge_data:
        return [f"kept the data in {data}. To remove it too, set determined_purge_data to true"]
    if is_ours(data):
        if mounted := mount_table.mounted_below(data):
            return [f"kept the data in {data}, as {mounted[0]} is mounted in it"]
        for path in list(data.iterdir()) if os.path.ismount(data) else [data]:
            changes.remove(path)
    return list(filter(None, [parts.remove(host, database.PART)]))
