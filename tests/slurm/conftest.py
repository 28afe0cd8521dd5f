import pytest

from tests.lab.observations import eventually
from tests.slurm import sites


@pytest.fixture(scope="session")
def ares(lab):
    with sites.like_ares(lab) as site:
        yield site


@pytest.fixture
def site(lab, ares):
    """With no job left from another test. Afterwards the login node must have installed and computed nothing."""
    downloads = len(lab.access_log.read_text())
    yield ares
    ares.cluster.controller.run("scancel --user=student")
    eventually(lambda: not ares.shell("squeue --noheader").stdout)
    assert f"{ares.login.address} " not in lab.access_log.read_text()[downloads:]
    programs = ares.login.run(f"cat {sites.PROGRAM_LOG}; : > {sites.PROGRAM_LOG}").stdout.splitlines()
    assert [line for line in programs if "bash -lc" in line]
    assert [line for line in programs if not sites.is_light(line)] == []
