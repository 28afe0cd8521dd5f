import subprocess

import pytest


@pytest.fixture(scope="session")
def laptop(lab, tmp_path_factory):
    """The `bin` folder of a Python environment that holds a Ray client. Its version is the hosts'."""
    folder = tmp_path_factory.mktemp("laptop")
    wheels = ["--no-index", "--find-links", lab.wheelhouse_path()]
    subprocess.run(["uv", "venv", "--quiet", "--no-project", "--python", "3.11", folder], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", folder, *wheels, "ray[default]"], check=True)
    return folder / "bin"
