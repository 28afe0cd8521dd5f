from __future__ import annotations

DOCUMENTATION = r"""
module: kubernetes_platform
short_description: Install the GPU Operator and Determined or Ray on Kubernetes, or remove them
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common.reporting
description:
  - Runs on the controller, and writes a report.
  - Reads the variables of the role C(kubernetes), and C(gpufleet_runtime). Use it through that role.
requirements:
  - kubernetes
  - Helm 3.12 or later
options:
  state: {description: What is to be., type: str, choices: [present, absent], default: present}
"""

EXAMPLES = r"""
- name: Install Determined
  ansible.builtin.import_role:
    name: gpufleet.cluster.kubernetes
  vars:
    kubernetes_context: research
    gpufleet_runtime: determined
"""

RETURN = r"""
summary: {description: The report in short., returned: always, type: dict}
"""
