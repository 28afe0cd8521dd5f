"""Jobs on the other inventories: Slurm's, Kubernetes's, and those typed into AWX."""

import json

import pytest

from tests.determined.clusters import DATA, Build, offer_postgresql
from tests.lab import H100, HostSpec
from tests.lab.fetch.determined import STAND_IN
from tests.lab.hosts import KNOWN_HOSTS, SSH_KEY
from tests.lab.kubernetes import control_plane
from tests.lab.layout import GATEWAY
from tests.lab.slurm import start_slurm
from tests.standins.kubernetes_nodes import node
from tests.upgrade.rollouts import DRIVER_ONLY

# What a node's administrator typed must come through AWX's database as text.
JINJA = "fan {{ 6 * 7 }}"
RAY_TOKEN, PASSWORD = "0f3c" * 16, "Awx-Passw0rd-{{x}}"
MEBIBYTE = 1 << 20


@pytest.fixture
def machine():
    return {"machine": {"username": "admin", "ssh_key_data": SSH_KEY.read_text()}}


def test_a_slurm_node_is_found_through_the_login_credential(lab, make_awx, machine):
    with lab.hosts("ctl", HostSpec("s1", gpus=[H100])) as (controller, host):
        start_slurm(controller, [host]).scontrol("update", "NodeName=s1", "State=DRAIN", f"Reason={JINJA}")
        key = SSH_KEY.read_text()
        login = {"host": controller.address, "username": "student", "key": key, "host_keys": KNOWN_HOSTS.read_text()}
        variables = {**DRIVER_ONLY, "gpufleet_repositories": lab.repositories}
        awx = make_awx({**machine, "slurm": login}, variables=variables, inventory="slurm")
        job = awx.launch("gpufleet site")
    assert (job.status, sum(job.summary["nodes"].values())) == ("successful", 1)
    assert json.dumps({"__ansible_unsafe": JINJA}) in json.dumps(awx.inventories)
    assert key.splitlines()[2] not in awx.shown()


def test_a_kubernetes_node_is_found_through_the_token_credential(lab, make_awx, machine):
    with lab.hosts(HostSpec("kube1", gpus=[H100])) as (host,), control_plane(controllers=False) as cluster:
        cluster.api("POST", "/api/v1/nodes", node("gpu1", {}, {"nvidia.com/gpu": "0"}, address=host.address))
        token = cluster.token("awx", {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]})
        login = {"host": cluster.server, "bearer_token": token, "ssl_ca_cert": cluster.ca_cert.read_text()}
        awx = make_awx({**machine, "kubernetes": login}, inventory="kubernetes")
        awx.only_the_image = True
        job = awx.launch("gpufleet audit")
        assert "BECOME-SUCCESS" in host.run("journalctl --identifier=sudo --no-pager").stdout
    # The node has no driver, so it offers no GPU.
    assert (job.status, job.summary["failed_nodes"]) == ("failed", ["gpu1"])
    assert "driver" in job.summary["findings"][0]["message"]
    assert token not in awx.shown() + json.dumps(awx.inventories)


@pytest.mark.thorough
def test_determined_takes_its_password_from_the_credential_and_shows_none(lab, make_awx, machine):
    build = Build(STAND_IN)
    awx = make_awx({**machine, "determined_password": {"password": PASSWORD}})
    variables = {
        **build.variables,
        "gpufleet_repositories": lab.repositories,
        "determined_task_image": "lab/task:0.38.1",
    }
    with lab.hosts("det1") as (host,):
        offer_postgresql(host)
        host.install("docker.io")
        build.load_images(host)
        hosts = {"det1": {"ansible_host": host.address}}
        job = awx.launch(
            "gpufleet site", inventory=awx.add_inventory("one", {"head": hosts, "workers": hosts}, variables)
        )
        passwords = host.run(f"cat {DATA}/passwords/*").stdout.splitlines()
    assert (job.status, PASSWORD in passwords) == ("successful", True)
    assert [each for each in passwords if each in awx.shown()] == []


def test_output_stays_small_with_200_nodes_that_each_fail_in_their_own_words(lab, make_awx, machine):
    awx = make_awx({**machine, "ray_token": {"token": RAY_TOKEN}})
    workers = {f"w{number}": {"ansible_host": GATEWAY, "ansible_port": 20000 + number} for number in range(199)}
    variables = {**DRIVER_ONLY, "gpufleet_wheelhouse": lab.wheelhouse_url()}
    with lab.hosts("big1") as (host,):
        groups = {"head": {"big1": {"ansible_host": host.address}}, "workers": workers}
        inventory = awx.add_inventory("large", groups, variables)
        site = awx.launch("gpufleet site", {"gpufleet_max_missing_workers": 199}, inventory=inventory)
        assert (site.status, sum(site.summary["nodes"].values())) == ("successful", 200)
        assert host.run(f"cat {site.summary['cluster']['token_file']}").stdout.strip() == RAY_TOKEN
        audit = awx.launch("gpufleet audit", inventory=inventory)
    assert (audit.status, len(audit.summary["failed_nodes"])) == ("failed", 199)
    assert "audit: FAIL. Report:" in audit.output
    assert max(site.printed_bytes, audit.printed_bytes) < MEBIBYTE / 10
    assert RAY_TOKEN not in awx.shown()
