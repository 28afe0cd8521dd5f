---
- name: Run Ray on a Spark cluster
  # With no host to match, Ansible would skip the play and exit 0. The driver must come first.
  hosts: >-
    {{ undef('Spark may place Ray on any of its hosts, so spark.yml needs them all. Remove --limit.')
       if ansible_limit is defined
       else ['spark_driver', 'spark_workers'] | select('in', groups) | list if groups.spark_driver | default([])
       else 'localhost' }}
  gather_facts: false
  vars:
    _spark_drivers: "{{ groups.spark_driver | default([]) }}"
    _spark_workers: "{{ groups.spark_workers | default([]) }}"
  tasks:
    - name: Run
      ansible.builtin.import_role:
        name: gpufleet.cluster.spark
        # The role checks its input itself, and reports what is wrong.
        rolespec_validate: false
