"""Reads the variables of the role spark."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.errors import FleetError, raise_any, without_logins
from ...module_utils.ray import token
from ...module_utils.ray.layout import LONGEST_TEMP_DIR
from ...module_utils.ray.releases import Release
from ...module_utils.ray.supervisor import SESSIONS_FOLDER
from ...module_utils.spark import installation, sizing
from ...module_utils.spark.arguments import node_environment
from ...module_utils.spark.request import Request, with_our_names
from ...module_utils.versions import minor
from .. import variables as variable_names
from ..fields import Fields
from . import options

PREFIX = "spark_"
_RAY_PREFIX = "spark_ray_"
_WITHOUT_RAY = ("spark_min_workers", "spark_max_workers", "spark_worker_cpus", "spark_worker_gpus", "spark_keep")
ACTIONS = ("start", "status", "stop", "restart", "prepare", "remove", "notebook")
DEFAULT_RAY = "2.61.0"
_LONGEST_TEMP_ROOT = LONGEST_TEMP_DIR + len(SESSIONS_FOLDER) - len("ray-9999-12345678")
_OWN_CONF = {
    **dict.fromkeys(sizing.spark_conf(sizing.Size(1, 1, 1, 1), {}, ""), "the spark_ray_ variables for workers"),
    "spark.master": "spark_master_url",
    "spark.driver.host": "spark_driver_address",
    "spark.pyspark.python": "spark_ray_python_version",
    "spark.pyspark.driver.python": "spark_ray_python_version",
    "spark.submit.deployMode": "the group spark_driver",
}
_OWN_VARIABLES = ("PATH", "CUDA_VISIBLE_DEVICES", "RAY_ADDRESS", *node_environment(Release(DEFAULT_RAY)))


@dataclass(frozen=True)
class Description:
    action: str
    keep: bool
    request: Request
    notebook_file: str
    notebook_secret: str


def _release(fields: Fields) -> Release:
    try:
        return Release.parse(fields.text("ray_version", DEFAULT_RAY).strip())
    except FleetError as error:
        fields.problems.append(with_our_names(str(error)))
        return Release(DEFAULT_RAY)


def _number(fields: Fields, key: str, lowest: int) -> int | None:
    number = fields.number(key, -1, lowest)
    return None if number < 0 else number


def _workers(fields: Fields) -> tuple[int | None, int | None]:
    fixed, most = _number(fields, "ray_workers", 1), _number(fields, "ray_max_workers", 1)
    fewest = _number(fields, "ray_min_workers", 0)
    if fixed and (fewest, most) != (None, None):
        fields.refuse("ray_workers", "That fixes the size. Unset it, or spark_ray_min_workers and _max_workers.")
    elif fewest and most and fewest > most:
        fields.refuse("ray_min_workers", f"Use at most spark_ray_max_workers, which is {most}.")
    if fixed:
        return fixed, fixed
    return (most if fewest is None else fewest), most


def _token(fields: Fields, release: Release) -> str:
    """No message may repeat it."""
    value = fields.raw("ray_token")
    if value is None:
        return ""
    if not isinstance(value, str):
        fields.problems.append("spark_ray_token is not text, so YAML may have changed it. Put it in quotes.")
        return ""
    try:
        token.validate(value.strip())
    except FleetError as error:
        fields.problems.append(with_our_names(str(error)))
    if not release.has_tokens:
        fields.problems.append(f"Ray {release.version} has no tokens. Unset spark_ray_token, or use 2.52 or later.")
    return value.strip()


def _environment(fields: Fields, release: Release) -> dict[str, str]:
    variables = fields.text_mapping("ray_env")
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            fields.problems.append(f"spark_ray_env has {name!r}, which is no variable name. Use letters, digits and _.")
        elif name in _OWN_VARIABLES or name.startswith(("RAY_AUTH_", "RAY_EXPERIMENTAL_NOSET_")):
            fields.problems.append(f"spark_ray_env cannot set {name}, which gpufleet or Spark decides. Remove it.")
    if variables and not release.has_tokens:
        fields.problems.append(
            f"spark_ray_env needs Ray 2.52 or later. With {release.version}, "
            "set spark.executorEnv.NAME in spark_app_conf."
        )
    return variables


def _conf(fields: Fields) -> dict[str, str]:
    conf = {}
    for key, value in fields.mapping("app_conf").items():
        if not re.fullmatch(r"spark\.[^\s=]+", key):
            fields.problems.append(f"spark_app_conf has {key!r}. Spark's settings look like spark.executor.memory.")
        elif key in _OWN_CONF:
            fields.problems.append(f"spark_app_conf cannot set {key}, which follows from {_OWN_CONF[key]}. Remove it.")
        elif not isinstance(value, str | int | float):
            fields.problems.append(f"spark_app_conf has no single value for {key}. Give a text, a number or a switch.")
        conf[key] = str(value).lower() if isinstance(value, bool) else str(value)
    return conf


def _packages(fields: Fields) -> list[str]:
    packages = sorted(package.strip() for package in fields.texts("ray_pip_packages"))
    for package in packages:
        if not re.fullmatch(r"[^-\s][^\r\n]*", package):
            fields.problems.append(
                f"spark_ray_pip_packages holds {without_logins(package)!r}, which is not one package. "
                "Give a list. For an index, set gpufleet_pip_index_url."
            )
    return packages


def _request(fields: Fields) -> Request:
    release = _release(fields)
    master = fields.text("master_url").strip().rstrip("/")
    if master and (problem := installation.master_problem(master)):
        fields.refuse("master_url", problem)
    python = fields.text("ray_python_version", "", r"3\.\d+(\.\d+)?", 'Write it like "3.11".')
    if python and minor(python) not in release.pythons:
        fields.refuse("ray_python_version", f"Ray {release.version} has wheels for {', '.join(release.pythons)}.")
    log_dir = fields.text("ray_log_dir")
    if log_dir and (not log_dir.startswith("/") or "\0" in log_dir):
        fields.refuse("ray_log_dir", "Give a full path on the Spark hosts, such as /data/ray-logs.")
    short = f"Ray puts sockets there. Give a full path of at most {_LONGEST_TEMP_ROOT} plain characters, such as /data."
    fewest, most = _workers(fields)
    return Request(
        ray_version=release.version,
        master=master,
        master_ui=fields.text(
            "master_ui_url", "", r"https?://[^\s@]+", "Write it like http://HOST:8080, with no login."
        ),
        home=fields.text("home"),
        address=fields.text("driver_address", "", r"\d+(\.\d+){3}", "Give an IPv4 address of the driver."),
        conf=_conf(fields),
        python_version=python,
        packages=_packages(fields),
        min_workers=fewest,
        max_workers=most,
        cpus=_number(fields, "ray_worker_cpus", 1),
        gpus=_number(fields, "ray_worker_gpus", 0),
        log_dir=log_dir,
        temp_dir=fields.text("ray_temp_dir", "", rf"/[\w./@+-]{{0,{_LONGEST_TEMP_ROOT - 1}}}", short),
        options=options.parse(fields),
        token=_token(fields, release),
        env=_environment(fields, release),
        timeout=fields.seconds("timeout", 600),
    )


def _check_notebook(fields: Fields, request: Request, secret: str) -> None:
    if (request.cpus is None) != (request.gpus is None):
        fields.problems.append("In a notebook, set both spark_ray_worker_cpus and spark_ray_worker_gpus, or neither.")
    if request.min_workers is not None and request.max_workers is None:
        fields.refuse("ray_max_workers", "In a notebook, spark_ray_min_workers needs it.")
    if request.token and not secret:
        fields.problems.append(
            "spark_ray_token is never written to a notebook. Put it in a Databricks secret, and set "
            "spark_notebook_secret to its SCOPE/KEY."
        )
    if secret and not request.release.has_tokens:
        fields.refuse("notebook_secret", f"Ray {request.ray_version} has no tokens. Use 2.52 or later.")
    if any(package != without_logins(package) for package in request.packages):
        fields.problems.append(
            "spark_ray_pip_packages holds a URL with a login, which a notebook would show. Remove it."
        )


def _meant(name: str, ours: Collection[str]) -> str | None:
    """Those who run Spark have names such as spark_version, so outside spark_ray_ only a typing slip counts."""
    if name in _WITHOUT_RAY:
        return name.replace(PREFIX, _RAY_PREFIX)
    close = difflib.get_close_matches(name, ours, n=1, cutoff=0.85 if name.startswith(_RAY_PREFIX) else 0.92)
    swapped = (known for known in ours if sorted(known) == sorted(name))
    return next(swapped, next(iter(close), None))


def ignored(names: Collection[str], known: Collection[str], *, has_head: bool = False) -> Iterator[str]:
    """An inventory that `has_head` also serves site.yml, whose ray_ variables are then no mistake."""
    ours = sorted(name for name in known if name.startswith((PREFIX, "gpufleet_")))
    for name in sorted(set(names) & set(known)):
        if not has_head and (own := PREFIX + name.replace("ray_auth_", "ray_")) in known:
            yield f"{name} is for site.yml, and is ignored here. Set {own}."
    for name in variable_names.unknown(names, known):
        if meant := _meant(name.lower(), ours):
            yield variable_names.ignored(name, f"Did you mean {meant}?")
        elif name.startswith(_RAY_PREFIX):
            choices = ", ".join(own for own in ours if own.startswith(_RAY_PREFIX))
            yield variable_names.ignored(name, f"There are: {choices}.")


def parse(variables: Mapping[str, Any]) -> Description:
    own = {name.removeprefix(PREFIX): value for name, value in variables.items() if name.startswith(PREFIX)}
    fields = Fields(own, PREFIX)
    action, keep, request = fields.choice("action", *ACTIONS), fields.switch("ray_keep", True), _request(fields)
    secret = fields.text("notebook_secret", "", r"[\w.@-]+/[\w.@-]+", "Write it like SCOPE/KEY.")
    file = fields.text("notebook_file")
    if file and not file.endswith(".py"):
        fields.refuse("notebook_file", "Databricks imports this form from a name that ends in .py.")
    if action == "notebook":
        _check_notebook(fields, request, secret)
    elif action == "restart" and not keep:
        fields.refuse("ray_keep", "A restart keeps the cluster. To end it, set spark_action to stop.")
    raise_any(map(without_logins, fields.problems))
    return Description(action, keep, request, file, secret)
