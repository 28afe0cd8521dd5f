---
argument_specs:
  main:
    short_description: Run a job or a Ray cluster in a Slurm allocation, without root
    description: A slip in one of these names stops the run. See L(jobs on Slurm,docs/slurm_job.md).
    options:
      slurm_job_action:
        description: >-
          C(run) queues the job, or attaches to the one with this name and description. C(rerun) also queues one that
          has ended. C(wait), C(status), C(logs) and C(cancel) act on the name's last job. C(shell) only prints an srun
          line.
        default: run
      slurm_job_name:
        description: One job of a name runs at a time. When empty, C(job), or C(ray) for a cluster with no command.
        default: ""
      slurm_job_login:
        description: >-
          The login node, as USER@HOST or a name of your SSH configuration. When empty, the inventory's one host, or its
          group C(login).
        default: ""
      slurm_job_site:
        description: C(ares), C(athena), C(helios), or the path of your own preset.
        default: ""
      slurm_job_account:
        description: The account to charge. A site's suffix may be left out. When empty, your default.
        default: ""
      slurm_job_partition:
        description: When empty, the site's or the cluster's default.
        default: ""
      slurm_job_qos:
        description: When empty, the account's default.
        default: ""
      slurm_job_nodes:
        description: How many nodes.
        type: int
        default: 1
      slurm_job_gpus:
        description: GPUs on each node. May be 0.
        type: int
        default: 1
      slurm_job_gpu_type:
        description: A type of Slurm's Gres, such as C(a100).
        default: ""
      slurm_job_cpus:
        description: CPUs on each node. When empty, the site's share for the GPUs, or Slurm's default.
        type: raw
        default: ""
      slurm_job_memory:
        description: >-
          Memory on each node, such as C(32G). When empty, the site's share for the GPUs, or Slurm's default.
        type: raw
        default: ""
      slurm_job_time:
        description: The time limit, such as C(90m), C(24h) or C("2-00:00:00").
        type: raw
        default: 1h
      slurm_job_options:
        description: More options for sbatch and srun, such as C(--constraint=memfs).
        type: list
        elements: str
        default: []
      slurm_job_scratch:
        description: A large folder that all nodes share. When empty, C($SCRATCH).
        default: ""
      slurm_job_modules:
        description: Modules, in the order of loading.
        type: list
        elements: str
        default: []
      slurm_job_check_modules:
        description: >-
          C(false) where only compute nodes have the modules. When empty, the site decides, or they are tried on the
          login node.
        type: raw
        default: ""
      slurm_job_python_version:
        description: >-
          In quotes. uv installs one that the node lacks. When empty, that of the modules, or else the node's.
        default: ""
      slurm_job_python_mirror:
        description: A mirror of uv's Python builds.
        default: ""
      slurm_job_pip_packages:
        description: Packages for the environment. A bare C(torch) gets the build that fits the node.
        type: list
        elements: str
        default: []
      slurm_job_torch_build:
        description: >-
          A build such as C(cu116) or C(cpu), or C(none) for that of the ordinary index. When empty or C(auto), gpufleet
          chooses.
        default: ""
      slurm_job_torch_mirror:
        description: A mirror of PyTorch's indexes, which has a folder for each build.
        default: ""
      slurm_job_command:
        description: Text for bash, or a list of words that no shell reads.
        type: raw
        default: ""
      slurm_job_on_each_node:
        description: >-
          Without Ray, whether the command runs once on each node. If not, it runs on the first and calls srun itself.
        type: bool
        default: true
      slurm_job_files:
        description: >-
          Files and folders on the controller that are copied to the output folder. A trailing slash means a folder's
          content.
        type: list
        elements: str
        default: []
      slurm_job_files_exclude:
        description: Patterns of files that are not copied.
        type: list
        elements: str
        default: [.git, .venv, __pycache__]
      slurm_job_directory:
        description: A folder on the cluster in which the command runs. When empty, the output folder.
        default: ""
      slurm_job_env:
        description: Environment variables for the command and Ray. Their values are never shown.
        type: dict
        default: {}
      slurm_job_smoke_test:
        description: Whether the GPUs, PyTorch and Ray are tested before the command.
        type: bool
        default: true
      slurm_job_ray:
        description: Whether Ray runs across the allocation, for the command or, with none, until the time limit.
        type: bool
        default: false
      slurm_job_ray_version:
        description: In quotes. When empty, 2.61.0, or the last release for an older Python.
        default: ""
      slurm_job_ray_token:
        description: Whether Ray asks for a token, which needs Ray 2.52 and Python 3.10 or later.
        type: bool
        default: true
      slurm_job_ray_timeout:
        description: How long all nodes may take to join.
        type: raw
        default: 5m
      slurm_job_temp_dir:
        description: A short path on each compute node, for Ray's sockets and logs. When empty, C(/tmp).
        default: ""
      slurm_job_wait:
        description: Whether the playbook waits for the command's end, or for a cluster with no command to be ready.
        type: bool
        default: true
      slurm_job_wait_limit:
        description: How long it waits before it fails and leaves the job alone. When empty, there is no limit.
        type: raw
        default: ""
      slurm_job_log_lines:
        description: How many of the log's last lines are shown. When empty, 20, or 200 for C(logs).
        type: raw
        default: ""
