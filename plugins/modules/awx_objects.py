from __future__ import annotations

DOCUMENTATION = r"""
module: awx_objects
short_description: Create gpufleet's objects in AWX, or write them for awx import
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common.reporting
description:
  - Runs on the controller, and writes a report.
  - Reads the variables of the role C(awx), and the objects from C(awx/definition.yml).
options: {}
"""

EXAMPLES = r"""
- name: Create the objects
  gpufleet.cluster.awx_objects:
  vars:
    awx_url: https://awx.example.org
    awx_project_url: https://git.example.org/gpufleet.git
    awx_image: registry.example.org/gpufleet-ee:0.1.0
"""

RETURN = r"""
summary: {description: The report in short., returned: always, type: dict}
"""
