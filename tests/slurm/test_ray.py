"""Ray across an allocation."""

import json
import re
import shlex
import subprocess
import urllib.error
import urllib.request

import pytest

from tests.lab.observations import client_proxy_variables, eventually, listening, pids_named, statuses
from tests.slurm.sites import said

RESOURCES = """
import json, ray
ray.init()
print("nodes", json.dumps({node["NodeName"]: node["Resources"] for node in ray.nodes()}))
"""
SAVES_SLOWLY = """
import pathlib, signal, time
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(3), pathlib.Path("own").write_text("last words"), exit()))
print("listening")
time.sleep(600)
"""
SMALL = {"ray": True, "cpus": 2, "memory": "3G"}


def leftovers(site):
    return [
        found
        for node in site.cluster.nodes
        for found in (*pids_named(node, "raylet"), *pids_named(node, "gcs_server"), *node.run("ls /tmp").stdout.split())
        if not isinstance(found, str) or found.startswith(("gf-", "ray"))
    ]


def test_two_clusters_share_a_node_and_each_ends_alone(site):
    big = site.run("big", nodes=2, **SMALL)
    cluster = big.report["cluster"]
    assert big.rc == 0
    assert (cluster["nodes_alive"], cluster["gpus"], cluster["cpus"]) == (2, 2, 4)
    for node in ("c1", "c2"):
        assert {statuses(big, node)[name] for name in ("cuda", "ray_object", "ray_gpu_0", "ray_gpu_0.25")} == {"pass"}
    [head] = (node for node in site.cluster.nodes if node.name == cluster["head"])
    assert client_proxy_variables(head)["GRPC_ENABLE_FORK_SUPPORT"] == "0"

    small = site.run("small", command=["python", "-c", RESOURCES], options=["--nodelist=c1"], **SMALL)
    assert small.rc == 0
    [granted] = json.loads(re.search(r"nodes (.*)", site.log(small))[1]).values()
    assert (granted["CPU"], granted["GPU"], granted["memory"] + granted["object_store_memory"]) == (2, 1, 3 * 2**30)
    assert small.report["nodes"]["c1"]["gpus"][0]["uuid"] != big.report["nodes"]["c1"]["gpus"][0]["uuid"]
    assert site.shell("test -s gpufleet-jobs/small/ray-logs/c1/raylet.out", check=False).returncode == 0

    # The first cluster has outlived the second, and is reached as the report says.
    commands = cluster["commands"]
    assert commands["tunnel"] in big.output
    token = subprocess.check_output(["bash", "-c", f"{commands['token']}; printf %s $RAY_AUTH_TOKEN"], text=True)
    assert len(token) == 64
    assert token not in big.output + json.dumps(big.report) + site.log(big)
    url, port = f"{cluster['dashboard_url']}/api/v0/nodes", int(cluster["dashboard_url"].rpartition(":")[2])
    with subprocess.Popen(shlex.split(commands["tunnel"]), stdin=subprocess.DEVNULL) as tunnel:
        try:
            eventually(lambda: ("127.0.0.1", port) in listening())
            with pytest.raises(urllib.error.HTTPError, match="401"):
                urllib.request.urlopen(url, timeout=60)
            request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
            nodes = json.load(urllib.request.urlopen(request, timeout=60))["data"]["result"]["result"]
        finally:
            tunnel.terminate()
    assert sorted((node["node_name"], node["state"]) for node in nodes) == [("c1", "ALIVE"), ("c2", "ALIVE")]

    again = site.run("big", nodes=2, **SMALL)
    assert (again.rc, again.changed, again.report["cluster"]) == (0, {}, cluster)
    assert site.run("big", action="cancel").rc == 0
    assert site.jobs()[big.report["job"]["id"]] == "CANCELLED"
    assert site.shell("ls gpufleet-jobs/big/ray-logs/*/raylet.out").stdout.count("\n") == 2
    assert leftovers(site) == []


def test_logs_are_saved_before_the_time_limit(site):
    command = f"cd $RAY_TMPDIR/*/session_latest/logs; python -c {shlex.quote(SAVES_SLOWLY)}; echo not reached"
    with site.start("late", time="5m", smoke_test=False, command=command, **SMALL) as started:
        eventually(lambda: "running the command" in started.output or started.has_ended)
        eventually(lambda: "listening" in site.shell("cat gpufleet-jobs/late/job.log").stdout)
        number = re.search(r"job (\d+)", started.output)[1]
        site.cluster.scontrol("update", f"JobId={number}", "EndTime=now+110")
        run = started.wait()
    assert run.rc
    assert "reached its time limit" in said(run)
    assert site.jobs()[number] != "TIMEOUT"
    assert site.shell("cat gpufleet-jobs/late/ray-logs/c1/own").stdout == "last words"
    assert leftovers(site) == []


def test_a_worker_that_dies_fails_the_job(site):
    with site.start("loses", nodes=2, smoke_test=False, command="sleep 600", **SMALL) as started:
        eventually(lambda: "running the command" in started.output or started.has_ended)
        worker = site.cluster.nodes[1]
        worker.run(f"kill -9 {pids_named(worker, 'raylet')[0]}")
        run = started.wait()
    assert run.rc
    assert "Ray has stopped on c2" in said(run)
    assert leftovers(site) == []
