"""Keeps the parts of the project that repeat each other in step."""

import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils.ray import ports, settings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils import variables

ROOT = Path(__file__).parents[2]
ROLES = sorted(ROOT.glob("roles/*"))


def load(path):
    return yaml.safe_load(path.read_text())


@pytest.mark.parametrize("name", ["galaxy.yml", "meta", "playbooks", "plugins", "roles"])
def test_the_clone_is_a_collection_through_links(name):
    link = ROOT / "collections/ansible_collections/gpufleet/cluster" / name
    assert link.is_symlink(), "an install has replaced the links: git checkout collections"
    assert link.resolve() == (ROOT / name).resolve()


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_argument_specs_state_the_real_defaults(role):
    options = load(role / "meta/argument_specs.yml")["argument_specs"]["main"]["options"]
    defaults = load(role / "defaults/main.yml")
    assert options.keys() == defaults.keys()
    plain = {name: value for name, value in defaults.items() if "{{" not in str(value)}
    assert {name: option["default"] for name, option in options.items() if "default" in option} == plain


def test_the_ray_role_passes_every_setting_with_the_modules_default():
    passed = load(ROOT / "roles/ray/vars/main.yml")["_ray_settings"]
    defaults = load(ROOT / "roles/ray/defaults/main.yml")
    assert passed.keys() == settings.OPTION["options"].keys()
    for name, option in settings.OPTION["options"].items():
        assert option.get("required") or option["default"] == defaults[f"ray_{name}"]


def test_the_manual_names_every_port_and_no_unknown_variable():
    manual = "".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    assert set(re.findall(r"\bgpufleet_\w+[a-z]", manual)) <= variables.known_names()
    for name, port in ports.DEFAULTS.items():
        assert f"| `{name}` | {port} |" in manual


def test_the_variables_of_inventories_and_of_other_people_are_not_near_misses():
    pages = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("inventory", "ec2", "kubernetes", "slurm"))
    ours = re.findall(r"`((?:gpu|ec2|kubernetes|slurm)_[a-z0-9_]+)`", pages)
    others = ["docker_users", "ray_cluster_name", "docker_version", "nvidia_driver_branch"]
    ours += ["kubernetes_driver_version", "kubernetes_os_image"]
    assert "ec2_tags" in ours
    assert list(variables.near_misses([*ours, *others], variables.known_names())) == []


@pytest.mark.parametrize("name", ["ray_verson", "RAY_VERSION", "nvidia_drivers_version", "gpufleat_scope", "ray_port"])
def test_typing_slips_are_near_misses(name):
    assert len(list(variables.near_misses([name], variables.known_names()))) == 1
