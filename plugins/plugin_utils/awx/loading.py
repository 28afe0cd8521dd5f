"""Brings AWX to a document. It changes only the fields that the document has, and removes nothing."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...module_utils.checks import some
from ...module_utils.errors import FleetError, raise_any
from ..outcome import Outcome
from .api import ROOT, Api
from .document import Asset, Key

Record = dict[str, Any]
_VARIABLES = {"organization": "awx_organization", "inventory": "awx_inventory", "credential": "awx_credentials"}
_SYNCING = ("new", "pending", "waiting", "running")


def _path(kind: str) -> str:
    return ROOT + ("inventories/" if kind == "inventory" else f"{kind}s/")


def _title(key: Key) -> str:
    return f"the {key['type'].replace('_', ' ')} {key.get('name') or key['identifier']!r}"


def _frozen(key: Mapping[str, Any]) -> str:
    return json.dumps(key, sort_keys=True)


def _is_key(value: object) -> bool:
    return isinstance(value, Mapping) and "type" in value


def _walk(value: object) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, Mapping):
        yield value
    for part in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        yield from _walk(part)


class Loader:
    def __init__(self, api: Api, outcome: Outcome, timeout: float) -> None:
        self._api, self._outcome, self._timeout = api, outcome, timeout
        self._known: dict[str, Record] = {}

    def _find(self, key: Key) -> Record | None:
        if _frozen(key) not in self._known:
            # A credential may also belong to a user or a team, and so to no organization.
            fields = key.keys() - {"type", *["organization"] * (key["type"] == "credential")}
            filters = {name: self._id(key[name]) if _is_key(key[name]) else key[name] for name in sorted(fields)}
            found = [] if None in filters.values() else self._api.listing(_path(key["type"]), **filters)
            if len(found) > 1 and "organization" in key:
                found = [each for each in found if each["organization"] == self._id(key["organization"])] or found
            if len(found) > 1:
                raise FleetError(f"AWX has {_title(key)} {len(found)} times. Rename all but one.")
            if not found:
                return None
            self._known[_frozen(key)] = found[0]
        return self._known[_frozen(key)]

    def _id(self, key: Key) -> int | None:
        record = self._find(key)
        return record["id"] if record else None

    def _missing(self, document: Mapping[str, Any]) -> Iterator[str]:
        """The user's own objects that the document names, and AWX lacks."""
        named = {_frozen(each): dict(each) for each in _walk(document) if each.get("type") in _VARIABLES}
        ours = {_frozen(each["natural_key"]) for each in _walk(document) if "natural_key" in each}
        for key in (key for frozen, key in named.items() if frozen not in ours and not self._find(key)):
            kind, filters, of_type = key["type"], {}, ""
            if kind == "credential":
                filters, of_type = {"credential_type": self._id(key["credential_type"])}, key["credential_type"]["name"]
            there = [] if None in filters.values() else self._api.listing(_path(kind), **filters)
            choices = some(sorted(each["name"] for each in there), 10) or "none"
            yield (
                f"{_VARIABLES[kind]} names {key['name']!r}, and AWX has no such {f'{of_type} {kind}'.strip()}. "
                f"It has: {choices}. Create it, or name another."
            )

    def _ensure(self, asset: Asset) -> Record | None:
        """None in check mode, for what does not exist yet."""
        key = asset["natural_key"]
        own = {name: value for name, value in asset.items() if name not in ("natural_key", "related")}
        wanted = {name: self._id(value) if _is_key(value) else value for name, value in own.items()}
        if not (record := self._find(key)):
            if self._outcome.needed(f"create {_title(key)}"):
                record = self._known[_frozen(key)] = self._api.call("POST", _path(key["type"]), wanted)
            return record
        # Whoever has turned a schedule on has also chosen its time and its answers.
        changes = {name: value for name, value in wanted.items() if record.get(name) != value}
        if changes and key["type"] != "schedule" and self._outcome.needed(f"set {', '.join(changes)} of {_title(key)}"):
            record = self._known[_frozen(key)] = self._api.call("PATCH", record["url"], changes)
        return record

    def _await_project(self, record: Record, key: Key) -> None:
        """AWX refuses a template whose playbook it has not fetched."""
        has_failed = record["status"] in ("failed", "error", "canceled", "never updated")
        if has_failed and self._outcome.needed(f"sync {_title(key)}"):
            self._api.call("POST", record["related"]["update"], {})
        deadline = time.monotonic() + self._timeout
        while (
            not self._outcome.check_mode and (status := self._api.call("GET", record["url"])["status"]) != "successful"
        ):
            if status not in _SYNCING:
                raise FleetError(
                    f"AWX could not fetch {record['scm_url']}: its sync is {status}. Read that job's output, and check "
                    "awx_project_url, awx_project_branch and awx_credentials.scm."
                )
            if time.monotonic() > deadline:
                raise FleetError(f"AWX has not fetched {record['scm_url']} in time. Run again, or raise awx_timeout.")
            time.sleep(1)

    def _attach(self, record: Record, owner: Key, relation: str, keys: Sequence[Key]) -> None:
        path = record["related"][relation]
        present = self._api.listing(path)
        for key in keys:
            other = self._find(key) or {}
            if any(each["id"] == other.get("id") for each in present):
                continue
            if self._outcome.needed(f"add {_title(key)} to {_title(owner)}"):
                # A template holds one credential of a type.
                for each in present:
                    if relation == "credentials" and each["credential_type"] == other["credential_type"]:
                        self._api.call("POST", path, {"id": each["id"], "disassociate": True})
                self._api.call("POST", path, {"id": other["id"]})

    def _relate(self, record: Record, owner: Key, relation: str, wanted: Any) -> None:
        if relation == "survey_spec":
            path = record["related"][relation]
            if self._api.call("GET", path) != wanted and self._outcome.needed(f"set the survey of {_title(owner)}"):
                self._api.call("POST", path, wanted)
        elif relation == "create_approval_template":
            if not record["unified_job_template"] and self._outcome.needed(f"make {_title(owner)} an approval"):
                self._api.call("POST", record["related"][relation], wanted)
        elif wanted and "natural_key" in wanted[0]:
            self._load(wanted)
        elif wanted:
            self._attach(record, owner, relation, wanted)

    def _load(self, assets: Sequence[Asset]) -> None:
        records = [self._ensure(asset) for asset in assets]
        for record, asset in zip(records, assets, strict=True):
            if not record:
                continue
            if asset["natural_key"]["type"] == "project":
                self._await_project(record, asset["natural_key"])
            for relation, wanted in asset.get("related", {}).items():
                self._relate(record, asset["natural_key"], relation, wanted)

    def load(self, document: Mapping[str, Sequence[Asset]]) -> None:
        # The types come first, as the user cannot make the credentials that are missing without them.
        self._load(document["credential_types"])
        raise_any(self._missing(document))
        for assets in document.values():
            self._load(assets)
