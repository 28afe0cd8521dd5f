from __future__ import annotations

DOCUMENTATION = r"""
module: ec2_cluster
short_description: Launch a cluster's instances on EC2, or remove them
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common.reporting
requirements:
  - boto3
description:
  - Runs on the controller, and writes a report.
  - Reads the variables of the role C(ec2_cluster), and C(gpufleet_ray_yaml).
options:
  state: {description: What is to be., type: str, choices: [present, absent], default: present}
"""

EXAMPLES = r"""
- name: Launch a head and two workers
  gpufleet.cluster.ec2_cluster:
  vars:
    ec2_cluster_name: training
    ec2_cluster_workers: {type: g5.xlarge, count: 2}
"""

RETURN = r"""
summary: {description: The report in short., returned: always, type: dict}
"""
