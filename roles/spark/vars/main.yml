---
_spark_driver_host: "{{ ansible_play_hosts_all | first }}"
_spark_is_driver: "{{ inventory_hostname == _spark_driver_host }}"
_spark_steps: "{{ _spark_plan.steps | default([]) }}"
_spark_last_run: "{{ hostvars[_spark_driver_host]._spark_stopped.run | default({}) }}"
_spark_is_seen: "{{ _spark_host is not failed }}"
_spark_is_prepared: >-
  {{ ansible_play_hosts_all | map('extract', hostvars, '_spark_prepared') | select('failed') | list is falsy }}
# The driver's record tells where every host's logs are, and goes with the environment.
_spark_is_collected: >-
  {{ hostvars[_spark_driver_host]._spark_stopped is not failed
     and ansible_play_hosts_all | map('extract', hostvars, '_spark_logs') | select('failed') | list is falsy }}
