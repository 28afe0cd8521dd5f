---
awx_url: ""
awx_project_url: ""
awx_project_branch: ""
awx_image: ""
awx_organization: Default
awx_inventory: ec2
awx_credentials: {}
awx_ec2_region: us-east-1
awx_ec2_cluster: ""
awx_validate_certs: ""
awx_ca_cert: ""
awx_timeout: 5m
awx_import_file: ""
