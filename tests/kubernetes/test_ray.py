"""Ray by real Helm 3 and 4. KubeRay's chart and controller, and Ray's dashboard, are stand-ins."""

import base64
import json

import pytest

from tests.kubernetes.runs import node_check
from tests.standins import operators


@pytest.fixture
def kuberay(cluster, make_runs):
    with operators.running(operators.KubeRay(cluster)) as standin:
        yield standin
        assert make_runs().down(runtime="ray").status == "pass"
    assert make_runs().revisions() == {}


def workers(cluster):
    pods = cluster.api("GET", "/api/v1/namespaces/ray/pods?labelSelector=ray.io/group!=headgroup")["items"]
    return {
        pod["spec"]["nodeName"]: pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] for pod in pods
    }


def fork_support(cluster):
    """The values that each group's pods give gRPC's setting."""
    pods = cluster.api("GET", "/api/v1/namespaces/ray/pods?labelSelector=ray.io/group")["items"]
    return {
        (pod["metadata"]["labels"]["ray.io/group"], entry["value"])
        for pod in pods
        for entry in pod["spec"]["containers"][0]["env"]
        if entry["name"] == "GRPC_ENABLE_FORK_SUPPORT"
    }


def token(cluster):
    return base64.b64decode(
        cluster.api("GET", "/api/v1/namespaces/ray/secrets/ray-token")["data"]["auth_token"]
    ).decode()


@pytest.mark.usefixtures("kuberay")
def test_each_node_gets_a_worker_with_its_gpus_and_a_rerun_changes_nothing(cluster, make_runs):
    cluster.kubectl("taint", "node", "n1", "nvidia.com/gpu=present:NoSchedule")
    runs = make_runs(4, runtime="ray")
    first = runs.up()
    assert (first.status, first.cluster["nodes_alive"], first.cluster["gpus"]) == ("pass", 3, 3)
    assert workers(cluster) == {"n1": "2", "n2": "1"}
    assert fork_support(cluster) == {("headgroup", "0")}
    secret = token(cluster)
    assert secret not in json.dumps(vars(first))

    cluster.kubectl("cordon", "n2")
    again = make_runs(3, runtime="ray").up()
    assert (again.error, again.actions, token(cluster)) == ("", [], secret)
    assert node_check(again, "n1", "cuda")[0] == "skip"
    assert runs.revisions() == {"kuberay-operator": 1, "ray": 1}

    operators.offer_gpus(cluster, "n2", 0)
    assert runs.up(check=True).actions == [], "the group of n2 stays, although no node offers its GPUs"

    too_many = runs.up(ray_workers=[{"name": "big", "count": 2, "gpus": 2}])
    assert "No node has room for Ray's group big (pod 2 of 2)" in too_many.error
    assert too_many.actions == []


def test_a_head_that_needs_no_token_or_lacks_a_worker_fails(make_runs, kuberay):
    runs = make_runs(3, runtime="ray", smoke_test=False)

    def with_variable(name, value):
        return {"containers": [{"env": [{"name": name, "value": value}]}]}

    short = runs.up_until("the head lists", ray_pod_spec=with_variable("STANDIN_NODES", "0 2"))
    assert "the head lists 2 of 3 nodes and 2 of 3 GPUs" in short.error
    kuberay.recreates = False
    open_to_all = runs.up(ray_pod_spec=with_variable("RAY_AUTH_MODE", "disabled"))
    assert "answers 200 to a request without the token" in open_to_all.error
    assert "delete Ray's 3 pods of an earlier description" in open_to_all.actions
