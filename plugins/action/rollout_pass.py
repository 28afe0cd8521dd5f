from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils.errors import FleetError, raise_any
from ..module_utils.stack import wanted
from ..plugin_utils import groups, report, report_text, terminal
from ..plugin_utils import variables as names
from ..plugin_utils.actions import ControllerAction, Values
from ..plugin_utils.upgrade import outcome, settings
from ..plugin_utils.upgrade.member import Member
from ..plugin_utils.upgrade.run import Run
from ..plugin_utils.upgrade.state import State

_PLAYBOOK = "upgrade_driver"
_PER_HOST = ("gpufleet_scope", "gpufleet_prefix", "nvidia_driver_enabled", "nvidia_driver_version")


def _why_left_out(own: Values, request: str) -> str:
    enabled = own["nvidia_driver_enabled"]
    if own["gpufleet_scope"] == "user":
        return "its gpufleet_scope is user"
    if enabled is not None and not boolean(enabled, strict=False):
        return "its nvidia_driver_enabled is false"
    return "its nvidia_driver_version is none" if request == wanted.NONE else ""


def _inventory(own: Mapping[str, Any], prefix: str) -> Values:
    schedulers = own.get("gpu_schedulers") or ()
    count = str(own.get("gpu_count", ""))
    return {
        "prefix": prefix,
        "gpu_count": int(count) if count.isdecimal() else None,
        "slurm": "slurm" in schedulers or "slurm_node_name" in own,
        "slurm_node_name": own.get("slurm_node_name", ""),
        "kubernetes": "kubernetes" in schedulers or "kubernetes_node_name" in own,
        "kubernetes_node_name": own.get("kubernetes_node_name", ""),
        "kubernetes_connection": dict(own.get("kubernetes_connection") or {}),
    }


class ActionModule(ControllerAction):
    OPTIONS: ClassVar[Values] = {
        "state": {"type": "str", "default": ""},
        "answers": {"type": "str", "required": True},
        "settings": {"type": "dict", "required": True},
        "directory": {"type": "path", "required": True},
    }

    def _own(self, variables: Mapping[str, Any], host: str, wanted_names: Iterable[str]) -> Values:
        """hostvars lacks a play's variables and a role's defaults, so those come from the task's own host.

        None is a variable that the task's host sets and this one does not.
        """
        own, first = variables["hostvars"][host], variables["hostvars"][variables["inventory_hostname"]]
        return {
            name: own[name] if name in own else None if name in first else self._templar.template(variables[name])
            for name in wanted_names
        }

    def _input_problems(self, variables: Mapping[str, Any], action: str) -> Iterator[str]:
        if unparsed := ", ".join(groups.unparsed_sources(variables)):
            yield f"The inventory {unparsed} is missing or could not be parsed. See the warnings above."
        known = names.known_names()
        yield from names.problems(variables, lambda name: self._templar.template(variables[name]), known)
        # Here a slip could lift a limit, so it is no mere warning.
        yield from names.near_misses([name for name in variables if name.startswith(("upgrade", "nvidia_"))], known)
        if action == "skip" and "ansible_limit" not in variables:
            yield "upgrade_driver_action is skip, and no host is named. Name the nodes to skip with --limit."

    def _start(self, state: State, variables: Mapping[str, Any], action: str, given: Values) -> None:
        raise_any(self._input_problems(variables, action))
        selected, shared = set(variables["ansible_play_hosts_all"]), [f"upgrade_driver_{name}" for name in given]
        requests, own_settings = {}, {}
        for host in variables["groups"]["all"]:
            own = self._own(variables, host, _PER_HOST)
            inventory = _inventory(variables["hostvars"][host], own["gpufleet_prefix"] or "")
            request = wanted.parse({"driver": own["nvidia_driver_version"]}).driver if host in selected else ""
            if host in selected and (why := _why_left_out(own, request)):
                state.left_out[host] = why
            if own["gpufleet_scope"] != "user":
                state.members[host] = Member(host, host in selected and host not in state.left_out, inventory)
            if host in selected and host not in state.left_out:
                own_settings[host] = self._own(variables, host, shared)
                if action in settings.STARTING and inventory["gpu_count"] != 0 and wanted.is_exact(request):
                    requests[host] = request
        if own_settings:
            first = variables["inventory_hostname"]
            raise_any(settings.disagreements({first: self._own(variables, first, shared), **own_settings}))
        state.request = settings.as_planned(settings.one_request(requests), variables.get("gpufleet"))

    def _answers(self, state: State, variables: Mapping[str, Any], name: str) -> dict[str, Values]:
        heard = {}
        for host in variables["ansible_play_hosts"]:
            for result in variables["hostvars"][host].get(name, {}).get("results", ()):
                heard[result["item"]] = result
        return {member: heard.get(member, {}) for member in state.members}

    def _visits(self, state: State, carriers: list[str]) -> dict[str, list[str]]:
        """--limit keeps Ansible from other hosts, so the selected ones share the delegated calls."""
        visits = {host: [host] if host in state.members else [] for host in carriers}
        others = [name for name in state.members if name not in visits]
        for position, name in enumerate(others):
            visits[carriers[position % len(carriers)]].append(name)
        return visits

    def _finish(self, state: State, asked: settings.Settings | None, directory: str) -> Values:
        built = {**outcome.build(state, asked), "check_mode": bool(self._task.check_mode)}
        path = report.write(built, directory)
        terminal.show(report_text.render(built, path))
        return {"finished": True, "summary": {**report.summary(built), "rollout": built["rollout"]}}

    def decide(self, arguments: Values, variables: Mapping[str, Any]) -> Values:
        state = State.load(arguments["state"]) if arguments["state"] else State({}, "auto", time.time())
        try:
            asked = settings.parse(arguments["settings"])
            if not arguments["state"]:
                report.write(report.unfinished(_PLAYBOOK, []), arguments["directory"])
                self._start(state, variables, asked.action, arguments["settings"])
        except FleetError as error:
            state.problems, state.step = [str(error)], "refused"
            return self._finish(state, None, arguments["directory"])
        run = Run(state, asked, check_mode=bool(self._task.check_mode))
        if arguments["state"]:
            run.advance(self._answers(state, variables, arguments["answers"]), time.time())
        if state.passes and state.progress != (line := outcome.progress(state)):
            terminal.show(f"{time.strftime('%H:%M:%S')} {outcome.news(line, state.progress)}")
            state.progress, state.quiet_passes = line, min(state.quiet_passes, 1)
        if run.has_ended:
            return self._finish(state, asked, arguments["directory"])
        time.sleep(run.pause)
        return {
            "finished": False,
            "state": state.dump(),
            "orders": run.orders(),
            "prefixes": {name: member.inventory["prefix"] for name, member in state.members.items()},
            "visits": self._visits(state, list(variables["ansible_play_hosts"])),
            "speed_tolerance": asked.speed_tolerance,
        }
