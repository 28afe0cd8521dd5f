---
- name: Keep the failure for the report
  ansible.builtin.set_fact:
    _gpufleet_failure:
      checks:
        - name: "{{ _gpufleet_failed.check | default('task') }}"
          status: fail
          message: "{{ [_gpufleet_failed.msg | default(''), _gpufleet_failed.stderr | default('')] | select | unique | join('\n') }}"
          task: "{{ ansible_failed_task.name | default('') }}"
          missing: "{{ _gpufleet_failed.missing | default(false) }}"
  vars:
    # A failed run_once task sends every host here, and tells only the first one why.
    _gpufleet_failed: "{{ ansible_failed_result | default({'msg': 'a step for all hosts has failed on the first one'}) }}"
