---
argument_specs:
  main:
    short_description: Run a Ray head and its workers
    description: C(gpufleet_head_host) becomes the head, and the play's other hosts join it. See L(Ray,docs/ray.md).
    options: &options
      ray_version:
        description: The Ray release, 2.31 or later, in quotes.
        default: "2.61.0"
      ray_python_version:
        description: The Python of all nodes, in quotes. When empty, it is one of the head's that Ray has wheels for.
        default: ""
      ray_python_mirror:
        description: A mirror of uv's Python builds, for nodes that lack the cluster's Python.
        default: ""
      ray_python_catalog:
        description: URL of a list of your own Python builds, in the JSON form that uv reads.
        default: ""
      ray_pip_packages:
        description: More packages for Ray's environment. When this list changes, packages outside it are removed.
        type: list
        elements: str
        default: []
      ray_docker_image:
        description: Run Ray in this image, which must hold C(ray[default]) at C(ray_version).
        default: ""
      ray_docker_run_options:
        description: More options for C(docker run), such as C(--volume /data:/data).
        type: list
        elements: str
        default: []
      ray_files:
        description: Paths on the node, each with the file or folder on the controller that is copied there.
        type: dict
        default: {}
      ray_files_exclude:
        description: Patterns of files that are not copied, such as C(.git).
        type: list
        elements: str
        default: []
      ray_host_commands:
        description: Shell commands that root runs on the host before Ray is installed.
        type: list
        elements: str
        default: []
      ray_setup_commands:
        description: Shell commands that run in Ray's environment or image before Ray starts.
        type: list
        elements: str
        default: []
      ray_env:
        description: Environment variables for Ray and its tasks. Their values are never shown.
        type: dict
        default: {}
      ray_resources:
        description: Custom resources that this node offers.
        type: dict
        default: {}
      ray_labels:
        description: Labels of this node.
        type: dict
        default: {}
      ray_num_cpus:
        description: CPUs that this node offers. C(0) keeps tasks off a head.
        default: auto
      ray_num_gpus:
        description: GPUs that this node offers. C(auto) is all of them, or none on a head that is not also a worker.
        default: auto
      ray_object_store_memory:
        description: The object store's size in bytes. C(auto) leaves it to Ray.
        default: auto
      ray_start_options:
        description: More options for C(ray start).
        type: list
        elements: str
        default: []
      ray_node_address:
        description: This node's IPv4 address in the cluster.
        default: ""
      ray_node_subnet:
        description: Use this node's address in this subnet.
        default: ""
      ray_node_interface:
        description: Use this node's address on this interface.
        default: ""
      ray_ports:
        description: 'Ports to move, by name, such as C({gcs: 6380}).'
        type: dict
        default: {}
      ray_dashboard_host:
        description: C(0.0.0.0) opens the dashboard on every interface, if this Ray has tokens.
        default: 127.0.0.1
      ray_auth_token:
        description: Your own token, from Vault. When empty, the head makes one.
        default: ""
      ray_user:
        description: The service user in system scope. It is created if it does not exist.
        default: gpufleet-ray
      ray_temp_dir:
        description: >-
          Ray's logs and spilled objects, at one path on all nodes. When empty it is C(/var/cache/gpufleet-ray), or in
          user scope a folder in C(/tmp).
        default: ""
      ray_file_limit:
        description: Open files for each process, up to the host's hard limit.
        type: int
        default: 65536
      ray_log_max_bytes:
        description: The size at which Ray rotates a log file.
        type: int
        default: 52428800
      ray_log_backups:
        description: How many rotated copies of each log file are kept.
        type: int
        default: 3
      ray_log_sessions:
        description: For how many earlier starts of the head a node keeps the logs.
        type: int
        default: 5
      ray_spot_drain:
        description: Whether the node drains itself on EC2's interruption notice. By default spot instances do.
        type: bool
      ray_join_timeout:
        description: Seconds to wait for every node to join.
        type: int
        default: 180
      ray_purge_data:
        description: Whether C(down.yml) also removes what jobs left in the service user's home.
        type: bool
        default: false
  plan:
    short_description: Decide, and change nothing
    options: *options
  verify:
    short_description: Check that the head lists every node and GPU
    options: *options
  remove:
    short_description: Stop Ray and remove it
    options: *options
