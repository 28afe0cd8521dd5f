import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.files import dump_state
from ansible_collections.gpufleet.cluster.plugins.module_utils.spark import driver, executors, host, lifecycle, proof
from ansible_collections.gpufleet.cluster.plugins.module_utils.spark.places import Places
from ansible_collections.gpufleet.cluster.plugins.module_utils.spark.request import Request
from ansible_collections.gpufleet.cluster.plugins.module_utils.spark.sizing import Size


def discover(folder, smi, **variables):
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{smi}\n")
    (folder / "nvidia-smi").chmod(0o755)
    environment = {"PATH": f"{folder}:/usr/bin:/bin", **variables}
    command = ["sh", "-c", host.DISCOVERY_SCRIPT]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("variables", "addresses"),
    [({}, ["0", "1", "2"]), ({"CUDA_VISIBLE_DEVICES": "2,1"}, ["0", "1"]), ({"CUDA_VISIBLE_DEVICES": ""}, [])],
)
def test_the_discovery_script_lists_what_ray_can_look_up(tmp_path, variables, addresses):
    assert json.loads(discover(tmp_path, "seq 0 2", **variables).stdout) == {"name": "gpu", "addresses": addresses}


def test_a_broken_driver_is_not_a_host_without_gpus(tmp_path):
    done = discover(tmp_path, "echo Driver/library version mismatch; exit 18")
    assert (done.returncode, done.stdout) == (1, "")
    assert "version mismatch" in done.stderr


def test_a_folder_is_open_by_owner_group_or_others(tmp_path):
    tmp_path.chmod(0o750)
    member, stranger = (executors.User(54321, frozenset(groups)) for groups in ([tmp_path.stat().st_gid], []))
    assert member.may(executors.ENTER, tmp_path)
    assert not member.may(executors.WRITE, tmp_path)
    assert not stranger.may(executors.ENTER, tmp_path)
    assert (tmp_path / "new").is_relative_to(stranger.barrier(tmp_path / "new"))
    assert executors.User(0, frozenset()).barrier(tmp_path) is None


@pytest.fixture
def places(tmp_path):
    found = Places("user", str(tmp_path))
    found.live.mkdir(parents=True)
    return found


@pytest.mark.parametrize(
    ("mode", "below", "refused"),
    [
        (0o777, "", []),
        (0o755, "", ["spark_ray_temp_dir", "spark_ray_log_dir"]),
        (0o755, "new", ["spark_ray_temp_dir"]),
        (0o700, "new", ["spark_ray_temp_dir", "spark_ray_log_dir"]),
    ],
)
def test_folders_that_the_driver_cannot_use_are_refused(places, mode, below, refused):
    # pytest's own folders are private.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(mode)
        request = Request("2.61.0", log_dir=f"{folder}/{below}", temp_dir=f"{folder}/{below}")
        problems = driver.folder_problems(places, request, executors.User(54321, frozenset()))
        assert [problem.split()[0] for problem in problems] == refused


def test_a_process_that_has_the_drivers_old_id_is_not_the_driver(places):
    record = {"id": "1234", "pid": os.getpid(), "birth": "another boot 1", "fingerprints": {"token": "abc"}}
    places.record.write_text(dump_state(record))
    places.status.write_text(dump_state({"phase": "running"}))
    places.ray.token.write_text("secret-token")
    places.driver_log.write_text("it said secret-token")
    result = driver.status(places)
    assert (result["run"]["phase"], result["checks"][0]["status"]) == ("failed", "fail")
    assert "it said (hidden)" in result["checks"][0]["message"]
    assert "fingerprints" not in result["run"]
    assert driver.stop(places)["run"]["phase"] == "stopped"


def test_check_mode_lists_both_halves_of_a_restart_and_of_a_short_run(places):
    def actions(step):
        return [driver.rehearse(places, step, follows)["actions"] for follows in (False, True)]

    assert actions("stop") == [[], ["stop Ray"]]
    places.record.write_text(dump_state({"id": "run", "pid": os.getpid(), "birth": lifecycle.birth(os.getpid())}))
    assert actions("start") == [[], ["start Ray"]]


def test_a_driver_lives_while_an_exec_hides_its_environment_and_not_as_a_zombie(places):
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={}) as process:
        places.record.write_text(dump_state({"id": "run", "pid": process.pid, "birth": lifecycle.birth(process.pid)}))
        assert lifecycle.look(places)["phase"] == "starting"
        process.stdin.close()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert lifecycle.look(places)["phase"] == "failed"


def test_state_of_a_newer_release_is_refused(places):
    places.record.write_text('{"format": 2}')
    with pytest.raises(FleetError, match="format 2"):
        lifecycle.look(places)


def test_too_few_or_wrong_workers_fail():
    nodes = [{"is_head": True}, {"is_head": False, "cpus": 4, "gpus": 8}]
    assert [proof.count(nodes, fewest)["status"] for fewest in (1, 2)] == ["pass", "fail"]
    assert [proof.shape(nodes[1], Size(1, 1, 4, gpus))["status"] for gpus in (8, 1)] == ["pass", "fail"]


def test_two_workers_of_one_host_must_not_share_a_gpu():
    nodes = [{"id": name, "address": name[0]} for name in ("a1", "a2", "b1")]
    seen = {node["id"]: {"gpu_1": {"gpus": [{"uuid": "GPU-0"}]}} for node in nodes}
    assert list(proof.shared_gpus(nodes, seen)) == [("a2", "GPU-0")]
