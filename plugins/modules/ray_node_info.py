from __future__ import annotations

DOCUMENTATION = r"""
module: ray_node_info
short_description: Look at what a node has of Ray
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common
  - gpufleet.cluster.common.read_only
description:
  - With O(settings), also checks that Ray can run here as asked, and fails with every reason why not.
options:
  settings: {description: The C(ray) role's variables without their prefix., type: dict}
  env: {description: C(ray_env) as JSON., type: str}
  address:
    description: The C(ip), C(subnet) and C(interface) that choose the address, and C(reached_at), which is preferred.
    type: dict
    default: {}
  image_gpus: {description: How many GPUs an image must be able to get already., type: int, default: 0}
  wheelhouse: {description: Folder or URL of wheels., type: str, default: ""}
  index_url: {description: The package index., type: str, default: ""}
"""

EXAMPLES = r"""
- name: See whether Ray runs here
  gpufleet.cluster.ray_node_info:
  become: true
"""

RETURN = r"""
installed: {description: What the node was last set up with. Empty on a bare node., returned: success, type: dict}
running: {description: Whether the node's supervisor runs., returned: success, type: bool}
token_fingerprint: {description: Tells tokens apart without showing them., returned: success, type: str}
wanted: {description: What the cluster's plan needs from this node., returned: with O(settings), type: dict}
"""

from ..module_utils.adapter import LOCATION_OPTIONS, Arguments, run_module
from ..module_utils.ray import observe, settings
from ..module_utils.ray.layout import Layout
from ..module_utils.ray.sources import Sources

OPTIONS = {
    **LOCATION_OPTIONS,
    "settings": settings.OPTION,
    "env": settings.ENV_OPTION,
    "address": {"type": "dict", "default": {}},
    "image_gpus": {"type": "int", "default": 0},
    "wheelhouse": {"type": "str", "default": ""},
    "index_url": {"type": "str", "default": ""},
}


def work(arguments: Arguments, check_mode: bool) -> Arguments:
    layout = Layout.of(arguments)
    state = observe.installed(layout)
    if arguments["settings"]:
        settings.parse_environment(arguments["env"])
        asked = settings.Settings.parse(arguments["settings"])
        sources = Sources(arguments["wheelhouse"], arguments["index_url"])
        state["wanted"] = observe.wanted(layout, asked, arguments["address"], sources, arguments["image_gpus"])
    return state


def main() -> None:
    run_module(OPTIONS, work, check="ray")


if __name__ == "__main__":
    main()
