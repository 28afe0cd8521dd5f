from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_job
short_description: Run a job or a Ray cluster in a Slurm allocation, without root
version_added: 0.1.0
author: The gpufleet maintainers
description:
  - Reads the variables of the role C(slurm_job), acts on the login node that the task runs on, and writes a report.
options:
  directory: {description: Where the report goes., type: path, default: reports}
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
    details: Checks all but the quotas, and writes and queues nothing.
  diff_mode:
    description: Returns what changed when in diff mode.
    support: none
"""

EXAMPLES = r"""
- name: Train on one V100
  gpufleet.cluster.slurm_job:
  vars:
    slurm_job_site: ares
    slurm_job_account: plgmygrant
    slurm_job_pip_packages: [torch]
    slurm_job_files: [train.py]
    slurm_job_command: python train.py
"""

RETURN = r"""
summary: {description: The report in short., returned: always, type: dict}
"""
