---
argument_specs:
  main:
    short_description: Prove that each GPU computes, on its host, in a container and through Ray
    description: >-
      Keeps each GPU's last figures, and changes nothing else. With C(gpufleet_runtime) set to C(none), only the hosts
      are tested. See L(the smoke test,docs/smoke_test.md).
    options: &options
      smoke_test_level:
        description: C(burn) adds all free memory, sustained load and DCGM to C(quick). C(train) adds an MNIST run to it.
        type: str
        default: quick
      smoke_test_burn_seconds:
        description: Seconds of sustained load at the level C(burn).
        type: int
        default: 60
      smoke_test_force:
        description: Test GPUs that are in use too. Work that Ray has scheduled is still never waited for.
        type: bool
        default: false
      smoke_test_timeout:
        description: Seconds that a GPU or a task may take.
        type: int
        default: 60
      smoke_test_busy_timeout:
        description: Seconds to wait for a GPU that other work holds, before its check is skipped as busy.
        type: int
        default: 5
      smoke_test_determined_timeout:
        description: Seconds for a task in Determined, with the pull of its image.
        type: int
        default: 1800
      smoke_test_container_enabled:
        description: Repeat the GPU test in a Docker container.
        type: bool
        default: true
      smoke_test_docker_image:
        description: An image with C(python3) for that test. When empty, a throwaway one is made from the host's Python.
        type: str
        default: ""
      smoke_test_dcgm_level:
        description: The run level of C(dcgmi diag), from 1 to 4, or 0 for none. C(auto) is 2 at the level C(burn), else 0.
        type: raw
        default: auto
      smoke_test_train_data:
        description: A URL, or a folder on the head, with MNIST's four idx files. When empty, a public mirror is used.
        type: str
        default: ""
      smoke_test_train_accuracy:
        description: The share of test digits that the trained model must get right.
        type: float
        default: 0.9
      smoke_test_train_port:
        description: The port on the first node at which the ranks meet.
        type: int
        default: 29500
      smoke_test_train_timeout:
        description: Seconds that training may take.
        type: int
        default: 300
  remove:
    short_description: Remove the GPUs' last figures
    options: {}
  plan:
    short_description: Check the variables, and test nothing
    options: *options
