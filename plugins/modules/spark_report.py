from __future__ import annotations

DOCUMENTATION = r"""
module: spark_report
short_description: Write the report of the role spark
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common.read_only
description:
  - Runs on the controller, from the results that the role has registered.
options:
  directory: {description: Where the report goes., type: path, default: reports}
"""

EXAMPLES = r"""
- name: Write the report of the role spark
  gpufleet.cluster.spark_report:
"""

RETURN = r"""
summary: {description: The report in short., returned: always, type: dict}
"""
