"""What a run on the controller has found and done, and the report that says so."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from ..module_utils.checks import Status, check
from ..module_utils.errors import raise_any
from . import report, report_text
from .report_view import printable


class Outcome:
    # The report's field that holds `details`.
    SUBJECT: ClassVar[str]

    def __init__(self, check_mode: bool) -> None:
        self.check_mode = check_mode
        self.actions: list[str] = []
        self.checks: list[dict[str, str]] = []
        self.nodes: dict[str, Any] = {}
        self.cluster: dict[str, Any] = {}
        self.details: dict[str, Any] = {}

    def needed(self, action: str) -> bool:
        """Note a change, and say whether to carry it out."""
        self.actions.append(action)
        return not self.check_mode

    def note(self, name: str, status: Status, message: str) -> None:
        self.checks.append(check(name, status, message))

    def require(self, checks: Iterable[dict[str, str]]) -> None:
        """Go on only if none has failed."""
        found = list(checks)
        self.checks += [entry for entry in found if entry["status"] != "fail"]
        raise_any(entry["message"] for entry in found if entry["status"] == "fail")

    def report(self, playbook: str) -> dict[str, Any]:
        built = report.frame(playbook, self.nodes, self.checks, self.cluster)
        return {**built, "check_mode": self.check_mode, "actions": self.actions, self.SUBJECT: self.details}

    def lines(self, built: Mapping[str, Any]) -> Iterator[str]:
        yield from (f"{'WOULD' if self.check_mode else 'STEP ':5} {printable(action)}" for action in built["actions"])
        yield from report_text.check_lines(built)
