import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm.text import parse_nodes
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm_job.job import Allocation
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm_job.login.limits import Cluster, settle

NODES = parse_nodes(
    "NodeName=a1 Arch=x86_64 CPUTot=32 RealMemory=1000 Gres=gpu:a100:8(S:0-1) State=IDLE\n"
    "NodeName=a2 Arch=x86_64 CPUTot=64 RealMemory=1000 Gres=gpu:a100:4,gpu:t4:1 State=IDLE\n"
    "NodeName=g1 Arch=aarch64 CPUTot=32 RealMemory=1000 Gres=gpu:gh200:4 State=IDLE\n"
    "NodeName=c1 Arch=x86_64 CPUTot=32 RealMemory=1000 Gres=(null) State=IDLE\n"
)
PARTITIONS = {
    "cpu": {"Nodes": "c1", "Default": "YES", "MaxTime": "UNLIMITED"},
    "gpu": {"Nodes": "a1,a2", "MaxTime": "1-00:00:00", "MaxNodes": "UNLIMITED", "QoS": "N/A"},
    "mixed": {"Nodes": "a1,g1", "MaxTime": "04:00:00"},
    "capped": {"Nodes": "a1,a2", "MaxTime": "UNLIMITED", "QoS": "small", "MaxNodes": "1"},
    "closed": {"Nodes": "a1", "MaxTime": "04:00:00", "State": "DRAIN"},
}


def association(account):
    return {"Account": account, "Partition": "", "QOS": "long,normal", "DefaultQOS": "", "MaxWall": "", "MaxTRES": ""}


CLUSTER = Cluster(
    {name: {"PartitionName": name, **row} for name, row in PARTITIONS.items()},
    lambda row: [node for node in NODES if node.name in row["Nodes"].split(",")],
    [association("one-gpu"), association("one-cpu")],
    "one-cpu",
    {
        "small": {"Flags": "", "MaxWall": "02:00:00", "MaxTRES": "cpu=8,gres/gpu=2"},
        "long": {"Flags": "OverPartQOS,PartitionTimeLimit", "MaxWall": "7-00:00:00", "MaxTRES": ""},
    },
    enforces_limits=True,
)


@pytest.mark.parametrize("account", ["", "one", "ONE", "one-gpu"])
def test_the_sites_suffix_may_be_left_out(account):
    assert settle(Allocation(account, "gpu"), "-gpu", CLUSTER)[0].account == "one-gpu"


def test_one_of_two_grants_is_never_guessed():
    cluster = CLUSTER._replace(associations=[*CLUSTER.associations, association("two-gpu")])
    with pytest.raises(FleetError, match=r"is not set.*one-gpu, two-gpu"):
        settle(Allocation("", "gpu"), "-gpu", cluster)


@pytest.mark.parametrize(
    "wanted",
    [
        Allocation(partition="gpu", gpus=8, minutes=1440),
        Allocation(partition="gpu", gpus=5, cpus=64),
        Allocation(partition="gpu", qos="long", minutes=7 * 1440),
        Allocation(partition="capped", qos="long", minutes=1440, gpus=2),
        Allocation(partition="mixed", nodes=2, extra_options=["--constraint=arm"]),
        Allocation(gpus=0, minutes=10**6),
    ],
)
def test_what_slurm_would_run_passes(wanted):
    assert settle(wanted, "", CLUSTER)[0] == wanted._replace(account="one-cpu", partition=wanted.partition or "cpu")


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (Allocation(), "partition cpu offers at most 0.*these partitions: gpu, mixed, capped\\.$"),
        (Allocation(partition="gpu", minutes=1441), "24:01:00, and the partition gpu allows 24:00:00"),
        (Allocation(partition="gpu", gpus=8, cpus=64), "cpus is 64.*at most 32"),
        (Allocation(partition="gpu", gpus=8, nodes=2), "has 1 that fit"),
        (Allocation(partition="gpu", gpu_type="t4", gpus=2), "at most 1"),
        (Allocation(partition="gpu", gpu_type="v100"), "Use one of: a100, t4"),
        (Allocation(partition="gpu", memory_mib=1001), "1001M.*at most 1000M"),
        (Allocation(partition="gpu", qos="lang"), "Did you mean long"),
        (Allocation(partition="capped", gpus=3, minutes=121), "(?s)QOS small allows 2:00:00.*allows a job 2"),
        (Allocation(partition="capped", nodes=2), "allows a job 1 to 1"),
        (Allocation(partition="mixed", nodes=2), "mixes aarch64 and x86_64"),
        (Allocation(partition="closed"), "takes no jobs now.*Use one of: capped, cpu, gpu, mixed"),
    ],
)
def test_what_it_would_not_is_refused_with_the_choices(wanted, message):
    with pytest.raises(FleetError, match=message):
        settle(wanted, "", CLUSTER)
