---
galaxy_info:
  author: The gpufleet maintainers
  description: Runs Ray on an existing Spark cluster.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
