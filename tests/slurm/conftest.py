import pytest

from tests.slurm import sites


@pytest.fixture(scope="session")
def ares(lab):
    with sites.like_ares(lab) as site:
        yield site


@pytest.fixture
def site(ares):
    """With no job left from another test. Afterwards the login node must have installed and computed nothing."""
    yield ares
    ares.cluster.controller.run("scancel --user=student")
    programs = ares.login.run(f"cat {sites.PROGRAM_LOG}; : > {sites.PROGRAM_LOG}").stdout.splitlines()
    assert [line for line in programs if "bash -lc" in line]
    assert [line for line in programs if not sites.is_light(line)] == []
