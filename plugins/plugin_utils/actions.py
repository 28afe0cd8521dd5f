"""Base classes of the action plugins."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ..module_utils.errors import FleetError, without_logins

Values = dict[str, Any]


class ControllerAction(ActionBase):
    """A decision that is made without touching a node."""

    OPTIONS: ClassVar[Values] = {}
    _requires_connection = False

    def decide(self, arguments: Values, variables: Mapping[str, Any]) -> Values:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: Values | None = None) -> Values:
        super().run(tmp, task_vars)
        _, arguments = self.validate_argument_spec(self.OPTIONS)
        try:
            return {"changed": False, **self.decide(arguments, task_vars or {})}
        except FleetError as error:
            return {"failed": True, "msg": str(error), "check": "input"}


class NodeAction(ActionBase):
    """Runs a module, and turns a lost connection into a failure that `rescue` can report or tolerate."""

    def call(self, arguments: Values, variables: Values) -> Values:
        result = dict(self._execute_module(module_args=arguments, task_vars=variables))
        # -vvv and AWX's events show a module's arguments, and the URL of a proxy or an index may hold a login.
        if "invocation" in result:
            result["invocation"] = json.loads(without_logins(json.dumps(result["invocation"])))
        return result

    def send(self, file: Path) -> str:
        """Returns its path on the node, where it stays until the task ends."""
        shell = self._connection._shell
        remote = shell.join_path(shell.tmpdir or self._make_tmp_path(), file.name)
        self._transfer_file(str(file), remote)
        self._fixup_perms2((shell.tmpdir, remote), execute=False)
        return str(remote)

    def run(self, tmp: None = None, task_vars: Values | None = None) -> Values:
        super().run(tmp, task_vars)
        variables = task_vars or {}
        host = self._task.delegate_to or variables["inventory_hostname"]
        try:
            result = self.call(dict(self._task.args), variables)
            self._remove_tmp_path(self._connection._shell.tmpdir)
        except AnsibleConnectionFailure as error:
            message = (
                f"{host} is unreachable: {str(error).strip()}\nCheck its address, user and key in the inventory. "
                "To go on without some workers, set gpufleet_max_missing_workers."
            )
            return {"failed": True, "msg": message, "check": "connection", "missing": True}
        except FleetError as error:
            return {"failed": True, "msg": str(error), "check": "input"}
        if result.get("failed") and result.get("rc") == 127:
            result["msg"] = (
                f"{host} has no working Python: {result['msg']} Set ansible_python_interpreter, or install one: "
                f"ansible {host} -b -m raw -a 'apt-get update && apt-get install -y python3'"
            )
        elif result.get("failed") and result.get("module_stderr"):
            result["msg"] = f"{result['msg']}\n{result['module_stderr'].strip()[-500:]}"
        return result
