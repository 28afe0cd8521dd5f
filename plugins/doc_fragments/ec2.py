from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
requirements:
  - boto3
notes:
  - Credentials come from wherever boto3 finds them, which includes the variables that AWX injects.
  - Needs C(ec2:DescribeInstances) and C(ec2:DescribeInstanceTypes).
options:
  regions:
    description:
      - The regions to read, in parallel. V(all) is every region that the account has enabled, and needs
        C(ec2:DescribeRegions).
      - By default the region in E(AWS_REGION), E(AWS_DEFAULT_REGION) or the profile.
    type: list
    elements: str
    default: []
  profiles:
    description: Profiles of the AWS configuration, each of which is read. By default boto3's own credentials are used.
    type: list
    elements: str
    default: []
  role_arns:
    description: Roles to assume, each of which is read. At most one of O(profiles) may be given with them.
    type: list
    elements: str
    default: []
  external_id:
    description: The external id that the roles in O(role_arns) ask for.
    type: str
  cluster:
    description:
      - Only instances whose tag C(gpufleet-cluster) or C(ray-cluster-name) has exactly this value.
      - If not set, E(GPUFLEET_EC2_CLUSTER) is used.
    type: str
  filters:
    description: Filters of C(DescribeInstances), each with one value or a list. EC2 applies them, and all must match.
    type: dict
    default: {}
  instance_states:
    description:
      - Only instances in these states. Any but V(running) has the C(gpu_state) V(down).
      - The filter C(instance-state-name) may be given in its place.
    type: list
    elements: str
    choices: [pending, running, stopping, stopped, shutting-down]
    default: [running]
  address:
    description: Which address becomes C(ansible_host). V(prefer_public) takes the private one where there is no other.
    type: str
    choices: [private, public, prefer_public]
    default: private
  gpus_by_type:
    description:
      - The NVIDIA GPUs of instance types, each as C(count) and optionally C(model) and C(memory_mib).
      - EC2 is not asked about these types.
    type: dict
    default: {}
  endpoint_url:
    description: Another endpoint for EC2, and for STS with O(role_arns). boto3 also reads E(AWS_ENDPOINT_URL).
    type: str
  timeout:
    description: Seconds that one request may wait to connect, or for data.
    type: float
    default: 30
  retries:
    description: How often a request that is throttled, fails or times out is repeated, after a growing pause.
    type: int
    default: 5
"""
