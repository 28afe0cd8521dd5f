"""The real user data on lab hosts, with the rights of gpufleet's role. EC2, S3 and SNS are in three regions."""

import json
import os
from types import SimpleNamespace

import pytest

from tests.aws import runs
from tests.aws.inbox import Inbox
from tests.lab import run_playbook
from tests.lab.observations import eventually, exists
from tests.lab.training import give_torch, serve_digits
from tests.standins.ec2_hosts import METADATA_URL

ODD = ["two words", 'it\'s "so"', "$(touch /tmp/no) `x`", "line\nbreak", "é"]
REPORTER = """
import getpass, json, os, shutil, subprocess, sys
facts = {"user": getpass.getuser(), "uid": os.getuid(), "args": sys.argv[1:], "secret": os.environ["SECRET"],
         "data": open("data/a b.txt").read(), "nvcc": bool(shutil.which("nvcc"))}
os.mkdir("outputs/sub folder")
json.dump(facts, open("outputs/sub folder/facts+é.json", "w"))
open("outputs/large", "wb").write(b"0123456789" * 7000000)
subprocess.Popen(["sleep", "1d"])
print("all done")
"""
PATIENT = "trap 'echo saved > outputs/checkpoint; exit 0' TERM\ntouch /var/tmp/waiting\nwhile :; do sleep 0.2; done\n"


@pytest.fixture(scope="module")
def inbox(cloud):
    return Inbox(cloud.account, "ap-south-1")


@pytest.fixture
def jobs(lab, cloud, inbox, tmp_path):
    common = {
        "subnets": [cloud.subnet],
        "types": ["m5.large"],
        "topic": inbox.topic,
        "bucket_region": "eu-west-1",
        "gpufleet_ec2_metadata_url": METADATA_URL,
        "gpufleet_wheelhouse": lab.wheelhouse_url("job"),
        "gpufleet_repositories": lab.repositories,
    }

    def script(name, text):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    def start(**settings):
        run = runs.job(**{**common, **settings})
        assert run.error == ""
        return run.ec2["instance"]

    def play(**settings):
        (tmp_path / "job.json").write_text(json.dumps(runs.prefixed("ec2_job", {**common, **settings})))
        return run_playbook(None, "playbooks/ec2_job.yml", "-e", f"@{tmp_path}/job.json")

    def result(instance):
        """The one message of an instance that has ended by itself."""
        cloud.wait_until_terminated(instance)
        (message,) = inbox.take()
        assert message["instance"] == instance
        assert message["subject"] == f"gpufleet job {message['job']}: {message['status']}"
        return message

    def stored(message, name):
        bucket, _, prefix = message["results"].removeprefix("s3://").partition("/")
        return cloud.account.client("s3", "eu-west-1").get_object(Bucket=bucket, Key=prefix + name)["Body"].read()

    yield SimpleNamespace(**locals())
    cloud.spec, cloud.prepare = {}, lambda host: None
    inbox.take()


def test_a_gpu_job_sets_itself_up_across_a_reboot_and_delivers(cloud, jobs, tmp_path):
    cloud.spec = {"nouveau_refcnt": 1}
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a b.txt").write_text("table")
    settings = {
        "types": ["g5.xlarge"],
        "args": ODD,
        "env": {"SECRET": "hunter2 $HOME"},
        "files": [str(tmp_path / "data")],
    }
    run = jobs.play(script=jobs.script("report.py", REPORTER), wait="true", cuda_version="12.9", **settings)
    assert (run.rc, run.report["status"]) == (0, "pass")
    instance = run.report["ec2"]["instance"]
    message = jobs.result(instance)
    assert (message["status"], message["exit_code"], message["log_tail"]) == ("succeeded", 0, ["all done"])
    assert (message["smoke_test"]["status"] != "fail", len(message["smoke_test"]["gpus"]), cloud.boots[instance]) == (
        True,
        1,
        2,
    )
    facts = json.loads(jobs.stored(message, "outputs/sub folder/facts+é.json"))
    assert facts.pop("uid") >= 1000
    assert facts == {"user": "gpufleet-job", "args": ODD, "secret": "hunter2 $HOME", "data": "table", "nvcc": True}
    assert jobs.stored(message, "outputs/large") == b"0123456789" * 7000000
    stack = json.loads(jobs.stored(message, "logs/site.json"))["nodes"]["localhost"]["stack"]
    assert (stack["driver_branch"], stack["cuda"], bool(stack["cudnn"])) == ("580", "12.9", True)
    assert "hunter2" not in run.output + str(cloud.account.requests["CreateLaunchTemplate"])


def test_a_failing_script_fails_the_message_and_the_playbook_that_waits(jobs):
    text = "echo half > outputs/part; ln -s . outputs/here; ln -s ../outputs outputs/again; echo no luck >&2; exit 3\n"
    run = jobs.play(script=jobs.script("fail.sh", text), wait=True)
    assert (run.rc, run.report["status"]) == (2, "fail")
    message = jobs.result(run.report["ec2"]["instance"])
    assert (message["status"], message["exit_code"], message["log_tail"]) == ("failed", 3, ["no luck"])
    assert jobs.stored(message, "outputs/part") == b"half\n"


def test_a_gpu_that_the_type_promises_and_the_host_lacks_keeps_the_script_from_running(cloud, jobs):
    cloud.spec = {"gpus": []}
    message = jobs.result(jobs.start(script=jobs.script("never.sh", "true\n"), types=["g5.xlarge"]))
    assert (message["status"], message["exit_code"]) == ("failed", None)
    assert "GPU" in message["reason"]


def test_an_instance_that_cannot_install_anything_still_says_so(jobs):
    message = jobs.result(
        jobs.start(script=jobs.script("never.sh", "true\n"), gpufleet_wheelhouse="http://127.0.0.1:9/")
    )
    assert message["status"] == "failed"
    assert "Check gpufleet_wheelhouse" in message["reason"]


def test_an_interruption_lets_the_script_save_and_is_no_success(cloud, jobs):
    script = jobs.script("patient.sh", PATIENT)
    instance = jobs.start(script=script)
    assert jobs.start(script=script) == instance
    assert f"runs on {instance} with other input" in runs.job(**jobs.common, script=script, args="more").error
    eventually(lambda: exists(cloud.hosts[instance], "/var/tmp/waiting"), 600)
    cloud.give_notice(instance)
    message = jobs.result(instance)
    assert (message["status"], jobs.stored(message, "outputs/checkpoint")) == ("interrupted", b"saved\n")


def test_a_runner_that_is_killed_does_not_run_the_script_twice(cloud, jobs):
    instance = jobs.start(script=jobs.script("killed.sh", PATIENT))
    eventually(lambda: exists(cloud.hosts[instance], "/var/tmp/waiting"), 600)
    cloud.hosts[instance].run("systemctl kill --kill-whom=main --signal=KILL gpufleet-job")
    assert "runner was killed" in jobs.result(instance)["reason"]


def test_the_time_limit_ends_it(jobs):
    message = jobs.result(jobs.start(script=jobs.script("slow.sh", PATIENT), time_limit="4s"))
    assert message["status"] == "timed_out"


def test_a_timer_ends_an_instance_whose_runner_is_gone(cloud, jobs):
    instance = jobs.start(script=jobs.script("orphan.sh", PATIENT), time_limit="1h")
    host, timer = cloud.hosts[instance], "gpufleet-job-limit.timer"
    due = host.run(f'date +%s -d "$(systemctl show -P NextElapseUSecRealtime {timer})"; date +%s').stdout.split()
    assert 3600 < int(due[0]) - int(due[1]) <= 3600 + 1800
    host.run("systemctl kill --signal=STOP gpufleet-job; mkdir /run/systemd/system/gpufleet-job.service.d")
    host.write("/run/systemd/system/gpufleet-job.service.d/stuck.conf", "[Service]\nKillSignal=KILL\n")
    host.write(f"/run/systemd/system/{timer}.d/sooner.conf", "[Timer]\nOnActiveSec=1\nAccuracySec=1\n")
    host.run(f"systemctl daemon-reload; systemctl restart {timer}", check=False)
    cloud.wait_until_terminated(instance)


@pytest.fixture(scope="module")
def digits():
    return serve_digits(f"job-digits-{os.getpid()}")


@pytest.mark.parametrize(
    ("example", "model"),
    [("", "model.pt"), pytest.param("chainer", "model.npz", marks=pytest.mark.thorough)],
    ids=["pytorch", "chainer"],
)
def test_the_examples_learn_the_digits(lab, cloud, jobs, digits, example, model):
    # Debian keeps distutils, which Chainer needs, apart from Python. A job with no wheelhouse gets it with pip.
    cloud.prepare = (lambda host: host.install("python3-pip")) if example else give_torch
    # A folder of wheels travels through S3.
    wheels = {"gpufleet_wheelhouse": str(lab.wheelhouse_path("job"))} if example else {}
    message = jobs.result(jobs.start(example=example, args=f"--data {digits}", env={"OMP_NUM_THREADS": 1}, **wheels))
    assert message["status"] == "succeeded", "\n".join([message["reason"], *message["log_tail"]])
    metrics = json.loads(jobs.stored(message, "outputs/metrics.json"))
    print(example or "pytorch", metrics)
    assert metrics["accuracy"] > 0.9
    assert len(jobs.stored(message, f"outputs/{model}")) > 500000
