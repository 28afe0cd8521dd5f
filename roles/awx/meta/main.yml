---
galaxy_info:
  author: The gpufleet maintainers
  description: Creates the project, inventories, job templates and workflow of gpufleet in AWX.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
