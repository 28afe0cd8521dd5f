import json
import random

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.ray import launch, ports, token
from ansible_collections.gpufleet.cluster.plugins.module_utils.ray.layout import Layout
from ansible_collections.gpufleet.cluster.plugins.module_utils.ray.releases import Release
from ansible_collections.gpufleet.cluster.plugins.module_utils.ray.settings import Settings, parse_environment


def settings(**given):
    return Settings.parse({"name": "n1", "is_head": True, "version": "2.61", **given})


def record(address="10.0.0.5", user_env=None, **given):
    software = {
        "python_version": "3.11.2",
        "managed_python": False,
        "executable": "/v/bin/python",
        "ray": "/v/bin/ray",
        "generation": "1",
    }
    place = launch.Placement(address, "10.0.0.5:6379", "/data/ray")
    return launch.build_record(
        settings(**given),
        place,
        Layout("system", ""),
        software=software,
        gpus=0,
        setup={},
        user_env=user_env or {},
        token_fingerprint="",
    )


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"version": "latest"}, "'latest' is not a release number"),
        ({"dashboard_host": "10.0.0.5"}, "or 0.0.0.0 for every interface"),
        ({"start_options": ["--memory 5 --num-gpus=2"]}, "Set ray_num_gpus"),
        ({"start_options": ["--system-config '{"]}, "Write it as in a shell"),
        ({"version": "2.9.3"}, "older than gpufleet supports"),
        ({"python_version": "3.9"}, "no wheel for ray_python_version '3.9'. Use one of: 3.11, "),
        ({"python_version": "3.1"}, "no wheel"),
        ({"pip_packages": ["--index-url=http://x"]}, "set gpufleet_pip_index_url"),
        ({"pip_packages": ["torch"], "docker_image": "ray"}, "Build them into the image"),
        ({"docker_run_options": ["-e 'open"]}, "No closing quotation"),
        ({"user": "root"}, "unprivileged"),
        ({"num_gpus": "0.5"}, "ray_num_gpus '0.5' is not a count"),
        ({"object_store_memory": "4GB"}, "not a usable size"),
        ({"log_backups": 0}, "too low"),
        ({"resources": {"GPU": 2}}, "Set ray_num_gpus"),
        ({"resources": {"disk": "lots"}}, "whole number"),
        ({"labels": {"cuda": 12.1}}, "Put it in quotes"),
        ({"labels": {"room": "a,b=c"}}, "which Ray refuses"),
        ({"ports": {"dashbord": 1}}, "Use one of: dashboard"),
        ({"ports": {"gcs": 80}}, "from 1024 to 65535"),
        ({"ports": {"gcs": 8265}}, "gcs and ray_ports.dashboard are both 8265"),
        ({"ports": {"metrics": 15000}}, "lies in the worker range"),
        ({"ports": {"worker_max": 30000}}, "which Ray Client uses"),
        ({"ports": {"worker_min": 20000}}, "not below worker_max"),
    ],
)
def test_bad_settings_are_named_with_their_fix(given, words):
    with pytest.raises(FleetError, match=words):
        settings(**given)


def test_accepted_ports_never_overlap():
    generator = random.Random(2)
    accepted = 0
    for _ in range(500):
        moved = {
            name: generator.choice([6379, 6701, 7000, 7001, 9000, 10002, 22000, 23500])
            for name in generator.sample(sorted(ports.DEFAULTS), 2)
        }
        try:
            chosen = ports.resolve(moved, Release("2.31.0"), is_head=True)
        except FleetError:
            continue
        accepted += 1
        used = [
            *ports.single_ports(chosen).values(),
            *range(chosen["worker_min"], chosen["worker_max"] + 1),
            *range(23000, 24000),
        ]
        assert len(used) == len(set(used))
    assert accepted > 20


@pytest.mark.parametrize(
    "given",
    [{"A B": "secret"}, {"RAY_AUTH_TOKEN": "secret"}, {"V": 12.1}, {"FLAG": True}, {"L": ["secret"]}, "A=secret"],
)
def test_bad_variables_are_refused_without_showing_their_value(given):
    with pytest.raises(FleetError, match="ray_env") as error:
        parse_environment(json.dumps(given))
    assert "secret" not in str(error.value)


def test_variables_may_arrive_as_json_text():
    assert parse_environment(json.dumps('{"A": "b", "N": 3}')) == {"A": "b", "N": "3"}


def test_a_weak_token_is_refused_without_showing_it():
    with pytest.raises(FleetError, match="too short") as error:
        token.validate("hunter2")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("version", ["2.31", "2.61"])
def test_every_port_reaches_ray(version):
    built = record(version=version)
    passed = {word.rpartition("=")[2] for word in built["command"]} | set(built["env"].values())
    assert set(map(str, built["ports"].values())) <= passed


def test_only_what_a_node_uses_restarts_it():
    def fingerprint(**given):
        return record(is_head=False, **given)["fingerprint"]

    assert (
        fingerprint(ports={"dashboard": 9000}, pip_packages=["torch"], docker_run_options=["-v /a:/a"]) == fingerprint()
    )
    assert fingerprint(labels={"a": "1", "b": "2"}) == fingerprint(labels={"b": 2, "a": 1})
    changed = [
        {"labels": {"a": "1"}},
        {"ports": {"metrics": 9000}},
        {"user_env": {"A": "1"}},
        {"user_env": {"A": "2"}},
        {},
    ]
    assert len({fingerprint(**given) for given in changed}) == len(changed)


@pytest.mark.parametrize(("version", "host"), [("2.51", "127.0.0.1"), ("2.52", "0.0.0.0")])
def test_the_dashboard_opens_only_behind_a_token(version, host):
    assert f"--dashboard-host={host}" in json.dumps(record(version=version, dashboard_host="0.0.0.0"))


def test_only_the_head_runs_without_grpcs_fork_handlers():
    assert record()["env"]["GRPC_ENABLE_FORK_SUPPORT"] == "0"
    assert "GRPC_ENABLE_FORK_SUPPORT" not in record(is_head=False)["env"]
