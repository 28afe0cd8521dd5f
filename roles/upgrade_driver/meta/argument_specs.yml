---
argument_specs:
  main:
    short_description: Change the NVIDIA driver of a busy fleet
    description:
      - The driver is chosen by the variables of the role C(nvidia_driver). See L(driver upgrades,docs/upgrade.md).
      - >-
        A duration is in seconds, or like C(90m), C(48h) or C(2d). Here a name that is close to one of these stops the
        run. All but C(upgrade_driver_allow_no_rollback) and C(upgrade_driver_stop_services) must be the same for all
        selected hosts.
    options:
      upgrade_driver_action:
        description: C(upgrade), C(canary), C(continue), C(status), C(pause), C(resume), C(skip), C(retry), C(rollback) or C(cancel).
        default: upgrade
      upgrade_driver_max_closed:
        description: How many of the inventory's GPU nodes may be closed to new work, as a number or a share.
        type: raw
        default: 25%
      upgrade_driver_max_out_of_service:
        description: How many of them may be down or in a swap.
        type: raw
        default: 10%
      upgrade_driver_max_failures:
        description: How many nodes may fail, in all runs of a rollout together, before it stops.
        type: raw
        default: 0
      upgrade_driver_skip_down:
        description: Whether nodes that are down are left alone, and do not count against the limits.
        type: raw
        default: false
      upgrade_driver_drain_timeout:
        description: How long a node may wait for its work before it is deferred. Empty for no limit.
        type: raw
        default: 48h
      upgrade_driver_kill_work:
        description: Whether work is killed at the drain timeout.
        type: raw
        default: false
      upgrade_driver_time_budget:
        description: How long this run may last before it ends as in progress. Empty for no limit.
        type: raw
        default: ""
      upgrade_driver_poll_interval:
        description: The longest pause between two passes.
        type: raw
        default: 60s
      upgrade_driver_node_timeout:
        description: How long a run waits for a node that reboots, a scheduler that is silent, or work that was killed.
        type: raw
        default: 30m
      upgrade_driver_allow_ray_head:
        description: Whether a Ray head with GPUs is taken, last and when its whole cluster is idle.
        type: raw
        default: false
      upgrade_driver_allow_no_rollback:
        description: Whether a node is taken although the packages of its present driver cannot be had.
        type: bool
        default: false
      upgrade_driver_speed_tolerance:
        description: By how many percent a GPU's figures may fall below its own baseline.
        type: raw
        default: 10
      upgrade_driver_stop_services:
        description: More systemd units that hold the GPUs. They are stopped for a swap, and started again.
        type: list
        elements: str
        default: []
