---
galaxy_info:
  author: The gpufleet maintainers
  description: Runs a job or a Ray cluster in a Slurm allocation, without root.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
