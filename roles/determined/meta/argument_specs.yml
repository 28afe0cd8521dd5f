---
argument_specs:
  main:
    short_description: Run a Determined master and its agents
    description: >-
      Needs root, systemd and Docker. The head is C(gpufleet_head_host). See L(Determined on hosts,docs/determined.md).
    options:
      determined_version:
        description: The release, from 0.28.0 on.
        default: "0.38.1"
      determined_install:
        description: C(packages) or C(containers), for the master, the agents and PostgreSQL.
        choices: [packages, containers]
        default: packages
      determined_package_url:
        description: The folder of the deb and rpm files, by default upstream's releases. It may hold C({tag}) and C({version}).
        default: "https://github.com/determined-ai/determined/releases/download/{tag}"
      determined_image_prefix:
        description: What comes before C(/determined-master) and C(/determined-agent).
        default: determinedai
      determined_postgres_image:
        description: The database's image, with C(containers).
        default: "postgres:15"
      determined_task_image:
        description: The default image of tasks. When empty, Determined's own.
        default: ""
      determined_data_dir:
        description: Where the database, its dumps and the passwords are kept.
        default: /var/lib/gpufleet-determined
      determined_resource_pools:
        description: The pools, each a name or Determined's own mapping with C(pool_name).
        type: raw
        default: [default, gpu-pool]
      determined_pool:
        description: This host's pool. When empty, C(gpu-pool) with GPUs and C(default) without.
        default: ""
      determined_aux_pool:
        description: The default pool of tasks with no slot. When empty, the first that has a CPU agent, or else any agent.
        default: ""
      determined_compute_pool:
        description: The default pool of other tasks. When empty, the first that has a GPU agent, or else any agent.
        default: ""
      determined_checkpoint_dir:
        description: A folder that all agents share. When empty, one in the data folder of each.
        default: ""
      determined_checkpoint_s3:
        description: In its place, C(bucket) with C(prefix), C(endpoint_url), C(access_key) and C(secret_key) as needed.
        type: dict
        no_log: true
        default: {}
      determined_master_settings:
        description: More keys for the master's file.
        type: dict
        no_log: true
        default: {}
      determined_agent_settings:
        description: More keys for the agent's file.
        type: dict
        default: {}
      determined_address:
        description: Where agents and tasks reach the head. When empty, chosen as for Ray.
        default: ""
      determined_port:
        description: The master's port. When empty, 8080, or 8443 with TLS.
        default: ""
      determined_db_port:
        description: PostgreSQL's port, on the head's loopback.
        type: int
        default: 5442
      determined_admin_password:
        description: For the users C(admin) and C(determined), from Vault. When empty, one is made.
        no_log: true
        default: ""
      determined_db_password:
        description: For the database, from Vault. When empty, one is made.
        no_log: true
        default: ""
      determined_tls_enabled:
        description: Whether the master uses TLS with a certificate that it signs itself.
        type: bool
        default: false
      determined_tls_cert:
        description: Your own certificate with its chain, as PEM text. It turns TLS on.
        default: ""
      determined_tls_key:
        description: Its key, as PEM text from Vault.
        no_log: true
        default: ""
      determined_tls_name:
        description: A name that the certificate is for. When empty, the head's address.
        default: ""
      determined_join_timeout:
        description: Seconds for the master to start, and for an agent to be listed.
        type: int
        default: 180
      determined_drain_timeout:
        description: Seconds that a change waits for an agent's tasks.
        type: int
        default: 3600
      determined_rollback:
        description: Whether an older version may be put back, with its dump of the database.
        type: bool
        default: false
      determined_purge_data:
        description: Whether C(down.yml) also removes the data folder.
        type: bool
        default: false
