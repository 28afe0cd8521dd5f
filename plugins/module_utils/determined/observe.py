"""What a node has of Determined, what it wants, and what stands in the way. Changes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import raise_any
from ..files import read_state, read_text
from ..folders import folder_problems
from ..node import addresses, mount_table, processes
from ..provision.host import Host
from ..schedulers import slurm
from ..versions import numbers
from . import agent, tls
from .api import Master
from .database import Database, dump_of
from .layout import AGENT, DATABASE, MASTER, Layout, config_file
from .services import Service, fingerprint
from .settings import Settings
from .software import Software, reload_problems

# A task's checkpoint on one of these is seen by no other node.
_LOCAL_FILE_SYSTEMS = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "overlay")


def parts_of(settings: Settings) -> list[str]:
    return [part for part, wanted in ((MASTER, settings.is_head), (AGENT, settings.is_agent)) if wanted]


def _lacks_software(host: Host, layout: Layout, settings: Settings) -> bool:
    return not all(Software(host, layout, settings, part).is_installed() for part in parts_of(settings))


def _earlier_installs(layout: Layout, settings: Settings) -> Iterator[str]:
    for part in (MASTER, AGENT):
        record, service = layout.record(part), Service(layout, part)
        signs = (service.unit, config_file(part), Path("/usr/bin", service.name))
        if not record and (sign := next((path for path in signs if path.exists()), None)):
            yield (
                f"{sign} belongs to a Determined that gpufleet did not set up in {layout.prefix}. Remove that one, "
                "or correct gpufleet_prefix."
            )
        for name in ("install", "data_dir"):
            if record and record[name] != getattr(settings, name):
                yield (
                    f"determined_{name} is {getattr(settings, name)}, and this host has {record[name]}. Put that "
                    "back, or first run down.yml, which keeps the data."
                )
    if layout.record(MASTER) and not settings.is_head:
        yield "This host has the master and its database, but is not the head. Make it the head, or run down.yml on it."
    if (reason := read_state(layout.mark).get("reason", agent.REASON)) != agent.REASON:
        yield f"Its agent is closed by a rollout ({reason}). Finish or cancel that with upgrade_driver.yml."


def _stranded_experiments(layout: Layout, settings: Settings) -> Iterator[str]:
    """A master that starts without an experiment's pool ends it with an error."""
    lost = set(layout.record(MASTER).get("pools", ())) - {pool["pool_name"] for pool in settings.resource_pools}
    query = "experiments?states=STATE_ACTIVE&states=STATE_PAUSED&limit=-1"
    unfinished = Master.of(layout).call(query)["experiments"] if lost and Service(layout, MASTER).is_on() else []
    for pool in sorted(lost):
        if ids := [str(each["id"]) for each in unfinished if each.get("resourcePool") == pool]:
            yield (
                f"determined_resource_pools lacks {pool}, which has the unfinished experiments {', '.join(ids)}. "
                "Keep it until they have ended, or move them to another."
            )


def _head_problems(host: Host, layout: Layout, settings: Settings) -> Iterator[str]:
    data, record = settings.data, layout.record(MASTER)
    yield from Database(host, layout, settings).problems()
    if record.get("running") and not data.postgres.is_dir():
        yield f"The database in {data.postgres} is gone. Mount its disk, or run down.yml to start with an empty one."
    yield from _stranded_experiments(layout, settings)
    if numbers(settings.version) < numbers(data.version):
        is_newer = f"The database is that of Determined {data.version}, which {settings.version} cannot open."
        if not (dump := dump_of(data, settings.version)):
            yield f"{is_newer} Set determined_version to {data.version} or later."
        elif not settings.rollback:
            yield f"{is_newer} To go back to {dump}, without what has happened since, set determined_rollback to true."
    # By the files, as a run may have been cut short before its record.
    master, database = Service(layout, MASTER), Service(layout, DATABASE)
    is_ours = {
        "port": master.is_on() and f'\n  "port": {settings.port},' in read_text(config_file(MASTER)),
        "db_port": database.is_on() and f"--port={settings.db_port} " in read_text(database.script),
    }
    for name in [name for name in is_ours if not is_ours[name]]:
        port = getattr(settings, name)
        taken = next((each for each in processes.listeners() if each.port == port), None)
        if taken:
            yield f"Port {port} is in use by {processes.describe_owner(taken)}. Stop that, or change determined_{name}."


def _problems(host: Host, layout: Layout, settings: Settings, *, gets_docker: bool) -> Iterator[str]:
    if slurm.runs_here():
        yield "This is a Slurm node, and Determined's open edition does not run on Slurm. Leave this host out."
    if (settings.is_agent or settings.in_containers) and not (gets_docker or host.node["docker"]["installed"]):
        yield "Determined needs Docker on this host. Run site.yml or provision.yml with docker_enabled: true."
    yield from _earlier_installs(layout, settings)
    yield from folder_problems(settings.data.folder, "determined_data_dir")
    if settings.checkpoint_dir and settings.is_agent and not Path(settings.checkpoint_dir).is_dir():
        yield f"determined_checkpoint_dir, {settings.checkpoint_dir}, is no folder on this host. Mount or make it."
    if settings.is_head:
        yield from _head_problems(host, layout, settings)
    if _lacks_software(host, layout, settings) and not settings.in_containers:
        yield from reload_problems(host)


def _endpoint(layout: Layout, settings: Settings) -> dict[str, Any]:
    """How agents are to reach the master."""
    advice = "Set determined_address to the one that the agents reach."
    address = settings.address or addresses.guess(
        addresses.local_addresses(),
        preferred=[settings.reached_at, layout.record(MASTER).get("address", "")],
        default_route=addresses.default_interface(),
        advice=advice,
    )
    raise_any(
        [f"The head has only a loopback address, which no task could reach. {advice}"] * address.startswith("127.")
    )
    name = settings.tls_name or address
    raise_any(tls.problems(settings.tls_cert, settings.tls_key, name) if settings.tls_cert else ())
    certificate = tls.current(settings, name)[0]
    is_to_be_made = settings.tls_enabled and not certificate
    return {
        "address": address,
        "port": settings.port,
        "tls_name": name,
        "certificate": "" if is_to_be_made else fingerprint(certificate),
    }


def have(layout: Layout) -> dict[str, Any]:
    """Without the fingerprints, which secrets have gone into."""
    records = {part: layout.record(part) for part in (MASTER, AGENT)}
    return {part: {**record, "running": bool(record.get("running"))} for part, record in records.items() if record}


def wanted(host: Host, layout: Layout, settings: Settings, *, gets_docker: bool) -> dict[str, Any]:
    raise_any(_problems(host, layout, settings, gets_docker=gets_docker))
    found = {name: getattr(settings, name) for name in ("version", "install", "is_agent", "gpus", "pool")}
    found["checkpoints"] = settings.checkpoints
    lacks_database = settings.is_head and not Database(host, layout, settings).is_installed()
    found["lacks_software"] = lacks_database or _lacks_software(host, layout, settings)
    holder = mount_table.file_system_of(Path(settings.checkpoints)) if settings.checkpoints else ""
    found["has_local_checkpoints"] = holder in _LOCAL_FILE_SYSTEMS
    if settings.is_head:
        found["cluster"] = {
            **_endpoint(layout, settings),
            **{name: getattr(settings, name) for name in ("version", "aux_pool", "compute_pool", "checkpoints")},
            "pools": [pool["pool_name"] for pool in settings.resource_pools],
        }
    return found
