from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.errors import FleetError
from ..plugin_utils.actions import Values
from ..plugin_utils.head_access import ssh_command
from ..plugin_utils.reporting_action import ReportingAction
from ..plugin_utils.slurm_job import description
from ..plugin_utils.slurm_job.login_node import LoginNode
from ..plugin_utils.slurm_job.outcome import Outcome
from ..plugin_utils.slurm_job.session import Session


class ActionModule(ReportingAction[Outcome]):
    PREFIXES = (description.PREFIX, "gpufleet_wheelhouse", "gpufleet_pip_", "gpufleet_prefix", "gpufleet_catalog")
    _requires_connection = True

    def new_outcome(self, check_mode: bool) -> Outcome:
        return Outcome(check_mode)

    def playbook(self, arguments: Values) -> str:
        return "slurm_job"

    def read(self, variables: Mapping[str, Any]) -> Values:
        hosts = variables["ansible_play_hosts_all"]
        values = super().read(variables)
        if len(hosts) > 1 and not values.get("slurm_job_login"):
            raise FleetError(
                f"The play has {len(hosts)} hosts, and a job is queued on one login node. Set slurm_job_login, put "
                "that host alone in the group login, or choose it with --limit."
            )
        self._host = self._task.delegate_to or variables["inventory_hostname"]
        return values

    def _execute(self, command: str, script: bytes) -> Values:
        try:
            return dict(self._low_level_execute_command(command, sudoable=False, in_data=script))
        except AnsibleConnectionFailure as error:
            raise FleetError(f"{self._host} is unreachable: {str(error).strip()}\nCheck that ssh reaches it.") from None

    def work(self, arguments: Values, values: Values, outcome: Outcome) -> None:
        wanted = description.parse(values)
        common = {
            "name": wanted.job.name,
            "prefix": wanted.prefix,
            "log_lines": wanted.log_lines,
            "check_mode": outcome.check_mode,
        }
        login = LoginNode(self._host, self._execute, wanted.job.software.modules, common)
        Session(wanted, login, ssh_command(self._connection, self._host), outcome).run()
