"""An instance as EC2 describes it, and the node that it becomes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ....module_utils.checks import some
from ..node import GpuNode
from . import tags
from .hardware import Hardware

# All that `instance_of` reads.
FIELDS = frozenset(
    {
        "InstanceId",
        "InstanceType",
        "InstanceLifecycle",
        "State",
        "Placement",
        "PrivateIpAddress",
        "PublicIpAddress",
        "Ipv6Address",
        "Tags",
    }
)


class Instance(NamedTuple):
    id: str
    type: str
    lifecycle: str
    state: str
    account: str | None
    region: str
    zone: str | None
    private_ip: str | None
    public_ip: str | None
    tags: tags.Tags


def instance_of(entry: Mapping[str, Any], account: str | None, region: str) -> Instance:
    return Instance(
        id=entry["InstanceId"],
        type=entry["InstanceType"],
        lifecycle=entry.get("InstanceLifecycle") or "on-demand",
        state=entry["State"]["Name"],
        account=account,
        region=region,
        zone=entry.get("Placement", {}).get("AvailabilityZone"),
        private_ip=entry.get("PrivateIpAddress") or entry.get("Ipv6Address") or None,
        public_ip=entry.get("PublicIpAddress") or None,
        tags={tag["Key"]: tag.get("Value", "") for tag in entry.get("Tags", [])},
    )


def node_of(instance: Instance, hardware: Hardware, address: str) -> GpuNode:
    private, public = instance.private_ip, instance.public_ip
    return GpuNode(
        source="ec2",
        name=instance.id,
        instance_id=instance.id,
        state="ready" if instance.state == "running" else "down",
        gpu_count=hardware.count,
        gpu_model=hardware.model,
        gpu_memory_mib=hardware.memory_mib,
        address={"private": private, "public": public, "prefer_public": public or private}[address],
        schedulers=tags.schedulers(instance.tags),
        groups=(*tags.role_groups(instance.tags), *(["ec2_spot"] if instance.lifecycle == "spot" else [])),
        variables={
            "ec2_instance_id": instance.id,
            "ec2_instance_type": instance.type,
            "ec2_lifecycle": instance.lifecycle,
            "ec2_state": instance.state,
            "ec2_account": instance.account,
            "ec2_region": instance.region,
            "ec2_zone": instance.zone,
            "ec2_private_ip": private,
            "ec2_public_ip": public,
            "ec2_tags": instance.tags,
            "ec2_cluster": tags.cluster(instance.tags),
            "ec2_gpu_fraction": hardware.fraction,
            "ec2_other_accelerators": list(hardware.others) or None,
        },
    )


def doubts(nodes: Sequence[GpuNode], address: str) -> Iterator[str]:
    """What is likely a slip, but on instances that may be someone else's, so it cannot be an error."""
    if slips := [node.name for node in nodes if tags.has_unknown_role(node.variables["ec2_tags"])]:
        yield f"The tag {tags.ROLE} of {some(slips, 3)} has an unknown role. Use head, worker or head,worker."
    if address == "public" and (lacking := [n.name for n in nodes if n.state == "ready" and not n.address]):
        yield f"No public address on {some(lacking, 3)}. To use the private one there, set address: prefer_public"
    clusters = {node.variables["ec2_cluster"] for node in nodes if {"head", "workers"} & {*node.groups}} - {None}
    if len(clusters) > 1:
        yield f"The groups head and workers mix the clusters {some(sorted(clusters), 3)}. Set cluster to choose one."
