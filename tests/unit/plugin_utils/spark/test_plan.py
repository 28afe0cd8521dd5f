import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.spark import description, plan, summary

GIB = 2**30


def host(address, gpus=0, **facts):
    return {
        "problems": [],
        "root": "/opt/gpufleet/spark",
        "discovery_script": "/opt/gpufleet/spark/find-gpus",
        "names": [f"host{address[-1]}", address],
        "executor_uid": 900 if gpus else None,
        "lock_uid": None,
        "memory": 64 * GIB,
        "shared_memory": 10 * GIB,
        "gpus": [{"pci_id": "10de:2330"}] * gpus,
        "pythons": [{"path": "/usr/bin/python3", "version": "3.12.3"}],
        "environments": {},
        "python_in_use": "",
        "lacks_wheelhouse": False,
        **facts,
    }


def worker(address, gpus=2):
    room = {"cpus": 4, "gpus": gpus, "mib": 8192}
    return {"host": address, "address": address, "total": room, "free": room}


HOSTS = {"m": host("10.0.0.1"), "a": host("10.0.0.2", 2), "b": host("10.0.0.3", 2)}
WORKERS = (worker("10.0.0.2"), worker("10.0.0.3"))


def decide(hosts=None, workers=WORKERS, phase="absent", version="4.0.1", lost=(), closed=(), **given):
    cluster = {"workers": workers, "applications": ["etl (app-2)"], "cores": {"app-1": 2}} if workers else {}
    spark = {"version": version, "master": "spark://m:7077", "executor_mib": 1024, "cluster": cluster}
    wanted = description.parse({f"spark_{name}": value for name, value in given.items()})
    run = {"phase": phase, "application": "app-1", "size": {"min_workers": 1, "max_workers": 1, "cpus": 2, "gpus": 1}}
    driver = {"run": run, "user": [1000, 1000], "spark": spark, "closed_folders": closed}
    return plan.Plan(wanted, {**HOSTS, **(hosts or {})}, driver).decide(lost)


def said(decided, status):
    checks = [*decided.checks, *(entry for own in decided.node_checks.values() for entry in own)]
    return "\n".join(entry["message"] for entry in checks if entry["status"] == status)


@pytest.mark.parametrize(
    ("situation", "steps"),
    [
        ({}, ["prepare", "start"]),
        ({"phase": "running"}, ["prepare", "start"]),
        ({"phase": "failed"}, ["prepare", "stop", "start"]),
        ({"phase": "running", "action": "restart"}, ["prepare", "stop", "start"]),
        ({"ray_keep": False}, ["prepare", "start", "stop_after"]),
        ({"lost": ["c"]}, []),
        ({"lost": ["c"], "action": "stop"}, ["stop"]),
    ],
)
def test_steps(situation, steps):
    assert decide(**situation).steps == steps


@pytest.mark.parametrize(
    ("situation", "words"),
    [
        ({"workers": [*WORKERS, worker("10.0.0.4")]}, "10.0.0.4 could be given a Ray worker, and would lack Ray"),
        ({"hosts": {"a": host("10.0.0.2", 2, root="/home/a/spark")}}, "Set the same gpufleet_prefix"),
        ({"closed": ["/logs is closed to the driver"]}, "/logs is closed to the driver"),
        ({"hosts": {"m": host("10.0.0.1", executor_uid=900)}}, "cannot share a host between users"),
        ({"hosts": {"a": host("10.0.0.2", 2, lock_uid=1001)}}, "belongs to user id 1001"),
        ({"ray_worker_gpus": 1, "ray_options": {"strict_mode": True}}, "spark_ray_worker_cpus to 4 or more"),
        ({"ray_worker_gpus": 1, "ray_options": {"memory_worker_node": 33 * GIB}}, f"at most {32 * GIB} bytes"),
        ({"ray_options": {"object_store_memory_worker_node": 9 * GIB}}, f"at most {8 * GIB} bytes"),
    ],
)
def test_what_spark_cannot_honour_stops_all_steps(situation, words):
    decided = decide(**situation)
    assert decided.steps == []
    assert words in said(decided, "fail")


def test_options_at_the_limit_and_a_worker_that_cannot_hold_ray_are_no_obstacle():
    options = {"strict_mode": True, "memory_worker_node": 56 * GIB, "object_store_memory_worker_node": 8 * GIB}
    assert decide(workers=[*WORKERS, worker("10.0.0.4", 0)], ray_options=options).steps == ["prepare", "start"]


def test_one_host_with_undeclared_gpus_is_a_warning():
    decided = decide(workers=[WORKERS[0], worker("10.0.0.3", 0)])
    assert decided.steps
    assert [name for name, checks in decided.node_checks.items() if checks] == ["b"]
    assert "gpu.amount=2" in said(decided, "warn")


@pytest.mark.parametrize("phase", ["absent", "running"])
def test_a_host_whose_spark_worker_has_died_is_a_warning(phase):
    decided = decide(workers=WORKERS[:1], phase=phase)
    assert decided.steps
    assert [name for name, checks in decided.node_checks.items() if checks] == ["b"]
    assert "no live worker here" in said(decided, "warn")


def test_a_restart_does_not_count_on_what_other_applications_hold():
    busy = [{**entry, "free": {"cpus": 2, "gpus": 0, "mib": 4096}} for entry in WORKERS]
    given = {"phase": "running", "action": "restart", "ray_worker_cpus": 1, "ray_worker_gpus": 1}
    fits, too_large = (decide(workers=busy, ray_workers=count, **given) for count in (1, 2))
    assert (fits.steps, too_large.steps) == (["prepare", "stop", "start"], [])
    assert "would have 1 GPU free, and the new one needs 2" in said(too_large, "fail")


def test_room_that_cannot_be_known_is_a_skip_and_no_token_a_warning():
    decided = decide(workers=(), ray_workers=2, ray_worker_cpus=4, ray_worker_gpus=1, ray_version="2.35.0")
    assert decided.steps
    assert "does not tell" in said(decided, "skip")
    assert "no tokens" in said(decided, "warn")


def test_spark_3_gets_a_python_that_it_supports():
    pythons = [decide(version=version).installs["a"]["recipe"]["python"] for version in ("3.5.3", "4.0.1")]
    assert pythons == ["3.11", "/usr/bin/python3"]


@pytest.mark.parametrize(
    ("drivers", "workers", "words"),
    [([], ["a"], "has 0 hosts"), (["m", "n"], ["a"], "has 2 hosts"), (["m"], [], "spark_workers is empty")],
)
def test_groups(drivers, workers, words):
    assert words in next(plan.group_problems(drivers, workers, []))


def report(driver, **others):
    results = {name: {"host": facts, **others.get(name, {})} for name, facts in HOSTS.items()}
    return summary.build({**results, "m": {**results["m"], **driver}}, check_mode=False)


def test_a_worker_that_left_no_logs_fails_the_report():
    stopped = {"run": {"phase": "stopped", "log_dir": "/logs"}, "held": ["10.0.0.2", "10.0.0.3"]}
    built = report({"stopped": stopped}, a={"logs": {"folder": "/logs/x"}}, b={"logs": {"folder": ""}})
    assert [name for name, node in built["nodes"].items() if node["status"] == "fail"] == ["b"]


def test_a_lost_host_fails_the_report():
    built = report({}, b={"host": {"failed": True, "msg": "b is unreachable", "check": "connection"}})
    assert (built["status"], built["nodes"]["b"]["checks"][0]["name"]) == ("fail", "connection")


def test_gpus_that_ray_does_not_hold_are_shown_as_not_checked():
    running = {"cluster": {}, "ray_nodes": [{"address": "10.0.0.2", "gpus": 2, "checks": []}]}
    skipped = {
        name: [c["name"] for c in node["checks"]] for name, node in report({"cluster": running})["nodes"].items()
    }
    assert skipped == {"m": [], "a": [], "b": ["ray_gpus"]}
