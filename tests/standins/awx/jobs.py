"""A stand-in for AWX's launcher. Each job gets a new folder and home, laid out as AWX does, and real ansible-runner."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from jinja2 import Template

from tests.standins.awx import surveys
from tests.standins.awx.objects import clone

_ABOUT_THE_JOB = ("job_id", "inventory_id", "inventory_name", "project_revision", "project_scm_branch", "user_name")
_SHOWN_OF_AN_EVENT = 1024
_EVERY_JOB = {"ANSIBLE_HOST_KEY_CHECKING": "False", "ANSIBLE_FORCE_COLOR": "True"}
_RUNNER = """
import sys, ansible_runner
ansible_runner.run(private_data_dir=sys.argv[1], playbook=sys.argv[2] or None, ident="job", quiet=True)
"""
_SYNC = {"ANSIBLE_INVENTORY_UNPARSED_FAILED": "True", "ANSIBLE_INVENTORY_EXPORT": "True"}
_BUILT_IN_VARIABLES = {
    "Amazon Web Services": {"username": "AWS_ACCESS_KEY_ID", "password": "AWS_SECRET_ACCESS_KEY"},
    "OpenShift or Kubernetes API Bearer Token": {"host": "K8S_AUTH_HOST", "bearer_token": "K8S_AUTH_API_KEY"},
}


class _UnsafeDumper(yaml.SafeDumper):
    pass


_UnsafeDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


def _on_the_page(event):
    text = event.get("stdout", "")
    return text if event["event"].startswith("playbook_on") else text[:_SHOWN_OF_AN_EVENT]


@dataclass
class Job:
    status: str
    output: str = field(repr=False)
    events: str = field(repr=False)
    artifacts: dict
    # Of all that the job printed, where `output` has each event cut as on AWX's page.
    printed_bytes: int

    @property
    def summary(self):
        return self.artifacts["gpufleet"]


@dataclass
class _Pod:
    folder: Path
    environment: dict
    arguments: list = field(default_factory=list)

    def file(self, text):
        descriptor, path = tempfile.mkstemp(dir=self.folder / "env")
        with os.fdopen(descriptor, "w") as stream:
            stream.write(text)
        return path

    def inject(self, kind, inputs):
        if kind["name"] == "Machine":
            (self.folder / "env/ssh_key").write_text(inputs["ssh_key_data"])
            self.arguments += ["-u", inputs["username"]]
        self.environment |= {name: inputs[key] for key, name in _BUILT_IN_VARIABLES.get(kind["name"], {}).items()}
        if "ssl_ca_cert" in inputs:
            self.environment |= {
                "K8S_AUTH_VERIFY_SSL": "True",
                "K8S_AUTH_SSL_CA_CERT": self.file(inputs["ssl_ca_cert"]),
            }

        def rendered(group, **more):
            return {
                name: Template(text).render(**inputs, **more) for name, text in kind["injectors"].get(group, {}).items()
            }

        files = {name.partition(".")[2]: self.file(text) for name, text in rendered("file").items()}
        tower = {"filename": files.get("", files)}
        self.environment |= rendered("env", tower=tower)
        if variables := rendered("extra_vars", tower=tower):
            self.arguments += ["-e", f"@{self.file(yaml.dump(variables, Dumper=_UnsafeDumper))}"]

    def run(self, playbook=None):
        """With no playbook, the file `args` holds the command."""
        (self.folder / "env/envvars").write_text(json.dumps(self.environment))
        inherited = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
        command = [sys.executable, "-c", _RUNNER, self.folder, playbook or ""]
        subprocess.run(command, env={**inherited, **self.environment}, stdin=subprocess.DEVNULL, check=False)
        results = self.folder / "artifacts/job"
        stored = [path.read_text() for path in results.glob("job_events/*.json")]
        events = sorted(map(json.loads, stored), key=lambda event: event["counter"])
        stats = [event["event_data"] for event in events if event["event"] == "playbook_on_stats"]
        output = "\n".join(filter(None, map(_on_the_page, events)))
        print(output)
        artifacts = stats[0]["artifact_data"] if stats else {}
        printed = sum(len(event.get("stdout", "").encode()) for event in events)
        return Job((results / "status").read_text(), output, "\n".join(stored), artifacts, printed)


class Launcher:
    """`image` is the environment that the execution environment and AWX's own settings give."""

    def __init__(self, objects, image):
        self.objects, self._image = objects, image
        # What each inventory holds, as ansible-inventory lists it.
        self.inventories = {}
        self.history = []
        # Whether a sync finds neither a collection nor settings in its project.
        self.only_the_image = False

    @contextmanager
    def _pod(self, project, credentials):
        by_id, folder = self.objects.by_id, Path(tempfile.mkdtemp(prefix="pod"))
        try:
            for name in ("env", "inventory", "home", "cp"):
                (folder / name).mkdir()
            assert clone(by_id[project], folder / "project")
            pod = _Pod(folder, {**self._image, **_EVERY_JOB, "HOME": str(folder / "home")})
            for credential in credentials:
                pod.inject(by_id[credential["credential_type"]], credential["inputs"])
            yield pod
        finally:
            shutil.rmtree(folder)

    def sync(self, source):
        credentials = [self.objects.by_id[source["credential"]]] if source["credential"] else []
        with self._pod(source["source_project"], credentials) as pod:
            pod.environment |= {**_SYNC, **json.loads(source["source_vars"] or "{}")}
            if self.only_the_image:
                shutil.rmtree(pod.folder / "project/collections")
                (pod.folder / "project/ansible.cfg").unlink()
            path, listing = pod.folder / "project" / source["source_path"], pod.folder / "output.json"
            words = f"--list --export -i {path} --output {listing} --playbook-dir {path.parent}"
            (pod.folder / "args").write_text(f"ansible-inventory {words}")
            job = pod.run()
            self.history.append(job)
            if job.status == "successful":
                self.inventories[source["inventory"]] = json.loads(listing.read_text())
            return job

    def _write_inventory(self, pod, number):
        for source in self.objects.of("inventory_source", inventory=number, update_on_launch=True):
            assert self.sync(source).status == "successful"
        listing = dict(self.inventories.get(number, {"_meta": {"hostvars": {}}}))
        listing["all"] = {
            **listing.get("all", {}),
            "vars": json.loads(self.objects.by_id[number]["variables"] or "{}"),
        }
        script = pod.folder / "inventory/hosts"
        script.write_text(f"#!/usr/bin/env python3\nprint({json.dumps(listing)!r})\n")
        script.chmod(0o700)

    def _run(self, template, variables, inventory=None, limit=None, job_type=None):
        own = json.loads(template["extra_vars"] or "{}")
        about = {f"{prefix}_{name}": "1" for prefix in ("awx", "tower") for name in _ABOUT_THE_JOB}
        given = {**surveys.defaults(template), **variables, **about}
        with self._pod(template["project"], self.objects.linked(template, "credentials")) as pod:
            self._write_inventory(pod, inventory or template["inventory"])
            # Only the template's own variables may hold Jinja.
            trusted = yaml.safe_dump({name: own[name] for name in own.keys() - given.keys()}) if own else ""
            (pod.folder / "env/extravars").write_text(trusted + yaml.dump(given, Dumper=_UnsafeDumper))
            pod.environment |= {
                "AWX_HOST": "https://awx.example.org",
                "ANSIBLE_SSH_CONTROL_PATH_DIR": str(pod.folder / "cp"),
                "ANSIBLE_COLLECTIONS_PATH": f"./collections:{self._image['ANSIBLE_COLLECTIONS_PATH']}",
            }
            words = [*pod.arguments, *["--check"] * (job_type == "check"), *(["-l", limit] if limit else [])]
            words += ["--become"] * template["become_enabled"]
            (pod.folder / "env/cmdline").write_text(" ".join(words))
            self.history.append(pod.run(template["playbook"]))
        return self.history[-1]

    def launch(self, name, answers=None, **prompts):
        template = self.objects.named("job_template", name)
        surveys.check_answers(template, answers or {})
        assert all(template[f"ask_{prompt}_on_launch"] for prompt in prompts)
        return self._run(template, answers or {}, **prompts)

    def add_inventory(self, name, groups, variables):
        """One that is typed into AWX. `groups` holds each group's hosts, with their variables."""
        number = self.objects.create("inventory", name=name, organization=1, variables=json.dumps(variables))["id"]
        self.inventories[number] = {
            **{group: {"hosts": list(hosts)} for group, hosts in groups.items()},
            "_meta": {"hostvars": {host: own for hosts in groups.values() for host, own in hosts.items()}},
        }
        return number

    def shown(self):
        """All that AWX would store of the jobs so far."""
        return "\n".join(job.output + job.events for job in self.history)

    def launch_schedule(self, name):
        schedule = self.objects.named("schedule", name)
        return self._run(self.objects.by_id[schedule["unified_job_template"]], schedule["extra_data"])

    def workflow(self, name, answers):
        """Yields each step's name and job. For an approval the job is None, and asking for more approves it."""
        objects, workflow, artifacts = self.objects, self.objects.named("workflow_job_template", name), {}
        surveys.check_answers(workflow, answers)
        nodes = objects.of("workflow_job_template_node", workflow_job_template=workflow["id"])
        followers = {number for node in nodes for number in node["links"].get("success_nodes", ())}
        due = [node for node in nodes if node["id"] not in followers]
        while due:
            (node,), job = due, None
            template = objects.by_id[node["unified_job_template"]]
            if template["type"] == "job_template":
                variables = {**node["extra_data"], **artifacts, **surveys.defaults(workflow), **answers}
                job = self._run(template, variables, workflow["inventory"], job_type=node["job_type"])
                artifacts |= job.artifacts
            yield node["identifier"], job
            due = objects.linked(node, "success_nodes") if not job or job.status == "successful" else []
