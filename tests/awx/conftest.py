import os
import re
import subprocess
from types import SimpleNamespace

import pytest

from tests.lab import run_playbook
from tests.lab.clones import fresh_clone
from tests.standins.awx.api import TOKEN, awx_server


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    return fresh_clone(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="session")
def configure(repository, tmp_path_factory):
    """Runs awx.yml as the manual does."""

    def run(server, *arguments, env=None, **settings):
        variables = {"project_url": str(repository), "image": "registry.example.org/gpufleet-ee:1", **settings}
        words = [word for name, value in variables.items() for word in ("-e", repr({f"awx_{name}": value}))]
        login = {"CONTROLLER_HOST": server.url, "CONTROLLER_OAUTH_TOKEN": TOKEN} if server else {}
        return run_playbook(None, "playbooks/awx.yml", *words, *arguments, env={**login, **(env or {})})

    return run


@pytest.fixture
def server():
    with awx_server() as found:
        yield found


@pytest.fixture(scope="session")
def image(repository, tmp_path_factory):
    """What the image would hold: ansible-builder's context, with its collection installed as the build would do it."""
    context, collections = tmp_path_factory.mktemp("context"), tmp_path_factory.mktemp("collections")
    create = ["ansible-builder", "create", "--file", "awx/execution-environment.yml", "--context", context]
    subprocess.run([*create, "--output-filename", "Containerfile"], cwd=repository, check=True)
    install = ["ansible-galaxy", "collection", "install", "-r", "requirements.yml", "--collections-path", collections]
    alone = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(collections)}
    subprocess.run(install, cwd=context / "_build", env=alone, stdin=subprocess.DEVNULL, check=True)
    last_stage = (context / "Containerfile").read_text().rpartition("\nFROM ")[2]
    settings = " ".join(re.findall(r"(?m)^ENV (.*)", last_stage)).split()
    environment = {**dict(each.split("=", 1) for each in settings), "ANSIBLE_COLLECTIONS_PATH": str(collections)}
    return SimpleNamespace(context=context, collections=collections, environment=environment)
