---
argument_specs:
  main:
    short_description: Look at the node and check the input
    description:
      - The role C(gpufleet) holds the collection-wide variables. The roles that set up a node run it first.
      - >-
        Put versions in quotes: YAML reads C(2.40) as the number 2.4. On a host's line of an INI inventory the quotes
        must be doubled, as in C(ray_version="'2.40'"). A three-part version such as C(2.40.0) needs none.
      - >-
        An unquoted version stops the run, and so does an unknown name that starts with C(gpufleet_). A name that is
        close to that of any other role's variable gets a warning.
    options:
      gpufleet_runtime:
        description: >-
          What runs on the nodes. By default C(ray), or C(none) on
          L(a node that Kubernetes or Slurm owns,docs/inventory.md#with-the-playbooks).
        choices: [ray, determined, none]
      gpufleet_scope:
        description: C(system) uses root and systemd. C(user) needs neither, and installs no driver or Docker.
        choices: [system, user]
        default: system
      gpufleet_prefix:
        description: >-
          Where a node keeps our environments and state. When empty it is C(/opt/gpufleet), or in user scope
          C(~/.local/share/gpufleet).
        default: ""
      gpufleet_report_dir:
        description: Where the controller writes reports, relative to the working directory.
        default: reports
      gpufleet_wheelhouse:
        description: >-
          Folder or URL of wheels. When set, no package index is asked. A folder that a node lacks is sent from the
          controller.
        default: ""
      gpufleet_pip_index_url:
        description: The package index. When empty, the node's pip configuration decides.
        default: ""
      gpufleet_pip_extra_index_urls:
        description: More package indexes, which are asked first.
        type: list
        elements: str
        default: []
      gpufleet_repositories:
        description: >-
          Mirrors for C(nvidia), C(container_toolkit), C(docker) and C(epel). Each may have C(url), C(key_url),
          C(fingerprints) and C(enabled).
        type: dict
        default: {}
      gpufleet_repository_proxy:
        description: A proxy for those repositories. When empty, that of the node's package manager is used.
        default: ""
      gpufleet_lock_file:
        description: A lock file on the controller, whose exact versions the nodes get.
        default: ""
      gpufleet_lock_export:
        description: Where C(plan.yml) writes a lock file.
        default: ""
      gpufleet_catalog:
        description: Your own rows for the tables of C(gpus) and driver C(branches).
        type: dict
        default: {}
      gpufleet_ray_yaml:
        description: L(A cluster file,docs/ray_up.md) of C(ray up), which then describes the cluster.
        default: ""
      gpufleet_ec2_metadata_url:
        description: Where an EC2 instance reaches its metadata service.
        default: http://169.254.169.254
      gpufleet_allow_reboot:
        description: Whether a node may be rebooted to load its driver. The controller never is.
        type: bool
        default: false
      gpufleet_allow_docker_restart:
        description: Whether Docker may be restarted, or systemd reloaded, under running containers.
        type: bool
        default: false
      gpufleet_max_missing_workers:
        description: How many workers may be unreachable or fail to join with only a warning.
        type: int
        default: 0
      gpufleet_expected_gpus:
        description: >-
          How many GPUs must work on this host. By default those on its PCI bus, or its C(gpu_count) if that is more.
        type: int
      gpufleet_head_host:
        description: >-
          The head's inventory name. The playbooks set it from the group C(head); in your own play it defaults to the
          first host.
