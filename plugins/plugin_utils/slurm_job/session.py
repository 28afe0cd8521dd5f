"""One run of the playbook: attach to the name's job or queue a new one, and follow it."""

from __future__ import annotations

import json
import shlex
import time
from collections.abc import Callable, Sequence
from typing import Any

from ansible.utils.display import Display

from ...module_utils.errors import FleetError
from ...module_utils.ray.layout import digest
from .. import packing
from ..report_view import printable
from . import verdict
from .description import PREFIX, Description
from .login_node import LoginNode
from .outcome import Outcome
from .verdict import Seen

# Slurm is asked once after each pause. The pauses grow, and start afresh when the job makes news.
_FIRST_PAUSE, _LONGEST_PAUSE = 5.0, 120.0
_LOST_CALLS = 6


class Session:
    def __init__(self, wanted: Description, login: LoginNode, ssh: Sequence[str], outcome: Outcome) -> None:
        self._wanted, self._login, self._ssh, self._outcome = wanted, login, ssh, outcome
        self._name = json.dumps(wanted.job.name)

    def _upload(self, files: packing.Files, path: str) -> None:
        with packing.zipped(files) as archive:
            self._login.send(archive, path)

    def _prepare(self) -> dict[str, Any]:
        wanted = self._wanted
        listing = [(name, path.stat().st_size, path.stat().st_mtime) for name, path in sorted(wanted.wheels.items())]
        prepared = self._login.call(
            "prepare",
            job=wanted.job.values(),
            scratch=wanted.scratch,
            account_suffix=wanted.account_suffix,
            check_modules=wanted.check_modules,
            wheels_digest=digest(json.dumps(listing), 16) if listing else "",
        )
        self._outcome.checks += prepared["checks"]
        if prepared.get("wheels") and self._outcome.needed(f"send the wheelhouse to {prepared['wheels']}"):
            self._upload(wanted.wheels, prepared["wheels"])
        if wanted.files and self._outcome.needed(f"send {PREFIX}files"):
            self._upload(wanted.files, prepared["files"])
        return prepared

    def _attach(self, seen: Seen) -> Seen:
        if seen["fingerprint"] != self._wanted.job.fingerprint:
            raise FleetError(
                f"The job {self._name} is {seen['state']} as {seen['id']}, with another description or other files. "
                f"Give this one its own {PREFIX}name, or set {PREFIX}action to wait or cancel for that one."
            )
        again = f". To run it again, set {PREFIX}action to rerun" if seen["has_ended"] else ""
        message = f"job {seen['id']} has this description, so nothing was queued{again}"
        if seen["has_ended"] and self._wanted.job.directory:
            self._outcome.note("attach", "warn", f"{message}. Changes in {PREFIX}directory are not noticed")
        else:
            self._outcome.note("attach", "pass", message)
        return seen

    def _start(self) -> Seen | None:
        last = self._login.call("look")["job"]
        if last and not last["has_ended"] and last["cancelled"]:
            last = self._follow(last, lambda seen: bool(seen["has_ended"]))
        if last and not last["has_ended"]:
            return self._attach(last)
        is_same = last and last["fingerprint"] == self._wanted.job.fingerprint
        if is_same and self._wanted.action == "run" and not verdict.is_spent(last):
            return self._attach(last)
        prepared = self._prepare()
        action = f"queue {self._name} with {shlex.join(prepared['options'])}"
        if self._outcome.check_mode:
            self._outcome.needed(action)
            return None
        fingerprint, after = self._wanted.job.fingerprint, last and last["run"]
        reply = self._login.call("submit", folder=prepared["folder"], fingerprint=fingerprint, after=after)
        if not reply["submitted"]:
            return self._attach(reply["job"])
        self._outcome.needed(action)
        self._outcome.checks += reply["checks"]
        return dict(reply["job"])

    def _follow(self, seen: Seen, is_enough: Callable[[Seen], bool]) -> Seen:
        deadline, pause, lost, told = time.monotonic() + self._wanted.wait_limit, _FIRST_PAUSE, 0, ""
        while not is_enough(seen):
            if (news := verdict.progress(seen)) != told:
                Display().display(printable(news))
                if verdict.is_ready(seen):
                    Display().display(Outcome.access(seen, self._ssh))
                told = news
            if (left := deadline - time.monotonic()) <= 0:
                self._outcome.note("wait", "fail", f"{PREFIX}wait_limit is over. The job goes on; run again to attach")
                break
            phase = seen["status"].get("phase")
            # The job's file has no more news after its last phase, and Slurm follows within moments.
            patience = min(pause, left) / (5 if phase == "ended" else 1)
            try:
                now = self._login.call("look", patience=patience, phase=phase)["job"]
            except FleetError as error:
                if (lost := lost + 1) == _LOST_CALLS:
                    raise FleetError(f"{error}\nJob {seen['id']} goes on. Run again to attach to it.") from None
                Display().display(printable(f"No answer, and trying again: {error}"))
                time.sleep(min(pause := min(pause * 2, _LONGEST_PAUSE), left))
                continue
            if not now or now["run"] != seen["run"]:
                raise FleetError(f"Another run has replaced job {seen['id']}. Its output is in {seen['output']}.")
            has_moved = now["status"].get("phase") != phase
            seen, lost, pause = now, 0, _FIRST_PAUSE if has_moved else min(pause * 1.5, _LONGEST_PAUSE)
        return seen

    def _find(self) -> Seen:
        reply = self._login.call("look")
        if not reply["job"]:
            known = f"These exist: {', '.join(reply['names'])}" if reply["names"] else "None has been queued from here"
            raise FleetError(
                f"{PREFIX}name is {self._name}, and gpufleet has no such job on {reply['cluster']}. {known}."
            )
        return dict(reply["job"])

    def _cancel(self) -> None:
        seen = self._find()
        if not seen["has_ended"] and self._outcome.needed(f"cancel job {seen['id']}"):
            self._login.call("cancel")
            seen = self._follow(self._find(), lambda now: bool(now["has_ended"]))
        self._outcome.take(
            {**seen, "status": {k: v for k, v in seen["status"].items() if k not in ("checks", "nodes")}}, self._ssh
        )
        self._outcome.note("job", "pass" if seen["has_ended"] else "skip", verdict.judge(seen)[1])

    def _shell(self) -> None:
        prepared = self._prepare()
        if self._outcome.needed("write the shell's script"):
            self._outcome.details = {"name": self._wanted.job.name, "commands": {"shell": prepared["shell"]}}

    def run(self) -> None:
        action = self._wanted.action
        if action in ("cancel", "shell"):
            return self._cancel() if action == "cancel" else self._shell()
        seen = self._start() if action in ("run", "rerun") else self._find()
        if seen:
            waits = action == "wait" or (action in ("run", "rerun") and self._wanted.wait)
            if waits and not self._outcome.check_mode:
                seen = self._follow(seen, verdict.is_settled)
            self._outcome.take(seen, self._ssh)
            self._outcome.note("job", *verdict.judge(seen))
        return None
