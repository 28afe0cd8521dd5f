---
- name: Look, decide and act
  module_defaults:
    gpufleet.cluster.spark_host:
      scope: "{{ gpufleet_scope }}"
      prefix: "{{ gpufleet_prefix }}"
      wheelhouse: "{{ _gpufleet_wheelhouse }}"
      index_url: "{{ gpufleet_pip_index_url }}"
      log_dir: "{{ _spark_input.log_dir }}"
    gpufleet.cluster.spark_driver:
      scope: "{{ gpufleet_scope }}"
      prefix: "{{ gpufleet_prefix }}"
      reached_at: "{{ ansible_host | default(inventory_hostname) }}"
  block:
    - name: Look at the host
      gpufleet.cluster.spark_host:
        step: look
        temp_dir: "{{ _spark_input.temp_dir }}"
      become: "{{ _gpufleet_become }}"
      register: _spark_host
      ignore_errors: true

    - name: Look at Spark, and for a running Ray
      gpufleet.cluster.spark_driver:
        step: look
      register: _spark_driver
      ignore_errors: true
      when: _spark_is_driver and _spark_is_seen

    - name: Plan
      gpufleet.cluster.spark_plan:
      run_once: true # noqa: run-once[task]
      register: _spark_plan
      ignore_errors: true

    - name: Install Ray and the GPU discovery script
      gpufleet.cluster.spark_host:
        step: prepare
        recipe: "{{ _spark_plan.installs[inventory_hostname].recipe }}"
        upload: "{{ _spark_plan.installs[inventory_hostname].upload }}"
        node_options: "{{ _spark_plan.node_options }}"
        starter: "{{ _spark_driver.user | default([]) }}"
        extra_index_urls: "{{ gpufleet_pip_extra_index_urls }}"
        python_mirror: "{{ spark_ray_python_mirror }}"
        python_catalog: "{{ spark_ray_python_catalog }}"
      become: "{{ _gpufleet_become }}"
      register: _spark_prepared
      ignore_errors: true
      when: "'prepare' in _spark_steps"

    # Only now, so that a restart which cannot be installed leaves it running.
    - name: Stop the earlier cluster
      ansible.builtin.include_tasks: stop.yml
      when: "'stop' in _spark_steps and _spark_is_prepared"

    - name: Start or find Ray, and check it
      gpufleet.cluster.spark_driver:
        step: "{{ 'start' if 'start' in _spark_steps else 'status' }}"
        follows: "{{ 'stop' in _spark_steps }}"
      register: _spark_cluster
      ignore_errors: true
      when: _spark_is_driver and _spark_steps | intersect(['start', 'status']) is truthy and _spark_is_prepared

    - name: Stop a cluster that is not to be kept, or did not start
      ansible.builtin.include_tasks: stop.yml
      when: >-
        'stop_after' in _spark_steps and _spark_is_prepared
        or 'start' in _spark_steps and hostvars[_spark_driver_host]._spark_cluster.run.phase | default('') == 'failed'

    - name: Remove Ray's environment
      gpufleet.cluster.spark_host:
        step: remove
      become: "{{ _gpufleet_become }}"
      register: _spark_removed
      ignore_errors: true
      when: "'remove' in _spark_steps and _spark_is_seen and _spark_is_collected"
