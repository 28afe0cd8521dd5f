from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..module_utils.checks import check
from ..module_utils.errors import raise_any
from ..module_utils.files import Changes
from ..plugin_utils import groups, report
from ..plugin_utils import variables as names
from ..plugin_utils.actions import ControllerAction, Values
from ..plugin_utils.spark import action, description, notebook, plan


class ActionModule(ControllerAction):
    OPTIONS: ClassVar[Values] = {
        "directory": {"type": "path", "default": "reports"},
        "drivers": {"type": "list", "elements": "str", "required": True},
        "workers": {"type": "list", "elements": "str", "required": True},
    }

    def decide(self, arguments: Values, variables: Mapping[str, Any]) -> Values:
        report.write(report.unfinished("spark", []), arguments["directory"])
        known = names.known_names()
        raise_any(names.problems(variables, lambda name: self._templar.template(variables[name]), known))
        wanted = action.read(variables, self._templar.template)
        ignored = description.ignored(variables, known, has_head=bool(variables["groups"].get("head")))
        checks = [check("variables", "warn", warning) for warning in ignored]
        if wanted.action != "notebook":
            raise_any(
                plan.group_problems(arguments["drivers"], arguments["workers"], groups.unparsed_sources(variables))
            )
            folders = {"log_dir": wanted.request.log_dir, "temp_dir": wanted.request.temp_dir}
            return {"action": wanted.action, "checks": checks, "needs_hosts": True, **folders}
        # Ansible names its default inventory also where there is none, and a notebook needs none.
        if unparsed := [source for source in groups.unparsed_sources(variables) if source != "/etc/ansible/hosts"]:
            raise_any(plan.group_problems([], [], unparsed))
        changes = Changes(bool(self._task.check_mode))
        path = notebook.write(wanted, arguments["directory"], changes)
        checks.append(check("notebook", "warn", f"{notebook.NOT_RUN}. Import {path} there, and choose Run all"))
        if wanted.request.conf:
            keys = ", ".join(wanted.request.conf)
            checks.append(
                check("notebook", "warn", f"A notebook cannot set {keys}. Put that in the cluster's settings")
            )
        result = {"changed": bool(changes.actions), "actions": changes.actions}
        return {**result, "action": wanted.action, "checks": checks, "notebook": str(path)}
