"""Hands the driver the role's variables, and adds the commands for reaching the cluster."""

from __future__ import annotations

from ..plugin_utils import ray_access
from ..plugin_utils.actions import Values
from ..plugin_utils.head_access import HeadAction
from ..plugin_utils.spark.action import SparkHostAction, read


class ActionModule(SparkHostAction, HeadAction):
    def commands(self, cluster: Values, ssh: list[str], sudo: list[str]) -> dict[str, str]:
        return ray_access.commands(cluster, ssh, sudo)

    def visit(self, arguments: Values, variables: Values) -> Values:
        request = read(variables, self._templar.template).request.to_json()
        return super().visit({"request": request, **arguments}, variables)
