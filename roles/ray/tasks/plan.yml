---
- name: Look at Ray on the node
  gpufleet.cluster.ray_node_info:
    scope: "{{ gpufleet_scope }}"
    prefix: "{{ gpufleet_prefix }}"
    settings: "{{ _ray_settings }}"
    env: "{{ _ray_env_json }}"
    wheelhouse: "{{ _gpufleet_wheelhouse }}"
    index_url: "{{ gpufleet_pip_index_url }}"
    image_gpus: "{{ 0 if _gpufleet_parts.container_toolkit.version | default(none) else _ray_expected_gpus | int }}"
    address:
      ip: "{{ ray_node_address }}"
      subnet: "{{ ray_node_subnet }}"
      interface: "{{ ray_node_interface }}"
      reached_at: "{{ ansible_host | default(inventory_hostname) }}"
  become: "{{ _gpufleet_become }}"
  register: _ray_node

# A failed run_once task would drop every host from the play, so the plan passes the failure on instead.
- name: Look at a head that this run leaves alone
  gpufleet.cluster.ray_node_info:
    scope: "{{ _gpufleet_head_scope }}"
    prefix: "{{ _gpufleet_head_prefix }}"
  become: "{{ _gpufleet_head_scope == 'system' }}"
  delegate_to: "{{ gpufleet_head_host }}"
  run_once: true # noqa: run-once[task]
  register: _ray_existing_head
  failed_when: false
  when: gpufleet_head_host not in ansible_play_hosts_all

- name: Plan the cluster
  gpufleet.cluster.ray_cluster_plan:
    nodes: >-
      {{ dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, '_ray_node') | map('default', {}))) }}
    head: "{{ gpufleet_head_host }}"
    existing_head: "{{ _ray_existing_head }}"
    left_out: "{{ _gpufleet_left_out | default([]) }}"
    token: "{{ _ray_own_token or omit }}"
  run_once: true # noqa: run-once[task]
  register: _ray_plan

- name: Stop where the plan has a problem
  ansible.builtin.fail:
    msg: "{{ _ray_plan.problems[inventory_hostname] }}"
  when: inventory_hostname in _ray_plan.problems
