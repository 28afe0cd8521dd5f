from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..module_utils.errors import FleetError, raise_any
from ..module_utils.stack.catalog import Catalog
from ..plugin_utils import groups, report
from ..plugin_utils import variables as names
from ..plugin_utils.actions import ControllerAction, Values


class ActionModule(ControllerAction):
    OPTIONS: ClassVar[Values] = {
        "directory": {"type": "path", "required": True},
        "catalog": {"type": "dict", "default": {}},
    }

    def decide(self, arguments: Values, variables: Mapping[str, Any]) -> Values:
        problems = []
        if unparsed := ", ".join(groups.unparsed_sources(variables)):
            problems.append(f"The inventory {unparsed} is missing or could not be parsed. See the warnings above.")
        elif not variables["groups"]["all"]:
            sources = ", ".join(variables.get("ansible_inventory_sources") or ["(none given)"])
            problems.append(f"The inventory {sources} has no host. Check the -i option.")
        try:
            Catalog(arguments["catalog"])
        except FleetError as error:
            problems.append(str(error))
        report.write(report.unfinished("audit", problems), arguments["directory"])
        raise_any(problems)
        known = names.known_names()
        strangers = [name for name in variables if name not in known]
        slips = names.near_misses([name for name in strangers if name.startswith("audit")], known)
        return {"warnings": [*names.problems(strangers, variables.get, known), *slips]}
