"""The definition and the user's settings, as the document that `awx import` reads."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from ..variables import COLLECTION
from .settings import BUILT_IN_CREDENTIALS, Settings

Asset = dict[str, Any]
Key = dict[str, Any]
_NAME = "gpufleet"


def _named(name: str) -> str:
    return f"{_NAME} {name}"


def _asset(key: Key, **fields: Any) -> Asset:
    """A field that is None is left out, and so is left as it is in AWX."""
    identity = {name: value for name, value in key.items() if name != "type"}
    return {**identity, **{name: value for name, value in fields.items() if value is not None}, "natural_key": key}


class _Builder:
    def __init__(self, definition: Mapping[str, Any], settings: Settings) -> None:
        self._definition, self._settings = definition, settings
        self._organization = {"type": "organization", "name": settings.organization}
        self._environment = {"type": "execution_environment", "name": _NAME}
        self._project = self._key("project", _NAME)

    def _key(self, kind: str, name: str, **parents: Key) -> Key:
        return {"type": kind, "organization": self._organization, "name": name, **parents}

    def _credential_type(self, kind: str) -> Key:
        name, group = BUILT_IN_CREDENTIALS.get(kind) or (self._definition["credential_types"][kind]["name"], "cloud")
        return {"type": "credential_type", "name": name, "kind": group}

    def _credential(self, kind: str) -> Key | None:
        name = self._settings.credentials.get(kind)
        return self._key("credential", name, credential_type=self._credential_type(kind)) if name else None

    def _inventory(self, name: str = "") -> Key:
        name = name or self._settings.inventory
        return self._key("inventory", _named(name) if name in self._definition["inventories"] else name)

    def _question(self, entry: str | Mapping[str, Any]) -> Asset:
        own = {"variable": entry} if isinstance(entry, str) else entry
        question = {**self._definition["questions"][own["variable"]], **own}
        is_optional = not question.get("required") and "default" not in question
        return {
            "variable": question["variable"],
            "question_name": question["ask"],
            "question_description": f"{question.get('help', '')} {'Empty: as in the inventory.' * is_optional}".strip(),
            "type": "multiplechoice" if "choices" in question else question.get("type", "text"),
            "required": question.get("required", False),
            # AWX's survey editor fails on a choice with no default. An empty one is no choice, and so is never applied.
            **({"choices": question["choices"], "default": ""} if "choices" in question else {}),
            **({"default": question["default"]} if "default" in question else {}),
        }

    def _survey(self, entries: Sequence[Any]) -> Asset:
        return {"name": "", "description": "", "spec": [self._question(entry) for entry in entries]}

    def _sources(self) -> Iterator[Asset]:
        settings = self._settings
        cluster = {"GPUFLEET_EC2_CLUSTER": settings.ec2_cluster} if settings.ec2_cluster else {}
        for name, inventory in self._definition["inventories"].items():
            if "credential" in inventory:
                yield _asset(
                    {"type": "inventory_source", "name": _named(name), "inventory": self._inventory(name)},
                    source="scm",
                    source_project=self._project,
                    source_path=f"awx/inventories/{name}.yml",
                    # AWX hands these to the plugin as environment variables.
                    source_vars=json.dumps({"AWS_REGION": settings.ec2_region, **cluster}) if name == "ec2" else None,
                    credential=self._credential(inventory["credential"]),
                    execution_environment=self._environment,
                    overwrite=True,
                    overwrite_vars=True,
                    update_on_launch=True,
                )

    def _job_template(self, name: str, template: Mapping[str, Any]) -> Asset:
        key, has_hosts = self._key("job_template", _named(name)), "inventory" not in template
        schedules = [
            _asset({"type": "schedule", "unified_job_template": key, "name": _named(title)}, enabled=False, **schedule)
            for title, schedule in template.get("schedules", {}).items()
        ]
        return _asset(
            key,
            description=template["description"],
            project=self._project,
            playbook=template["playbook"],
            inventory=self._inventory(template.get("inventory", "")),
            execution_environment=self._environment,
            extra_vars=json.dumps(template["extra_vars"]) if "extra_vars" in template else None,
            become_enabled=template.get("become", False),
            # Every playbook decides for the fleet as a whole, and a slice would see only its part.
            job_slice_count=1,
            ask_job_slice_count_on_launch=False,
            allow_simultaneous=False,
            ask_inventory_on_launch=has_hosts,
            ask_limit_on_launch=has_hosts,
            **{f"ask_{what}_on_launch": True for what in ("variables", "credential", "job_type")},
            survey_enabled=True,
            related={
                "survey_spec": self._survey(template["survey"]),
                "credentials": [found for found in map(self._credential, template["credentials"]) if found],
                "schedules": schedules,
            },
        )

    def _step(self, key: Key, step: Mapping[str, Any], following: Sequence[Key]) -> Asset:
        related: Asset = {"success_nodes": list(following)}
        if "approval" in step:
            approval = {"name": _named(key["identifier"]), "description": step["approval"], "timeout": 0}
            return _asset(key, related={"create_approval_template": approval, **related})
        return _asset(
            key,
            unified_job_template=self._key("job_template", _named(step["template"])),
            job_type=step.get("job_type"),
            extra_data=step.get("extra_data"),
            related=related,
        )

    def _workflow(self, name: str, workflow: Mapping[str, Any]) -> Asset:
        key = self._key("workflow_job_template", _named(name))
        keys = [
            {"type": "workflow_job_template_node", "workflow_job_template": key, "identifier": identifier}
            for identifier in workflow["steps"]
        ]
        steps = [
            self._step(keys[at], step, keys[at + 1 : at + 2]) for at, step in enumerate(workflow["steps"].values())
        ]
        return _asset(
            key,
            description=workflow["description"],
            inventory=self._inventory(),
            allow_simultaneous=False,
            **{f"ask_{what}_on_launch": True for what in ("inventory", "limit", "variables")},
            survey_enabled=True,
            related={"survey_spec": self._survey(workflow["survey"]), "workflow_nodes": steps},
        )

    def document(self) -> dict[str, list[Asset]]:
        """Each object comes after those that it names."""
        definition, settings = self._definition, self._settings
        project = _asset(
            self._project,
            scm_type="git",
            scm_url=settings.project_url,
            scm_branch=settings.project_branch,
            credential=self._credential("scm"),
        )
        return {
            "credential_types": [
                _asset(self._credential_type(kind), **fields) for kind, fields in definition["credential_types"].items()
            ],
            "execution_environments": [
                _asset(self._environment, image=settings.image, credential=self._credential("registry"))
            ],
            "projects": [project],
            "inventory": [
                _asset(self._inventory(name), description=inventory["description"])
                for name, inventory in definition["inventories"].items()
            ],
            "inventory_sources": list(self._sources()),
            "job_templates": [self._job_template(*each) for each in definition["job_templates"].items()],
            "workflow_job_templates": [self._workflow(*each) for each in definition["workflows"].items()],
        }


def _definition() -> Any:
    return yaml.safe_load((COLLECTION / "awx/definition.yml").read_bytes())


def inventories() -> list[str]:
    """Those of ours that have hosts."""
    return [name for name, inventory in _definition()["inventories"].items() if "credential" in inventory]


def build(settings: Settings) -> dict[str, list[Asset]]:
    return _Builder(_definition(), settings).document()
