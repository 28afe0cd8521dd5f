---
# An inventory sync cannot be relied on to find a project's own plugins, so the collection is built in.
version: 3

images:
  base_image:
    name: rockylinux:9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core==2.19.15
  ansible_runner:
    package_pip: ansible-runner==2.4.3
  # Ansible's own libraries, at the versions that the tests use.
  python: ../requirements.txt
  # The collection names its libraries in meta/execution-environment.yml.
  galaxy:
    collections:
      - {source: gpufleet, type: dir}
  system:
    - openssh-clients [platform:rpm]
    - sshpass [platform:rpm]

additional_build_files:
  - {src: ../galaxy.yml, dest: gpufleet}
  - {src: ../README.md, dest: gpufleet}
  - {src: ../LICENSE, dest: gpufleet}
  - {src: ../requirements-inventory.txt, dest: gpufleet}
  - {src: ../meta, dest: gpufleet/meta}
  - {src: ../playbooks, dest: gpufleet/playbooks}
  - {src: ../plugins, dest: gpufleet/plugins}
  - {src: ../roles, dest: gpufleet/roles}

additional_build_steps:
  prepend_base:
    # The tag can lag its repositories by years, and their Python and ssh are built against the newest libraries.
    - RUN $PKGMGR upgrade -y
  append_final:
    # ansible-runner passes the first on as the second, but only when it runs inside the image itself.
    - ENV ANSIBLE_STDOUT_CALLBACK=gpufleet.cluster.brief ORIGINAL_STDOUT_CALLBACK=gpufleet.cluster.brief
    - ENV LC_ALL=C.UTF-8
