---
# The Kubernetes credential names the server.
plugin: gpufleet.cluster.kubernetes
min_gpu_count: 1
