from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils.actions import ControllerAction, Values
from ..plugin_utils.spark import action
from ..plugin_utils.spark.plan import Plan


class ActionModule(ControllerAction):
    def decide(self, arguments: Values, variables: Mapping[str, Any]) -> Values:
        results = action.registered(variables)
        driver = next(iter(results.values())).get("driver", {})
        if "run" not in driver:
            return {"steps": []}
        hosts = {name: own["host"] for name, own in results.items() if "names" in own.get("host", {})}
        wanted = action.read(variables, self._templar.template)
        plan = Plan(wanted, hosts, driver).decide([name for name in results if name not in hosts])
        given = wanted.request.options
        return {
            "steps": plan.steps,
            "checks": plan.checks,
            "node_checks": plan.node_checks,
            "installs": plan.installs,
            "node_options": {kind: given[kind] for kind in given if kind.endswith("_node_options")},
        }
