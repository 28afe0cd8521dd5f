"""What the actions of the role spark share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ...module_utils.errors import FleetError
from .. import variables as names
from ..actions import NodeAction, Values
from . import description, summary


def read(variables: Mapping[str, Any], template: Callable[[Any], Any]) -> description.Description:
    """Each action reads the variables itself, because a registered result would show their secrets."""
    values = {}
    for name in names.known_names() & set(variables):
        if name.startswith(description.PREFIX):
            try:
                values[name] = template(variables[name])
            except AnsibleError as error:
                raise FleetError(f"{name} has no value: {error}") from None
    return description.parse(values)


def registered(variables: Mapping[str, Any]) -> summary.Results:
    """The results of the steps that ran, for each host of the play."""
    results: dict[str, dict[str, summary.Result]] = {}
    for host in variables["ansible_play_hosts_all"]:
        own = variables["hostvars"][host]
        steps = (*summary.HOST_STEPS, *(() if results else summary.DRIVER_STEPS))
        found = {step: own[f"_spark_{step}"] for step in steps if f"_spark_{step}" in own}
        results[host] = {step: result for step, result in found.items() if not result.get("skipped")}
    return results


class SparkHostAction(NodeAction):
    def visit(self, arguments: Values, variables: Values) -> Values:
        return super().call(arguments, variables)

    def call(self, arguments: Values, variables: Values) -> Values:
        try:
            return self.visit(arguments, variables)
        except AnsibleConnectionFailure as error:
            # No Spark host may be left out, so the usual advice to tolerate it does not apply.
            reason = f"{variables['inventory_hostname']} is unreachable: {str(error).strip()}"
            message = f"{reason}\nCheck its address, user and key in the inventory, and run again."
            return {"failed": True, "msg": message, "check": "connection"}
