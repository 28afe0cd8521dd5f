---
argument_specs:
  main:
    short_description: Install the NVIDIA driver that fits the GPUs
    description: >-
      Does nothing on a host with no GPU, and changes a driver that works only on request. See
      L(the NVIDIA stack,docs/stack.md).
    options: &options
      nvidia_driver_enabled:
        description: Whether gpufleet looks after the driver.
        type: bool
        default: true
      nvidia_driver_version:
        description: >-
          A branch such as C("580"), a full version, or C(auto) for 580 where it fits, or else the newest that does.
        default: auto
      nvidia_driver_source:
        description: Whose packages. C(auto) prefers NVIDIA's.
        choices: [auto, nvidia, distribution]
        default: auto
      nvidia_driver_kernel_modules:
        description: The kind of kernel modules. C(auto) takes the open ones from branch 560 on, where the GPUs allow.
        choices: [auto, open, proprietary]
        default: auto
      nvidia_driver_fabric_manager:
        description: C(true), C(false), or C(auto) for hosts with NVSwitches.
        type: raw
        default: auto
      nvidia_driver_kernel:
        description: The kernel to build for. When empty it is the running one, and the one that boots next.
        default: ""
      nvidia_driver_replace:
        description: >-
          Whether C(provision.yml) may replace a working driver that gpufleet installed. No process may be using a GPU.
        type: bool
        default: false
      nvidia_driver_migrate:
        description: The same, also for a driver that someone else installed.
        type: bool
        default: false
      nvidia_driver_remove:
        description: Whether C(down.yml) removes a driver that gpufleet installed.
        type: bool
        default: false
  want:
    short_description: Add this role's wishes to the plan, and change nothing
    options: *options
  remove:
    short_description: Remove the driver if asked
    options: *options
