"""Removes a cluster from EC2."""

from __future__ import annotations

from contextlib import suppress

from ....module_utils.checks import some
from ...inventory.ec2.tags import CLUSTER_TAGS
from .. import owned, removal
from ..cloud import Cloud
from ..outcome import Outcome
from . import hosts, key_pair
from .description import Identity


def _namesakes(cloud: Cloud, identity: Identity) -> list[str]:
    states = {"instance-state-name": owned.LIVING + owned.RESTING}
    found = [each for key in CLUSTER_TAGS for each in owned.search(cloud, {f"tag:{key}": [identity.name], **states})]
    return sorted({each["InstanceId"] for each in found if owned.tags_of(each).get(owned.OWNER) != identity.owner})


def take_down(cloud: Cloud, identity: Identity, outcome: Outcome) -> None:
    outcome.details |= {"name": identity.name, "region": cloud.region}
    folder = identity.folder(cloud.account, cloud.region)
    is_empty = removal.remove(
        cloud, identity.owner, outcome, keep_stopped=identity.keep_stopped, timeout=identity.timeout
    )
    if others := _namesakes(cloud, identity):
        outcome.note(
            "left", "warn", f"{some(others, 8)}: tagged {identity.name}, but not launched by gpufleet, so not touched"
        )
    if is_empty and folder.exists() and outcome.needed(f"remove gpufleet's files in {folder}"):
        for name in (key_pair.OWN_FILE, f"{key_pair.OWN_FILE}.pub", hosts.KNOWN_HOSTS, hosts.INVENTORY):
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
