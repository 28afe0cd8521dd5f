---
# PLGrid's Ares, at Cyfronet: V100. A job is billed for more GPUs if it takes more than their share of a node.
partition: plgrid-gpu-v100
account_suffix: -gpu
cpus_per_gpu: 4
memory_per_gpu: 46000M
modules: [python]
