"""Ray on one real standalone Spark, from bare hosts to removal. The tests share it, and run in this order."""

import json
import re
import shlex
import tarfile
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import H100, HostSpec, run_playbook
from tests.lab.observations import client_proxy_variables, eventually, exists, messages, pids_named, statuses
from tests.lab.spark import HOME, start_spark
from tests.spark.sites import PLAYBOOK, ROOT, Site, command_lines, findings

DRIVER = """
    sed -i 's/ main$/ main contrib non-free non-free-firmware/' /etc/apt/sources.list && apt-get update &&
    apt-get install -y linux-headers-amd64 nvidia-kernel-dkms nvidia-smi libcuda1 && modprobe nvidia-uvm"""
FAULT = "/etc/standin-gpu-fault"
GPU_CHECKS = ("ray_gpu_0", "ray_gpu_1", "ray_gpu_0.25")
TOKEN, HIDDEN = "token-that-must-stay-hidden", "value-that-must-stay-hidden"
AWKWARD = 'it\'s a "$(touch x)" \\ b\nc'
LOG_DIR = f"/var/tmp/{AWKWARD}"
SMALL = {"spark_ray_worker_cpus": 1, "spark_ray_worker_gpus": 1}
FIXED = {
    **SMALL,
    "spark_ray_workers": 2,
    "spark_ray_log_dir": LOG_DIR,
    "spark_ray_token": TOKEN,
    "spark_ray_env": {"HF_TOKEN": HIDDEN, "AWKWARD": AWKWARD},
    "spark_app_conf": {"spark.executorEnv.FROM_SPARK": AWKWARD, "spark.driver.password": HIDDEN},
}
SCALING = {
    **SMALL,
    "spark_ray_min_workers": 1,
    "spark_ray_max_workers": 2,
    "spark_ray_options": {"autoscale_idle_timeout_minutes": 0.1},
}
ASK_TWO_WORKERS = """
import json, os, ray
@ray.remote(num_gpus=1)
class Asker:
    def ask(self):
        return {"node": ray.get_runtime_context().get_node_id(), **os.environ}
askers = [Asker.remote(), Asker.remote()]
print("answers", json.dumps(ray.get([asker.ask.remote() for asker in askers], timeout=300)))
"""


def ask_two_workers(site):
    return json.loads(re.search(r"(?m)^answers (.*)", site.in_ray(ASK_TWO_WORKERS).stdout)[1])


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    workers = (HostSpec(name, gpus=[H100, H100]) for name in ("gpu1", "gpu2"))
    with lab.hosts("master", *workers) as (master, *workers):
        for worker in workers:
            worker.run(DRIVER)
        spark = start_spark(master, workers)
        master.write(f"{HOME}/conf/spark-defaults.conf", f"spark.master {spark.url}\nspark.executorEnv.SITE yes\n")
        # One worker has an index and no pip.
        indexed = {"gpu2": {"gpufleet_wheelhouse": "", "gpufleet_pip_index_url": lab.index_url}}
        yield Site(spark, tmp_path_factory.mktemp("site"), {"gpufleet_wheelhouse": lab.wheelhouse_url()}, indexed)


@pytest.fixture(scope="module")
def prepared(site):
    """The administrator has done what the run advises."""
    run = site.run(spark_action="prepare")
    assert run.rc == 0
    for worker in site.spark.workers:
        worker.run(f"cat >> {HOME}/conf/spark-env.sh", input=messages(run, worker.name, "warn").splitlines()[-1])
    site.spark.restart_workers()
    return run


@pytest.fixture(scope="module")
def started(site, prepared):
    run = site.run("-vvv", "--diff", **FIXED)
    assert run.rc == 0
    return run


def test_gpus_that_spark_does_not_offer_stop_the_run(site):
    run = site.run()
    assert (run.rc, run.changed) == (2, {})
    assert "Spark offers no GPU" in findings(run)
    assert "-Dspark.worker.resource.gpu.amount=2" in messages(run, "gpu1")


def test_check_mode_leaves_bare_hosts_as_they_are(site):
    run = site.run("--check", spark_ray_worker_gpus=0)
    assert run.rc == 0
    assert {"gpu2: install python3-pip", "gpu2: install Ray 2.61.0", "master: start Ray"} <= set(run.report["actions"])
    assert not any(exists(host, "/opt/gpufleet") for host in site.hosts)
    assert site.applications() == {}


def test_the_advised_line_makes_spark_offer_the_gpus(site, prepared):
    alive = [worker for worker in site.spark.page()["workers"] if worker["state"] == "ALIVE"]
    assert [worker["resources"]["gpu"]["addresses"] for worker in alive] == [["0", "1"]] * 2


def test_what_this_spark_cannot_give_is_refused_before_it_is_submitted(site, prepared):
    run = site.run(spark_ray_worker_gpus=4, spark_ray_log_dir="/root/logs")
    assert (run.rc, run.changed) == (2, {})
    assert "No Spark worker can hold a Ray worker of 1 CPU and 4 GPUs" in findings(run)
    assert "It has 2 CPUs, 2 GPUs and 4096 MiB" in findings(run)
    assert "cannot reach /root/logs" in messages(run, "gpu1")
    assert "/root/logs is closed to the driver" in messages(run, "master")
    assert site.applications() == site.applications("completedapps") == {}


def test_two_workers_compute_on_the_gpus_that_spark_granted(site, started):
    report = started.report
    assert (report["format"], report["status"], report["spark"]["phase"]) == (1, "pass", "running")
    assert (report["cluster"]["nodes_alive"], report["cluster"]["gpus"]) == (3, 2)
    assert report["cluster"]["resources"]["CPU"] == 2
    for name in ("gpu1", "gpu2"):
        assert [statuses(started, name)[check] for check in GPU_CHECKS] == ["pass"] * 3
    assert list(site.applications()) == [report["spark"]["application"]]
    assert [worker["coresfree"] for worker in site.spark.page()["workers"] if worker["state"] == "ALIVE"] == [1, 1]


def test_the_cluster_outlives_the_login_and_gets_the_settings_as_text(site, started):
    site.driver.run("kill $(grep -ls '^sshd: admin' /proc/[0-9]*/cmdline | cut -d/ -f3)", check=False)
    for answer in ask_two_workers(site):
        assert [answer[name] for name in ("AWKWARD", "FROM_SPARK", "HF_TOKEN")] == [AWKWARD, AWKWARD, HIDDEN]
        assert answer["SITE"] == "yes"


def test_ray_clients_proxy_forks_without_grpcs_handlers(site, started):
    assert client_proxy_variables(site.driver)["GRPC_ENABLE_FORK_SUPPORT"] == "0"


def test_the_token_is_needed_and_no_secret_shows(site, started):
    jobs = f"{started.report['cluster']['dashboard_url']}/api/jobs/".replace("127.0.0.1", site.driver.address)
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(jobs)
    with urllib.request.urlopen(urllib.request.Request(jobs, headers={"Authorization": f"Bearer {TOKEN}"})) as reply:
        assert reply.status == 200
    spark = started.report["spark"]
    with urllib.request.urlopen(
        f"{spark['spark_ui_url']}/api/v1/applications/{spark['application']}/environment"
    ) as page:
        settings = page.read().decode()
    assert "FROM_SPARK" in settings
    reports = [path.read_text() for path in started.report_dir.iterdir()]
    public = "\n".join(
        [started.output, settings, *reports, *(line for host in site.hosts for line in command_lines(host))]
    )
    assert TOKEN not in public
    assert HIDDEN not in public
    assert site.driver.run(f"cat {ROOT}/live/token", user="student", check=False).returncode == 1


def test_a_second_run_finds_the_cluster_and_checks_it_again(site, started):
    run = site.run(env={"ANSIBLE_SHOW_CUSTOM_STATS": "1"}, **FIXED)
    assert (run.rc, run.changed) == (0, {})
    assert "found running" in findings(run, "pass")
    assert statuses(run, "gpu2")["ray_gpu_0.25"] == "pass"
    assert list(site.applications()) == [started.report["spark"]["application"]]
    assert run.report["spark"]["application"] in run.output.partition("CUSTOM STATS")[2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"spark_ray_workers": 1}, "Ray is running with other settings: the number of workers"),
        (
            {"spark_action": "restart", "spark_ray_options": {"worker_node_options": {"lables": {}, "log_style": "x"}}},
            r"lables\. It has no such option.* labels, .*\n.*log_style\..*not one of 'auto'",
        ),
    ],
    ids=["other settings", "a restart that cannot work"],
)
def test_bad_input_leaves_the_cluster_running(site, started, changes, cause):
    run = site.run(**{**FIXED, **changes})
    assert (run.rc, run.changed) == (2, {})
    assert re.search(cause, findings(run))
    assert list(site.applications()) == [started.report["spark"]["application"]]


def test_a_wrong_gpu_fails_the_run_which_still_shuts_down_and_collects_the_logs(site, started):
    sick = site.spark.workers[1]
    sick.write(FAULT, "wrong")
    try:
        run = site.run(spark_ray_keep=False, **FIXED)
    finally:
        sick.run(f"rm {FAULT}")
    assert (run.rc, run.report["spark"]["phase"]) == (2, "stopped")
    assert {name: node["status"] for name, node in run.report["nodes"].items()} == {
        "master": "pass",
        "gpu1": "pass",
        "gpu2": "fail",
    }
    assert [statuses(run, "gpu2")[check] for check in GPU_CHECKS] == ["pass", "fail", "fail"]
    assert site.applications() == {}
    for host in site.hosts:
        assert pids_named(host, "raylet") == []
        assert exists(host, f"{shlex.quote(LOG_DIR)}/ray-*-logs/{host.name}/raylet.out")
        with tarfile.open(run.report["spark"]["logs"][host.name]) as logs:
            assert "ray/raylet.out" in logs.getnames()
            assert ("driver.log" in logs.getnames()) == (host is site.driver)


@pytest.fixture(scope="module")
def side_by_side(site, prepared):
    """A cluster that scales, and the notebook's own. Each start is mostly Ray's fixed waits."""
    variables = {**SMALL, "spark_ray_workers": 2, "spark_ray_keep": False, "spark_ray_log_dir": LOG_DIR}
    variables |= {"spark_action": "notebook", "spark_notebook_secret": "ray/token"}
    rendered = run_playbook(None, PLAYBOOK, "-e", json.dumps(variables))
    assert (rendered.rc, rendered.report["status"]) == (0, "warn")
    assert "has not been run on Databricks" in rendered.output
    with ThreadPoolExecutor() as pool:
        notebook = pool.submit(site.run_notebook, rendered.report_dir / "ray_on_spark.py", {"ray": {"token": TOKEN}})
        return site.run(**SCALING), notebook.result()


def test_the_notebook_runs_on_real_spark_and_ends_only_its_own_cluster(site, side_by_side):
    scaling, notebook = side_by_side
    assert notebook.returncode == 0, notebook.stdout + notebook.stderr
    passed = re.findall(r"(?m)^PASS (\S+) \[(ray_gpu\S+)\]", notebook.stdout)
    assert sorted(passed) == sorted((worker.address, check) for worker in site.spark.workers for check in GPU_CHECKS)
    assert TOKEN not in notebook.stdout + notebook.stderr
    assert list(site.applications()) == [scaling.report["spark"]["application"]]


def test_a_cluster_grows_for_work_and_gives_idle_workers_back_to_spark(site, side_by_side):
    run = side_by_side[0]
    assert (run.rc, run.report["cluster"]["nodes_alive"]) == (0, 2)
    assert len({answer["node"] for answer in ask_two_workers(site)}) == 2
    assert eventually(lambda: site.applications()[run.report["spark"]["application"]]["cores"] == 1)
    status = site.run(spark_action="status")
    assert (status.rc, status.changed, status.report["cluster"]["gpus"]) == (0, {}, 1)


def test_a_cluster_whose_driver_was_killed_is_a_failure(site, side_by_side):
    record = json.loads(site.driver.run(f"cat {ROOT}/live/run.json").stdout)
    assert record["format"] == 1
    site.driver.run(f"kill -KILL {record['pid']}")
    run = site.run(spark_action="status")
    assert (run.rc, run.report["spark"]["phase"]) == (2, "failed")
    assert "Ray has ended" in findings(run)


def test_removal_leaves_spark_its_discovery_script_and_the_logs(site, side_by_side):
    run = site.run(spark_action="remove")
    assert run.rc == 0
    assert "master" in run.report["spark"]["logs"]
    for host in site.hosts:
        assert pids_named(host, "raylet") == []
        assert host.run(f"ls {ROOT}").stdout == "find-gpus\n"
        assert exists(host, shlex.quote(LOG_DIR))
