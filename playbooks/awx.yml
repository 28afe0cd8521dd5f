---
- name: Create gpufleet's objects in AWX
  # Under --limit, Ansible would skip the play and exit 0.
  hosts: "{{ undef('awx.yml runs on the controller. Remove --limit.') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Create them
      ansible.builtin.import_role:
        name: gpufleet.cluster.awx
        # The role checks its input itself, and reports what is wrong.
        rolespec_validate: false
