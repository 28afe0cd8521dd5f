import json
import os
import re
import subprocess
from types import SimpleNamespace

import pytest

from tests.lab import run_playbook
from tests.lab.clones import fresh_clone
from tests.lab.hosts import KNOWN_HOSTS
from tests.standins.awx.api import TOKEN, awx_server
from tests.standins.awx.jobs import Launcher

CREDENTIAL_TYPES = {
    "machine": "Machine",
    "aws": "Amazon Web Services",
    "kubernetes": "OpenShift or Kubernetes API Bearer Token",
    "slurm": "gpufleet Slurm login",
    "ec2_key": "gpufleet EC2 key",
    "ray_token": "gpufleet Ray token",
    "determined_password": "gpufleet Determined password",
}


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


@pytest.fixture(scope="module")
def make_awx(configure, image):
    """An AWX set up as the manual says: awx.yml, then the credentials, then awx.yml with their names."""

    def make(credentials, environment=None, variables=None, **settings):
        with awx_server() as found:
            objects = found.objects
            assert configure(found).rc == 0
            for kind, inputs in credentials.items():
                number = objects.named("credential_type", CREDENTIAL_TYPES[kind])["id"]
                objects.create("credential", name=kind, organization=1, credential_type=number, inputs=inputs)
            assert configure(found, credentials={kind: kind for kind in credentials}, **settings).rc == 0
        for inventory in objects.of("inventory"):
            inventory["variables"] = json.dumps(variables or {})
        # ssh takes its home from /etc/passwd, so the pod's own would not keep it from this machine's known_hosts.
        own_keys = {"ANSIBLE_SSH_COMMON_ARGS": f"-o UserKnownHostsFile={KNOWN_HOSTS}"}
        return Launcher(objects, {**image.environment, **own_keys, **(environment or {})})

    return make
