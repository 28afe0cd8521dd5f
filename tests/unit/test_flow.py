"""Parts of playbooks/flow that need no node."""

import json

from tests.lab import CHECKOUT
from tests.lab.playbooks import run_playbook


def test_a_failed_step_for_all_hosts_is_kept_as_a_failure_of_each(tmp_path):
    (tmp_path / "step.yml").write_text(json.dumps([{"fail": {"msg": "the cause"}, "run_once": True}]))
    step = {
        "block": [{"include_tasks": "step.yml"}],
        "rescue": [{"import_tasks": str(CHECKOUT / "playbooks/flow/failure.yml")}],
    }
    show = {"debug": {"msg": "{{ inventory_hostname }} {{ entry.status }} {{ entry.message }}"}}
    tasks = [step, {**show, "vars": {"entry": "{{ _gpufleet_failure.checks[0] }}"}}]
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    (tmp_path / "hosts.ini").write_text("first\nsecond\n")
    run = run_playbook(tmp_path / "hosts.ini", tmp_path / "play.yml")
    assert run.rc == 0
    assert "first fail the cause" in run.output
    assert "second fail a step for all hosts" in run.output
