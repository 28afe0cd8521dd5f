---
# PLGrid's Athena, at Cyfronet: A100. A job is billed for more GPUs if it takes more than their share of a node.
partition: plgrid-gpu-a100
account_suffix: -gpu-a100
cpus_per_gpu: 16
memory_per_gpu: 128000M
