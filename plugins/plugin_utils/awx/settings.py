"""The awx variables, checked."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...module_utils.errors import raise_any
from ..fields import EMPTY, Fields
from ..inventory.options import unknown

PREFIX = "awx_"
# AWX's own credential types, as name and kind. The definition adds ours.
BUILT_IN_CREDENTIALS = {
    "machine": ("Machine", "ssh"),
    "aws": ("Amazon Web Services", "cloud"),
    "kubernetes": ("OpenShift or Kubernetes API Bearer Token", "kubernetes"),
    "scm": ("Source Control", "scm"),
    "registry": ("Container Registry", "registry"),
}
CREDENTIALS = (*BUILT_IN_CREDENTIALS, "slurm", "ec2_key", "ray_token", "determined_password")
_FROM_ENVIRONMENT = {"url": "CONTROLLER_HOST", "validate_certs": "CONTROLLER_VERIFY_SSL"}


@dataclass(frozen=True)
class Server:
    url: str
    authorization: str = field(repr=False)
    validate_certs: bool
    ca_cert: str


@dataclass(frozen=True)
class Settings:
    # None when a file is written instead.
    server: Server | None
    import_file: str
    organization: str
    project_url: str
    project_branch: str
    image: str
    inventory: str
    credentials: dict[str, str]
    ec2_region: str
    ec2_cluster: str
    timeout: float


def _url(fields: Fields, key: str, credential: str, missing: str) -> str:
    url = fields.text(key).strip()
    if re.match(r"(\w+://)?[^/@]*:[^/@]*@|https?://[^/@]*@", url):
        fields.problems.append(f"{PREFIX}{key} holds a login, which others could read. Put that in {credential}.")
    elif not url or len(url.split()) > 1:
        fields.refuse(key, missing)
    return url


def _authorization(fields: Fields, environment: Mapping[str, str]) -> str:
    token, user, password = (environment.get(f"CONTROLLER_{name}") for name in ("OAUTH_TOKEN", "USERNAME", "PASSWORD"))
    if token and re.fullmatch(r"[!-~]+", token.strip()):
        return f"Bearer {token.strip()}"
    if user and password and not token:
        return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    fields.problems.append(
        "CONTROLLER_OAUTH_TOKEN is not one word. Set it to the token alone."
        if token
        else "There is no login for AWX. Set CONTROLLER_OAUTH_TOKEN, or CONTROLLER_USERNAME and CONTROLLER_PASSWORD."
    )
    return ""


def _server(fields: Fields, environment: Mapping[str, str]) -> Server:
    missing = f"Name the server, such as https://awx.example.org, or set {PREFIX}import_file."
    url = _url(fields, "url", "CONTROLLER_USERNAME and CONTROLLER_PASSWORD", missing)
    ca_cert = str(Path(fields.text("ca_cert")).expanduser()) if fields.raw("ca_cert") else ""
    if ca_cert and not Path(ca_cert).is_file():
        fields.refuse("ca_cert", "That is no file. Correct the path.")
    # What a browser's address bar holds will do.
    url = re.sub(r"/*(#.*|/api(/v2)?/?)?$", "", url if "://" in url else f"https://{url}", count=1)
    if not url.startswith(("http:", "https:")):
        fields.refuse("url", missing)
    return Server(url, _authorization(fields, environment), fields.switch("validate_certs", True), ca_cert)


def parse(values: Mapping[str, Any], environment: Mapping[str, str]) -> Settings:
    given = {name.removeprefix(PREFIX): value for name, value in values.items() if value not in EMPTY}
    fields = Fields({**{key: environment.get(name) for key, name in _FROM_ENVIRONMENT.items()}, **given}, PREFIX)
    credentials = fields.text_mapping("credentials")
    strangers = (kind for kind in credentials if kind not in CREDENTIALS)
    fields.problems += [f"{PREFIX}credentials: {unknown(kind, CREDENTIALS)}" for kind in strangers]
    no_image = "Name the image that you built from awx/execution-environment.yml."
    if fields.raw("image") is None:
        fields.refuse("image", no_image)
    settings = Settings(
        server=None if fields.raw("import_file") else _server(fields, environment),
        import_file=fields.text("import_file"),
        organization=fields.text("organization", "Default").strip(),
        project_url=_url(
            fields, "project_url", f"a credential, {PREFIX}credentials.scm", "Name your git copy of this repository."
        ),
        project_branch=fields.text("project_branch", "", r"\S+", "Name a branch, a tag or a commit."),
        image=fields.text("image", "", r"\w[\w.-]*(:\d+)?(/[\w.-]+)*(:[\w.-]+)?(@sha256:[0-9a-f]{64})?", no_image),
        inventory=fields.text("inventory", "ec2").strip(),
        credentials={kind: name.strip() for kind, name in credentials.items() if name.strip()},
        ec2_region=fields.text("ec2_region", "us-east-1", r"[a-z]+(-[a-z]+)+-\d+", "Name one such as us-east-1."),
        ec2_cluster=fields.text("ec2_cluster").strip(),
        timeout=fields.seconds("timeout", 300),
    )
    raise_any(fields.problems)
    return settings
