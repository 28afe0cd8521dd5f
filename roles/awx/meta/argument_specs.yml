---
argument_specs:
  main:
    short_description: Create gpufleet's objects in AWX
    description: See L(an upgrade from AWX,docs/awx.md).
    options:
      awx_url:
        description: >-
          The server. When empty, C(CONTROLLER_HOST). The login is C(CONTROLLER_OAUTH_TOKEN), or C(CONTROLLER_USERNAME)
          and C(CONTROLLER_PASSWORD), from the environment.
        default: ""
      awx_project_url:
        description: The git URL of your copy of this repository. Required.
        default: ""
      awx_project_branch:
        description: Its branch, tag or commit. When empty, the default branch.
        default: ""
      awx_image:
        description: The image that you built from C(awx/execution-environment.yml). Required.
        default: ""
      awx_organization:
        description: The organization that owns the objects. It must exist.
        default: Default
      awx_inventory:
        description: The inventory that templates start with. C(ec2), C(kubernetes), C(slurm), or the name of one of yours.
        default: ec2
      awx_credentials:
        description: >-
          The names of your credentials in AWX, by kind: C(machine), C(aws), C(kubernetes), C(scm), C(registry), C(slurm),
          C(ec2_key), C(ray_token) and C(determined_password).
        type: dict
        default: {}
      awx_ec2_region:
        description: The region that the EC2 inventory reads.
        default: us-east-1
      awx_ec2_cluster:
        description: The cluster that it lists. When empty, every instance of the region.
        default: ""
      awx_validate_certs:
        description: Whether the server's certificate is checked. When empty, C(CONTROLLER_VERIFY_SSL), or true.
        type: raw
        default: ""
      awx_ca_cert:
        description: A file with the authority that signed it.
        default: ""
      awx_timeout:
        description: How long AWX may take to fetch the project.
        default: 5m
      awx_import_file:
        description: Writes the objects to this file, for C(awx import), and calls no server.
        default: ""
