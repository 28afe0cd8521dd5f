"""A running cluster's instances as Ansible hosts, with all that it takes to log in."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from ....module_utils.checks import check, some
from ....module_utils.errors import FleetError
from ....module_utils.files import NOTICE, read_text, write_atomically
from ...inventory import options
from ...inventory.ec2.source import SOURCE
from ...inventory.machines import variables_of
from .. import owned
from ..cloud import Cloud
from . import host_keys, key_pair, plan
from .description import PREFIX, Description
from .up import USER

KNOWN_HOSTS, INVENTORY = "known_hosts", "ec2.yml"
# Ansible pauses up to 30 seconds between tries, so these last three minutes.
_BOOT_TIME, _PATIENT_LOGIN = timedelta(minutes=10), {"ansible_ssh_retries": 10}


def _ssh_options(description: Description, folder: Path, key_file: Path | None) -> str:
    """They end with the option that takes the instance's id: addresses are used again, and ids are not."""
    checking = "accept-new" if description.trusts_first_key else "yes"
    settings = [f'UserKnownHostsFile="{folder / KNOWN_HOSTS}"', f"StrictHostKeyChecking={checking}"]
    if key_file:
        settings.append("IdentitiesOnly=yes")
    if description.bastion:
        hop = shlex.join([*(["-i", str(key_file)] if key_file else []), *description.bastion])
        settings.append(f"ProxyCommand=ssh -W %h:%p {hop}")
    elif description.proxy_command:
        settings.append(f"ProxyCommand={description.proxy_command}")
    return shlex.join(word for setting in [*settings, "HostKeyAlias="] for word in ("-o", setting))


def _save(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(path, text.encode(), 0o600)
    except OSError as error:
        raise FleetError(f"{path} cannot be written: {error.strerror}. Change {PREFIX}dir.") from None


def _save_keys(cloud: Cloud, description: Description, tags: Mapping[str, Any], path: Path, may_tag: bool) -> set[str]:
    """Returns the instances whose console has just shown that they have booted."""
    known = {line.split()[0] for line in read_text(path).splitlines() if line.strip()}
    new = {name: own for name, own in tags.items() if name not in known and not description.trusts_first_key}
    keys = host_keys.learn(cloud, new, description.identity.timeout, may_tag=may_tag)
    _save(path, read_text(path) + "".join(f"{name} {key}\n" for name, key in keys.items()))
    if silent := sorted(new.keys() - keys.keys()):
        raise FleetError(
            f"The console of {some(silent, 8)} has shown no SSH host key in {description.identity.timeout:g} seconds. "
            f"If it still boots, run again. If its image prints none, set {PREFIX}host_keys to accept-new. "
            "The instances keep running until ec2_down.yml."
        )
    return {name for name, key in keys.items() if key != tags[name].get(host_keys.TAG)}


def _just_started(cloud: Cloud, owner: str) -> set[str]:
    """EC2 calls an instance running well before its sshd answers."""
    since = datetime.now(UTC) - _BOOT_TIME
    return {each["InstanceId"] for each in owned.instances(cloud, owner, owned.LIVING) if each["LaunchTime"] > since}


def find(cloud: Cloud, description: Description, *, may_tag: bool) -> tuple[list[dict[str, Any]], Path]:
    """The arguments of add_host for each instance, and an inventory source that gives the same hosts."""
    identity = description.identity
    folder = identity.folder(cloud.account, cloud.region)
    source = {
        "regions": [cloud.region],
        "filters": {f"tag:{owned.OWNER}": identity.owner},
        "address": "prefer_public" if description.is_public else "private",
    }
    records = list(SOURCE.records(options.checked(SOURCE, source, folder)))
    if not any("head" in record["groups"] for record in records):
        raise FleetError(f"The cluster {identity.name} has no running head in {cloud.region}. Run ec2_up.yml first.")
    key_file = key_pair.file_of(description, folder)
    if key_file and not key_file.exists():
        raise FleetError(f"{key_file} is missing. Copy it from where ec2_up.yml ran, or set {PREFIX}key_file.")
    tags = {each["name"]: each["ec2_tags"] for each in records}
    booted = _save_keys(cloud, description, tags, folder / KNOWN_HOSTS, may_tag)
    booting = _just_started(cloud, identity.owner) - booted

    ssh, key = (
        _ssh_options(description, folder, key_file),
        {"ansible_ssh_private_key_file": str(key_file)} if key_file else {},
    )
    compose = {
        "ansible_user": json.dumps(description.user) if description.user else f"ec2_tags['{USER}']",
        "ansible_ssh_common_args": f"{json.dumps(ssh)} ~ ec2_instance_id",
        **{name: json.dumps(value) for name, value in key.items()},
    }
    text = yaml.safe_dump(
        json.loads(json.dumps({"plugin": "gpufleet.cluster.ec2", **source, "compose": compose})), sort_keys=False
    )
    _save(folder / INVENTORY, NOTICE + text)
    hosts = [
        {
            **variables_of(record),
            "ansible_user": description.user or record["ec2_tags"].get(USER, "ubuntu"),
            "ansible_ssh_common_args": ssh + record["name"],
            **key,
            **(_PATIENT_LOGIN if record["name"] in booting else {}),
            **description.host_vars.get(record["ec2_tags"].get(plan.GROUP), {}),
            "name": record["name"],
            "groups": [*record["groups"], "ec2", "gpu" if record["gpu_count"] else "cpu_only"],
        }
        for record in records
    ]
    return hosts, folder / INVENTORY


def shortfalls(description: Description, hosts: Sequence[Mapping[str, Any]], playbook: str) -> Iterator[dict[str, str]]:
    """An instance that EC2 has taken back is no host, so no other check would miss it."""
    running = Counter(host["ec2_tags"].get(plan.GROUP) for host in hosts)
    for group in description.groups:
        if (have := running[group.name]) < group.count:
            is_fatal = have < group.min_count and playbook in ("site", "cluster", "smoke_test")
            message = f"{group.name}: {have} of {group.count} run, and it needs {group.min_count}. Run ec2_up.yml."
            yield check("instances", "fail" if is_fatal else "warn", message)
