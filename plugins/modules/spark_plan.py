from __future__ import annotations

DOCUMENTATION = r"""
module: spark_plan
short_description: Decide what the role spark does
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common.read_only
description:
  - Runs on the controller, from what the role has seen on the hosts.
options: {}
"""

EXAMPLES = r"""
- name: Decide what the role spark does
  gpufleet.cluster.spark_plan:
"""

RETURN = r"""
steps: {description: What to do. Empty if a check has failed., returned: always, type: list, elements: str}
installs: {description: The environment that each host gets., returned: success, type: dict}
"""
