"""Files of `ray up`, as they are, on lab hosts."""

import json

import pytest

from tests.lab import run_playbook
from tests.lab.hosts import SSH_KEY, SSH_OPTIONS
from tests.lab.observations import alive_nodes, exists, in_ray, listening

AWS = """
cluster_name: research
min_workers: 1
idle_timeout_minutes: 5
provider: {type: aws, region: us-east-1, use_internal_ips: true}
auth: {ssh_user: admin}
head_node:
  InstanceType: m5.large
  SubnetIds: [SUBNET]
  TagSpecifications: [{ResourceType: instance, Tags: [{Key: note, Value: "{{ 6 * 7 }}"}]}]
worker_nodes: {InstanceType: m5.xlarge, SubnetIds: [SUBNET], InstanceMarketOptions: {MarketType: spot}}
file_mounts: {~/project: FOLDER/project, /data/table.txt: FOLDER/project/table.txt}
rsync_exclude: ["**/.git"]
setup_commands:
  - pip install -U "ray[default]" -r ~/project/requirements.txt
  - echo '{{ 6 * 7 }}' $(whoami) $(sudo whoami) >> ~/ran
head_start_ray_commands:
  - ray stop
  - ulimit -n 4096; MODE=fast ray start --head --port 6380 --dashboard-host=0.0.0.0 --autoscaling-config=~/a.yaml
worker_start_ray_commands:
  - ray start --address=$RAY_HEAD_IP:6380 --resources='{"side":2}' --memory=900000000
"""
ON_THE_WORKER = """
import os, ray
def look():
    import cowsay
    read = lambda path: open(os.path.expanduser(path)).read().strip()
    return read("~/project/table.txt"), read("/data/table.txt"), read("~/ran")
print(ray.get(ray.remote(resources={"side": 2})(look).remote(), timeout=120), ray.cluster_resources()["memory"] > 9e8)
"""
LOCAL = """
cluster_name: lab
provider: {type: local, head_ip: ADDRESS, worker_ips: []}
auth: {ssh_user: admin, ssh_private_key: KEY}
docker: {image: "lab/ray:2.61.0-py311", container_name: ray, run_options: [--env FROM_OPTIONS=yes, --net=host]}
file_mounts: {~/project: FOLDER/project, /data/: FOLDER/project/}
initialization_commands: [docker info > /var/tmp/docker-info]
setup_commands: [pip install -r ~/project/requirements.txt, whoami > ~/ran]
head_start_ray_commands: ["ray start --head --resources '{\\"side\\": 2}' --memory 900000001"]
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    (tmp_path / "project/requirements.txt").write_text("cowsay\n")
    (tmp_path / "project/table.txt").write_text("first\n")
    return tmp_path


def runner(lab, folder, text, **variables):
    (folder / "cluster.yaml").write_text(text.replace("FOLDER", str(folder)))
    variables |= {"gpufleet_ray_yaml": str(folder / "cluster.yaml"), "gpufleet_wheelhouse": lab.wheelhouse_url("extra")}
    return lambda playbook, *more: run_playbook(None, playbook, "-e", json.dumps(variables), *more)


def test_an_aws_file_is_launched_set_up_and_stopped(lab, cloud, folder):
    own = {
        "ec2_cluster_dir": str(folder),
        "docker_enabled": False,
        "gpufleet_ec2_metadata_url": "http://127.0.0.1:8169",
    }
    run = runner(lab, folder, AWS.replace("SUBNET", cloud.subnet), **own)
    done = run(["playbooks/ec2_up.yml", "site.yml"])
    assert (done.rc, done.report["status"], done.report["cluster"]["nodes_alive"]) == (0, "warn", 2)
    assert all(words in done.output for words in ("idle_timeout_minutes", "--autoscaling-config", "Ray's autoscaler"))
    (first,) = [each for each in cloud.account.instances() if each.InstanceType == "m5.large"]
    head = cloud.hosts[first.InstanceId]
    assert first.tags["note"] == "{{ 6 * 7 }}"
    assert "('first', 'first', '{{ 6 * 7 }} admin root') True" in in_ray(head, ON_THE_WORKER).stdout
    assert ("0.0.0.0", 8265) in listening(head)
    assert done.report["cluster"]["address"].endswith(":6380")
    assert not exists(head, "~admin/project/.git")
    assert run("playbooks/cluster.yml").changed == {}

    (folder / "cluster.yaml").write_text(
        (folder / "cluster.yaml").read_text().replace("  - echo", "  - echo nope; exit 7; echo")
    )
    before, failed = alive_nodes(head), run("playbooks/cluster.yml")
    assert failed.rc != 0
    assert "entry 2 exited with 7" in failed.output
    assert alive_nodes(head) == before

    # Ray's default is to stop what can be stopped.
    assert first.InstanceId in run("playbooks/ec2_down.yml").report["ec2"]["left"]
    assert [each.State["Name"] for each in cloud.account.instances(["running", "stopped"])] == ["stopped"]
    assert run("playbooks/ec2_down.yml", "-e", "ec2_cluster_keep_stopped=false").report["ec2"]["left"] == []


@pytest.mark.thorough
def test_a_local_file_runs_its_image_with_its_files_and_commands(lab, folder):
    with lab.hosts("n1") as (host,):
        host.install("docker.io", "apparmor")
        host.load_ray_image("lab/ray:2.61.0-py311")
        text = LOCAL.replace("ADDRESS", host.address).replace("KEY", str(SSH_KEY))
        run = runner(lab, folder, text, ansible_ssh_common_args=" ".join(SSH_OPTIONS))
        assert "EC2 has no part in it" in run("playbooks/ec2_up.yml").output
        assert run("playbooks/cluster.yml", "--check").rc == 0
        assert not exists(host, "/opt/gpufleet")
        done = run("playbooks/cluster.yml")
        assert (done.rc, list(done.report["nodes"])) == (0, [host.address])
        assert "('first', 'first', 'ray') True" in in_ray(host, ON_THE_WORKER).stdout
        assert in_ray(host, "import os; print(os.environ['FROM_OPTIONS'])").stdout == "yes\n"
        assert exists(host, "/var/tmp/docker-info")
        assert run("playbooks/cluster.yml").changed == {}
        (folder / "project/table.txt").write_text("second\n")
        assert run("playbooks/cluster.yml").rc == 0
        assert "('second', 'second', 'ray')" in in_ray(host, ON_THE_WORKER).stdout
        assert run("playbooks/down.yml", "-e", "docker_enabled=false").rc == 0
        assert "gpufleet-ray" not in host.run("docker images").stdout
