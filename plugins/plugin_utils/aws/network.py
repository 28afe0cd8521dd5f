"""Subnets, and the security group that each owner gets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...module_utils.checks import some
from ...module_utils.errors import FleetError
from . import owned
from .cloud import Cloud, filters, patiently
from .machines import Machines
from .owned import Resource

# Stands for the group's own id, which it does not have before it is made.
ITSELF = "self"
_SOURCES = {
    "IpRanges": "CidrIp",
    "Ipv6Ranges": "CidrIpv6",
    "UserIdGroupPairs": "GroupId",
    "PrefixListIds": "PrefixListId",
}


class Rule(NamedTuple):
    protocol: str
    source: str
    first_port: int = -1
    last_port: int = -1

    def permission(self) -> dict[str, Any]:
        by_prefix = {"sg-": "UserIdGroupPairs", "pl-": "PrefixListIds"}
        kind = by_prefix.get(self.source[:3], "Ipv6Ranges" if ":" in self.source else "IpRanges")
        ports = {} if self.protocol == "-1" else {"FromPort": self.first_port, "ToPort": self.last_port}
        return {"IpProtocol": self.protocol, **ports, kind: [{_SOURCES[kind]: self.source}]}


def rules_of(permissions: Iterable[Mapping[str, Any]]) -> set[Rule]:
    rules = set()
    for entry in permissions:
        protocol = str(entry["IpProtocol"]).lower()
        ports = () if protocol == "-1" else (int(entry.get("FromPort", -1)), int(entry.get("ToPort", -1)))
        rules |= {
            Rule(protocol, source[key], *ports) for kind, key in _SOURCES.items() for source in entry.get(kind, ())
        }
    return rules


def subnets(cloud: Cloud, wanted: Machines) -> list[Resource]:
    """The user's, or else those of the default VPC. One a zone, as a fleet refuses more."""
    label = wanted.fields.label("subnets")
    condition = {"subnet-id": wanted.subnets} if wanted.subnets else {"default-for-az": ["true"]}
    found = {
        each["SubnetId"]: each for each in cloud.listing("ec2:DescribeSubnets", "Subnets", Filters=filters(condition))
    }
    if absent := [name for name in wanted.subnets if name not in found]:
        known = sorted(each["SubnetId"] for each in cloud.listing("ec2:DescribeSubnets", "Subnets"))
        raise FleetError(f"{label}: {cloud.region} has no {', '.join(absent)}. It has: {some(known, 8) or 'none'}.")
    if not found:
        raise FleetError(f"{cloud.region} has no default VPC. Set {label}.")
    by_zone: dict[str, Resource] = {}
    for subnet in [found[name] for name in wanted.subnets] or sorted(
        found.values(), key=lambda s: s["AvailabilityZone"]
    ):
        by_zone.setdefault(subnet["AvailabilityZone"], subnet)
    chosen = [by_zone[zone] for zone in wanted.zones or by_zone if zone in by_zone]
    if not chosen:
        raise FleetError(
            f"{wanted.fields.label('zones')} names {', '.join(wanted.zones)}, and the subnets are in "
            f"{', '.join(by_zone)}. Change one."
        )
    return chosen


def one_vpc(found: Iterable[Resource]) -> str:
    vpcs = sorted({resource["VpcId"] for resource in found})
    if len(vpcs) > 1:
        raise FleetError(f"The subnets and any running instances lie in {' and '.join(vpcs)}. Keep to one VPC.")
    return str(vpcs[0])


def check_groups(cloud: Cloud, wanted: Machines, vpc: str) -> None:
    if wanted.security_groups:
        found = cloud.listing("ec2:DescribeSecurityGroups", "SecurityGroups", Filters=filters({"vpc-id": [vpc]}))
        known = sorted(group["GroupId"] for group in found)
        if absent := [name for name in wanted.security_groups if name not in known]:
            raise FleetError(
                f"{wanted.fields.label('security_groups')}: the subnets' VPC, {vpc}, has no {', '.join(absent)}. "
                f"It has: {some(known, 8)}."
            )


def ranges_of(cloud: Cloud, vpc: str) -> list[str]:
    blocks = cloud.listing("ec2:DescribeVpcs", "Vpcs", VpcIds=[vpc])[0]["CidrBlockAssociationSet"]
    return [block["CidrBlock"] for block in blocks if block["CidrBlockState"]["State"] == "associated"]


def group_in(groups: Sequence[Resource], vpc: str) -> Resource | None:
    return next((group for group in groups if group["VpcId"] == vpc), None)


def group_request(owner: str, vpc: str) -> dict[str, Any]:
    return {
        "GroupName": owned.resource_name(owner),
        "Description": "Made by gpufleet, which overwrites edits",
        "VpcId": vpc,
        "TagSpecifications": owned.tagging({owned.OWNER: owner}, "security-group"),
    }


def create_group(cloud: Cloud, owner: str, vpc: str) -> Resource:
    return {"GroupId": cloud.call("ec2:CreateSecurityGroup", **group_request(owner, vpc))["GroupId"], "VpcId": vpc}


def rule_changes(group: Resource, wanted: Iterable[Rule]) -> dict[str, list[Rule]]:
    """By the verb of EC2's action."""
    present = rules_of(group.get("IpPermissions", ()))
    due = {rule._replace(source=group["GroupId"]) if rule.source == ITSELF else rule for rule in wanted}
    changes = {"Authorize": sorted(due - present), "Revoke": sorted(present - due)}
    return {verb: rules for verb, rules in changes.items() if rules}


def change_rules(cloud: Cloud, group: Resource, verb: str, rules: Sequence[Rule]) -> None:
    request = {"GroupId": group["GroupId"], "IpPermissions": [rule.permission() for rule in rules]}
    # Our own group is named in a rule as well as in the request, and a mistyped one fails the same way.
    patiently(
        lambda: cloud.call(f"ec2:{verb}SecurityGroupIngress", **request),
        lambda error: error.code == "InvalidGroup.NotFound" and group["GroupId"] in str(error),
    )
