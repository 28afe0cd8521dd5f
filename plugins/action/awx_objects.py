from __future__ import annotations

import json
import os
from pathlib import Path

from ..module_utils.errors import FleetError
from ..module_utils.files import read_text, write_atomically
from ..plugin_utils import outcome
from ..plugin_utils.actions import Values
from ..plugin_utils.awx import api, document, settings
from ..plugin_utils.awx.loading import Loader
from ..plugin_utils.reporting_action import ReportingAction


class Outcome(outcome.Outcome):
    SUBJECT = "awx"


def _write(path: Path, text: str, outcome: Outcome) -> None:
    if read_text(path) != text and outcome.needed(f"write {path}"):
        try:
            write_atomically(path, text.encode(), 0o644)
        except OSError as error:
            raise FleetError(f"{path} cannot be written: {error.strerror}. Change awx_import_file.") from None
    outcome.note("awx", "skip", f"No server was called. Load the file with: awx import < {path}")


class ActionModule(ReportingAction[Outcome]):
    PREFIXES = (settings.PREFIX,)

    def new_outcome(self, check_mode: bool) -> Outcome:
        return Outcome(check_mode)

    def playbook(self, arguments: Values) -> str:
        return "awx"

    def work(self, arguments: Values, values: Values, outcome: Outcome) -> None:
        wanted = settings.parse(values, os.environ)
        objects = document.build(wanted)
        if wanted.server is None:
            _write(Path(wanted.import_file).expanduser().absolute(), json.dumps(objects, indent=1) + "\n", outcome)
            if wanted.inventory not in (ours := document.inventories()):
                outcome.note(
                    "inventory",
                    "warn",
                    f"awx_inventory is {wanted.inventory!r}, which is none of {', '.join(ours)}. Unless AWX has an "
                    "inventory of exactly that name, awx import leaves the templates with none, and does not say so.",
                )
            return
        outcome.details["url"] = wanted.server.url
        Loader(api.Api(wanted.server), outcome, wanted.timeout).load(objects)
        outcome.note("awx", "skip" if outcome.check_mode else "pass", f"The templates are in {wanted.server.url}")
        if "machine" not in wanted.credentials:
            outcome.note("credentials", "warn", "No job can log in to a node until awx_credentials names a machine.")
