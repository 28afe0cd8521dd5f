"""The calls to EC2 in one region."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ....module_utils.errors import FleetError
from ...aws import cloud
from ...aws.faults import error_code
from .faults import explained
from .hardware import Description
from .instances import FIELDS, Instance, instance_of
from .query import Filters

# The most that EC2 allows.
INSTANCES_A_PAGE = 1000
TYPES_A_CALL = 100


@dataclass(frozen=True)
class Region:
    name: str
    # The region and the credentials, for messages.
    label: str
    client: Any

    def enabled_regions(self) -> list[str]:
        with explained("DescribeRegions"):
            return sorted(entry["RegionName"] for entry in _listed(self.client.describe_regions(), "Regions"))

    def instances(self, filters: Filters) -> list[Instance]:
        request = {"Filters": cloud.filters(filters), "PaginationConfig": {"PageSize": INSTANCES_A_PAGE}}
        with explained("DescribeInstances"):
            self._parse_only(FIELDS)
            return [
                instance_of(entry, reservation.get("OwnerId"), self.name)
                for reservation in self._all("describe_instances", "Reservations", request)
                for entry in _listed(reservation, "Instances")
            ]

    def instance_types(self, names: list[str]) -> list[Description]:
        """Those of the types that EC2 still describes."""
        with explained("DescribeInstanceTypes"):
            batches = (names[start : start + TYPES_A_CALL] for start in range(0, len(names), TYPES_A_CALL))
            return [entry for batch in batches for entry in self._types(batch)]

    def _types(self, names: list[str]) -> list[Description]:
        try:
            return list(self._all("describe_instance_types", "InstanceTypes", {"InstanceTypes": names}))
        except self.client.exceptions.ClientError as error:
            if not error_code(error).startswith("InvalidInstanceType"):
                raise
        # One retired type fails a request by name. A filter passes over it, but may page through every type.
        request = {"Filters": cloud.filters({"instance-type": names})}
        return list(self._all("describe_instance_types", "InstanceTypes", request))

    def _all(self, method: str, key: str, request: Mapping[str, Any]) -> Iterator[Any]:
        for page in self.client.get_paginator(method).paginate(**request):
            yield from _listed(page, key)

    def _parse_only(self, fields: frozenset[str]) -> None:
        """Most of a listing's time goes into fields that we never read. botocore skips those that its shape lacks.

        The shape is this client's own. If botocore ever stops keeping it, listing only gets slower.
        """
        reply = self.client.meta.service_model.operation_model("DescribeInstances").output_shape
        members = reply.members["Reservations"].member.members["Instances"].member.members
        for name in members.keys() - fields:
            del members[name]


def _listed(reply: Mapping[str, Any], key: str) -> list[Any]:
    """botocore reads any well-formed page, such as a proxy's, as a reply without entries."""
    if key not in reply:
        raise FleetError(f"The reply has no {key}, so it is not EC2's. Check endpoint_url and any proxy.")
    return list(reply[key])
