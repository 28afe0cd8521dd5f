"""The collection as `ansible-galaxy` installs it: outside the checkout, and without our ansible.cfg."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import ansible_test
import pytest

from tests.lab import run_playbook, write_inventory
from tests.lab.clones import fresh_clone

SITE = "gpufleet.cluster.site"


def galaxy(*arguments, cwd):
    subprocess.run(["ansible-galaxy", "collection", *arguments], cwd=cwd, stdin=subprocess.DEVNULL, check=True)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return fresh_clone(tmp_path_factory.mktemp("source") / "clone")


@pytest.fixture(scope="module")
def tarball(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    galaxy("build", "--output-path", folder, cwd=clone)
    return next(folder.glob("*.tar.gz"))


def install(source, folder):
    """Returns the options of `run_playbook` for a user who has nothing else of ours."""
    galaxy("install", "--collections-path", folder / "installed", source, cwd=folder)
    return {"cwd": folder, "env": {"ANSIBLE_COLLECTIONS_PATH": str(folder / "installed")}}


@pytest.fixture(scope="module")
def elsewhere(tarball, tmp_path_factory):
    return install(tarball, tmp_path_factory.mktemp("elsewhere"))


def test_tarball_holds_the_product_only(tarball):
    with tarfile.open(tarball) as archive:
        members = archive.getmembers()
    top = {member.name.split("/")[0] for member in members}
    assert {"plugins", "roles", "playbooks", "meta", "docs", "inventories", "LICENSE"} <= top
    assert not top & {"collections", "tests", "tools", "molecule", "ansible.cfg", ".git"}
    assert not any(member.issym() for member in members)


def test_every_plugin_and_role_has_documentation(elsewhere, clone):
    def documented(kind, names):
        command = ["ansible-doc", "--json", "--type", kind, *(f"gpufleet.cluster.{name}" for name in names)]
        found = subprocess.run(
            command, cwd=elsewhere["cwd"], env={**os.environ, **elsewhere["env"]}, capture_output=True, check=True
        )
        return {name.rpartition(".")[2] for name in json.loads(found.stdout)}

    modules = {path.stem for path in clone.glob("plugins/modules/*.py")}
    roles = {path.name for path in clone.glob("roles/*")}
    assert documented("module", modules) == modules
    assert documented("role", roles) == roles


def test_the_sanity_tests_that_download_nothing_pass(elsewhere, tmp_path):
    def sanity(*options):
        python = "{}.{}".format(*sys.version_info)
        return subprocess.run(
            ["ansible-test", "sanity", "--color", "no", "--python", python, *options],
            cwd=elsewhere["cwd"] / "installed/ansible_collections/gpufleet/cluster",
            env={**os.environ, "HOME": str(tmp_path)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    # A test with requirements would first fetch pip, and then those.
    requirements = Path(ansible_test.__file__).parent.glob("_data/requirements/sanity.*")
    offline = set(sanity("--list-tests").stdout.split()) - {path.name.split(".")[1] for path in requirements}
    assert {"action-plugin-docs", "compile", "no-assert", "replace-urlopen"} <= offline
    assert not offline & {"import", "pylint", "validate-modules"}
    run = sanity(*(f"--test={name}" for name in sorted(offline)))
    assert run.returncode == 0, run.stdout + run.stderr


def test_site_runs_from_the_tarball(lab, elsewhere, tmp_path):
    with lab.hosts("head", "worker") as (head, worker):
        variables = {"gpufleet_wheelhouse": str(lab.wheelhouse_path())}
        inventory = write_inventory(tmp_path / "hosts.ini", {"head": [head], "workers": [worker]}, all_vars=variables)
        run = run_playbook(inventory, SITE, **elsewhere)
    assert (run.rc, run.report["status"], run.report["cluster"]["nodes_alive"]) == (0, "pass", 2)


def test_site_runs_from_a_git_url(lab, clone, tmp_path):
    options = install(f"git+file://{clone}", tmp_path)
    inventory = tmp_path / "installed/ansible_collections/gpufleet/cluster/inventories/local"
    wheels = {"gpufleet_wheelhouse": lab.wheelhouse_url(), "ray_python_version": "3.11"}
    variables = ["-e", json.dumps({**wheels, "gpufleet_prefix": str(tmp_path / "prefix")})]
    run = run_playbook(inventory, SITE, *variables, **options)
    down = run_playbook(inventory, "gpufleet.cluster.down", *variables, **options)
    assert (run.rc, run.report["status"], run.report["cluster"]["nodes_alive"], down.rc) == (0, "pass", 1, 0)


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        (None, [], "is missing or could not be parsed"),
        ("", [], "has no host in the groups head and workers"),
        ("", ["--limit", "w1"], "The inventory is empty or could not be parsed"),
        (
            "[head]\nn1 ansible_connection=local gpufleet_scope=user\n[workers\nn2\n",
            [],
            "is missing or could not be parsed",
        ),
    ],
    ids=["missing", "empty", "empty with a limit", "half parsed"],
)
def test_a_broken_inventory_fails_although_ansible_only_warns(elsewhere, tmp_path, text, arguments, words):
    inventory = tmp_path / "hosts.ini"
    if text is not None:
        inventory.write_text(text)
    # The plan changes nothing, even if the guard were broken.
    run = run_playbook(inventory, "gpufleet.cluster.plan", *arguments, **elsewhere)
    assert run.rc != 0
    assert words in run.output
