---
# ansible-playbook -i examples/spark/hosts.yml playbooks/spark.yml
all:
  vars:
    ansible_user: ubuntu
    spark_master_url: spark://192.0.2.10:7077
    spark_ray_min_workers: 1
    spark_ray_max_workers: 2
    spark_ray_worker_cpus: 4
    spark_ray_worker_gpus: 1
spark_driver:
  hosts:
    master: {ansible_host: 192.0.2.10}
spark_workers:
  hosts:
    gpu1: {ansible_host: 192.0.2.11}
    gpu2: {ansible_host: 192.0.2.12}
