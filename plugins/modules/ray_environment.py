from __future__ import annotations

DOCUMENTATION = r"""
module: ray_environment
short_description: Install Ray in its own uv environment, or fetch its image
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common
  - gpufleet.cluster.common.changing
description:
  - A new Ray or Python is installed beside the running one. M(gpufleet.cluster.ray_service) then switches over.
  - In the system scope, a host first gets pip or root certificates if it needs them to download.
options:
  recipe:
    description: C(ray_version), with C(python), C(python_version) and C(packages), or with C(image).
    type: dict
    required: true
  wheelhouse: {description: Folder or URL of wheels. When set no index is asked., type: str, default: ""}
  upload: {description: O(wheelhouse) is a folder of the controller and is sent along., type: bool, default: false}
  index_url: {description: The package index., type: str, default: ""}
  extra_index_urls: {description: More package indexes., type: list, elements: str, default: []}
  python_mirror: {description: A mirror of uv's Python builds., type: str, default: ""}
  python_catalog: {description: URL of a list of Python builds in uv's JSON form., type: str, default: ""}
"""

EXAMPLES = r"""
- name: Install Ray
  gpufleet.cluster.ray_environment:
    recipe: {ray_version: "2.61.0", python: /usr/bin/python3.11, python_version: "3.11.2"}
"""

RETURN = r"""
actions: {description: What was done., returned: success, type: list, elements: str}
"""

from ..module_utils.adapter import LOCATION_OPTIONS, Arguments, run_module
from ..module_utils.files import Changes
from ..module_utils.ray import environment
from ..module_utils.ray.layout import Layout
from ..module_utils.ray.sources import Sources, unpacked

OPTIONS = {
    **LOCATION_OPTIONS,
    "recipe": {"type": "dict", "required": True},
    "wheelhouse": {"type": "str", "default": ""},
    "upload": {"type": "bool", "default": False},
    "index_url": {"type": "str", "default": ""},
    "extra_index_urls": {"type": "list", "elements": "str", "default": []},
    "python_mirror": {"type": "str", "default": ""},
    "python_catalog": {"type": "str", "default": ""},
}


def work(arguments: Arguments, check_mode: bool) -> Arguments:
    changes = Changes(check_mode)
    with unpacked(arguments["wheelhouse"], is_archive=arguments["upload"] and not check_mode) as wheelhouse:
        sources = Sources(
            wheelhouse,
            arguments["index_url"],
            arguments["extra_index_urls"],
            arguments["python_mirror"],
            arguments["python_catalog"],
        )
        environment.ensure(Layout.of(arguments), environment.Recipe.of(arguments["recipe"]), sources, changes)
    return changes.result()


def main() -> None:
    run_module(OPTIONS, work, check="ray")


if __name__ == "__main__":
    main()
