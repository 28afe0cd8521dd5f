from __future__ import annotations

DOCUMENTATION = r"""
module: node_module
short_description: Run the other modules so that a lost connection is a failure
version_added: 0.1.0
author: The gpufleet maintainers
description:
  - This is the action behind the modules that run on nodes. It is not a task of its own.
  - A host that cannot be reached fails the task, which C(rescue) can then report or tolerate.
"""

EXAMPLES = r"""
- name: Go on without a host that cannot be reached
  block:
    - name: Test the GPUs, by way of this action
      gpufleet.cluster.gpu_smoke:
  rescue:
    - name: Say why
      ansible.builtin.debug:
        var: ansible_failed_result.msg
"""

RETURN = r"""
missing: {description: The host could not be reached., returned: when the connection is lost, type: bool}
"""
