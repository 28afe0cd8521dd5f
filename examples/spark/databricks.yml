---
# ansible-playbook playbooks/spark.yml -e @examples/spark/databricks.yml
spark_action: notebook
spark_ray_min_workers: 1
spark_ray_max_workers: 4
spark_ray_worker_cpus: 4
spark_ray_worker_gpus: 1
spark_ray_log_dir: /dbfs/ray-logs
spark_notebook_secret: ray/token
