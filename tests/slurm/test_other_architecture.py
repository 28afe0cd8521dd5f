"""Compute nodes with another CPU and other modules than the login node, and no way to fetch anything."""

import shutil

from tests.slurm import sites
from tests.slurm.sites import SCRATCH, said
from tests.standins import torch_wheels


def test_the_job_chooses_modules_and_staged_wheels_for_its_own_node(lab, tmp_path):
    for wheel in (*lab.wheelhouse_path().glob("uv-*"), *lab.wheelhouse_path().glob("pip-*")):
        # The node only says that it is arm64, so it runs the same uv.
        shutil.copy(wheel, tmp_path / wheel.name.replace("x86_64", "aarch64"))
    torch_wheels.write(tmp_path, "2.14.0+cu126", "linux_aarch64")
    torch_wheels.write(tmp_path, "2.15.0+cu130", "linux_aarch64")
    torch_wheels.write(tmp_path, "2.14.1+cu126")
    job = {"gpufleet_wheelhouse": str(tmp_path), "pip_packages": ["torch"], "command": "echo bundle $ML_BUNDLE"}
    with sites.like_helios(lab) as site:
        downloads = lab.access_log.read_text()
        typo = site.run("gh", modules=["ML-bundle/24.06"], account="plgdemo", **job)
        assert "the compute node gh1 does not have. Did you mean: ML-bundle/24.06a?" in said(typo)

        run = site.run("gh", modules=["ML-bundle/24.06a"], account="plgdemo", **job)
        environment = run.report["job"]["environment"]
        assert run.rc == 0
        assert "bundle 24.06a" in site.log(run)
        assert (environment["arch"], environment["torch"]) == ("aarch64", "2.14.0+cu126")
        assert environment["folder"].startswith(f"{SCRATCH}/gpufleet/environments/aarch64-py3.13-")
        assert not [action for action in run.report["actions"] if "wheelhouse" in action]
        assert lab.access_log.read_text() == downloads

        # With no accounting, Slurm forgets a job altogether.
        job = {**job, "command": "exit 4", "wait": False}
        site.run("gh", **job)
        site.cluster.configure(MinJobAge=2)
        sites.wait_until(lambda: not site.jobs(), "Slurm to forget its jobs", 180)
        forgotten = site.run("gh", **job)
        assert (forgotten.report["job"]["exit_code"], forgotten.changed) == (4, {})
