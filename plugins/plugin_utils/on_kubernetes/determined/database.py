"""What belongs with Determined's data: its passwords, and the versions that wrote it. A Secret beside it holds them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ....module_utils.determined import passwords
from ....module_utils.versions import numbers
from ...kubernetes.client import Object
from ...parsed import dig
from ..api import CLAIMS, DEPLOYMENTS
from ..session import Session
from .settings import Settings

ADMIN_PASSWORD, DB_PASSWORD, DB_IMAGE, VERSION = "admin-password", "db-password", "db-image", "version"
_IMAGE = "postgres:14"


@dataclass(frozen=True)
class Record:
    admin_password: str = field(repr=False)
    db_password: str = field(repr=False)
    db_image: str


def major(image: str) -> str:
    """Empty where the tag does not say."""
    tag = image.partition("@")[0].rpartition("/")[2].partition(":")[2]
    found = re.match(r"(?:pg)?(9\.\d|\d\d)(?!\d)", tag)
    return found[1] if found else ""


def claims(run: Session, namespace: str, release: str) -> list[Object]:
    return run.api.items(CLAIMS, namespace, labelSelector=f"app=determined-db-{release}")


class Database:
    def __init__(self, run: Session, own: Settings) -> None:
        self._run, self._own = run, own
        self.stored = run.api.secret(own.namespace, own.secret)
        self._is_external = bool(dig(own.values, "db", "hostAddress"))
        self._claims = [] if self._is_external else claims(run, own.namespace, own.release)
        # A claim that was never bound holds nothing yet.
        self._has_data = any(dig(claim, "spec", "volumeName") for claim in self._claims)
        self._known = self._from_deployment() | self.stored
        self.record = Record(
            own.admin_password or self._known.get(ADMIN_PASSWORD) or passwords.generate(),
            own.db_password or self._known.get(DB_PASSWORD) or passwords.generate(),
            own.db_image or (self._has_data and self._known.get(DB_IMAGE)) or _IMAGE,
        )
        secrets = [self.record.admin_password, self.record.db_password]
        secrets += [self._known.get(key, "") for key in (ADMIN_PASSWORD, DB_PASSWORD)]
        # The chart's default password is also a part of the image's name.
        run.outcome.hide(*(secret for secret in secrets if secret != "postgres"))

    def _from_deployment(self) -> dict[str, str]:
        """For a release that gpufleet takes over."""
        found = {}
        if database := self._container("db"):
            environment = {entry["name"]: entry.get("value", "") for entry in database.get("env", ())}
            found = {DB_IMAGE: database["image"], DB_PASSWORD: environment.get("POSTGRES_PASSWORD", "")}
        # Our own release may name a version that never started.
        if not self.stored and (master := self._container("master")):
            found[VERSION] = master["image"].rpartition(":")[2]
        return found

    def _container(self, part: str) -> Object:
        live = self._run.api.get(DEPLOYMENTS, self._own.namespace, f"determined-{part}-deployment-{self._own.release}")
        return dict(live["spec"]["template"]["spec"]["containers"][0]) if live else {}

    def problems(self) -> Iterator[str]:
        own, known, image = self._own, self._known, self.record.db_image
        where = f"the Secret {own.namespace}/{own.secret}"
        if (self._has_data or self._is_external) and numbers(own.version) < numbers(known.get(VERSION, "")):
            yield (
                f"Determined {known[VERSION]} has migrated this database, which {own.version} cannot read. Set "
                f"kubernetes_determined_version to {known[VERSION]} or later, or remove the data first."
            )
        if self._is_external:
            if not own.db_password and not known.get(DB_PASSWORD):
                yield "db.hostAddress names your own database. Give its password as kubernetes_determined_db_password."
            return
        if not major(image):
            yield f"kubernetes_determined_db_image is {image}, whose major version is not fixed. Use a tag like 14."
        if not self._has_data:
            return
        claim = self._claims[0]["metadata"]["name"]
        if not (known.get(DB_IMAGE) or own.db_image) or not (known.get(DB_PASSWORD) or own.db_password):
            yield (
                f"The claim {claim} holds a database, but {where} is gone. Give the image and the password that it was "
                "made with, as kubernetes_determined_db_image and kubernetes_determined_db_password."
            )
        elif major(image) and (used := major(known.get(DB_IMAGE, ""))) and used != major(image):
            yield (
                f"kubernetes_determined_db_image is {image}, but the claim {claim} holds data of PostgreSQL {used}, "
                f"which {major(image)} cannot start on. Keep {known[DB_IMAGE]}; or dump the database, remove it with "
                "kubernetes_down.yml and kubernetes_purge_data=true, install again, and restore the dump."
            )
        if known.get(DB_PASSWORD) and self.record.db_password != known[DB_PASSWORD]:
            yield (
                f"kubernetes_determined_db_password is not the password of the database in {claim}, and PostgreSQL "
                f"takes a new one only when empty. Unset it; or change it with ALTER USER, and then in {where}."
            )

    def before_install(self) -> dict[str, str]:
        """A new admin password is stored only when the master has taken it, as the old one is needed for that."""
        admin = self.stored.get(ADMIN_PASSWORD) or self.record.admin_password
        return {ADMIN_PASSWORD: admin, DB_PASSWORD: self.record.db_password, DB_IMAGE: self.record.db_image}
