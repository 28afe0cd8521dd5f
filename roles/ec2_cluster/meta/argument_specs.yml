---
argument_specs:
  main:
    short_description: Launch a cluster's instances on EC2, and remove them
    description: A slip in one of these names stops the run. See L(a cluster on AWS,docs/aws.md).
    options:
      ec2_cluster_name:
        description: The cluster's name. With it, the other playbooks also take their hosts from EC2.
        default: ""
      ec2_cluster_region:
        description: When empty, that of C(AWS_REGION) or the profile.
        default: ""
      ec2_cluster_head:
        description: The head's C(type) (C(m6i.xlarge)) and settings of its own.
        type: dict
        default: {}
      ec2_cluster_workers:
        description: Groups of workers, each with C(types), C(count) and settings of its own.
        type: raw
        default: []
      ec2_cluster_subnets:
        description: Subnet ids in one VPC. The first of each zone is used. When empty, those of the default VPC.
        type: list
        elements: str
        default: []
      ec2_cluster_zones:
        description: Only subnets in these availability zones.
        type: list
        elements: str
        default: []
      ec2_cluster_security_groups:
        description: Ids of your own groups, which the instances get beside gpufleet's.
        type: list
        elements: str
        default: []
      ec2_cluster_instance_profile:
        description: The name or ARN of an existing instance profile.
        default: ""
      ec2_cluster_role_policies:
        description: ARNs of managed policies for a role that gpufleet makes, where there is no profile.
        type: list
        elements: str
        default: []
      ec2_cluster_image:
        description: >-
          An AMI's id, an SSM parameter's path, C(deep-learning), C(ubuntu-24.04) or C(amazon-linux-2023). When empty, a current one that fits the type.
        default: ""
      ec2_cluster_disk_gb:
        description: The root disk's size. When empty, 200.
        type: raw
        default: ""
      ec2_cluster_tags:
        description: Tags of the instances and their volumes.
        type: dict
        default: {}
      ec2_cluster_volume_tags:
        description: More tags for the volumes.
        type: dict
        default: {}
      ec2_cluster_launch_options:
        description: Parts of EC2's own request, such as C(Placement) or C(BlockDeviceMappings).
        type: dict
        default: {}
      ec2_cluster_check_quota:
        description: Whether the vCPU quotas are checked before a launch.
        type: bool
        default: true
      ec2_cluster_user_data:
        description: User data, of at most 16 KB. Keep secrets out of it.
        default: ""
      ec2_cluster_key_name:
        description: >-
          An existing key pair. When empty, gpufleet imports C(ec2_cluster_key_file) or a key that it makes.
        default: ""
      ec2_cluster_key_file:
        description: The private key on the controller.
        default: ""
      ec2_cluster_user:
        description: The user who logs in. When empty, the image's usual one.
        default: ""
      ec2_cluster_address:
        description: C(private) or C(public), the address that Ansible connects to. When empty, C(private).
        default: ""
      ec2_cluster_bastion:
        description: A jump host, as it would follow C(ssh) on a command line.
        default: ""
      ec2_cluster_proxy_command:
        description: An ssh C(ProxyCommand), in a bastion's place.
        default: ""
      ec2_cluster_ssh_from:
        description: >-
          Ranges or security groups that may reach SSH. When empty, the VPC, unless you name groups of your own.
        type: list
        elements: str
        default: []
      ec2_cluster_ingress:
        description: More rules for gpufleet's group, as EC2's C(IpPermissions).
        type: raw
        default: []
      ec2_cluster_host_keys:
        description: C(console) reads each host key from AWS. C(accept-new) trusts the first connection.
        default: console
      ec2_cluster_keep_stopped:
        description: Whether on-demand instances are stopped and not terminated. When empty, false.
        type: raw
        default: ""
      ec2_cluster_timeout:
        description: How long instances may take to start, to show their host keys, or to end.
        type: raw
        default: 10m
      ec2_cluster_dir:
        description: Where the controller keeps each cluster's key, known hosts and inventory source.
        default: ~/.local/state/gpufleet
