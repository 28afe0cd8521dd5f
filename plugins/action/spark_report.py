from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..plugin_utils import report, report_text, terminal
from ..plugin_utils.actions import ControllerAction, Values
from ..plugin_utils.spark import action, summary


class ActionModule(ControllerAction):
    OPTIONS: ClassVar[Values] = {"directory": {"type": "path", "default": "reports"}}

    def decide(self, arguments: Values, variables: Mapping[str, Any]) -> Values:
        built = summary.build(action.registered(variables), check_mode=bool(self._task.check_mode))
        path = report.write(built, arguments["directory"])
        terminal.show(report_text.with_verdict(summary.lines(built), built, path))
        return {"summary": {**report.summary(built), "spark": built["spark"]}}
