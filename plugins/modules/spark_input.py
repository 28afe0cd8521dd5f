from __future__ import annotations

DOCUMENTATION = r"""
module: spark_input
short_description: Check the variables of the role spark, and render its notebook
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common.changing
description:
  - Runs on the controller, and writes an unfinished report.
options:
  directory: {description: Where the report goes., type: path, default: reports}
  drivers: {description: The hosts that are to run the Spark driver., type: list, elements: str, required: true}
  workers: {description: The hosts that run Spark's executors., type: list, elements: str, required: true}
"""

EXAMPLES = r"""
- name: Check the variables of the role spark, and render its notebook
  gpufleet.cluster.spark_input:
    drivers: [master]
    workers: [gpu1, gpu2]
"""

RETURN = r"""
action: {description: The value of C(spark_action)., returned: success, type: str}
notebook: {description: The notebook's path., returned: for a notebook, type: str}
"""
