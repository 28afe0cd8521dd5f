---
# Every AWX object of gpufleet. playbooks/awx.yml creates them, and `make awx` writes import.json from them.
# An answer overrules the inventory, so only a question that no inventory answers has a default.
credential_types:
  slurm:
    name: gpufleet Slurm login
    description: Lets the Slurm inventory run scontrol on a login host.
    inputs:
      fields:
        - {id: host, label: Login host, type: string}
        - {id: username, label: User, type: string}
        - {id: key, label: SSH private key, type: string, format: ssh_private_key, secret: true, multiline: true}
        - {id: host_keys, label: Host keys, type: string, multiline: true, help_text: The host's lines of a known_hosts file.}
      required: [host, username, key, host_keys]
    injectors:
      file:
        template.key: "{{ key }}"
        template.host_keys: "{{ host_keys }}"
      env:
        GPUFLEET_SLURM_LOGIN_HOST: "{{ host }}"
        GPUFLEET_SLURM_LOGIN_USER: "{{ username }}"
        GPUFLEET_SLURM_PRIVATE_KEY_FILE: "{{ tower.filename.key }}"
        GPUFLEET_SLURM_KNOWN_HOSTS_FILE: "{{ tower.filename.host_keys }}"
  ec2_key:
    name: gpufleet EC2 key
    description: The key that new instances accept. Put the same one in the Machine credential.
    inputs:
      fields:
        - {id: key, label: SSH private key, type: string, format: ssh_private_key, secret: true, multiline: true}
      required: [key]
    injectors:
      file: {template: "{{ key }}"}
      extra_vars: {ec2_cluster_key_file: "{{ tower.filename }}"}
  ray_token:
    name: gpufleet Ray token
    description: Your own token for the Ray cluster. Without it, the head makes one and keeps it.
    inputs:
      fields:
        - {id: token, label: Token, type: string, secret: true}
      required: [token]
    injectors:
      extra_vars: {ray_auth_token: "{{ token }}"}
  determined_password:
    name: gpufleet Determined password
    description: Your own password for Determined's administrator. Without it, the head makes one and keeps it.
    inputs:
      fields:
        - {id: password, label: Password, type: string, secret: true}
      required: [password]
    injectors:
      extra_vars: {determined_admin_password: "{{ password }}"}

inventories:
  ec2: {description: Instances on EC2, credential: aws}
  kubernetes: {description: Nodes of a Kubernetes cluster, credential: kubernetes}
  slurm: {description: Nodes of a Slurm cluster, credential: slurm}
  controller: {description: "No hosts, for jobs that only call an API"}

questions:
  gpufleet_runtime: {ask: Runtime, choices: [ray, determined, none]}
  nvidia_driver_version: {ask: NVIDIA driver, help: "A branch such as 580, or a release such as 580.178.04."}
  cuda_version: {ask: CUDA, help: Such as 12.9.}
  gpufleet_allow_reboot: {ask: Reboot a node that needs it, choices: &switch ["false", "true"]}
  gpufleet_max_missing_workers: {ask: Workers that may be missing, type: integer}
  smoke_test_level: {ask: Smoke test, choices: [quick, burn, train]}
  smoke_test_force: {ask: Test GPUs that are in use too, choices: *switch}
  audit_timeout: {ask: Seconds that one probe may take, type: integer}
  upgrade_driver_action: {ask: Action}
  upgrade_driver_max_closed: {ask: Nodes closed at once, help: A number such as 4 or a share such as 25%.}
  upgrade_driver_max_out_of_service: {ask: Nodes out of service at once, help: A number or a share.}
  upgrade_driver_max_failures: {ask: Nodes that may fail, type: integer}
  upgrade_driver_drain_timeout: {ask: How long to wait for a node's work, help: Such as 48h.}
  upgrade_driver_kill_work: {ask: Kill work that outlasts that wait, choices: *switch}
  upgrade_driver_time_budget: {ask: When this job ends and leaves the rest to the next, help: Such as 50m.}
  ec2_cluster_name: {ask: Cluster name, required: true}
  ec2_cluster_region: {ask: Region, help: Such as us-east-1., required: true}
  worker_types: {ask: Instance types of the workers, help: "Such as g5.xlarge, g6.xlarge.", required: true}
  worker_count: {ask: Number of workers, type: integer, required: true}
  worker_spot: {ask: Spot instances, choices: *switch, default: "false", required: true}
  ec2_cluster_keep_stopped: {ask: Stop on-demand instances and keep their disks, choices: *switch}

job_templates:
  site:
    description: Takes bare hosts to a proven cluster.
    playbook: playbooks/site.yml
    credentials: &cluster_credentials [machine, aws, ec2_key, ray_token, determined_password]
    survey: [gpufleet_runtime, nvidia_driver_version, cuda_version, gpufleet_allow_reboot, gpufleet_max_missing_workers]
  plan:
    description: Shows what site would change, and why.
    playbook: playbooks/plan.yml
    credentials: *cluster_credentials
    survey: [gpufleet_runtime, nvidia_driver_version, cuda_version]
  audit:
    description: Finds sick GPUs and drift, and changes nothing.
    playbook: playbooks/audit.yml
    # Most systems show the kernel log, with its Xids, only to root.
    become: true
    credentials: [machine]
    survey: [audit_timeout]
    schedules:
      nightly audit: {rrule: "DTSTART:20260101T020000Z RRULE:FREQ=DAILY;INTERVAL=1"}
  smoke test:
    description: Proves each GPU and the cluster.
    playbook: playbooks/smoke_test.yml
    credentials: *cluster_credentials
    survey: [gpufleet_runtime, smoke_test_level, smoke_test_force]
  driver upgrade:
    description: Changes the driver of a busy fleet. The job type Check shows the plan.
    playbook: playbooks/upgrade_driver.yml
    credentials: &rollout_credentials [machine, kubernetes]
    survey:
      - nvidia_driver_version
      - {variable: upgrade_driver_action, choices: [upgrade, canary, continue, resume, retry, rollback], default: upgrade}
      - upgrade_driver_max_closed
      - upgrade_driver_max_out_of_service
      - upgrade_driver_max_failures
      - upgrade_driver_drain_timeout
      - upgrade_driver_kill_work
      - gpufleet_allow_reboot
      - upgrade_driver_time_budget
    schedules:
      continue a rollout:
        rrule: "DTSTART:20260101T000000Z RRULE:FREQ=HOURLY;INTERVAL=1"
        extra_data: {upgrade_driver_action: continue, upgrade_driver_time_budget: 50m}
  # AWX runs one job of a template at a time, so a pause would otherwise queue behind the rollout.
  steer a driver upgrade:
    description: Shows, pauses or ends a rollout, or skips the nodes of the limit.
    playbook: playbooks/upgrade_driver.yml
    credentials: *rollout_credentials
    survey:
      - {variable: upgrade_driver_action, choices: [status, pause, cancel, skip], default: status, required: true}
  EC2 up:
    description: Brings a cluster's instances to the described state.
    playbook: playbooks/ec2_up.yml
    inventory: controller
    credentials: [aws, ec2_key]
    survey: [ec2_cluster_name, ec2_cluster_region, worker_types, worker_count, worker_spot]
    extra_vars:
      ec2_cluster_workers:
        - {types: "{{ worker_types }}", count: "{{ worker_count }}", spot: "{{ worker_spot }}"}
  EC2 down:
    description: Removes a cluster from EC2.
    playbook: playbooks/ec2_down.yml
    inventory: controller
    credentials: [aws]
    survey: [ec2_cluster_name, ec2_cluster_region, ec2_cluster_keep_stopped]

workflows:
  driver rollout:
    description: Plans a driver upgrade, proves it on canaries, rolls it out and audits the fleet.
    survey:
      - {variable: nvidia_driver_version, required: true}
      - upgrade_driver_max_closed
      - upgrade_driver_max_out_of_service
      - upgrade_driver_max_failures
      - upgrade_driver_drain_timeout
      - upgrade_driver_kill_work
      - gpufleet_allow_reboot
    # Each step follows the success of the one before.
    steps:
      plan: {template: driver upgrade, job_type: check}
      approve the plan: {approval: Read the plan's output. Approving upgrades one node of each kind.}
      canary: {template: driver upgrade, extra_data: {upgrade_driver_action: canary}}
      approve the rollout: {approval: The canaries are proven and the rollout is paused. Approving upgrades the rest.}
      rollout: {template: driver upgrade, extra_data: {upgrade_driver_action: resume}}
      audit: {template: audit}
