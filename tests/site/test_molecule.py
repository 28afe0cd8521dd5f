import subprocess

import pytest

from tests.lab import CHECKOUT

SCENARIOS = sorted(path.parent.name for path in CHECKOUT.glob("molecule/*/molecule.yml"))
ALWAYS = ("nvidia_driver", "ray")


@pytest.mark.parametrize(
    "scenario", [name if name in ALWAYS else pytest.param(name, marks=pytest.mark.thorough) for name in SCENARIOS]
)
def test_scenario_converges_is_idempotent_and_verifies(scenario, lab, tmp_path, monkeypatch):
    monkeypatch.setenv("MOLECULE_EPHEMERAL_DIRECTORY", str(tmp_path))
    run = subprocess.run(
        ["molecule", "--base-config", ".config/molecule/config.yml", "test", "--scenario-name", scenario],
        cwd=CHECKOUT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    print(run.stdout)
    assert run.returncode == 0
    assert " passed" in run.stdout, "the verifier ran no test"
