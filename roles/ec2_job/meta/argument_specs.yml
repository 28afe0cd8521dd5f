---
argument_specs:
  main:
    short_description: Run one job on a spot instance, and publish its result
    description: A slip in one of these names stops the run. See L(one job on AWS,docs/aws_job.md).
    options:
      ec2_job_action:
        description: >-
          C(run) launches the job, C(deploy) makes a Lambda function that does, and C(remove) ends and removes both.
        default: run
      ec2_job_name:
        description: When empty, the script's name. One job of a name runs at a time.
        default: ""
      ec2_job_script:
        description: >-
          A file that ends in C(.py) or C(.sh), or starts with C(#!).
        default: ""
      ec2_job_example:
        description: C(pytorch) or C(chainer), when there is no script. When empty, C(pytorch).
        default: ""
      ec2_job_args:
        description: The script's arguments, as a list or as in a shell.
        type: raw
        default: []
      ec2_job_files:
        description: More files and folders to put beside the script.
        type: list
        elements: str
        default: []
      ec2_job_files_exclude:
        description: Patterns of files in those folders that are not sent.
        type: list
        elements: str
        default: [.git, .venv, __pycache__]
      ec2_job_env:
        description: The script's environment variables.
        type: dict
        default: {}
      ec2_job_python_version:
        description: The script's Python, in quotes. When empty, the image's.
        default: ""
      ec2_job_pip_packages:
        description: Packages for the script. A bare C(torch) gets the build that fits the GPU and driver.
        type: list
        elements: str
        default: []
      ec2_job_setup_commands:
        description: Shell commands that run before the script, as its user.
        type: list
        elements: str
        default: []
      ec2_job_time_limit:
        description: From the first boot to the end of the script.
        type: raw
        default: 6h
      ec2_job_wait:
        description: Whether the playbook waits for the result, and fails if the job does.
        type: bool
        default: false
      ec2_job_email:
        description: An address to subscribe to the topic.
        default: ""
      ec2_job_topic:
        description: An SNS topic's ARN. When empty, C(gpufleet-jobs) is made.
        default: ""
      ec2_job_topic_region:
        description: Where that is made. When empty, the job's region.
        default: ""
      ec2_job_bucket:
        description: An S3 bucket. When empty, C(gpufleet-ACCOUNT-REGION) is made.
        default: ""
      ec2_job_bucket_region:
        description: Where that is made. When empty, the job's region.
        default: ""
      ec2_job_region:
        description: Where the instance runs. When empty, that of C(AWS_REGION) or the profile.
        default: ""
      ec2_job_types:
        description: Instance types to choose from.
        type: list
        elements: str
        default: [g4dn.xlarge, g5.xlarge, g6.xlarge]
      ec2_job_spot:
        description: C(false) launches on demand.
        type: bool
        default: true
      ec2_job_max_price:
        description: The most US dollars an hour for spot. When empty, the on-demand price.
        type: raw
        default: ""
      ec2_job_on_demand_fallback:
        description: Whether it launches on demand when there is no spot capacity.
        type: bool
        default: false
      ec2_job_subnets:
        description: Subnet ids in one VPC. The first of each zone is used. When empty, those of the default VPC.
        type: list
        elements: str
        default: []
      ec2_job_zones:
        description: Only subnets in these availability zones.
        type: list
        elements: str
        default: []
      ec2_job_security_groups:
        description: Ids of your own groups, which the instances get beside gpufleet's.
        type: list
        elements: str
        default: []
      ec2_job_instance_profile:
        description: The name or ARN of an existing instance profile.
        default: ""
      ec2_job_role_policies:
        description: ARNs of managed policies for a role that gpufleet makes, where there is no profile.
        type: list
        elements: str
        default: []
      ec2_job_image:
        description: >-
          An AMI's id, an SSM parameter's path, C(deep-learning), C(ubuntu-24.04) or C(amazon-linux-2023). When empty, a current one that fits the type.
        default: ""
      ec2_job_disk_gb:
        description: The root disk's size. When empty, 200.
        type: raw
        default: ""
      ec2_job_tags:
        description: Tags of the instances and their volumes.
        type: dict
        default: {}
      ec2_job_volume_tags:
        description: More tags for the volumes.
        type: dict
        default: {}
      ec2_job_launch_options:
        description: Parts of EC2's own request, such as C(Placement) or C(BlockDeviceMappings).
        type: dict
        default: {}
      ec2_job_check_quota:
        description: Whether the vCPU quotas are checked before a launch.
        type: bool
        default: true
      ec2_job_key_name:
        description: A key pair, for logging in through a security group of your own.
        default: ""
      ec2_job_schedule:
        description: With C(deploy), when the function runs, such as V(rate(1 day\)) or V(cron(0 2 * * ? *\)).
        default: ""
      ec2_job_lambda_role:
        description: The ARN of an existing role for the function.
        default: ""
