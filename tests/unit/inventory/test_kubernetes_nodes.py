import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.inventory.kubernetes.nodes import gpu_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.kubernetes import pods

from tests.standins.kubernetes_nodes import discovered, node

GPU = "nvidia.com/gpu"
H100 = discovered("NVIDIA-H100-80GB-HBM3", 8, 81559)
GKE = "cloud.google.com/gke-"


def record(item, running=None, address_types=("InternalIP", "Hostname")):
    return gpu_node(item, address_types, running).record()


def karpenter(**values):
    return {f"karpenter.k8s.aws/instance-gpu-{name}": value for name, value in values.items()}


def container(gpus=0, **more):
    return {"resources": {"limits": {GPU: str(gpus)}}, **more}


def pod(gpus=0, owner="Job", **spec):
    metadata = {"namespace": "a", "name": "b", "uid": "c", "ownerReferences": [{"kind": owner, "controller": True}]}
    return pods.read({"metadata": metadata, "spec": {"containers": [container(gpus)], **spec}})


HARDWARE = {
    "feature discovery": (H100, {GPU: "8"}, (8, True, "H100", 81559)),
    "a GPU has failed": (H100, {GPU: "7"}, (8, True, "H100", 81559)),
    "no device plugin": (H100, {}, (8, True, "H100", 81559)),
    "capacity alone": ({}, {GPU: "4"}, (4, True, None, None)),
    "the driver has broken": ({}, {GPU: "0"}, (1, False, None, None)),
    "count is no number": (discovered("Tesla-T4", "many", "-1"), {GPU: "2"}, (2, True, "T4", None)),
    "PCI vendor alone": ({"feature.node.kubernetes.io/pci-10de.present": "true"}, {}, (1, False, None, None)),
    "PCI class alone": ({"feature.node.kubernetes.io/pci-0302_10de.present": "true"}, {}, (1, False, None, None)),
    "time-slicing": (discovered("Tesla-T4-SHARED", 2, 15360, replicas=4), {GPU: "8"}, (2, True, "T4", 15360)),
    "renamed replicas": ({f"{GPU}.replicas": "4"}, {GPU: "0", f"{GPU}.shared": "8"}, (2, True, None, None)),
    "replicas not labelled": ({}, {f"{GPU}.shared": "8"}, (1, False, None, None)),
    "a thousand replicas": ({f"{GPU}.replicas": "500"}, {GPU: "1k"}, (2, True, None, None)),
    "mixed MIG": (H100 | {"nvidia.com/mig-1g.10gb.count": "14"}, {GPU: "6"}, (8, True, "H100", 81559)),
    "mixed MIG without labels": (
        {},
        {GPU: "1", "nvidia.com/mig-1g.5gb": "4", "nvidia.com/mig-2g.10gb": "2", "nvidia.com/mig-3g.20gb": "2"},
        (3, False, None, None),
    ),
    "invalid MIG": (discovered("NVIDIA-A100-SXM4-40GB-MIG-INVALID", 0, 0), {}, (1, False, "A100", None)),
    "Karpenter before a driver": (
        karpenter(name="l40s", count="4", memory="45776", manufacturer="nvidia"),
        {},
        (4, True, "L40S", 45776),
    ),
    "GKE time-sharing": (
        {f"{GKE}accelerator": "nvidia-l4", f"{GKE}max-shared-clients-per-gpu": "4"},
        {GPU: "8"},
        (2, True, "L4", None),
    ),
    "GKE partitions": (
        {f"{GKE}accelerator": "nvidia-tesla-a100", f"{GKE}gpu-partition-size": "1g.5gb"},
        {GPU: "14"},
        (2, False, "A100", None),
    ),
    "gpushare": (
        {"alibabacloud.com/gpu-card-model": "V100"},
        {"alibabacloud.com/gpu-count": "2"},
        (2, True, "V100", None),
    ),
    "AMD": (karpenter(name="v520", count="1", manufacturer="amd"), {"amd.com/gpu": "1"}, (0, None, None, None)),
    "a device plugin on a CPU node": ({f"{GPU}.present": "false"}, {GPU: "0"}, (0, None, None, None)),
}


@pytest.mark.parametrize(("labels", "capacity", "expected"), HARDWARE.values(), ids=HARDWARE)
def test_physical_gpus(labels, capacity, expected):
    found = record(node("n1", labels, capacity))
    names = ("gpu_count", "kubernetes_gpu_count_exact", "gpu_model", "gpu_memory_mib")
    assert tuple(map(found.get, names)) == expected


@pytest.mark.parametrize(
    ("board", "profile", "on_one"),
    [
        ("A100-SXM4-40GB", "1g.5gb", 7),
        ("A100-SXM4-40GB", "1g.10gb", 4),
        ("NVIDIA-A100-SXM4-80GB", "1g.10gb", 7),
        ("NVIDIA-A100-SXM4-80GB", "1g.10gb.me", 1),
        ("NVIDIA-A100-80GB-PCIe", "2g.20gb", 3),
        ("NVIDIA-H100-80GB-HBM3", "3g.40gb", 2),
        ("NVIDIA-H100-80GB-HBM3", "4g.40gb", 1),
        ("NVIDIA-H100-NVL", "1g.24gb", 4),
        ("NVIDIA-H200", "1g.18gb", 7),
        ("NVIDIA-A30", "2g.12gb", 2),
    ],
)
def test_slices_that_pass_for_gpus_are_counted_back(board, profile, on_one):
    labels = discovered(f"{board}-MIG-{profile}-SHARED", 8 * on_one, 4864, replicas=2)
    found = record(node("n1", labels, {GPU: str(16 * on_one)}))
    assert (found["gpu_count"], found["kubernetes_mig_slices"]) == (8, {profile: 8 * on_one})
    assert "gpu_memory_mib" not in found


@pytest.mark.parametrize(
    ("labels", "version"),
    [
        ({"driver-version.full": "580.178.04", "driver.major": "580"}, "580.178.04"),
        ({"driver.major": "470", "driver.minor": "57", "driver.rev": "02"}, "470.57.02"),
        ({"driver.major": "440", "driver.minor": "100", "driver.rev": ""}, "440.100"),
    ],
)
def test_driver_version_from_old_and_new_labels(labels, version):
    labels = H100 | {f"nvidia.com/cuda.{name}": value for name, value in labels.items()}
    assert record(node("n1", labels))["kubernetes_driver_version"] == version


@pytest.mark.parametrize(
    ("deploy", "more", "running", "owner"),
    [
        ("true", {"nvidia.com/gpu-driver-upgrade-state": "upgrade-done"}, None, "gpu_operator"),
        ("true", {}, [pod(owner="DaemonSet", nodeSelector={f"{GPU}.deploy.driver": "true"})], "gpu_operator"),
        ("true", {}, [pod(owner="DaemonSet", nodeSelector={f"{GPU}.deploy.dcgm": "true"})], "host"),
        ("true", {}, None, "unknown"),
        ("pre-installed", {"nvidia.com/gpu-driver-upgrade-state": "upgrade-done"}, None, "host"),
    ],
)
def test_driver_owner(deploy, more, running, owner):
    labels = H100 | {f"{GPU}.deploy.driver": deploy} | more
    assert record(node("n1", labels), running)["kubernetes_driver_owner"] == owner


@pytest.mark.parametrize(
    ("ready", "spec", "running", "state"),
    [
        ("True", {"taints": [{"key": GPU, "value": "present", "effect": "NoSchedule"}]}, None, "ready"),
        ("True", {"unschedulable": True}, None, "drained"),
        ("True", {"unschedulable": True}, [pod(owner="DaemonSet")], "drained"),
        ("True", {"unschedulable": True}, [pod()], "draining"),
        ("True", {"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}, None, "drained"),
        ("True", {"taints": [{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]}, None, "down"),
        ("Unknown", {"unschedulable": True}, None, "down"),
        ("False", {}, None, "down"),
    ],
)
def test_state(ready, spec, running, state):
    assert record(node(spec=spec, ready=ready), running)["gpu_state"] == state


@pytest.mark.parametrize(
    ("labels", "running", "free"),
    [
        (H100, None, None),
        (H100, [pod(2), pod(1)], 5),
        (H100, [pod(1, initContainers=[container(4), container(2)])], 4),
        (H100, [pod(2, initContainers=[container(1, restartPolicy="Always")])], 5),
        (H100, [pod(resourceClaims=[{"name": "gpu"}])], None),
        (H100 | {f"{GPU}.replicas": "2"}, [pod(1)], None),
    ],
)
def test_free_gpus(labels, running, free):
    assert record(node("n1", labels, {GPU: "8"}), running).get("gpu_free") == free


@pytest.mark.parametrize(
    ("provider", "instance"),
    [
        ("aws:///us-east-1a/i-0abc123", "i-0abc123"),
        ("aws:///us-east-1a/f00/fargate-ip-1", None),
        ("gce://p/i-0a", None),
    ],
)
def test_instance_id(provider, instance):
    assert record(node(spec={"providerID": provider})).get("instance_id") == instance


@pytest.mark.parametrize(("role", "groups"), [("head", ["head"]), ("worker", ["workers"]), ("storage", [])])
def test_role_label(role, groups):
    assert record(node("n1", {"gpufleet-role": role}))["groups"] == groups


def test_the_first_usable_address_of_the_wanted_types():
    assert record(node(address="2001:db8::1"))["address"] == "2001:db8::1"
    assert record(node(address="-v"))["address"] == "n1"
    assert "address" not in record(node(), address_types=["ExternalIP"])
