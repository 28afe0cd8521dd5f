"""The cluster that a run's variables describe: by ec2_cluster variables, by a file of `ray up`, or by both."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..module_utils.checks import check
from .aws.cluster.description import PREFIX
from .fields import EMPTY, under
from .inventory import saved
from .ray_yaml.convert import convert

PREFIXES = (PREFIX, "gpufleet_ray_yaml")


class Described(NamedTuple):
    # The ec2_cluster variables without their prefix.
    values: dict[str, Any]
    # For Ray's local provider, which needs no cloud.
    local_hosts: list[dict[str, Any]]
    checks: list[dict[str, str]]


def read(variables: Mapping[str, Any]) -> Described:
    """A variable that is set overrules the file, also where the file says it for one node type."""
    own = under(PREFIX, variables)
    if not (path := str(variables.get("gpufleet_ray_yaml") or "")):
        return Described(own, [], [])
    given = {key: value for key, value in own.items() if value not in EMPTY}
    file = convert(saved.read_text(Path(path).expanduser()), path, str(given.get("user", "")))
    checks = [check("ray_yaml", "pass", file["size"]), *(check("ray_yaml", "warn", note) for note in file["notes"])]
    if file["reasons"]:
        listed = "".join(f"\n{key}: {why}" for key, why in file["reasons"].items())
        checks.append(check("ray_yaml", "warn", f"Not honoured in {path}:{listed}"))
    if file["provider"] == "local":
        return Described({}, file["hosts"], checks)
    values = file["ec2_cluster"]
    for group in (values["head"], *values["workers"]):
        for key in (given.keys() & group.keys()) - {"name", "tags", "volume_tags"}:
            del group[key]
    if "bastion" in given:
        values["proxy_command"] = ""
    if "security_groups" in given or given.get("address") == "private":
        values["ssh_from"] = []
    return Described({**own, **values, **given}, [], checks)
