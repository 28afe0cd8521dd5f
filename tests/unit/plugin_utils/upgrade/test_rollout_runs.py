"""Whole runs of a rollout, on a stand-in fleet."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.schedulers.interface import OPEN, OURS, THEIRS
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.upgrade import outcome, settings

from tests.standins.rollout_fleet import NEW, OLD, make_fleet


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    return make_fleet("abcd", tmp_path, monkeypatch)


def test_a_branch_is_frozen_to_what_every_node_is_offered(fleet):
    fleet["b"].newest = "580.196.11"
    assert fleet.run("580") == "done"
    assert (fleet.each("version"), fleet.each("closed_by")) == ([NEW] * 4, [OPEN] * 4)


def test_retry_keeps_to_the_rollouts_nodes_and_direction(fleet):
    fleet["b"].swap_ends = "rolled_back"
    assert fleet.run(NEW, limit="ab") == "failed"
    fleet["b"].swap_ends = "done"
    assert fleet.run(action="retry") == "done"
    assert fleet.each("version") == [NEW, NEW, OLD, OLD]

    fleet["b"].swap_ends = "rolled_back"
    assert fleet.run(action="rollback") == "failed"
    fleet["b"].swap_ends = "done"
    assert fleet.run(action="retry") == "done"
    assert fleet.each("version") == [OLD] * 4


def test_failures_up_to_the_limit_do_not_stop_the_others_but_fail_the_run(fleet):
    fleet["a"].swap_ends = "rolled_back"
    assert fleet.run(NEW, max_failures=1) == "failed"
    assert fleet.each("version") == [OLD, NEW, NEW, NEW]


def test_a_skipped_node_is_left_until_retry(fleet):
    fleet["d"].answers = False
    fleet.run(action="skip", limit="d")
    assert fleet.run(NEW) == "done"
    fleet["d"].answers = True
    assert fleet.run(NEW) == "done"
    assert fleet.each("version") == [NEW, NEW, NEW, OLD]
    fleet.run(action="retry", limit="d")
    assert (fleet.run(NEW), fleet["d"].version) == ("done", NEW)


def test_a_stranded_node_that_is_skipped_is_not_closed_again(fleet):
    fleet["a"].swap_ends = "stranded"
    assert fleet.run(NEW) == "failed"
    fleet.run(action="skip", limit="a")
    fleet["a"].closed_by = OPEN
    assert (fleet.run(NEW), fleet["a"].closed_by) == ("done", OPEN)


def test_skip_down_passes_over_some_nodes_but_not_over_all(fleet):
    for node in fleet.values():
        node.answers = False
    assert fleet.run(NEW, skip_down=True) == "refused"
    fleet["a"].answers = True
    assert fleet.run(NEW) == "failed"
    assert (fleet.run(NEW, skip_down=True), fleet.each("version")) == ("done", [NEW, OLD, OLD, OLD])


@pytest.mark.parametrize("action", ["upgrade", "status"])
def test_a_changed_node_that_has_lost_its_driver_fails(fleet, action):
    fleet.run(NEW)
    fleet["b"].version = ""
    assert fleet.run(NEW, action=action) == "failed"
    assert "now has no driver loaded" in fleet.says("b")


def test_gpus_that_the_inventory_promises_and_the_bus_lacks_count_as_down(fleet):
    fleet["b"].gpus = 0
    assert (fleet.run(NEW), fleet.each("version")) == ("failed", [OLD] * 4)
    assert fleet.says("b") == "its GPUs are not on its PCI bus"


def test_work_that_outlives_a_kill_defers_its_node(fleet):
    fleet["b"].work = ("a pod",)
    assert fleet.run(NEW, drain_timeout="10m", kill_work=True) == "in_progress"
    assert (fleet.each("version"), fleet["b"].closed_by) == ([NEW, OLD, NEW, NEW], OPEN)


def test_a_stray_process_times_out_on_a_node_whose_ray_is_stopped(fleet):
    vars(fleet["b"]).update(name="ray", closed_by=THEIRS, strays=["process train"])
    assert fleet.run(NEW, drain_timeout="10m", max_closed=2) == "in_progress"
    assert "In the way: process train" in fleet.says("b")


def test_a_partial_version_is_never_frozen(fleet):
    fleet["a"].answers = False
    assert fleet.run("580.178", limit="a") == "refused"
    fleet["a"].answers = True
    assert (fleet.run("580.178"), fleet.report["rollout"]["target"]) == ("done", NEW)


@pytest.mark.parametrize("newest", [NEW, "580.196.11"])
def test_cancel_ends_a_rollout_with_its_failures(fleet, newest):
    fleet["a"].swap_ends = "rolled_back"
    assert fleet.run("580") == "failed"
    assert [fleet.run(action=action) for action in ("cancel", "status", "resume")] == ["cancelled"] * 2 + ["refused"]
    for node in fleet.values():
        node.newest, node.swap_ends = newest, "done"
    assert (fleet.run("580"), fleet.each("version")) == ("done", [newest] * 4)


@pytest.mark.parametrize(("action", "ending"), [("pause", "paused"), ("cancel", "cancelled")])
def test_pause_and_cancel_reopen_every_node_or_refuse(fleet, action, ending):
    for node in fleet.values():
        node.work = ("a job",)
    assert (fleet.run(NEW, time_budget="10m"), fleet["a"].closed_by) == ("in_progress", OURS)
    assert fleet.run(action=action, limit="d") == "refused"
    assert (fleet.run(action=action), fleet.each("closed_by")) == (ending, [OPEN] * 4)


def test_canary_changes_one_node_and_nothing_but_resume_takes_the_rest(fleet):
    assert fleet.run("580", action="canary") == "paused"
    assert (fleet.each("version"), fleet.each("closed_by")) == ([NEW, OLD, OLD, OLD], [OPEN] * 4)
    assert fleet.report["status"] == "warn"
    for node in fleet.values():
        node.newest = "580.196.11"
    assert [fleet.run(action="continue"), fleet.run(NEW), fleet.run("580", action="canary")] == ["paused"] * 3
    assert fleet.each("version") == [NEW, OLD, OLD, OLD]
    assert (fleet.run(action="resume"), fleet.each("version")) == ("done", [NEW] * 4)


def test_a_run_that_takes_over_from_canary_stops_after_the_canary_too(fleet):
    assert fleet.run(NEW, action="canary", time_budget="1s") == "failed"
    assert "before its canaries" in fleet.report["checks"][0]["message"]
    assert (fleet.run(action="continue"), fleet.each("version")) == ("paused", [NEW, OLD, OLD, OLD])


def test_a_canary_that_is_the_whole_fleet_leaves_nothing_to_resume(fleet):
    assert fleet.run(NEW, limit="a", action="canary") == "done"
    assert (fleet.run(action="resume"), fleet.each("version")) == ("done", [NEW, OLD, OLD, OLD])


def test_canary_fails_if_no_node_was_proven(fleet):
    for node in fleet.values():
        node.work = ("job 7",)
    fleet.run(NEW, action="canary", drain_timeout="2m")
    assert (fleet.report["status"], fleet.each("version")) == ("fail", [OLD] * 4)
    assert "No canary has been proven for a, b, c" in fleet.report["checks"][0]["message"]
    fleet["c"].work = ()
    assert (fleet.run(NEW, action="canary"), fleet.each("version")) == ("paused", [OLD, OLD, NEW, OLD])
    assert fleet.report["status"] == "warn"


def test_continue_drives_an_open_rollout_and_passes_without_one(fleet):
    assert (fleet.run(action="continue"), fleet.report["status"]) == ("none", "pass")
    assert fleet.run(NEW, time_budget="1s") == "in_progress"
    assert (fleet.run(action="continue"), fleet.each("version")) == ("done", [NEW] * 4)
    assert fleet.run(action="rollback", time_budget="1s") == "in_progress"
    assert (fleet.run(action="continue"), fleet.each("version")) == ("done", [OLD] * 4)


@pytest.mark.parametrize(
    ("request_", "state", "meant"),
    [("580", "planned", NEW), ("590", "planned", "590"), ("auto", "planned", "auto"), ("580", "done", "580")],
)
def test_a_branch_means_what_the_job_before_has_planned(request_, state, meant):
    assert settings.as_planned(request_, {"rollout": {"state": state, "target": NEW}}) == meant
    assert settings.as_planned(request_, None) == request_


def test_progress_repeats_no_node():
    assert (
        outcome.news("2 staged\n  a: draining\n  b: swapping", "3 staged\n  a: draining") == "2 staged\n  b: swapping"
    )
