from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..plugin_utils import report, report_text, terminal
from ..plugin_utils.actions import ControllerAction, Values


class ActionModule(ControllerAction):
    OPTIONS: ClassVar[Values] = {
        "playbook": {"type": "str", "required": True},
        "directory": {"type": "path"},
        "results": {"type": "list", "elements": "str", "required": True},
        "head": {"type": "str", "required": True},
        "runtime": {"type": "str", "default": "none"},
        "max_missing_workers": {"type": "raw", "default": 0},
        "started": {"type": "bool", "default": True},
        "show_plan": {"type": "bool", "default": False},
    }

    def decide(self, arguments: Values, variables: Mapping[str, Any]) -> Values:
        hosts = variables["ansible_play_hosts_all"]
        results = {}
        for host in hosts:
            # Rendering would copy a run_once result, which speaks of every host, once for each host.
            own = variables["hostvars"].raw_get(host)
            results[host] = [own[name] for name in arguments["results"] if name in own]
        # A bad value has already failed the hosts, and must not also cost the report that says so.
        allowed = str(arguments["max_missing_workers"])
        built = report.build(
            arguments["playbook"],
            results,
            head=arguments["head"],
            runtime=arguments["runtime"],
            max_missing=int(allowed) if allowed.isdecimal() else 0,
            lost=set(hosts) - set(variables["ansible_play_hosts"]),
            started=arguments["started"],
        )
        built["check_mode"] = bool(self._task.check_mode)
        if arguments["directory"]:
            path = report.write(built, arguments["directory"])
            terminal.show(report_text.render(built, path, show_plan=arguments["show_plan"]))
        failed = [name for name, node in built["nodes"].items() if node["status"] == "fail"]
        return {"status": built["status"], "failed_hosts": failed, "summary": report.summary(built)}
