"""A job in the report and on the terminal."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import outcome, ray_access, report, report_text
from ..report_view import printable
from . import verdict

_SHELL_TITLES = {"shell": "A shell in a new allocation", "shell_in_job": "A shell in this job"}


def _cluster(seen: verdict.Seen, ssh: Sequence[str]) -> dict[str, Any]:
    cluster = seen["status"]["cluster"]
    if not ssh:
        # On the login node there is no tunnel, and the job's environment may be for another CPU.
        cluster = {**cluster, "dashboard_url": f"http://{cluster['dashboard_address']}"}
    commands = ray_access.commands(cluster, ssh, [])
    return {**cluster, "commands": commands}


class Outcome(outcome.Outcome):
    SUBJECT = "job"

    def __init__(self, check_mode: bool) -> None:
        super().__init__(check_mode)
        self._tail = ""

    @staticmethod
    def access(seen: verdict.Seen, ssh: Sequence[str]) -> str:
        """How to reach a cluster that is ready."""
        built = {"nodes": seen["status"]["nodes"], "cluster": _cluster(seen, ssh)}
        return printable("\n".join(report_text.cluster_lines(built)))

    def take(self, seen: verdict.Seen, ssh: Sequence[str]) -> None:
        """Everything but the verdict on the job itself."""
        status = seen["status"]
        self.checks += status.get("checks", ())
        for name, node in status.get("nodes", {}).items():
            self.nodes[name] = {"status": report.status_of(node["checks"]), "plan": [], "stack": None, **node}
        if verdict.is_ready(seen):
            self.cluster = _cluster(seen, ssh)
        elif "cluster" in status:
            self.cluster = {"runtime": "ray"}
        self._tail = seen["tail"]
        self.details = {
            **{key: seen[key] for key in ("name", "id", "state", "output", "log", "commands")},
            "phase": status.get("phase"),
            "reason": seen["reason"] or None,
            "estimated_start": seen["start"] or None if seen["state"] == "PENDING" else None,
            "exit_code": status.get("exit_code"),
            "environment": status.get("environment"),
        }
        if seen["is_purged"]:
            self.note("output", "warn", f"{seen['output']} has been purged")

    def lines(self, built: Mapping[str, Any]) -> Iterator[str]:
        if self._tail:
            yield f"The end of {printable(self.details['log'])}:"
            yield from (f"  | {line}" for line in printable(self._tail).splitlines())
            yield ""
        if self.nodes:
            yield from (*report_text.node_lines(built), "")
        yield from super().lines(built)
        yield from report_text.cluster_lines(built)
        if self.details.get("output"):
            yield f"Output: {printable(shlex.quote(self.details['output']))}"
        for key, line in self.details.get("commands", {}).items():
            yield from (f"{_SHELL_TITLES[key]}, from the login node:", f"  {printable(line)}")
