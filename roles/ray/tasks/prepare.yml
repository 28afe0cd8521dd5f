---
- name: Install Ray
  gpufleet.cluster.ray_environment:
    scope: "{{ gpufleet_scope }}"
    prefix: "{{ gpufleet_prefix }}"
    recipe: "{{ _ray_planned.recipe }}"
    wheelhouse: "{{ _gpufleet_wheelhouse }}"
    upload: "{{ _ray_planned.upload }}"
    index_url: "{{ gpufleet_pip_index_url }}"
    extra_index_urls: "{{ gpufleet_pip_extra_index_urls }}"
    python_mirror: "{{ ray_python_mirror }}"
    python_catalog: "{{ ray_python_catalog }}"
  become: "{{ _gpufleet_become }}"
  when: _ray_planned.install

# A failed run_once task would drop every host from the play, so the next task judges the result.
- name: Read the token from the head, or make it there
  gpufleet.cluster.ray_token:
    scope: "{{ _gpufleet_head_scope }}"
    prefix: "{{ _gpufleet_head_prefix }}"
  become: "{{ _gpufleet_head_scope == 'system' }}"
  delegate_to: "{{ gpufleet_head_host }}"
  run_once: true # noqa: run-once[task]
  no_log: true
  register: _ray_head_token
  failed_when: false
  when: _ray_plan.needs_token and not _ray_own_token

- name: Stop without a token
  ansible.builtin.fail:
    msg: "The token could not be read from {{ gpufleet_head_host }}: {{ _ray_head_token.msg }}"
  when: _ray_head_token is not skipped and 'token' not in _ray_head_token
