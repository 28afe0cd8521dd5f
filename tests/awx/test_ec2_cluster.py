"""Every template, from an empty AWS account to an upgraded cluster and back. The tests run in order."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from tests.lab.layout import GATEWAY
from tests.lab.observations import alive_nodes
from tests.standins.aws_account import aws_account
from tests.standins.ec2_hosts import METADATA_URL, ec2_hosts
from tests.upgrade.rollouts import DRIVER_ONLY, NEW, OLD, phase

CLUSTER = {"ec2_cluster_name": "lab", "ec2_cluster_region": "us-east-1"}
WORKERS = {"worker_types": "g5.xlarge, g6.xlarge", "worker_count": 2, "worker_spot": "false"}
ENVIRONMENT_SECRET, PROXY_SECRET, INDEX_SECRET = "hf-3f9a1c77", "proxy-8d41b2", "index-55c0e7"


@pytest.fixture(scope="module")
def site(lab, make_awx, tmp_path_factory):
    folder = tmp_path_factory.mktemp("aws")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    key = (folder / "key").read_text()
    with aws_account(folder, GATEWAY) as account, ec2_hosts(lab, account) as cloud:
        credentials = {
            "machine": {"username": "admin", "ssh_key_data": key},
            "ec2_key": {"key": key},
            "aws": {"username": os.environ["AWS_ACCESS_KEY_ID"], "password": os.environ["AWS_SECRET_ACCESS_KEY"]},
        }
        variables = {
            **DRIVER_ONLY,
            "ec2_cluster_subnets": [cloud.subnet],
            "gpufleet_ec2_metadata_url": METADATA_URL,
            "gpufleet_repositories": lab.repositories,
            "gpufleet_repository_proxy": lab.proxy_url.replace("//", f"//me:{PROXY_SECRET}@"),
            "gpufleet_pip_index_url": lab.index_url.replace("//", f"//me:{INDEX_SECRET}@"),
            "ray_env": {"HF_TOKEN": ENVIRONMENT_SECRET},
        }
        endpoint = {name: os.environ[name] for name in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED")}
        awx = make_awx(credentials, endpoint, variables, ec2_cluster="lab")

        def members(group):
            return [
                cloud.hosts[each.InstanceId] for each in account.instances() if each.tags["gpufleet-group"] == group
            ]

        secrets = [credentials["aws"]["password"], *key.splitlines()[2:-2]]
        yield SimpleNamespace(awx=awx, account=account, members=members, secrets=secrets)


def drivers(site):
    query = "nvidia-smi --query-gpu=driver_version --format=csv,noheader"
    return sorted(host.run(query).stdout.strip() for host in site.members("workers"))


def rollout(job):
    return job.status, job.summary["rollout"]["state"]


def test_no_instance_gets_a_key_that_would_end_with_the_job(site):
    objects = site.awx.objects
    template, key = objects.named("job_template", "gpufleet EC2 up"), objects.named("credential", "ec2_key")["id"]
    objects.link(template, "credentials", key, undo=True)
    job = site.awx.launch("gpufleet EC2 up", {**CLUSTER, **WORKERS})
    objects.link(template, "credentials", key)
    assert (job.status, site.account.instances()) == ("failed", [])
    assert 'a credential of the type "gpufleet EC2 key"' in job.summary["findings"][0]["message"]


def test_ec2_up_reads_false_as_on_demand(site):
    job = site.awx.launch("gpufleet EC2 up", {**CLUSTER, **WORKERS})
    assert (job.status, job.summary["status"]) == ("successful", "pass")
    assert (len(site.members("head")), len(site.members("workers"))) == (1, 2)
    assert not site.account.requests["CreateFleet"]


def test_plan_site_smoke_test_and_audit_pass_on_the_synced_inventory(site):
    job = site.awx.launch("gpufleet plan", {"nvidia_driver_version": OLD})
    assert (job.status, OLD in job.output) == ("successful", True)
    answers = {"gpufleet_runtime": "ray", "gpufleet_allow_reboot": "false", "gpufleet_max_missing_workers": 0}
    job = site.awx.launch("gpufleet site", {"nvidia_driver_version": OLD, **answers})
    assert (job.status, job.summary["cluster"]["nodes_alive"], job.summary["cluster"]["gpus"]) == ("successful", 3, 2)
    assert drivers(site) == [OLD, OLD]
    site.secrets.append(site.members("head")[0].run(f"cat {job.summary['cluster']['token_file']}").stdout.strip())
    job = site.awx.launch("gpufleet smoke test", {"smoke_test_level": "quick", "smoke_test_force": "false"})
    assert (job.status, job.summary["playbook"]) == ("successful", "smoke_test")
    job = site.awx.launch("gpufleet audit", {"audit_timeout": 30})
    assert (job.status, sum(job.summary["nodes"].values())) == ("successful", 3)


def test_the_workflow_changes_nothing_before_each_approval(site):
    answers = {"nvidia_driver_version": "580", "upgrade_driver_kill_work": "false", "upgrade_driver_max_closed": "50%"}
    steps = site.awx.workflow("gpufleet driver rollout", answers)
    _, plan = next(steps)
    assert (rollout(plan), plan.summary["rollout"]["target"]) == (("successful", "planned"), NEW)
    assert (next(steps), drivers(site)) == (("approve the plan", None), [OLD, OLD])
    assert rollout(next(steps)[1]) == ("successful", "paused")
    assert next(steps) == ("approve the rollout", None)

    assert site.awx.launch_schedule("gpufleet continue a rollout").status == "successful"
    assert (
        rollout(site.awx.launch("gpufleet steer a driver upgrade", {"upgrade_driver_action": "status"}))[1] == "paused"
    )
    assert drivers(site) == [OLD, NEW]

    assert rollout(next(steps)[1]) == ("successful", "done")
    assert [(name, job.status) for name, job in steps] == [("audit", "successful")]
    assert (drivers(site), len(alive_nodes(site.members("head")[0]))) == ([NEW, NEW], 3)


def test_the_schedule_finishes_what_a_short_job_began(site):
    job = site.awx.launch(
        "gpufleet driver upgrade", {"upgrade_driver_action": "rollback", "upgrade_driver_time_budget": "1s"}
    )
    assert rollout(job) == ("successful", "in_progress")
    assert rollout(site.awx.launch_schedule("gpufleet continue a rollout")) == ("successful", "done")
    assert (drivers(site), {phase(host) for host in site.members("workers")}) == ([OLD, OLD], {"done"})


def test_the_nightly_audit_names_a_sick_node_in_its_artifact(site):
    site.members("workers")[0].write("/etc/standin-smi.json", '{"exit": 15}')
    job = site.awx.launch_schedule("gpufleet nightly audit")
    (sick,) = job.summary["failed_nodes"]
    assert (job.status, job.summary["findings"][0]["hosts"]) == ("failed", [sick])


def test_ec2_down_reads_false_as_terminate(site):
    job = site.awx.launch("gpufleet EC2 down", {**CLUSTER, "ec2_cluster_keep_stopped": "false"})
    assert (job.status, len(site.account.instances(["terminated"]))) == ("successful", 3)


def test_no_event_holds_a_secret(site):
    shown = site.awx.shown()
    assert '"runner_on_ok"' in shown
    secrets = (*site.secrets, ENVIRONMENT_SECRET, PROXY_SECRET, INDEX_SECRET)
    assert [shown.partition(each)[0][-300:] for each in secrets if each in shown] == []
