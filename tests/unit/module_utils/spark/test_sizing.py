import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.spark import arguments, sizing
from ansible_collections.gpufleet.cluster.plugins.module_utils.spark.request import Request
from ansible_collections.gpufleet.cluster.plugins.module_utils.spark.sizing import Size


def worker(cpus, gpus, mib=16384, free=None):
    total = {"cpus": cpus, "gpus": gpus, "mib": mib}
    return {"host": f"w{cpus}", "total": total, "free": {**total, **(free or {})}}


def choose(*workers, view="free", **wanted):
    return sizing.choose(Request("2.61.0", **wanted), {"workers": workers, "applications": ["etl (app-1)"]}, 1024, view)


@pytest.mark.parametrize(
    ("workers", "wanted", "size"),
    [
        ([worker(16, 4)] * 2, {}, (2, 2, 16, 4)),
        ([worker(16, 4)] * 2, {"gpus": 1}, (8, 8, 4, 1)),
        ([worker(16, 4)] * 2, {"gpus": 0, "cpus": 8}, (4, 4, 8, 0)),
        ([worker(16, 4), worker(8, 2), worker(64, 0)], {}, (3, 3, 8, 2)),
        ([worker(8, 0)], {}, (1, 1, 8, 0)),
        ([worker(16, 4, mib=2048)], {"gpus": 1}, (2, 2, 4, 1)),
        ([worker(16, 4), worker(16, 4, free={"cpus": 0})], {}, (1, 1, 16, 4)),
        ([worker(16, 4)] * 3, {"min_workers": 0}, (0, 3, 16, 4)),
    ],
)
def test_what_is_not_given_follows_from_what_spark_has(workers, wanted, size):
    assert choose(*workers, **wanted) == size


@pytest.mark.parametrize(
    ("workers", "wanted", "words"),
    [
        ([], {}, "no live worker"),
        ([worker(8, 2)], {"gpus": 4}, "It has 8 CPUs, 2 GPUs and 16384 MiB on w8"),
        ([worker(8, 0)], {"gpus": 1}, "No Spark worker can hold"),
        ([worker(8, 2)], {"cpus": 9}, "Lower spark_ray_worker_cpus"),
        ([worker(8, 2, mib=512)], {}, "takes 1024 MiB"),
        ([worker(8, 2)], {"gpus": 1, "min_workers": 1, "max_workers": 3}, "Ask for at most 2"),
        ([worker(8, 2)], {"gpus": 1, "min_workers": 3}, "Ask for at most 2"),
    ],
)
def test_what_can_never_fit_names_what_spark_has(workers, wanted, words):
    with pytest.raises(FleetError, match=words):
        choose(*workers, **wanted)


def test_only_the_minimum_must_be_free_now_and_a_restart_counts_all():
    half_taken = worker(8, 2, free={"cpus": 4, "gpus": 1})
    shape = {"cpus": 4, "gpus": 1, "max_workers": 2}
    assert choose(half_taken, min_workers=1, **shape) == (1, 2, 4, 1)
    assert choose(half_taken, view="total", **shape) == (2, 2, 4, 1)
    with pytest.raises(FleetError, match=r"room for 1 worker .* wait for etl \(app-1\)"):
        choose(half_taken, **shape)


def test_a_master_that_tells_nothing_needs_every_number():
    assert sizing.choose(Request("2.61.0", max_workers=2, cpus=4, gpus=0), {}, 1024) == (2, 2, 4, 0)
    with pytest.raises(FleetError, match="spark_ray_worker_gpus"):
        sizing.choose(Request("2.61.0", max_workers=2, cpus=4), {}, 1024)


@pytest.mark.parametrize(("text", "mib"), [("2g", 2048), ("512M", 512), ("1gb", 1024), ("700", 700)])
def test_executor_memory(text, mib):
    assert sizing.executor_mib({"spark.executor.memory": text}) == mib


@pytest.mark.parametrize("text", ["1.5g", "lots", "0"])
def test_executor_memory_that_spark_would_refuse(text):
    with pytest.raises(FleetError, match="no size"):
        sizing.executor_mib({"spark.executor.memory": text})


def test_workers_without_gpus_take_none_where_the_site_asks_for_some_by_default():
    conf = sizing.spark_conf(Size(2, 2, 4, 0), {"spark.executor.resource.gpu.amount": "1"}, "/find")
    assert conf["spark.executor.resource.gpu.amount"] == "0"
    assert conf["spark.executorEnv.CUDA_VISIBLE_DEVICES"] == ""
    assert (conf["spark.cores.max"], conf["spark.dynamicAllocation.enabled"]) == ("8", "false")


def test_a_zero_reaches_ray_and_what_is_not_given_does_not():
    given = arguments.for_setup(Request("2.61.0", min_workers=0, max_workers=2, gpus=0, options={"strict_mode": True}))
    assert given == {"min_worker_nodes": 0, "max_worker_nodes": 2, "num_gpus_worker_node": 0, "strict_mode": True}
