---
namespace: gpufleet
name: cluster
version: 0.1.0
readme: README.md
authors:
  - The gpufleet maintainers
description: Takes bare GPU hosts to a proven Ray or Determined cluster.
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, gpu, nvidia, cuda, ray, determined, kubernetes, aws]
dependencies: {}
repository: ""
build_ignore:
  # No trailing slash: with one, the links are packed and the tarball fails to install.
  - collections
  - .*
  - "*.tar.gz"
  - ansible.cfg
  - Makefile
  - molecule
  - pyproject.toml
  - reports
  - requirements-dev.txt
  - site.yml
  - tests
  - tools
