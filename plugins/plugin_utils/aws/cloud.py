"""One account's AWS APIs, with errors that name the action and the fix."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any, TypeVar

from ...module_utils.errors import FleetError
from . import faults
from .faults import AwsError

Reply = dict[str, Any]
T = TypeVar("T")
_SUPPLY = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or attach a credential in AWX."
ALLOW = "Allow this action. The policies in examples/iam hold all that gpufleet needs."
_FIXES = {
    **dict.fromkeys(faults.NO_CREDENTIALS, _SUPPLY),
    **dict.fromkeys(faults.DENIED, ALLOW),
    **dict.fromkeys(faults.THROTTLED, "AWS still throttled after every retry. Run again in a few minutes."),
    **dict.fromkeys([*faults.TIMED_OUT, *faults.UNREACHABLE], "Check the region's name and the network."),
    "ParamValidationError": "Correct that option. Its name and form are those of AWS's API.",
}


def no_boto3(error: ImportError) -> FleetError:
    return FleetError(
        f"boto3 is needed, and cannot be imported ({error}). Install it: {sys.executable} -m pip install boto3"
    )


class Cloud:
    def __init__(self, region: str = "") -> None:
        try:
            import boto3
            import botocore.config
        except ImportError as error:
            raise no_boto3(error) from error
        with faults.explained("Reading the AWS configuration", _FIXES):
            self._session = boto3.Session()
            self.region: str = region or os.environ.get("AWS_REGION") or self._session.region_name or ""
        # A fleet of hundreds answers only when it has launched them.
        retries = {"mode": "standard", "total_max_attempts": 8}
        self._config = botocore.config.Config(connect_timeout=15, read_timeout=180, retries=retries)
        self._clients: dict[tuple[str, str], Any] = {}

    def client(self, service: str, region: str = "") -> Any:
        key = (service, region or self.region)
        if key not in self._clients:
            with faults.explained(f"Setting up {service} in {key[1]}", _FIXES):
                self._clients[key] = self._session.client(service, region_name=key[1], config=self._config)
        return self._clients[key]

    def _named(self, action: str, region: str) -> tuple[Any, str]:
        service, _, operation = action.partition(":")
        client = self.client(service, region)
        return client, next(method for method, name in client.meta.method_to_api_mapping.items() if name == operation)

    def call(self, action: str, *, region: str = "", **request: Any) -> Reply:
        """`action` is written as in a policy: ec2:RunInstances."""
        client, method = self._named(action, region)
        with faults.explained(action, _FIXES):
            return dict(getattr(client, method)(**request))

    def attempt(self, action: str, tolerated: Collection[str], **request: Any) -> Reply | None:
        """None if AWS answers with one of these error codes."""
        try:
            return self.call(action, **request)
        except AwsError as error:
            if error.code not in tolerated:
                raise
        return None

    def listing(self, action: str, key: str, *, region: str = "", **request: Any) -> list[Any]:
        client, method = self._named(action, region)
        with faults.explained(action, _FIXES):
            paged = client.can_paginate(method)
            pages = client.get_paginator(method).paginate(**request) if paged else [getattr(client, method)(**request)]
            return [entry for page in pages for entry in page[key]]

    def upload(self, file: str, bucket: str, key: str, region: str) -> None:
        with faults.explained("s3:PutObject", _FIXES):
            self.client("s3", region).upload_file(file, bucket, key)

    @cached_property
    def _caller(self) -> list[str]:
        return str(self.call("sts:GetCallerIdentity")["Arn"]).split(":")

    @property
    def account(self) -> str:
        return self._caller[4]

    def arn(self, service: str, resource: str, region: str = "", account: str | None = None) -> str:
        return f"arn:{self._caller[1]}:{service}:{region}:{self.account if account is None else account}:{resource}"


def connect(region: str, variable: str) -> Cloud:
    cloud = Cloud(region)
    if not cloud.region:
        raise FleetError(f"{variable} is not set, and neither AWS_REGION nor the profile names one. Set it.")
    return cloud


def filters(values: Mapping[str, Collection[str]]) -> list[dict[str, Any]]:
    return [{"Name": name, "Values": list(wanted)} for name, wanted in values.items()]


def poll(probe: Callable[[], T], seconds: float) -> T:
    """The first true result, or the last one when the time is up."""
    deadline, pause = time.monotonic() + seconds, 0.5
    while not (result := probe()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 15)
    return result


def patiently(act: Callable[[], T], is_early: Callable[[AwsError], bool], seconds: float = 90) -> T:
    """AWS's services learn of each other's changes some seconds late."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return act()
        except AwsError as error:
            if not is_early(error) or time.monotonic() > deadline:
                raise
        time.sleep(2)
