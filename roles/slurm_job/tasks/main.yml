---
- name: Take the collection's variables
  ansible.builtin.import_role:
    name: gpufleet.cluster.gpufleet
    tasks_from: variables

- name: Act and report
  run_once: true # noqa: run-once[task]
  block:
    - name: Do what slurm_job_action says
      gpufleet.cluster.slurm_job:
        directory: "{{ gpufleet_report_dir }}"
      delegate_to: "{{ slurm_job_login or inventory_hostname }}"
      register: _slurm_job_run
  always:
    - name: Publish the summary
      ansible.builtin.set_stats:
        data:
          gpufleet: "{{ _slurm_job_run.summary | default({'status': 'fail'}) }}"
        aggregate: false
