from __future__ import annotations

DOCUMENTATION = r"""
module: spark_host
short_description: Prepare a Spark host for Ray, or collect Ray's logs from it
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common
  - gpufleet.cluster.common.changing
description:
  - Never changes Spark itself.
options:
  step: {description: What to do., type: str, choices: [look, prepare, logs, remove], required: true}
  log_dir: {description: Where Ray leaves its logs. When empty it is below the prefix., type: str, default: ""}
  recipe: {description: As for M(gpufleet.cluster.ray_environment)., type: dict}
  node_options: {description: Options of C(ray start) to check for each kind of node., type: dict, default: {}}
  starter: {description: On the driver the user and group id that start Ray., type: list, elements: int, default: []}
  wheelhouse: {description: Folder or URL of wheels. When set no index is asked., type: str, default: ""}
  upload: {description: O(wheelhouse) is a folder of the controller and is sent along., type: bool, default: false}
  index_url: {description: The package index., type: str, default: ""}
  extra_index_urls: {description: More package indexes., type: list, elements: str, default: []}
  python_mirror: {description: A mirror of uv's Python builds., type: str, default: ""}
  python_catalog: {description: URL of a list of Python builds in uv's JSON form., type: str, default: ""}
  temp_dir: {description: Where Ray makes its folder. For the logs that folder itself., type: str, default: ""}
  archive: {description: The controller's folder for the logs., type: str, default: ""}
"""

EXAMPLES = r"""
- name: Look at a Spark host
  gpufleet.cluster.spark_host:
    step: look
"""

RETURN = r"""
problems: {description: What stands in Ray's way., returned: for look, type: list, elements: str}
actions: {description: What was done., returned: for prepare and remove, type: list, elements: str}
archive: {description: The logs' file on the controller., returned: when there are logs, type: str}
"""

from pathlib import Path

from ..module_utils.adapter import LOCATION_OPTIONS, Arguments, run_module
from ..module_utils.checks import check
from ..module_utils.errors import FleetError
from ..module_utils.files import Changes
from ..module_utils.ray.environment import Recipe
from ..module_utils.ray.sources import Sources, unpacked
from ..module_utils.spark import host, logs, node_options
from ..module_utils.spark.places import Places
from ..module_utils.spark.request import with_our_names

_TEXTS = ("log_dir", "wheelhouse", "index_url", "python_mirror", "python_catalog", "temp_dir", "archive")
OPTIONS = {
    **LOCATION_OPTIONS,
    **{name: {"type": "str", "default": ""} for name in _TEXTS},
    "step": {"type": "str", "choices": ["look", "prepare", "logs", "remove"], "required": True},
    "recipe": {"type": "dict"},
    "node_options": {"type": "dict", "default": {}},
    "starter": {"type": "list", "elements": "int", "default": []},
    "upload": {"type": "bool", "default": False},
    "extra_index_urls": {"type": "list", "elements": "str", "default": []},
}


def _prepare(places: Places, arguments: Arguments, changes: Changes) -> Arguments:
    recipe, starter = Recipe.of(arguments["recipe"]), tuple(arguments["starter"]) or None
    with unpacked(arguments["wheelhouse"], is_archive=arguments["upload"] and not changes.check_mode) as wheelhouse:
        others = (arguments[name] for name in ("index_url", "extra_index_urls", "python_mirror", "python_catalog"))
        try:
            host.prepare(places, recipe, Sources(wheelhouse, *others), arguments["log_dir"], starter, changes)
        except FleetError as error:
            raise FleetError(with_our_names(str(error))) from None
    is_ready = not (changes.check_mode and changes.actions)
    if is_ready and starter:
        node_options.require_valid(places.python, arguments["node_options"])
    ready = check("ray_environment", "pass", f"Ray {recipe.ray_version} on Python {recipe.python_version}")
    return {**changes.result(), "checks": [ready] if is_ready else []}


def work(arguments: Arguments, check_mode: bool) -> Arguments:
    places, step, changes = Places.of(arguments), arguments["step"], Changes(check_mode)
    if step == "look":
        sources = Sources(arguments["wheelhouse"], arguments["index_url"])
        return host.observe(places, sources, arguments["log_dir"], arguments["temp_dir"])
    if step == "prepare":
        return _prepare(places, arguments, changes)
    if step == "remove":
        host.remove(places, changes)
        return changes.result()
    if check_mode:
        return {}
    checks = [logs.ended(arguments["temp_dir"])] if arguments["temp_dir"] else []
    folder, packed = logs.pack(places, arguments["log_dir"], arguments["temp_dir"], Path(arguments["archive"]))
    return {"checks": checks, "folder": folder, "packed": packed}


def main() -> None:
    run_module(OPTIONS, work, check="host")


if __name__ == "__main__":
    main()
