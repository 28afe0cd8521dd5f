"""The base of the actions that are a whole playbook on the controller."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, TypeVar

from ansible.utils.display import Display

from ..module_utils.errors import FleetError, raise_any
from . import report, report_text, terminal
from . import variables as names
from .actions import ControllerAction, Values
from .inventory.options import unknown
from .outcome import Outcome

T = TypeVar("T", bound=Outcome)
# One prefix, or several that count as one.
Prefix = str | tuple[str, ...]


def given_values(variables: Mapping[str, Any], template: Callable[[Any], Any], *prefixes: Prefix) -> Values:
    """Our variables with these prefixes. A slip in the first one's could cost money or data, so it is refused."""
    known = names.known_names()
    given = (name for name in variables if name.startswith(prefixes[0]) and not names.is_from_awx(name, variables))
    strangers = [name for name in given if name not in known]
    raise_any(
        [
            *(unknown(name, [ours for ours in known if ours.startswith(prefixes[0])]) for name in strangers),
            *names.problems(variables, lambda name: template(variables[name]), known),
        ]
    )
    for warning in names.near_misses(variables, known):
        Display().warning(warning)
    return {name: template(variables[name]) for name in known & set(variables) if any(map(name.startswith, prefixes))}


class ReportingAction(ControllerAction, Generic[T]):
    """Reads its role's variables, and reports whatever happens."""

    OPTIONS: ClassVar[Values] = {"directory": {"type": "path", "default": "reports"}}
    PREFIXES: ClassVar[tuple[Prefix, ...]]

    def new_outcome(self, check_mode: bool) -> T:
        raise NotImplementedError

    def playbook(self, arguments: Values) -> str:
        raise NotImplementedError

    def work(self, arguments: Values, values: Values, outcome: T) -> None:
        raise NotImplementedError

    def read(self, variables: Mapping[str, Any]) -> Values:
        return given_values(variables, self._templar.template, *self.PREFIXES)

    def decide(self, arguments: Values, variables: Mapping[str, Any]) -> Values:
        report.write(report.unfinished(self.playbook(arguments), []), arguments["directory"])
        outcome = self.new_outcome(bool(self._task.check_mode))
        try:
            self.work(arguments, self.read(variables), outcome)
        except FleetError as error:
            outcome.note("run", "fail", str(error))
        built = outcome.report(self.playbook(arguments))
        path = report.write(built, arguments["directory"])
        terminal.show(report_text.with_verdict(outcome.lines(built), built, path))
        summary = {**report.summary(built), outcome.SUBJECT: built[outcome.SUBJECT]}
        result = {"changed": bool(outcome.actions), "summary": summary}
        failures = [entry["message"] for entry in built["checks"] if entry["status"] == "fail"]
        failures += [f"{name} has failed." for name, node in built["nodes"].items() if node["status"] == "fail"]
        return {**result, "failed": True, "msg": "\n".join(failures)} if failures else result
