"""The key pair of a cluster whose description names none."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

from ....module_utils import commands
from ....module_utils.errors import FleetError
from .. import owned
from ..cloud import Cloud
from ..outcome import Outcome
from ..owned import Resource
from .description import PREFIX, Description

OWN_FILE = "id_ed25519"


def file_of(description: Description, folder: Path) -> Path | None:
    """None leaves the choice to ssh and its agent."""
    if description.key_file:
        path = Path(description.key_file).expanduser().absolute()
        if not path.is_file():
            raise FleetError(f"{PREFIX}key_file: {path} is no file. Name the private key.")
        return path
    return None if all(group.key_name for group in description.groups) else folder / OWN_FILE


def refuse_to_make(description: Description) -> None:
    if not (description.key_file or all(group.key_name for group in description.groups)):
        raise FleetError(
            "A key that is made in an AWX job is lost with it, and no one could log in to the instances. Give the "
            f'template a credential of the type "gpufleet EC2 key", or set {PREFIX}key_name.'
        )


def _public_key(file: Path) -> str:
    beside = file.with_name(f"{file.name}.pub")
    failure = f"The public half of {file} cannot be had. Put it in {beside}, or set {PREFIX}key_name."
    text = (
        beside.read_text()
        if beside.exists()
        else commands.run(["ssh-keygen", "-y", "-P", "", "-f", file], failure=failure)
    )
    return " ".join(text.split()[:2])


def _name(owner: str, public_key: str) -> str:
    return f"{owned.resource_name(owner)}-{hashlib.sha256(public_key.encode()).hexdigest()[:8]}"


def check_at_hand(owner: str, file: Path, instances: Sequence[Resource]) -> None:
    """Another key would open the new instances only."""
    ours = {
        name for each in instances if (name := each.get("KeyName", "")).startswith(f"{owned.resource_name(owner)}-")
    }
    if ours and not (file.exists() and _name(owner, _public_key(file)) in ours):
        raise FleetError(
            f"The instances have the key pair {min(ours)}, and {file} is not its private key. Copy that file from "
            f"where ec2_up.yml first ran, or name it in {PREFIX}key_file."
        )


def ensure(cloud: Cloud, owner: str, file: Path, outcome: Outcome) -> str:
    if not file.exists():
        if not outcome.needed(f"make the key {file}"):
            return ""
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        generate = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "gpufleet", "-f", file]
        commands.run(generate, failure=f"{file} cannot be made. Install ssh-keygen, or set {PREFIX}key_name.")
    public_key = _public_key(file)
    name = _name(owner, public_key)
    if name not in [pair["KeyName"] for pair in owned.others(cloud, owner, "KeyPairs")] and outcome.needed(
        f"import the key pair {name}"
    ):
        tags = owned.tagging({owned.OWNER: owner}, "key-pair")
        cloud.call("ec2:ImportKeyPair", KeyName=name, PublicKeyMaterial=public_key.encode(), TagSpecifications=tags)
    return name
