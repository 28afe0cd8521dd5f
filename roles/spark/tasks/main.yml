---
- name: Take the collection's variables
  ansible.builtin.import_role:
    name: gpufleet.cluster.gpufleet
    tasks_from: variables

# Here and below, the report turns each failure into a check.
- name: Check the variables and the inventory
  gpufleet.cluster.spark_input:
    directory: "{{ gpufleet_report_dir }}"
    drivers: "{{ _spark_drivers | default([_spark_driver_host]) }}"
    workers: "{{ _spark_workers | default(ansible_play_hosts_all) }}"
  run_once: true # noqa: run-once[task]
  register: _spark_input
  ignore_errors: true

- name: Work on the hosts
  ansible.builtin.include_tasks: hosts.yml
  when: _spark_input.needs_hosts is defined

- name: Write the report
  gpufleet.cluster.spark_report:
    directory: "{{ gpufleet_report_dir }}"
  run_once: true # noqa: run-once[task]
  register: _spark_report

- name: Publish the summary
  ansible.builtin.set_stats:
    data:
      gpufleet: "{{ _spark_report.summary }}"
    aggregate: false
  run_once: true # noqa: run-once[task]

- name: Fail if the report does
  ansible.builtin.fail:
    msg: The run has failed. The summary above says why.
  run_once: true # noqa: run-once[task]
  when: _spark_report.summary.status == 'fail'
