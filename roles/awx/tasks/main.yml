---
- name: Take the collection's variables
  ansible.builtin.import_role:
    name: gpufleet.cluster.gpufleet
    tasks_from: variables

- name: Bring AWX to the definition
  gpufleet.cluster.awx_objects:
    directory: "{{ gpufleet_report_dir }}"
  run_once: true # noqa: run-once[task]
