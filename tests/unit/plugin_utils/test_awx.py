import json
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils import variables
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.awx import document, settings

ROOT = Path(__file__).parents[3]
DEFINITION = yaml.safe_load((ROOT / "awx/definition.yml").read_text())
EXAMPLE = {
    "awx_project_url": "https://git.example.org/gpufleet.git",
    "awx_image": "registry.example.org/gpufleet-ee:latest",
}
LOGIN = {"CONTROLLER_HOST": "awx.example.org", "CONTROLLER_OAUTH_TOKEN": "t0ken"}


def parse(environment=LOGIN, **given):
    return settings.parse({**EXAMPLE, **{f"awx_{name}": value for name, value in given.items()}}, environment)


def test_the_shipped_file_is_made_from_the_definition():
    assert json.loads((ROOT / "awx/import.json").read_text()) == document.build(parse()), "run: make awx"


def test_every_question_and_injector_sets_a_variable_that_something_reads():
    injected = [each["injectors"].get("extra_vars", {}) for each in DEFINITION["credential_types"].values()]
    asked = {*DEFINITION["questions"], *(name for each in injected for name in each)}
    templates = json.dumps([each.get("extra_vars") for each in DEFINITION["job_templates"].values()])
    assert [name for name in asked - variables.known_names() if f"{{{{ {name} }}}}" not in templates] == []


def test_every_choice_has_a_default_and_no_text_has_an_empty_one():
    """AWX's editor needs the first. The second would reach the job, and overrule the inventory."""
    objects = document.build(parse())
    templates = (*objects["job_templates"], *objects["workflow_job_templates"])
    for question in (each for template in templates for each in template["related"]["survey_spec"]["spec"]):
        if "choices" in question:
            assert question["default"] in ("", *question["choices"])
        else:
            assert question.get("default") != ""


@pytest.mark.parametrize(
    "typed",
    [
        "awx.example.org",
        " https://awx.example.org/ ",
        "https://awx.example.org/#/home",
        "https://awx.example.org/api/v2/",
    ],
)
def test_the_server_may_be_pasted_from_a_browser(typed):
    assert parse(url=typed).server.url == "https://awx.example.org"


@pytest.mark.parametrize(
    ("given", "environment", "checked"), [("", "False", False), ("true", "no", True), ("", "", True)]
)
def test_the_variable_overrules_the_environment_on_certificates(given, environment, checked):
    assert parse({**LOGIN, "CONTROLLER_VERIFY_SSL": environment}, validate_certs=given).server.validate_certs is checked


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"image": ""}, "Name the image that you built"),
        ({"image": "https://registry/ee"}, "Name the image that you built"),
        ({"project_url": "https://me:s3cret@git.example.org/x.git"}, "awx_project_url holds a login"),
        ({"url": "ftp://awx"}, "Name the server"),
        ({"credentials": {"machin": "x"}}, "Did you mean machine?"),
        ({"ec2_region": "us-east-1a"}, "such as us-east-1"),
        ({"ca_cert": "/absent.pem"}, "That is no file"),
        ({"environment": {"CONTROLLER_HOST": "awx"}}, "There is no login for AWX"),
        ({"environment": {**LOGIN, "CONTROLLER_OAUTH_TOKEN": "Bearer s3cret"}}, "Set it to the token alone"),
    ],
)
def test_a_bad_setting_is_refused_and_no_secret_is_repeated(given, said):
    with pytest.raises(FleetError) as refusal:
        parse(**given)
    assert said in str(refusal.value)
    assert "s3cret" not in str(refusal.value)
