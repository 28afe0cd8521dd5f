"""Both ways into a stand-in AWX: the real `awx import`, and awx.yml."""

import json
import re
import subprocess
import sys

import pytest

from tests.lab import CHECKOUT
from tests.standins.awx.api import PASSWORD, TOKEN, USER, awx_server
from tests.standins.awx.objects import REFERENCES

NAMES = {"machine": "our key", "aws": "our account"}


def awx_import(server, text):
    command = ["awx", "--conf.host", server.url, "--conf.token", TOKEN, "import"]
    done = subprocess.run(command, input=text, text=True, capture_output=True, check=False)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr


def add_credential(server, name, kind):
    objects = server.objects
    return objects.create(
        "credential", name=name, organization=1, credential_type=objects.named("credential_type", kind)["id"]
    )


def contents(server):
    """Every object that is in use, with names in place of numbers."""
    by_id = server.objects.by_id
    names = {number: f"{each['type']} {each.get('name') or each['identifier']}" for number, each in by_id.items()}
    return {
        names[number]: {
            **{name: names.get(value) if name in REFERENCES else value for name, value in each.items()},
            "id": None,
            "links": {relation: sorted(map(names.get, ids)) for relation, ids in each.get("links", {}).items()},
        }
        for number, each in by_id.items()
    }


def failures(run):
    return "\n".join(check["message"] for check in run.report["checks"] if check["status"] == "fail")


def test_the_client_loads_every_field_of_the_shipped_file_and_loads_it_again(server, repository):
    text = (CHECKOUT / "awx/import.json").read_text().replace("https://git.example.org/gpufleet.git", str(repository))
    awx_import(server, text)
    loaded = contents(server)
    # The client drops unknown fields, and writes null for unknown names.
    for asset in (asset for assets in json.loads(text).values() for asset in assets):
        stored = loaded[f"{asset['natural_key']['type']} {asset['name']}"]
        for name in asset.keys() - {"natural_key", "related"}:
            value = asset[name]
            assert stored[name] == (f"{value['type']} {value['name']}" if name in REFERENCES else value)
    assert [each["enabled"] for each in server.objects.of("schedule")] == [False, False]
    assert {each["job_slice_count"] for each in server.objects.of("job_template")} == {1}
    awx_import(server, text)
    assert contents(server) == loaded


def test_the_playbook_and_its_file_give_the_same_objects(server, configure, tmp_path):
    with awx_server() as other:
        for each in (server, other):
            add_credential(each, "our key", "Machine")
            add_credential(each, "our account", "Amazon Web Services")
        assert configure(None, credentials=NAMES, import_file=str(tmp_path / "import.json")).rc == 0
        awx_import(other, (tmp_path / "import.json").read_text())
        run = configure(server, credentials=NAMES)
        assert (run.rc, run.report["status"]) == (0, "pass")
        assert contents(server) == contents(other)
    assert contents(server)["job_template gpufleet site"]["links"]["credentials"] == [
        "credential our account",
        "credential our key",
    ]
    assert TOKEN not in run.output + json.dumps(run.report)


def test_a_file_that_names_an_inventory_of_the_users_own_comes_with_a_warning(configure, tmp_path):
    run = configure(None, inventory="SLURM", import_file=str(tmp_path / "import.json"))
    assert (run.rc, run.report["status"]) == (0, "warn")
    assert "awx_inventory is 'SLURM', which is none of ec2, kubernetes, slurm" in run.output


def test_a_rerun_changes_only_what_differs_and_keeps_the_users_choices(server, configure):
    objects = server.objects
    for name in ("our key", "new key"):
        add_credential(server, name, "Machine")
    writes = objects.writes
    planned = configure(server, "--check")
    assert (planned.rc, objects.writes) == (0, writes)
    assert "create the workflow job template 'gpufleet driver rollout'" in planned.report["actions"]

    configure(server, credentials={"machine": "our key"})
    objects.named("schedule", "gpufleet nightly audit")["enabled"] = True
    objects.named("job_template", "gpufleet audit")["limit"] = "rack1"
    writes = objects.writes
    login = {"CONTROLLER_OAUTH_TOKEN": "", "CONTROLLER_USERNAME": USER, "CONTROLLER_PASSWORD": PASSWORD}
    again = configure(server, credentials={"machine": "our key"}, env=login)
    assert (again.rc, again.changed, objects.writes) == (0, {}, writes)

    changed = configure(server, credentials={"machine": "new key"}, image="gpufleet-ee:2")
    assert changed.report["actions"][0] == "set image of the execution environment 'gpufleet'"
    audit = contents(server)["job_template gpufleet audit"]
    assert (audit["limit"], audit["links"]) == ("rack1", {"credentials": ["credential new key"]})
    assert objects.named("schedule", "gpufleet nightly audit")["enabled"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            {"organization": "Defualt"},
            "awx_organization names 'Defualt', and AWX has no such organization. It has: Default",
        ),
        ({"inventory": "lab"}, "awx_inventory names 'lab', and AWX has no such inventory"),
        ({"credentials": {"aws": "our key"}}, "no such Amazon Web Services credential. It has: none"),
        ({"env": {"CONTROLLER_OAUTH_TOKEN": "old"}}, "401 UNAUTHORIZED. Check CONTROLLER_OAUTH_TOKEN"),
        ({"url": "http://127.0.0.1:9"}, "http://127.0.0.1:9 cannot be reached"),
        ({"project_urll": "x"}, "Did you mean awx_project_url?"),
    ],
)
def test_a_wrong_name_makes_no_project(server, configure, settings, said):
    add_credential(server, "our key", "Machine")
    run = configure(server, **settings)
    assert (run.rc, server.objects.of("project")) == (2, [])
    assert said in failures(run)


def test_a_project_that_cannot_be_fetched_fails_until_it_can(server, configure, repository):
    run = configure(server, project_branch="later")
    assert (run.rc, server.objects.of("job_template")) == (2, [])
    assert "its sync is failed" in failures(run)
    subprocess.run(["git", "-C", repository, "branch", "later"], check=True)
    assert configure(server, project_branch="later").rc == 0


def test_the_image_gets_the_collection_and_its_libraries(image, tmp_path):
    introspect = [sys.executable, image.context / "_build/scripts/introspect.py", "introspect", image.collections]
    subprocess.run([*introspect, f"--write-pip={tmp_path}/requirements.txt"], check=True)
    names = {line.partition("==")[0] for line in (tmp_path / "requirements.txt").read_text().splitlines()}
    assert names == {"boto3", "botocore", "ClusterShell", "kubernetes"}
    assert (image.collections / "ansible_collections/gpufleet/cluster/plugins/inventory/ec2.py").is_file()


def test_the_image_gets_the_tested_versions_on_an_upgraded_base(image):
    pinned = (CHECKOUT / "requirements.txt").read_text()
    assert (image.context / "_build/requirements.txt").read_text() == pinned
    steps = (image.context / "Containerfile").read_text()
    assert re.search(r"ansible-core==[\d.]+", steps)[0] in pinned
    assert steps.index("$PKGMGR upgrade") < steps.index("$PKGMGR install")
