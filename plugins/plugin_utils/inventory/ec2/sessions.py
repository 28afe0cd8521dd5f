"""A client for each region of each profile or role. Sessions are not safe in threads, so all are made in one."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ....module_utils.errors import FleetError
from ...aws.cloud import no_boto3
from ..source import Options
from .api import Region
from .faults import explained

# Whom to ask for the list of regions when no region is configured.
FIRST_REGION = "us-east-1"


@dataclass(frozen=True)
class Identity:
    # Empty for boto3's own credentials.
    label: str
    session: Any
    home: str | None
    # Arguments for each client: the endpoint, and an assumed role's keys.
    arguments: Mapping[str, str | None] = field(repr=False)

    def client(self, service: str, region: str) -> Any:
        return self.session.client(service, region_name=region, **self.arguments)

    def region(self, name: str) -> Region:
        label = f"{name} ({self.label})" if self.label else name
        with explained(f"Setting up {label}"):
            return Region(name, label, self.client("ec2", name))


def connect(options: Options) -> list[Region]:
    wanted = list(dict.fromkeys(options["regions"]))
    return [identity.region(name) for identity in _identities(options) for name in _region_names(identity, wanted)]


def _region_names(identity: Identity, wanted: list[str]) -> list[str]:
    if wanted == ["all"]:
        region = identity.region(identity.home or FIRST_REGION)
        try:
            return region.enabled_regions()
        except FleetError as error:
            raise FleetError(f"{region.label}: {error}") from error
    if wanted:
        return wanted
    if identity.home:
        return [identity.home]
    raise FleetError(
        f"regions is not set, and neither AWS_REGION nor {identity.label or 'the default profile'} names one. "
        "Set it, as in regions: [us-east-1]"
    )


def _identities(options: Options) -> Iterator[Identity]:
    # STS is asked in a region that is read, which is sure to be in the right partition.
    named = next((name for name in options["regions"] if name != "all"), None)
    for identity in _profiles(options):
        if not options["role_arns"]:
            yield identity
        for arn in dict.fromkeys(options["role_arns"]):
            yield _assume(identity, arn, options.get("external_id"), named or identity.home or FIRST_REGION)


def _profiles(options: Options) -> Iterator[Identity]:
    try:
        import boto3
        import botocore.config
        import botocore.session
    except ImportError as error:
        raise no_boto3(error) from error
    config = botocore.config.Config(
        connect_timeout=options["timeout"],
        read_timeout=options["timeout"],
        retries={"mode": "standard", "total_max_attempts": options["retries"] + 1},
    )
    loader = None
    for profile in dict.fromkeys(options["profiles"] or [None]):
        label = f"profile {profile}" if profile else ""
        with explained(f"Finding credentials for {label}" if label else "Finding credentials"):
            core = botocore.session.Session(profile=profile)
            # As the default, it also holds for the clients with which botocore fetches credentials.
            core.set_default_client_config(config)
            # A loader of its own would keep another copy of EC2's large model for each profile.
            loader = loader or core.get_component("data_loader")
            core.register_component("data_loader", loader)
            session = boto3.Session(botocore_session=core)
            # Now, so that a profile asks for its MFA code once and not in a thread.
            if credentials := session.get_credentials():
                credentials.get_frozen_credentials()
            home = os.environ.get("AWS_REGION") or session.region_name
        yield Identity(label, session, home, {"endpoint_url": options.get("endpoint_url") or None})


def _assume(identity: Identity, arn: str, external_id: str | None, region: str) -> Identity:
    request = {"RoleArn": arn, "RoleSessionName": "gpufleet-inventory"}
    if external_id:
        request["ExternalId"] = external_id
    with explained(f"AssumeRole for {arn}"):
        granted = identity.client("sts", region).assume_role(**request)["Credentials"]
        keys = {
            "aws_access_key_id": granted["AccessKeyId"],
            "aws_secret_access_key": granted["SecretAccessKey"],
            "aws_session_token": granted["SessionToken"],
        }
    return replace(identity, label=f"role {arn}", arguments={**identity.arguments, **keys})
