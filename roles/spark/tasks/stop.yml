---
- name: Shut Ray down
  gpufleet.cluster.spark_driver:
    step: stop
    follows: "{{ _spark_cluster is defined }}"
  register: _spark_stopped
  ignore_errors: true
  when: _spark_is_driver

- name: Collect the logs
  gpufleet.cluster.spark_host:
    step: logs
    log_dir: "{{ _spark_last_run.log_dir }}"
    temp_dir: "{{ _spark_last_run.temp_dir | default('') }}"
    archive: "{{ gpufleet_report_dir | expanduser }}/spark-logs/{{ _spark_last_run.id }}"
  become: "{{ _gpufleet_become }}"
  register: _spark_logs
  ignore_errors: true
  when: _spark_is_seen and 'id' in _spark_last_run
