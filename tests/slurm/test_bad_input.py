"""What is wrong is said, with the valid choices, before anything is queued."""

import random

import pytest

from tests.slurm.sites import OLD_MODULES, said


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"account": "plgother"}, ["not an account of yours", "plgdemo-cpu, plgdemo-gpu"]),
        ({"partition": "plgrid-gpu-v10"}, ["Did you mean plgrid-gpu-v100?", "main, plgrid-gpu-v100"]),
        ({"account": "plgdemo-cpu"}, ["plgdemo-cpu may not use", "Use one of: main."]),
        ({"gpus": 3, "time": "3d"}, ["offers at most 2", "allows 48:00:00", "these partitions: main"]),
        ({"qos": "short"}, ["slurm_job_time is 1:00:00, and the QOS short allows 0:30:00"]),
        ({"options": ["--constraint=memfs"]}, ["Slurm refuses", "Invalid feature"]),
        ({"options": ["--tmp=100T"]}, ["Slurm refuses", "configuration is not available"]),
        ({"modules": ["cuda/11.7"]}, ["does not have. Did you mean: cuda/11.6.0?"]),
        ({"modules": [OLD_MODULES[2]]}, ["does not load", "cuda/11.6.0"]),
        ({"scratch": "/net/student"}, ["no folder that you can write to", "These are yours: /shared/scratch/student"]),
    ],
)
def test_a_refusal_gives_the_cause_and_the_choices(site, given, words):
    before = site.jobs()
    run = site.run("bad", command="true", **given)
    assert (run.rc, site.jobs()) == (2, before)
    assert [word for word in words if word not in said(run)] == []


@pytest.mark.parametrize("variable", ["scratch", "gpufleet_prefix"])
def test_a_full_quota_is_named(site, variable):
    before = site.jobs()
    site.login.run("mkdir /full; mount -t tmpfs -o size=8k,uid=student none /full; head -c 8k /dev/zero > /full/data")
    try:
        run = site.run("bad", command="true", **{variable: "/full"})
    finally:
        site.login.run("umount /full; rmdir /full")
    assert (run.rc, site.jobs()) == (2, before)
    assert "is full: No space left on device" in said(run)
    assert variable in said(run)


def test_a_job_may_wait_for_nodes_that_are_only_drained(site):
    site.cluster.scontrol("update", "NodeName=c1,c2", "State=DRAIN", "Reason=repair")
    try:
        run = site.run("patient", "--check", command="true")
    finally:
        site.cluster.scontrol("update", "NodeName=c1,c2", "State=UNDRAIN")
    assert run.rc == 0
    assert "has to wait" in said(run, "warn")


def test_files_that_overflow_the_quota_leave_no_part_behind(site, tmp_path):
    (tmp_path / "data").write_bytes(random.Random(1).randbytes(40 * 2**20))
    site.login.run("mkdir /small; mount -t tmpfs -o size=36m,uid=student none /small")
    try:
        run = site.run("large", command="true", scratch="/small", files=[str(tmp_path / "data")])
        left = site.login.run("find /small -name 'files.zip*'").stdout
    finally:
        site.login.run("umount /small; rmdir /small")
    assert "No space left on device\nCheck the quota of scratch." in said(run)
    assert left == ""


def test_an_unknown_package_fails_in_the_job_and_is_tried_again(site):
    runs = [site.run("typo", command="true", pip_packages=["cowsy"]) for _ in range(2)]
    assert "cowsy could not be installed" in said(runs[0])
    assert runs[0].report["job"]["exit_code"] is None
    assert runs[0].report["job"]["id"] != runs[1].report["job"]["id"]
