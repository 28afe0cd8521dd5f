"""Sends a wheelhouse that only the controller has, and brings logs back."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import quote

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils.checks import check
from ..module_utils.errors import FleetError
from ..module_utils.ray.sources import wheelhouse_folder
from ..plugin_utils import packing
from ..plugin_utils.actions import Values
from ..plugin_utils.spark.action import SparkHostAction


class ActionModule(SparkHostAction):
    def _with_wheels(self, arguments: Values, variables: Values) -> Values:
        folder = wheelhouse_folder(arguments["wheelhouse"])
        if not folder.is_dir():
            raise FleetError(
                f"gpufleet_wheelhouse {folder} is a folder neither here nor on the controller. Correct it."
            )
        if self._task.check_mode:
            return super().visit(arguments, variables)
        with packing.zipped({path.name: path for path in folder.iterdir() if path.is_file()}) as archive:
            return super().visit({**arguments, "wheelhouse": self.send(archive)}, variables)

    def _logs(self, arguments: Values, variables: Values) -> Values:
        shell, name = self._connection._shell, quote(variables["inventory_hostname"], safe="")
        remote = shell.join_path(shell.tmpdir or self._make_tmp_path(), "logs.tar.gz")
        local = Path(arguments["archive"], f"{name}.tar.gz").absolute()
        result = super().visit({**arguments, "archive": remote}, variables)
        is_new = not local.exists()
        # A host may have cleared Ray's logs since they were collected.
        if not result.get("packed") or not (is_new or result["folder"]):
            return result
        try:
            local.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._connection.fetch_file(remote, str(local))
        except AnsibleConnectionFailure:
            raise
        except (OSError, AnsibleError) as error:
            raise FleetError(f"The logs could not be copied to {local}: {error}. Run with spark_action stop.") from None
        checks = [*result["checks"], *[check("ray_logs", "pass", f"collected in {local}")] * bool(result["folder"])]
        return {**result, "changed": is_new, "archive": str(local), "checks": checks}

    def visit(self, arguments: Values, variables: Values) -> Values:
        if arguments["step"] == "logs":
            return self._logs(arguments, variables)
        if arguments.get("upload"):
            return self._with_wheels(arguments, variables)
        return super().visit(arguments, variables)
