"""Turn the options into what is asked of EC2, and refuse those that cannot be meant."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ....module_utils.errors import FleetError, raise_any
from ..source import Options
from .hardware import Hardware, stated_hardware
from .tags import CLUSTER_TAGS, Tags

Filters = Mapping[str, list[str]]
STATE_FILTER = "instance-state-name"


@dataclass(frozen=True)
class Query:
    # EC2 cannot join two tags with "or", so a cluster takes one search for each.
    searches: list[Filters]
    cluster: str | None
    address: str
    hardware: Mapping[str, Hardware]

    def wants(self, tags: Tags) -> bool:
        """EC2 takes * and ? in a filter as wildcards. A cluster's name has none."""
        return self.cluster is None or any(tags.get(key) == self.cluster for key in CLUSTER_TAGS)


def query_of(options: Options) -> Query:
    raise_any(_problems(options))
    filters = {STATE_FILTER: list(options["instance_states"])}
    filters |= {str(name): _values(name, value) for name, value in options["filters"].items()}
    cluster = options.get("cluster") or os.environ.get("GPUFLEET_EC2_CLUSTER") or None
    # A filter of the user's on the same tag stays: `wants` checks the name anyway.
    searches: list[Filters] = [{f"tag:{key}": [cluster], **filters} for key in CLUSTER_TAGS] if cluster else [filters]
    return Query(searches, cluster, options["address"], stated_hardware(options["gpus_by_type"]))


def _problems(options: Options) -> Iterator[str]:
    if not options["timeout"] > 0:
        yield f"timeout is {options['timeout']}. Give a number of seconds above 0."
    if options["retries"] < 0:
        yield f"retries is {options['retries']}. Give 0 or more."
    if not options["instance_states"]:
        yield "instance_states is empty, so no instance could match. Name a state, or remove the option."
    if STATE_FILTER in options["filters"] and options["instance_states"] != ["running"]:
        yield f"instance_states and the filter {STATE_FILTER} are both set. Keep one."
    if options.get("cluster") == "":
        yield "cluster is empty. Name a cluster, or remove the option to list every instance."
    for name in ("regions", "profiles", "role_arns"):
        if not all(options[name]):
            yield f"{name} has an empty entry. Fill it in, or remove it."
    if "all" in options["regions"] and len(options["regions"]) > 1:
        yield "regions has `all` beside other names. Keep one or the other."
    if options["role_arns"] and len(options["profiles"]) > 1:
        yield "role_arns is set with several profiles. Keep the one profile that may assume the roles."
    if options.get("external_id") and not options["role_arns"]:
        yield "external_id is set without role_arns. Name the roles, or put external_id in the profile."


def _values(name: object, given: object) -> list[str]:
    values = given if isinstance(given, list) else [given]
    # YAML has already made 12.10 into 12.1, so a float cannot be trusted.
    if not values or not all(isinstance(value, str | int) for value in values):
        raise FleetError(f"The filter {name} is {given!r}. Give it a text in quotes, or a list of them.")
    return [str(value).lower() if isinstance(value, bool) else str(value) for value in values]
