from __future__ import annotations

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: Output whose size does not grow with hosts times tasks
version_added: 0.1.0
author: The gpufleet maintainers
description:
  - Prints each task's name once, and the first changes and failures of each. The playbooks print their own summary.
  - AWX shows no more than 1 MiB of a job's output, which a day's rollout on 200 nodes would otherwise pass many times.
# ansible-runner cannot wrap a callback that has no options.
options:
  hosts_shown:
    description: How many changes or failures of one task are printed.
    type: int
    default: 5
    env:
      - name: GPUFLEET_BRIEF_HOSTS_SHOWN
"""

from collections import Counter
from typing import Any

from ansible.plugins.callback import CallbackBase

from ..plugin_utils import terminal
from ..plugin_utils.report_view import printable

_CHARACTERS_SHOWN = 2000
# Ansible colours each line by itself.
_COLOR_CODES = len("\033[0;31m\033[0m")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "gpufleet.cluster.brief"

    def __init__(self) -> None:
        super().__init__()
        self._tasks: set[str] = set()
        self._counts: Counter[tuple[str, str]] = Counter()

    def _show(self, result: Any, word: str, color: str, text: object = "") -> None:
        self._handle_warnings(result.result)
        key, most = (result.task.get_name(), word), self.get_option("hosts_shown")
        self._counts[key] += 1
        if self._counts[key] <= most:
            said = printable(text)[:_CHARACTERS_SHOWN].replace("\n", "\n    ")
            for piece in terminal.pieces(f"{word}: [{result.host.get_name()}] {said}".rstrip(), per_line=_COLOR_CODES):
                self._display.display(piece, color=color)
        elif self._counts[key] == most + 1:
            self._display.display(f"{word}: and more, which are not shown", color=color)

    def _failure(self, result: Any, word: str) -> None:
        parts = [result.result, *(each for each in result.result.get("results", ()) if each.get("failed"))]
        texts = (str(part.get(name) or "") for part in parts for name in ("msg", "stderr", "censored"))
        self._show(result, word, "red", "\n".join(dict.fromkeys(filter(None, texts))))

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._display.display(f"\nPLAY [{play.get_name()}]")

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        if (name := task.get_name()) not in self._tasks:
            self._tasks.add(name)
            self._display.display(f"TASK [{name}]")

    def v2_playbook_on_no_hosts_matched(self) -> None:
        self._display.display("no hosts matched")

    def v2_runner_on_ok(self, result: Any) -> None:
        if result.task.action.rpartition(".")[2] == "debug":
            self._show(result, "ok", "green", result.result.get("msg", result.result))
        elif result.is_changed():
            self._show(result, "changed", "yellow")
        else:
            self._handle_warnings(result.result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._failure(result, "failed, and ignored" if ignore_errors else "failed")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._failure(result, "unreachable")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        words = {"changed": stats.changed, "failed": stats.failures, "unreachable": stats.dark}
        counts = (f"{word}={sum(map(bool, hosts.values()))}" for word, hosts in words.items())
        self._display.display(f"\nPLAY RECAP hosts={len(stats.processed)} {' '.join(counts)}")
