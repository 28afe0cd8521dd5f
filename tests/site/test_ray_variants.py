"""Other Ray versions, sources and ways to run it."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import H100, HostSpec
from tests.lab.observations import RUN, alive_nodes, eventually, listening, messages, pids_named, statuses

OWN_TOKEN = "a-token-from-the-vault-0123456789"


@pytest.fixture(scope="module")
def fleet(lab, make_fleet):
    with lab.hosts("head", HostSpec("gpu", gpus=[H100])) as hosts:
        only_the_driver = dict.fromkeys(
            ("docker_enabled", "cuda_enabled", "cudnn_enabled", "container_toolkit_enabled"), False
        )
        yield make_fleet(*hosts, **only_the_driver)


def assert_proven(run, version):
    assert run.rc == 0
    assert (run.report["cluster"]["ray_version"], run.report["cluster"]["nodes_alive"]) == (version, 2)
    for name in ("ray_task", "ray_object", "ray_gpu_0", "ray_gpu_1", "ray_gpu_0.25"):
        assert statuses(run, "gpu")[name] == "pass"


@pytest.mark.parametrize("version", ["2.31", "2.35.0"])
def test_older_ray_works_and_warns_that_it_has_no_token(fleet, lab, version):
    release = f"{version}.0"[:6]
    run = fleet.run("site", ray_version=version, gpufleet_wheelhouse=lab.wheelhouse_url(release))
    assert_proven(run, release)
    assert "too old for token authentication" in messages(run, "head", "warn")
    assert "token" not in run.report["cluster"]["commands"]
    assert max(port for address, port in listening(fleet.head) if not address.startswith("127.")) < 20000
    assert len(fleet.head.run("ls /opt/gpufleet/ray/environments").stdout.split()) == 1


def test_a_token_from_vault_is_used_and_never_shown(fleet, tmp_path):
    password, variables = tmp_path / "password", tmp_path / "vault.yml"
    password.write_text("password")
    encrypt = [
        "ansible-vault",
        "encrypt_string",
        "--vault-password-file",
        password,
        "--name",
        "ray_auth_token",
        OWN_TOKEN,
    ]
    variables.write_bytes(subprocess.run(encrypt, capture_output=True, stdin=subprocess.DEVNULL, check=True).stdout)
    run = fleet.run("cluster", "-vvv", "--diff", f"--vault-password-file={password}", "-e", f"@{variables}")
    assert run.rc == 0
    assert OWN_TOKEN not in run.output
    assert [host.run("cat /opt/gpufleet/ray/token").stdout for host in fleet.hosts] == [OWN_TOKEN] * 2


def test_user_temp_folder_ports_and_token_can_all_be_changed(fleet):
    changes = {"ray_user": "trainer", "ray_temp_dir": "/srv/ray", "ray_auth_token": OWN_TOKEN[::-1]}
    run = fleet.run("site", ray_ports={"gcs": 7000, "dashboard": 7001}, ray_node_interface="eth0", **changes)
    assert_proven(run, "2.61.0")
    assert run.report["cluster"]["dashboard_url"] == "http://127.0.0.1:7001"
    for host in fleet.hosts:
        assert host.run(f"stat -c %U /proc/{pids_named(host, 'raylet')[0]}").stdout == "trainer\n"
        assert host.run("ls -d /srv/ray/ray /var/cache/gpufleet-ray", check=False).stdout == "/srv/ray/ray\n"


def test_ray_runs_in_a_docker_image_with_gpus_and_options(fleet):
    gpu = fleet.workers[0]
    assert fleet.run("provision", docker_enabled=True).rc == 0
    image = next(iter({host.load_ray_image() for host in fleet.hosts}))
    fleet.variables.update(ray_docker_image=image, ray_docker_run_options=["--env 'SITE=lab one'"])
    without_toolkit = fleet.run("cluster")
    assert without_toolkit.rc == 2
    assert "the NVIDIA container toolkit is not installed" in messages(without_toolkit, "gpu")

    fleet.variables["container_toolkit_enabled"] = True
    assert_proven(fleet.run("site"), "2.61.0")
    assert gpu.run(f"{RUN} sh -c 'echo $SITE $(id -u)'").stdout == f"lab one {gpu.run('id -u gpufleet-ray').stdout}"
    assert fleet.run("cluster").changed == {}

    before = alive_nodes(fleet.head)
    gpu.run("docker kill gpufleet-ray")
    eventually(lambda: alive_nodes(fleet.head).get("gpu") not in (None, before["gpu"]))
    assert fleet.run("down").rc == 0
    assert gpu.run("docker ps --all --quiet").stdout == ""


@pytest.mark.thorough
def test_one_failing_worker_leaves_the_others_whole_and_a_rerun_finishes(lab, make_fleet):
    with lab.hosts("first", "indexed", "failing") as hosts:
        fleet = make_fleet(*hosts, ray_node_subnet=lab.subnet)
        fleet.host_vars = {
            "first": {"gpufleet_wheelhouse": str(lab.wheelhouse_path())},
            "indexed": {"gpufleet_wheelhouse": "", "gpufleet_pip_index_url": lab.index_url},
            "failing": {"ray_pip_packages": ["no-such-package"]},
        }
        broken = fleet.run("cluster")
        before = alive_nodes(fleet.head)
        assert broken.rc == 2
        assert "no-such-package" in messages(broken, "failing")
        assert set(before) == {"first", "indexed"}

        del fleet.host_vars["failing"]
        mended = fleet.run("cluster")
        assert (mended.rc, set(mended.changed), mended.report["cluster"]["nodes_alive"]) == (0, {"failing"}, 3)
        assert before.items() < alive_nodes(fleet.head).items()


def test_user_scope_needs_no_root_and_recovers_from_a_killed_supervisor(lab, make_fleet):
    with lab.hosts("first", "second") as hosts:
        fleet = make_fleet(*hosts, gpufleet_scope="user", ansible_user="student")
        run = fleet.run("site")
        assert (run.rc, statuses(run, "second")["ray_object"]) == (0, "pass")

        status = "~student/.local/share/gpufleet/ray/live/status.json"
        hosts[1].run(f"""kill -KILL $(python3 -c "import json, sys; print(json.load(sys.stdin)['pid'])" < {status})""")
        again = fleet.run("cluster")
        assert (again.rc, set(again.changed)) == (0, {"second"})
        assert len(pids_named(hosts[1], "raylet")) == 1

        assert fleet.run("down").rc == 0
        for host in hosts:
            assert pids_named(host, "raylet") == []
            assert host.run("find /tmp /home /opt -name '*gpufleet*'").stdout == ""


@pytest.mark.thorough
def test_a_workers_own_folder_is_not_taken_for_the_heads_temp_dir_and_sudo_may_ask(lab, make_fleet):
    with lab.hosts("first", "second") as (head, worker):
        worker.write("/data/ray/thesis.tex", "mine")
        head.run("echo student:letmein | chpasswd && echo 'student ALL=(ALL) ALL' > /etc/sudoers.d/student")
        fleet = make_fleet(head, worker)
        login = {"ansible_user": "student", "ansible_become_password": "letmein"}
        fleet.host_vars["first"] = {"ray_temp_dir": "/data/ray", **login}
        run = fleet.run("cluster")
        read_token = run.report["cluster"]["commands"]["token"] + '; printf %s "$RAY_AUTH_TOKEN"'
        token = subprocess.run(["sh", "-c", read_token], input="letmein\n", capture_output=True, text=True, check=True)
        assert token.stdout == head.run("cat /opt/gpufleet/ray/token").stdout
        assert "/data/ray holds files that gpufleet did not put there" in messages(run, "second")
        assert fleet.run("down").rc == 0
        assert worker.run("cat /data/ray/thesis.tex; stat -c %U /data/ray").stdout == "mineroot\n"


@pytest.mark.thorough
def test_a_spot_worker_lost_in_the_middle_of_an_install_is_tolerated(lab, make_fleet):
    def reclaim(host):
        eventually(lambda: host.run("test -e /opt/gpufleet/stack/docker.json", check=False).returncode == 0)
        host.stop()

    with lab.hosts("first", "spot") as (head, spot), ThreadPoolExecutor() as cloud:
        fleet = make_fleet(head, spot, gpufleet_max_missing_workers=1)
        fleet.host_vars["first"] = {"docker_enabled": False}
        cloud.submit(reclaim, spot)
        run = fleet.run("provision")
    assert (run.rc, run.report["status"], statuses(run, "spot")) == (0, "warn", {"connection": "warn"})
