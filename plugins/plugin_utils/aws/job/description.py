"""The ec2_job variables, checked."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....module_utils.errors import raise_any
from ...fields import Fields
from ...variables import COLLECTION
from .. import machines
from ..machines import Machines

PREFIX = "ec2_job_"
_MNIST = COLLECTION / "examples/jobs/mnist"
# What each example sets, as if the user had.
_EXAMPLES: dict[str, dict[str, Any]] = {
    "pytorch": {"pip_packages": ["torch", "numpy"]},
    # Its last release builds only with the distutils of Python 3.11, and with an older setuptools.
    "chainer": {
        "python_version": "3.11",
        "pip_packages": ["numpy<2", "setuptools<80", "wheel"],
        "setup_commands": ["pip install --no-build-isolation chainer==7.8.1"],
        "env": {"SETUPTOOLS_USE_DISTUTILS": "stdlib"},
    },
}


@dataclass(frozen=True)
class Description:
    action: str
    name: str
    region: str
    machines: Machines
    role_policies: list[str]
    check_quota: bool
    script: str
    arguments: list[str]
    files: list[str]
    exclude: list[str]
    env: dict[str, str]
    python_version: str
    pip_packages: list[str]
    setup_commands: list[str]
    time_limit: float
    bucket: str
    bucket_region: str
    topic: str
    topic_region: str
    email: str
    wait: bool
    schedule: str
    lambda_role: str

    @property
    def owner(self) -> str:
        return f"job/{self.name}"

    @property
    def prefix(self) -> str:
        """Of its keys in S3."""
        return f"gpufleet/{self.name}"


def _check(description: Description, fields: Fields) -> None:
    if fields.raw("script") and fields.raw("example"):
        fields.refuse("example", f"{PREFIX}script is set too. Keep one.")
    fields.check_environment("env", description.env)
    if any(package.startswith("-") for package in description.pip_packages):
        fields.refuse("pip_packages", f"Name packages only. For pip's options, use {PREFIX}setup_commands.")
    if description.schedule and description.action == "run":
        fields.refuse("schedule", f"A schedule needs the Lambda function. Set {PREFIX}action to deploy.")
    if description.topic and description.topic_region not in ("", description.topic.split(":")[3]):
        fields.refuse("topic_region", f"{PREFIX}topic is in another region. Remove one of the two.")


def parse(values: Mapping[str, Any]) -> Description:
    fields = Fields(values, PREFIX)
    script = fields.text("script")
    example = "" if script else fields.choice("example", *_EXAMPLES)
    preset = _EXAMPLES.get(example, {})
    default_name = re.sub(r"[^A-Za-z0-9_-]+", "-", Path(script).stem)[:40].strip("-_") if script else f"mnist-{example}"
    wanted = machines.parse("the job", fields, types=["g4dn.xlarge", "g5.xlarge", "g6.xlarge"], spot=True)
    description = Description(
        action=fields.choice("action", "run", "deploy", "remove"),
        name=fields.text(
            "name",
            default_name or "job",
            r"[A-Za-z0-9][\w-]{0,39}",
            "Use up to 40 letters, digits, dashes and underscores.",
        ),
        region=machines.region(fields, "region"),
        machines=wanted,
        role_policies=machines.role_policies(fields, [wanted]),
        check_quota=fields.switch("check_quota", True),
        script=script or str(_MNIST / f"train_{example}.py"),
        arguments=fields.words("args"),
        files=[*([str(_MNIST / "digits.py")] if example else []), *fields.texts("files")],
        exclude=fields.texts("files_exclude"),
        env={**preset.get("env", {}), **fields.text_mapping("env")},
        python_version=fields.text(
            "python_version", preset.get("python_version", ""), r"3\.\d+", 'Write it like "3.12".'
        ),
        pip_packages=[*preset.get("pip_packages", ()), *fields.texts("pip_packages")],
        setup_commands=[*preset.get("setup_commands", ()), *fields.texts("setup_commands")],
        time_limit=fields.seconds("time_limit", 6 * 3600),
        bucket=fields.text(
            "bucket", "", r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", "Give a bucket's name, with no s3:// or path."
        ),
        bucket_region=machines.region(fields, "bucket_region"),
        topic=fields.text("topic", "", r"arn:[\w-]+:sns:[\w-]+:\d{12}:[\w-]+", "Give the ARN of a standard SNS topic."),
        topic_region=machines.region(fields, "topic_region"),
        email=fields.text("email", "", r"[^@\s,]+@[^@\s,]+\.[^@\s,]+", "Give one address."),
        wait=fields.switch("wait"),
        schedule=fields.text(
            "schedule",
            "",
            r"rate\(\d+ \w+\)|cron\((\S+ ){5}\S+\)",
            "Write it like rate(1 day), or cron(0 2 * * ? *) with six fields.",
        ),
        lambda_role=fields.text("lambda_role", "", r"arn:[\w-]+:iam::\d{12}:role/\S+", "Give a role's ARN."),
    )
    _check(description, fields)
    raise_any(fields.problems)
    return description
