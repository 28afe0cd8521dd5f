"""A stand-in for AWX's database, with the rules by which AWX 24.6.1 refuses an object."""

import copy
import re
import subprocess
import tempfile
from pathlib import Path

from jinja2 import StrictUndefined, Template

from tests.standins.awx.surveys import Refusal, check_answers

_NAMED = {"name": "", "description": ""}
_ASKS = ("variables", "limit", "inventory")
_LAUNCH = {"survey_enabled": False, "allow_simultaneous": False, "extra_vars": "", "limit": "", "inventory": None}
_PROMPTS = {"unified_job_template": None, "extra_data": {}, "job_type": None, "limit": None}
# The fields that can be written, with their defaults. Only those that the tests need are here.
FIELDS = {
    "organization": _NAMED,
    "credential_type": {**_NAMED, "kind": "", "inputs": {}, "injectors": {}},
    "credential": {**_NAMED, "organization": None, "credential_type": None, "inputs": {}},
    "execution_environment": {**_NAMED, "organization": None, "image": "", "credential": None},
    "project": {**_NAMED, "organization": None, "scm_type": "", "scm_url": "", "scm_branch": "", "credential": None},
    "inventory": {**_NAMED, "organization": None, "variables": ""},
    "inventory_source": {
        **_NAMED,
        **dict.fromkeys(("source", "source_path", "source_vars"), ""),
        **dict.fromkeys(("inventory", "source_project", "credential", "execution_environment")),
        **dict.fromkeys(("overwrite", "overwrite_vars", "update_on_launch"), False),
    },
    "job_template": {
        **_NAMED,
        **_LAUNCH,
        **{f"ask_{what}_on_launch": False for what in (*_ASKS, "credential", "job_type", "job_slice_count")},
        **{"project": None, "playbook": "", "execution_environment": None, "job_slice_count": 1, "job_type": "run"},
        "become_enabled": False,
    },
    "workflow_job_template": {
        **_NAMED,
        **_LAUNCH,
        **{f"ask_{what}_on_launch": False for what in _ASKS},
        "organization": None,
    },
    "workflow_job_template_node": {**_PROMPTS, "workflow_job_template": None, "identifier": ""},
    "workflow_approval_template": {**_NAMED, "timeout": 0},
    "schedule": {**_NAMED, **_PROMPTS, "rrule": "", "enabled": True},
    **dict.fromkeys(("user", "team", "notification_template", "application", "system_job_template"), _NAMED),
}
REFERENCES = {*FIELDS, "source_project", "unified_job_template"}
_REQUIRED = {
    "credential": ["credential_type"],
    "execution_environment": ["image"],
    "project": ["organization", "scm_url"],
    "inventory": ["organization"],
    "inventory_source": ["inventory", "source_project"],
    "job_template": ["project", "playbook"],
    "workflow_job_template_node": ["workflow_job_template", "identifier"],
    "schedule": ["unified_job_template"],
}
_IDENTITY = ("name", "identifier", "organization", "credential_type", "workflow_job_template")
_INPUT_KEYS = {"id", "label", "type", "format", "secret", "multiline", "help_text", "choices", "default"}
_MANAGED = {
    "Machine": "ssh",
    "Source Control": "scm",
    "Amazon Web Services": "cloud",
    "Container Registry": "registry",
    "OpenShift or Kubernetes API Bearer Token": "kubernetes",
}


def clone(project, folder):
    branch = ["--branch", project["scm_branch"]] if project["scm_branch"] else []
    return subprocess.run(["git", "clone", "--quiet", *branch, project["scm_url"], folder], check=False).returncode == 0


def _playbooks(folder):
    starts = re.compile(r"(?m)^[\s-]*(hosts|(ansible\.builtin\.)?(include|import_playbook)):")
    files = (path.relative_to(folder) for path in folder.rglob("*.yml") if starts.search(path.read_text()))
    return {str(path) for path in files if not any(re.fullmatch(r"roles|tasks|\..*", part) for part in path.parts)}


class Objects:
    def __init__(self):
        self.by_id = {}
        self.writes = 0
        self.create("organization", name="Default")
        for name, kind in _MANAGED.items():
            self._store({"type": "credential_type", **FIELDS["credential_type"], "name": name, "kind": kind})

    def of(self, kind_, **wanted):
        return [each for each in self.by_id.values() if each["type"] == kind_ and wanted.items() <= each.items()]

    def named(self, kind, name):
        (found,) = self.of(kind, name=name)
        return found

    def _store(self, record):
        record.setdefault("id", len(self.by_id) + 1)
        self.by_id[record["id"]] = record
        self.writes += 1
        return record

    def create(self, kind_, **fields):
        return self.update({"type": kind_, "links": {}, **copy.deepcopy(FIELDS[kind_])}, fields)

    def update(self, old, fields):
        kind = old["type"]
        record = {**old, **{name: value for name, value in fields.items() if name in FIELDS[kind]}}
        for name in _REQUIRED.get(kind, ()):
            if not record[name]:
                raise Refusal(name, "This field is required.")
        for name in REFERENCES & FIELDS[kind].keys():
            if record[name] is not None and record[name] not in self.by_id:
                raise Refusal(name, f"Invalid pk {record[name]!r}")
        getattr(self, f"_check_{kind}", lambda _: None)(record)
        identity = {name: record[name] for name in _IDENTITY if name in record}
        twins = [each for each in self.of(kind, **identity) if each["id"] != record.get("id")]
        if twins and kind != "workflow_approval_template":
            raise Refusal("name", "One with this name exists already.")
        if kind == "project" and any(old[name] != record[name] for name in ("scm_url", "scm_branch")):
            self.sync(record)
        return self._store(record)

    def sync(self, project):
        with tempfile.TemporaryDirectory() as folder:
            project["status"] = "successful" if clone(project, folder) else "failed"
            project["playbooks"] = sorted(_playbooks(Path(folder)))

    def _check_credential_type(self, record):
        fields, injectors = record["inputs"]["fields"], record["injectors"]
        if record["kind"] != "cloud" or any(not {"id", "label"} <= each.keys() <= _INPUT_KEYS for each in fields):
            raise Refusal("inputs", "Not a custom credential type.")
        if any(name.startswith("ANSIBLE_") or name == "PATH" for name in injectors.get("env", ())):
            raise Refusal("injectors", "This variable may not be set.")
        files = {name.partition(".")[2]: "a file" for name in injectors.get("file", ())}
        known = {**{each["id"]: "text" for each in fields}, "tower": {"filename": files.get("", files)}}
        for template in (text for group in injectors.values() for text in group.values()):
            Template(template, undefined=StrictUndefined).render(known)

    def _check_job_template(self, record):
        project = self.by_id[record["project"]]
        if record["playbook"] not in project["playbooks"]:
            raise Refusal("playbook", "Playbook not found for project.")
        if not (record["inventory"] or record["ask_inventory_on_launch"]):
            raise Refusal("inventory", "Set one, or ask for it.")
        record["organization"] = project["organization"]

    def _check_workflow_job_template_node(self, record):
        template = self.by_id.get(record["unified_job_template"], {})
        if template.get("type") == "job_template":
            check_answers(template, record["extra_data"], complete=record["type"] == "schedule")
            if record["job_type"] and not template["ask_job_type_on_launch"]:
                raise Refusal("job_type", "The template does not ask for it.")

    def _check_schedule(self, record):
        if not re.fullmatch(r"DTSTART:\d{8}T\d{6}Z RRULE:FREQ=\w+;INTERVAL=\d+", record["rrule"]):
            raise Refusal("rrule", "It needs a start with a zone, and an interval.")
        self._check_workflow_job_template_node(record)

    def linked(self, record, relation):
        return [self.by_id[number] for number in record["links"].get(relation, ())]

    def link(self, record, relation, other, *, undo=False):
        others = [each for each in self.linked(record, relation) if each["id"] != other]
        kind = self.by_id[other].get("credential_type")
        if kind and not undo and any(each["credential_type"] == kind for each in others):
            raise Refusal("error", "A template cannot have two credentials of one type.")
        record["links"][relation] = [each["id"] for each in others] + [other] * (not undo)
        self.writes += 1
