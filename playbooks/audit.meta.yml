---
short_description: Audit the fleet, and change nothing
description: The variables that belong to audit.yml and to no role.
argument_specs:
  audit:
    short_description: Find sick GPUs and drift
    description:
      - >-
        It also reads C(gpu_count), C(gpufleet_expected_gpus), C(gpufleet_max_missing_workers), C(gpufleet_catalog) and
        C(gpufleet_report_dir). See L(health and audit,docs/audit.md).
    options:
      audit_timeout:
        description: Seconds that each call of C(nvidia-smi) may take.
        type: int
        default: 45
    examples: |
      audit_timeout: 120
