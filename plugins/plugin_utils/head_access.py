"""How a person reaches the head: as Ansible does."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable
from typing import Any

from .actions import NodeAction, Values


def ssh_options(settings: Iterable[str]) -> list[str]:
    """Ansible's own ssh options, such as a bastion, less those for sharing its connections."""
    return shlex.split(re.sub(r"(^|\s)(-C|-o\s*Control\w+=\S+)(?=\s|$)", " ", " ".join(settings)))


def ssh_command(connection: Any, address: str) -> list[str]:
    if connection.transport == "local":
        return []
    if connection.transport != "ssh":
        return ["ssh", address]
    option = connection.get_option
    user, host = option("remote_user"), option("host") or address
    return [
        "ssh",
        *(["-p", str(option("port"))] if option("port") not in (None, 22) else []),
        *(["-i", option("private_key_file")] if option("private_key_file") else []),
        *ssh_options(option(name) or "" for name in ("ssh_args", "ssh_common_args", "ssh_extra_args")),
        f"{user}@{host}" if user else host,
    ]


class HeadAction(NodeAction):
    """Adds `commands` to the `cluster` that its module returns."""

    def commands(self, cluster: Values, ssh: list[str], sudo: list[str]) -> dict[str, str]:
        """`ssh` is empty when the head is this machine."""
        raise NotImplementedError

    def _sudo_command(self, ssh: list[str]) -> list[str]:
        become = self._connection.become
        if not become or (ssh and ssh[-1].startswith("root@")):
            return []
        # Inside $(ssh ...) sudo has no terminal to ask on.
        return ["sudo", "-S"] if ssh and become.get_option("become_pass", playcontext=self._play_context) else ["sudo"]

    def call(self, arguments: Values, variables: Values) -> Values:
        result = super().call(arguments, variables)
        if "cluster" in result:
            ssh = ssh_command(self._connection, self._play_context.remote_addr)
            result["cluster"]["commands"] = self.commands(result["cluster"], ssh, self._sudo_command(ssh))
        return result
