---
- name: Run a job or a Ray cluster on Slurm
  # With no host to match, Ansible would skip the play and exit 0.
  hosts: >-
    {{ undef('The inventory is empty or could not be parsed, so --limit matches no host. Check the -i option.')
       if ansible_limit is defined and not groups.all else _login if ansible_limit is not defined else 'all' }}
  gather_facts: false
  vars:
    _login: "{{ 'login' if groups.login | default([]) else 'all' if groups.all else 'localhost' }}"
  tasks:
    - name: Run
      ansible.builtin.import_role:
        name: gpufleet.cluster.slurm_job
        # The role checks its input itself, and reports what is wrong.
        rolespec_validate: false
