"""One cluster from bare hosts to `down`. The tests share it, and run in this order."""

import os
import shlex
import subprocess
from dataclasses import replace

import pytest

from tests.lab import H100, HostSpec
from tests.lab.observations import (
    RUN,
    alive_nodes,
    eventually,
    file_listing,
    in_ray,
    listening,
    messages,
    pids_named,
    remote_calls,
    statuses,
)

SECRET = "hf_value_that_must_stay_hidden"
GPU_CHECKS = ("ray_gpu_0", "ray_gpu_1", "ray_gpu_0.25")


@pytest.fixture(scope="module")
def fleet(lab, make_fleet):
    with lab.hosts("head", HostSpec("gpu", gpus=[H100, H100]), "cpu") as hosts:
        # NVIDIA has no NCCL for Debian.
        variables = {"cudnn_nccl_enabled": False, "ray_env": {"HF_TOKEN": SECRET}}
        yield make_fleet(*hosts, gpufleet_wheelhouse=lab.wheelhouse_url("extra"), **variables)


@pytest.fixture(scope="module")
def first_run(fleet):
    return fleet.run("site", "-vvv", "--diff")


@pytest.fixture
def cluster(fleet, first_run):
    assert first_run.rc == 0
    return fleet


def rejoined(cluster, before, names):
    now = alive_nodes(cluster.head)
    return now.keys() == before.keys() and all(now[name] != before[name] for name in names) and now


def test_check_mode_and_plan_leave_bare_hosts_as_they_are(fleet):
    before = [file_listing(host) for host in fleet.hosts]
    check = fleet.run("site", "--check", "--diff")
    plan = fleet.run("plan")
    assert (check.rc, plan.rc, plan.changed) == (0, 0, {})
    assert set(check.changed) == {"head", "gpu", "cpu"}
    assert "+ExecStart=/opt/gpufleet/ray/start" in check.output
    assert SECRET not in check.output
    assert set(statuses(check, "gpu").values()) == {"skip"}
    assert "want: 580.196.11, open modules, from NVIDIA's repository" in plan.output
    assert [file_listing(host) for host in fleet.hosts] == before


def test_bare_hosts_become_a_proven_cluster(cluster, first_run):
    report = first_run.report
    assert (report["format"], report["status"]) == (1, "pass")
    assert (report["cluster"]["nodes_alive"], report["cluster"]["gpus"]) == (3, 2)
    passed = ("docker", "ray", "cuda", "gpu_speed", "nvcc", "container", "ray_task", "ray_object", *GPU_CHECKS)
    assert statuses(first_run, "gpu") == {**dict.fromkeys(passed, "pass"), "cublas": "skip", "cudnn": "skip"}
    assert {name for name, status in statuses(first_run, "cpu").items() if status == "skip"} == {"cuda", *GPU_CHECKS}
    assert [gpu["pci_id"] for gpu in report["nodes"]["gpu"]["gpus"]] == ["10de:2330"] * 2
    assert report["cluster"]["address"] == f"{cluster.head.address}:6379"
    assert set(alive_nodes(cluster.head)) == {"head", "gpu", "cpu"}


def test_ray_tasks_find_the_hosts_cuda(cluster):
    task = "ray.remote(num_gpus=1)(lambda: subprocess.getoutput('nvcc --version')).remote()"
    assert "release 13.0" in in_ray(cluster.head, f"import ray, subprocess; print(ray.get({task}))").stdout


def test_secrets_are_in_no_log_report_or_command_line(cluster, first_run):
    token = cluster.head.run("cat /opt/gpufleet/ray/token").stdout
    assert len(token) == 64
    for secret in (token, SECRET):
        assert secret not in first_run.output
        assert secret not in (first_run.report_dir / "site.json").read_text()
        for host in cluster.hosts:
            logs = "/var/log /var/cache/gpufleet-ray /opt/gpufleet/ray/live/node.log /proc/[0-9]*/cmdline"
            assert host.run(f"grep -rlsF -D skip -f - {logs}", input=secret, check=False).stdout == ""
            assert secret not in host.run("journalctl --all").stdout


def test_every_port_is_fixed_and_the_dashboard_is_on_loopback(cluster):
    fixed = {22, 6379, 8265, 10001, *range(6701, 6709), *range(10002, 20000)}
    for host in cluster.hosts:
        # containerd and Docker's resolver listen on loopback at random.
        assert {port for address, port in listening(host) if not address.startswith("127.")} <= fixed
    assert {address for address, port in listening(cluster.head) if port == 8265} == {"127.0.0.1"}


def test_second_run_changes_and_restarts_nothing_and_makes_few_calls(cluster):
    before = alive_nodes(cluster.head)
    run = cluster.run("site", "-vvv")
    assert (run.rc, run.changed) == (0, {})
    assert all(0 < remote_calls(run, host) <= 15 for host in cluster.hosts)
    assert alive_nodes(cluster.head) == before


def test_printed_commands_work_through_the_tunnel(cluster, first_run, laptop):
    commands = first_run.report["cluster"]["commands"]
    assert all(command in first_run.output for command in commands.values())
    assert commands["install"] == "python3.11 -m pip install 'ray[default]==2.61.0'"

    def shell(script):
        environment = {**os.environ, "PATH": f"{laptop}:{os.environ['PATH']}"}
        return subprocess.run(
            ["sh", "-ec", script], env=environment, capture_output=True, text=True, timeout=300, check=False
        )

    client = f"import ray; {commands['client']}; print('answer', ray.get(ray.remote(lambda: 6 * 7).remote()))"
    with subprocess.Popen(shlex.split(commands["tunnel"])) as tunnel:
        try:
            eventually(lambda: ("127.0.0.1", 10001) in listening())
            job = shell(f"{commands['token']}\n{commands['submit']}")
            session = shell(f"{commands['token']}\npython -c {shlex.quote(client)}")
            stranger = shell(f"export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=wrong\n{commands['submit']}")
        finally:
            tunnel.terminate()
    assert job.returncode == 0, job.stderr
    assert "'GPU': 2.0" in job.stdout
    assert "answer 42" in session.stdout, session.stderr
    assert stranger.returncode != 0
    assert "403" in stranger.stderr or "uthentication" in stranger.stderr
    # gRPC's fork handlers break few connections, but log at every one.
    proxy_log = cluster.head.run("cat /var/cache/gpufleet-ray/ray/session_latest/logs/ray_client_server.err").stdout
    assert "SpecificServer started" in proxy_log
    assert "fork() handlers" not in proxy_log


def test_smoke_test_does_not_wait_behind_users_work(cluster):
    hold_everything = """
import ray
ray.init(namespace="user")
Holder = ray.remote(type("Holder", (), {"ping": lambda self: 1}))
shapes = [{"num_gpus": 0.8, "num_cpus": 0}] * 2 + [{"num_cpus": 1}] * int(ray.cluster_resources()["CPU"])
for index, shape in enumerate(shapes):
    ray.get(Holder.options(name=str(index), lifetime="detached", **shape).remote().ping.remote())
"""
    in_ray(cluster.head, hold_everything)
    run = cluster.run("smoke_test", smoke_test_busy_timeout=2)
    release = """
import ray
ray.init(namespace="user")
for name in ray.util.list_named_actors():
    ray.kill(ray.get_actor(name))
"""
    in_ray(cluster.head, release)
    assert run.rc == 0
    assert [statuses(run, "gpu")[name] for name in ("ray_task", "ray_object", *GPU_CHECKS)] == ["pass"] * 3 + [
        "skip"
    ] * 2
    assert messages(run, "gpu", "skip").count("busy") == 2


def test_a_gpu_that_computes_wrongly_fails_the_run(cluster):
    gpu = cluster.workers[0]
    gpu.write("/etc/standin-gpu-fault", "wrong")
    run = cluster.run("smoke_test", "--limit", "gpu")
    gpu.run("rm /etc/standin-gpu-fault")
    assert (run.rc, run.report["status"]) == (2, "fail")
    failed = {name for name, status in statuses(run, "gpu").items() if status == "fail"}
    assert failed == {"cuda", "container", *GPU_CHECKS[1:]}


def test_a_driver_hiccup_fails_the_run_and_ends_no_job(cluster):
    before = alive_nodes(cluster.head)
    cluster.workers[0].write("/usr/local/bin/nvidia-smi", "#!/bin/sh\nexit 255\n", 0o755)
    run = cluster.run("cluster")
    cluster.workers[0].run("rm /usr/local/bin/nvidia-smi")
    assert (run.rc, run.changed) == (2, {})
    assert "The driver shows 0 of this node's 2 GPUs" in messages(run, "gpu")
    assert alive_nodes(cluster.head) == before


def test_a_head_that_fails_in_a_change_leaves_the_cluster_running(cluster):
    before = alive_nodes(cluster.head)
    broken = replace(
        cluster, host_vars={"head": {"ray_pip_packages": [f"x @ http://me:{SECRET}@127.0.0.1:9/x-1-py3-none-any.whl"]}}
    )
    run = broken.run("cluster", ray_auth_token="another-token-0123456789")
    assert run.rc == 2
    assert "could not be installed" in messages(run, "head")
    assert SECRET not in run.output
    assert "because the head, head, has failed" in messages(run, "cpu")
    assert alive_nodes(cluster.head) == before


def test_a_changed_setting_restarts_only_its_node(cluster):
    before = alive_nodes(cluster.head)
    cluster.host_vars["gpu"] = {"ray_env": {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}}
    run = cluster.run("site")
    after = alive_nodes(cluster.head)
    assert set(run.changed) == {"gpu"}
    assert {name for name in before if before[name] != after[name]} == {"gpu"}
    # The same run shows that the check of a task without a GPU can fail.
    assert run.rc == 2
    assert "a task that asked for 0 GPU could use 2" in messages(run, "gpu")
    del cluster.host_vars["gpu"]
    assert cluster.run("cluster").rc == 0


def test_a_job_can_bring_its_own_packages(cluster, lab):
    packages = ["--no-index", f"--find-links {lab.wheelhouse_url('extra')}", f"--trusted-host {lab.address}", "cowsay"]
    task = f"ray.remote(runtime_env={{'pip': {packages}}})(lambda: __import__('cowsay').__name__).remote()"
    assert in_ray(cluster.head, f"import ray; print('got', ray.get({task}))").stdout.count("got cowsay") == 1


def test_an_added_package_restarts_nothing(cluster):
    before = alive_nodes(cluster.head)
    cluster.variables["ray_pip_packages"] = ["cowsay"]
    assert cluster.run("cluster").rc == 0
    task = "ray.remote(lambda: __import__('cowsay').__name__).remote()"
    assert in_ray(cluster.head, f"import ray; print(ray.get({task}))").stdout.split()[-1] == "cowsay"
    assert alive_nodes(cluster.head) == before


def test_heals_after_killed_raylets(cluster):
    before = alive_nodes(cluster.head)
    for worker, signal in zip(cluster.workers, ("KILL", "TERM"), strict=True):
        worker.run(f"kill -{signal} {pids_named(worker, 'raylet')[0]}")
    assert eventually(lambda: rejoined(cluster, before, ["gpu", "cpu"]))["head"] == before["head"]


def test_heals_after_a_rebooted_worker(cluster):
    before = alive_nodes(cluster.head)
    cluster.workers[0].reboot()
    assert eventually(lambda: rejoined(cluster, before, ["gpu"]))["head"] == before["head"]


def test_heals_after_a_rebooted_head(cluster):
    before = alive_nodes(cluster.head)
    cluster.head.reboot()
    eventually(lambda: rejoined(cluster, before, before))
    assert cluster.run("smoke_test").report["status"] == "pass"


def test_limit_joins_a_worker_with_another_python_and_touches_no_other(cluster, lab):
    before = alive_nodes(cluster.head)
    with lab.hosts(HostSpec("new", image="debian13")) as (new,):
        cluster = replace(cluster, workers=[*cluster.workers, new])
        stranding = cluster.run("cluster", "--limit", "head", ray_version="2.35.0")
        mismatch = cluster.run("cluster", "--limit", "new", ray_version="2.35.0")
        run = cluster.run("site", "--limit", "new", ray_python_catalog=lab.python_catalogue_url, docker_enabled=False)
        after = alive_nodes(cluster.head)
        python = new.run(f"{RUN} python -V").stdout.split()[1]
    assert (stranding.rc, stranding.changed) == (2, {})
    assert "Changing the head's ray_version would lock out" in messages(stranding, "head")
    assert (mismatch.rc, mismatch.changed) == (2, {})
    assert "2.35.0 here and 2.61.0 on the head" in messages(mismatch, "new")
    assert (run.rc, set(run.changed), statuses(run, "new")["ray_object"]) == (0, {"new"}, "pass")
    assert after.pop("new")
    assert after == before
    assert python.startswith("3.11.")
    assert python != run.report["cluster"]["python_version"]


def test_a_worker_that_never_joins_is_named_or_tolerated(cluster):
    cpu = cluster.workers[1]
    cluster.host_vars["cpu"] = {"ray_env": {"PYTHONHOME": "/nowhere"}}
    strict = cluster.run("cluster", ray_join_timeout=8)
    lenient = cluster.run("cluster", "-e", "gpufleet_max_missing_workers=1", ray_join_timeout=1)
    cpu.stop()
    gone = cluster.run("cluster", gpufleet_max_missing_workers=1)
    cpu.start()
    del cluster.host_vars["cpu"]
    assert (strict.rc, strict.report["nodes"]["gpu"]["status"]) == (2, "pass")
    assert "cpu has not joined the cluster" in messages(strict, "cpu")
    assert "No module named 'encodings'" in messages(strict, "cpu")
    assert (lenient.rc, lenient.report["status"], lenient.report["nodes"]["cpu"]["status"]) == (0, "warn", "warn")
    assert (gone.rc, gone.report["status"]) == (0, "warn")
    assert "cpu is unreachable" in messages(gone, "cpu", "warn")


def test_down_removes_ours_and_keeps_data_and_drivers(cluster):
    head, gpu, cpu = cluster.hosts
    cpu.run(f"{RUN} sh -c 'mkdir -p ~/.cache && printf 1 > ~/.cache/model.bin'")
    cpu.run("docker volume create data && touch /var/lib/docker/volumes/data/_data/thesis")
    elsewhere = cluster.run("down", gpufleet_prefix="/srv/other")
    assert (elsewhere.rc, elsewhere.changed) == (2, {})
    run = cluster.run("down")
    assert run.rc == 0
    for host in cluster.hosts:
        assert pids_named(host, "raylet") == []
        assert (
            host.run(
                "ls -d /opt/gpufleet/ray /var/cache/gpufleet-ray /etc/systemd/system/gpufleet*", check=False
            ).stdout
            == ""
        )
        assert host.run("command -v dockerd", check=False).returncode != 0
    cpu.run("test -e /var/lib/docker/volumes/data/_data/thesis")
    assert head.run("id gpufleet-ray", check=False).returncode != 0
    assert cpu.run("cat /var/lib/gpufleet-ray/.cache/model.bin").stdout == "1"
    assert gpu.run("nvidia-smi -L").stdout.count("GPU-") == 2
    assert (
        gpu.run("ls -d /usr/local/cuda*/bin/nvcc /usr/bin/nvidia-ctk /etc/docker/daemon.json", check=False).stdout == ""
    )
    assert cluster.run("down").changed == {}

    assert cluster.run("down", nvidia_driver_remove=True, ray_purge_data=True).rc == 0
    assert gpu.run("command -v nvidia-smi", check=False).returncode != 0
    for host in cluster.hosts:
        assert host.run("find /etc /opt /var/lib /var/cache -name '*gpufleet*'").stdout == ""
