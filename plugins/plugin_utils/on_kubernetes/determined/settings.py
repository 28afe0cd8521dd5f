"""The variables that describe Determined on Kubernetes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ....module_utils.determined import passwords
from ....module_utils.versions import numbers
from ...fields import Fields
from ...kubernetes.client import Object
from ...parsed import dig
from .. import charts, session

_OLDEST = (0, 28)
# Chart values that would bypass a check, and the variable to use for each.
_OURS = {
    ("initialUserPassword",): "admin_password",
    ("defaultPassword",): "admin_password",
    ("db", "password"): "db_password",
    ("defaultImages", "postgreSQL"): "db_image",
    ("detVersion",): "version",
}
_SIZES = ("master_cpu", "master_memory", "db_cpu", "db_memory", "db_size")
_INGRESS = ("host", "class", "tls_secret", "annotations")
_HOST = r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?"


@dataclass(frozen=True)
class Ingress:
    host: str
    class_name: str
    tls_secret: str
    annotations: dict[str, str]


@dataclass(frozen=True)
class Settings:
    source: charts.Source
    namespace: str
    release: str
    admin_password: str = field(repr=False)
    db_password: str = field(repr=False)
    db_image: str
    storage_class: str
    sizes: dict[str, str]
    registry: str
    cpu_pool: str
    gpu_pool: str
    # 0 leaves it to be derived.
    max_slots: int
    checkpoint_path: str
    checkpoints_shared: bool
    node_port: int
    ingress: Ingress | None
    values: Object = field(repr=False)

    @property
    def version(self) -> str:
        return self.source.version.removeprefix("v")

    @property
    def secret(self) -> str:
        return secret_name(self.release)

    @property
    def service(self) -> str:
        return f"determined-master-service-{self.release}"


def secret_name(release: str) -> str:
    return f"gpufleet-determined-{release}"


def read(fields: Fields) -> Settings:
    values = fields.mapping("determined_values")
    for keys, variable in _OURS.items():
        if dig(values, *keys) is not None:
            fields.problems.append(
                f"kubernetes_determined_values sets {'.'.join(keys)}, which would go unchecked. "
                f"Use kubernetes_determined_{variable} instead."
            )
    source = charts.read_source(
        fields, "determined", "helm/charts/determined", "determined_chart", "determined_version"
    )
    if source.version and numbers(source.version.removeprefix("v")) < _OLDEST:
        fields.refuse("determined_version", 'That is older than gpufleet supports. Use "0.28.0" or later.')
    pools = [fields.text(f"determined_{key}_pool", "", r"[\w.-]+", "Give a plain name.") for key in ("cpu", "gpu")]
    if not all(pools) or pools[0] == pools[1]:
        fields.refuse("determined_gpu_pool", "It and kubernetes_determined_cpu_pool need two different names.")
    return Settings(
        source=source,
        namespace=session.name(fields, "determined_namespace"),
        # The chart puts 26 characters before it in a Service's name.
        release=session.name(fields, "determined_release", 37),
        admin_password=_password(fields, "determined_admin_password"),
        db_password=_db_password(fields),
        db_image=fields.text("determined_db_image", "", r"\S+", "Name an image, such as postgres:14."),
        storage_class=fields.text("determined_storage_class"),
        sizes={key: session.quantity(fields, f"determined_{key}") for key in _SIZES},
        registry=fields.text("determined_registry").rstrip("/"),
        cpu_pool=pools[0],
        gpu_pool=pools[1],
        max_slots=fields.number("determined_max_slots_per_pod", 0, 1),
        checkpoint_path=fields.text("determined_checkpoint_path", "", "/.+", "Give an absolute path."),
        checkpoints_shared=fields.switch("determined_checkpoints_shared"),
        node_port=fields.number("determined_node_port", 0, 1),
        ingress=_ingress(fields),
        values=values,
    )


def _password(fields: Fields, key: str) -> str:
    value, label = fields.raw(key), f"{fields.label(key)} (or {key})"
    if value is not None and not isinstance(value, str):
        fields.problems.append(f"{label} is not text. Put it in quotes.")
        return ""
    fields.problems.extend(passwords.problems(label, value or ""))
    return str(value or "")


def _db_password(fields: Fields) -> str:
    password = _password(fields, "determined_db_password")
    # The master puts it into a URL as it is, and Kubernetes expands $ in the database's environment.
    if not re.fullmatch(r"[\w.~!*+=,;&()-]*", password, re.ASCII):
        fields.problems.append(
            "kubernetes_determined_db_password (or determined_db_password) has a character that Determined cannot pass "
            "to its database. Use letters, digits and _.~!*+=,;&()- only."
        )
    return password


def _ingress(fields: Fields) -> Ingress | None:
    if fields.raw("determined_ingress") is None:
        return None
    given = fields.decoded("determined_ingress")
    given = given if isinstance(given, dict) else {"host": given}
    part = fields.part("determined_ingress", given, _INGRESS).own()
    fix = "Give the name that users will open, such as det.example.org."
    if part.raw("host") is None:
        part.refuse("host", fix)
    host = part.text("host", "", _HOST, fix)
    return Ingress(host, part.text("class"), part.text("tls_secret"), part.text_mapping("annotations"))
