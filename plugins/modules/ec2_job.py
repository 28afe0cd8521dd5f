from __future__ import annotations

DOCUMENTATION = r"""
module: ec2_job
short_description: Run one job on a spot instance, or deploy a Lambda function that does
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common.reporting
requirements:
  - boto3
description:
  - Runs on the controller, reads the variables of the role C(ec2_job), and writes a report.
options: {}
"""

EXAMPLES = r"""
- name: Run a script
  gpufleet.cluster.ec2_job:
  vars:
    ec2_job_script: train.py
    ec2_job_email: me@example.com
"""

RETURN = r"""
summary: {description: The report in short., returned: always, type: dict}
"""
