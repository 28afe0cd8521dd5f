---
# The source's variables in AWX name the region and the cluster. The AWS credential gives the keys.
plugin: gpufleet.cluster.ec2
