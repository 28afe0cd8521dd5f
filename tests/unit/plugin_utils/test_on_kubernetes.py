"""The decisions of kubernetes.yml that need no cluster."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.on_kubernetes import (
    nodes,
    pod_security,
    releases,
    room,
    session,
    up,
    waiting,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.on_kubernetes.determined import database, values
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.on_kubernetes.determined import settings as determined
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.on_kubernetes.gpus import (
    gpu_operator,
    jobs,
    rollout,
    smoke,
    survey,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.on_kubernetes.kuberay import groups, manifest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.on_kubernetes.kuberay import settings as kuberay
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.on_kubernetes.outcome import Outcome

from tests.standins.kubernetes_nodes import discovered, node

GPU = "nvidia.com/gpu"
H100 = "NVIDIA-H100-80GB-HBM3"
TAINTED = {"taints": [{"key": GPU, "value": "present", "effect": "NoSchedule"}]}
NFS = {"nfs": {"server": "nfs.test", "path": "/data"}}
_DEFAULTS = yaml.safe_load((Path(__file__).parents[3] / "roles/kubernetes/defaults/main.yml").read_text())


def variables(runtime="determined", **settings):
    plain = {name: value for name, value in _DEFAULTS.items() if "{{" not in str(value)}
    given = {"determined_version": "0.38.1", "ray_version": "2.61.0", **settings}
    return {**plain, **{f"kubernetes_{name}": value for name, value in given.items()}, "gpufleet_runtime": runtime}


def machine(name, gpus=0, labels=None, tenants=(), resource=GPU, **more):
    capacity = {"memory": "16Gi", **({resource: str(gpus)} if gpus else {})}
    return nodes.node_of(node(name, labels, capacity, **more), tenants)


def chart_values(cluster, live=None, **settings):
    fields = up.fields_of(variables(**settings), Outcome(False))
    own, common = determined.read(fields), session.read(fields, "determined")
    assert fields.problems == []
    built = values.build(own, common, database.Record("a", "b", "postgres:14"), cluster, live or {})
    return built, list(values.checkpoint_problems(built, own, cluster))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"runtime": "slurm"}, "gpufleet_runtime is 'slurm'"),
        ({"determined_db_password": "Has/slash@1"}, "cannot pass to its database"),
        ({"determined_admin_password": 12345678}, "is not text"),
        ({"determined_values": {"db": {"password": "hunter2"}}}, "Use kubernetes_determined_db_password"),
        ({"determined_version": "0.27.1"}, "older than gpufleet supports"),
        ({"determined_db_memory": 8}, "only a few bytes"),
        ({"determined_db_size": "30GB"}, "Give a quantity"),
        ({"determined_release": "My_Release"}, "lower-case letters"),
        ({"determined_chart": "https://me:hunter2@charts.test"}, "has a login in its URL"),
        ({"determined_ingress": {"hots": "a.test"}}, "Did you mean host?"),
        ({"shared_volume": {"emptyDir": {}}}, "one lasting source"),
        ({"gpu_operator": "maybe"}, "Use auto, true or false"),
        ({"gpu_operator_values": {"driver": {"version": "1"}}}, "Use kubernetes_gpu_operator_driver_version"),
        ({"runtime": "ray", "ray_version": "2.35.0"}, "Token authentication needs"),
        ({"runtime": "ray", "ray_workers": [{"name": "a"}, {"name": "a"}]}, "a name of its own"),
    ],
)
def test_bad_variables_are_refused_before_connecting_and_no_secret_is_repeated(settings, reason):
    with pytest.raises(FleetError) as caught:
        up.bring_up(variables(**settings), Outcome(False))
    assert reason in str(caught.value)
    assert not any(secret in str(caught.value) for secret in ("hunter2", "slash@", "12345678"))


@pytest.mark.parametrize(("counts", "slots"), [((8, 8), 8), ((0, 8, 4), 4), ((4, 6), 2), ((0,), 1)])
def test_slots_per_pod_divide_every_node(counts, slots):
    built, _ = chart_values([machine(f"n{index}", count) for index, count in enumerate(counts)])
    assert built["maxSlotsPerPod"] == slots


def test_the_gpu_pool_keeps_the_users_pod_spec_and_adds_ours():
    mine = {
        "spec": {"containers": [{"name": "determined-container", "workingDir": "/w"}], "tolerations": [{"key": "a"}]}
    }
    given = {"taskContainerDefaults": {"gpuPodSpec": mine}, "clusterName": "lab"}
    built, _ = chart_values([], shared_volume=NFS, determined_values=given)
    spec = built["resourcePools"][1]["task_container_defaults"]["gpu_pod_spec"]["spec"]
    mounts = [{"name": "gpufleet-shared", "mountPath": "/shared"}]
    assert spec["containers"] == [{"name": "determined-container", "workingDir": "/w", "volumeMounts": mounts}]
    assert [each["key"] for each in spec["tolerations"]] == ["a", GPU]
    assert (spec["volumes"], built["clusterName"]) == ([{"name": "gpufleet-shared", **NFS}], "lab")


@pytest.mark.parametrize(
    ("count", "settings", "reason"),
    [
        (1, {}, ""),
        (2, {}, "whichever of 2 nodes"),
        (2, {"determined_checkpoints_shared": True}, ""),
        (2, {"shared_volume": NFS}, ""),
        (2, {"shared_volume": NFS, "determined_checkpoint_path": "/local"}, "/local on whichever"),
        (2, {"shared_volume": {"hostPath": {"path": "/mnt"}}}, "/mnt on whichever"),
        (2, {"determined_values": {"checkpointStorage": {"type": "s3", "bucket": "b"}}}, ""),
        (1, {"determined_values": {"checkpointStorage": {"type": "directory", "containerPath": "/c"}}}, "no lasting"),
    ],
)
def test_checkpoints_must_be_where_every_task_finds_them(count, settings, reason):
    _, problems = chart_values([machine(f"n{index}", 1, spec=TAINTED) for index in range(count)], **settings)
    assert [reason in problem for problem in problems] == ([True] if reason else [])


@pytest.mark.parametrize(
    ("image", "major"),
    [("postgres:10.14", "10"), ("r.test:5000/postgres:14-alpine", "14"), ("postgres:latest", ""), ("r.test:50/pg", "")],
)
def test_the_major_version_of_an_image(image, major):
    assert database.major(image) == major


def test_worker_groups_keep_small_workers_off_large_nodes():
    cluster = [
        machine("cpu"),
        machine("a", 8, discovered(H100, 8, 81559), spec=TAINTED),
        machine("b", 8, discovered(H100, 8, 81559), spec={"unschedulable": True}),
        machine("plain", 2),
        machine("reserved", 4, spec={"taints": [{"key": "team", "effect": "NoSchedule"}]}),
    ]
    plain, labelled = sorted(groups.discovered(cluster, [session.GPU_TOLERATION]), key=lambda group: group.gpus)
    assert (plain.name, plain.count, plain.node_names) == ("gpu-x2", 1, ("plain",))
    assert (labelled.name, labelled.count, labelled.node_names) == ("h100-x8", 1, ())
    assert labelled.node_selector == {f"{GPU}.count": "8", f"{GPU}.product": H100}


def test_room_counts_other_pods_and_not_those_that_are_replaced():
    spec = {"containers": [{"resources": {"requests": {"memory": "8Gi"}}}]}
    old = nodes.Tenant("ours", {"app": "db"}, nodes.requests(spec), False)
    demands = [room.Demand(name, 1, spec, "ours", {"matchLabels": {"app": name}}) for name in ("db", "master")]
    assert list(room.problems(demands, [machine("n1", tenants=[old])])) == []
    (problem,) = room.problems(demands, [machine("n1", tenants=[old._replace(namespace="theirs")])])
    assert "which requests 8.0Gi of memory: n1 has 0.0Gi of memory" in problem
    assert "No node admits" in next(room.problems(demands, [machine("n1", spec=TAINTED)]))


@pytest.mark.parametrize(
    ("tag", "loaded", "state", "why"),
    [
        ("580.178.04-debian12", "580.178.04", "upgrade-done", ""),
        ("570.1.1-debian12", "570.1.1", "upgrade-done", "still has driver 570.1.1, not 580.178.04 (upgrade-done)"),
        ("580.178.04-debian12", "570.1.1", "upgrade-done", "reports driver 570.1.1, not 580.178.04 (upgrade-done)"),
        ("580.178.04-debian12", "580.178.04", "upgrade-failed", "is in the state upgrade-failed"),
    ],
)
def test_a_node_is_done_only_when_it_runs_the_new_driver(tag, loaded, state, why):
    labels = {"nvidia.com/cuda.driver-version.full": loaded, f"{GPU}-driver-upgrade-state": state}
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    pod = {"spec": {"containers": [{"image": f"r.test/driver:{tag}"}]}, "status": ready}
    assert rollout.why_not_on("580.178.04", machine("n1", 1, labels), [pod], True) == why


def test_an_old_pod_does_not_make_a_deployment_ready():
    status = {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "availableReplicas": 1}
    deployment = {"kind": "Deployment", "metadata": {"generation": 2}, "spec": {"replicas": 1}, "status": status}
    assert releases.why_unready(deployment) == "has 0 of 1 new pods ready"
    assert releases.why_unready({**deployment, "status": {**status, "replicas": 1}}) == ""


def test_the_test_asks_for_every_free_gpu_but_for_one_share_or_slice():
    busy = nodes.Tenant("a", {}, nodes.amounts({GPU: 3}), False)
    assert smoke.to_request(machine("n", 8, tenants=[busy])) == 5
    assert smoke.to_request(machine("n", 8, discovered(f"{H100}-SHARED", 2, 81559, replicas=4))) == 1
    assert smoke.to_request(machine("n", 7, resource="nvidia.com/mig-1g.10gb")) == 1


@pytest.mark.parametrize("line", ["", "sh: python3: not found", '{"gpus": [], "error": "no libcuda"}'])
def test_a_job_that_proves_no_gpu_fails(line):
    assert smoke.judge(machine("n", 1), 1, jobs.Result(line, ""))[0]["status"] == "fail"


def test_a_node_that_is_down_fails():
    assert smoke.offer(machine("n", 1, ready="Unknown"), "host")["status"] == "fail"


def test_secrets_among_chart_values_are_masked_in_the_report():
    outcome = Outcome(False)
    up.fields_of(variables(determined_values={"checkpointStorage": {"secretKey": "abc/def"}}), outcome)
    outcome.note("run", "fail", "helm says: bad key abc/def")
    assert outcome.report("kubernetes")["checks"][0]["message"] == "helm says: bad key ********"


def test_the_job_looks_for_the_driver_where_gke_mounts_it(monkeypatch):
    pods = {}
    monkeypatch.setattr(jobs, "run_on", lambda run, settings, purpose, given: pods.update(given) or {})
    run = SimpleNamespace(settings=SimpleNamespace(runtime_class=""), outcome=Outcome(False))
    smoke.test(run, None, [machine("n", 1)], 60)
    path = {"name": "LD_LIBRARY_PATH", "value": "/usr/local/nvidia/lib64:/usr/local/nvidia/lib"}
    assert path in pods["n"]["container"]["env"]


def operator_settings(**settings):
    return gpu_operator.read(up.fields_of(variables(**settings), Outcome(False)))


@pytest.mark.parametrize(
    ("owners", "live", "brings"),
    [
        ({}, False, False),
        ({}, True, True),
        ({}, None, True),
        ({"n": "nobody"}, False, True),
        ({"n": "host"}, None, False),
    ],
)
def test_without_a_gpu_node_the_operators_driver_stays_as_it_is(owners, live, brings):
    policy = {} if live is None else {"spec": {"driver": {"enabled": live}}}
    assert gpu_operator.brings_driver(operator_settings(), owners, policy) is brings


@pytest.mark.parametrize("driver", ["auto", True])
def test_labelled_nodes_without_a_gpu_get_no_operator(monkeypatch, driver):
    monkeypatch.setattr(releases, "status_of", lambda *_: {})
    monkeypatch.setattr(survey, "GpuOperator", lambda *_: "wanted")
    run = SimpleNamespace(api=SimpleNamespace(items=lambda _: []), outcome=Outcome(False))

    def operator_for(feature):
        cluster = [machine("n", labels={f"feature.node.kubernetes.io/{feature}.present": "true"})]
        return survey.take(run, operator_settings(gpu_operator_driver=driver), None, cluster).operator

    assert operator_for("pci-8086") is None
    assert run.outcome.checks[-1]["message"] == "left out, as no node has an NVIDIA GPU"
    monkeypatch.setattr(survey.drivers, "look", lambda *_: {"n": "nobody"})
    assert operator_for("pci-10de") == "wanted"


@pytest.fixture
def settle(monkeypatch):
    """Gives what is left, and the time that has passed on a clock that only sleeping moves."""
    slept = []
    monkeypatch.setattr(waiting, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append))
    run = SimpleNamespace(settings=SimpleNamespace(timeout=25), outcome=Outcome(False))
    return lambda is_busy: (waiting.settle(run, "it", lambda: ["busy"] if is_busy(sum(slept)) else [], 5), sum(slept))


def test_a_stale_ready_does_not_end_the_wait(settle):
    left, passed = settle(lambda now: 3 <= now < 10)
    assert left == []
    assert passed >= 15


def test_what_never_stays_ready_ends_the_wait_in_vain(settle):
    assert settle(lambda now: int(now) % 4 == 3)[0] == ["busy"]


@pytest.mark.parametrize(
    ("state", "sizes"),
    [
        ({}, (2, 0, 0)),
        ({"spec": {"unschedulable": True}}, (2, 1, 0)),
        ({"ready": "Unknown"}, (2, 1, 1)),
        ({"spec": {"taints": [{"key": "repair", "effect": "NoSchedule"}]}}, (2, 1, 0)),
    ],
)
def test_a_closed_node_counts_while_it_holds_a_worker(state, sizes):
    cluster = [machine("a", 8), machine("b", 8, **state), machine("empty", 8, spec={"unschedulable": True})]
    pods = [{"metadata": {"labels": {"ray.io/group": "gpu-x8"}}, "spec": {"nodeName": name}} for name in "ab"]
    (found,) = groups.discovered(cluster, [])
    group = groups.with_held(found, cluster, [], pods)
    assert (group.count, group.held, group.down) == sizes


def test_groups_stay_as_they_are_when_one_loses_its_last_node():
    plain, large = machine("plain", 2), machine("large", 8, discovered(H100, 8, 81559))
    before = groups.discovered([plain, large], [])
    earlier = groups.recorded({"metadata": {"annotations": groups.record(before)}})
    assert groups.discovered([plain], [], earlier) == [before[0], replace(before[1], count=0)]
    assert groups.discovered([plain, large], [], earlier) == before
    assert groups.discovered([plain, machine("new", 2), large], [], earlier)[0].node_names == ("new", "plain")


@pytest.mark.parametrize(("gpus", "slots"), [(0, 8), (4, 4)])
def test_the_release_keeps_its_slots_per_pod_while_no_gpu_is_seen(gpus, slots):
    built, _ = chart_values([machine("n", gpus)], {"maxSlotsPerPod": 8})
    assert built["maxSlotsPerPod"] == slots


@pytest.mark.parametrize(
    ("level", "settings", "found"),
    [
        (None, {}, set()),
        ("privileged", {}, set()),
        ("baseline", {}, {"the hostPath volume /var/lib/determined/checkpoints"}),
        ("baseline", {"shared_volume": {"hostPath": {"path": "/mnt"}}}, {"the hostPath volume /mnt"}),
        ("baseline", {"shared_volume": NFS}, set()),
        (
            "restricted",
            {"determined_values": {"checkpointStorage": {"type": "s3"}}},
            {"the securityContext of the container determined-init-container"},
        ),
    ],
)
def test_what_pod_security_rejects_in_task_pods(level, settings, found):
    built, _ = chart_values([], **settings)
    assert {each for spec in values.task_pods(built) for each in pod_security.violations(level, spec)} == found


def test_restricted_takes_a_confined_pod_but_no_nfs_volume():
    context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    spec = {
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": "ray", "securityContext": context}],
        "volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}, {"name": "b", **NFS}],
    }
    assert list(pod_security.violations("restricted", spec)) == ["the nfs volume /data"]


@pytest.mark.parametrize(
    ("given", "fork_support"), [([], "0"), ([{"name": "GRPC_ENABLE_FORK_SUPPORT", "value": "1"}], "1")]
)
def test_a_variable_in_the_pod_spec_replaces_ours(given, fork_support):
    fields = up.fields_of(variables("ray", ray_pod_spec={"containers": [{"env": given}]}), Outcome(False))
    cluster = manifest.ray_cluster(kuberay.read(fields), session.read(fields, "ray"), [], "token")
    assert cluster["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["env"] == [
        {"name": "RAY_USAGE_STATS_ENABLED", "value": "0"},
        {"name": "GRPC_ENABLE_FORK_SUPPORT", "value": fork_support},
    ]
