---
# PLGrid's Helios, at Cyfronet: GH200. The compute nodes are arm64, with other modules than the x86 login node.
partition: plgrid-gpu-gh200
account_suffix: -gpu-gh200
cpus_per_gpu: 16
memory_per_gpu: 64G
check_modules: false
