---
# The credential "gpufleet Slurm login" names the host to ask.
plugin: gpufleet.cluster.slurm
min_gpu_count: 1
