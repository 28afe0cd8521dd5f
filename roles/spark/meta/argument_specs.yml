---
argument_specs:
  main:
    short_description: Run Ray on an existing Spark cluster
    description:
      - The play's first host runs the Spark driver, and its variables describe the cluster.
      - See L(Ray on Spark,docs/spark.md).
    options:
      spark_action:
        description: C(start), C(status), C(stop), C(restart), C(prepare), C(remove) or C(notebook).
        default: start
      spark_master_url:
        description: >-
          C(spark://HOST:7077) or C(yarn). When empty, C(spark.master) of the driver's C(spark-defaults.conf).
        default: ""
      spark_master_ui_url:
        description: The standalone master's web page, which tells what its workers have. When empty, its port 8080.
        default: ""
      spark_home:
        description: >-
          Spark's folder on the driver. When empty, the login shell's C(SPARK_HOME) or C(spark-submit), or a usual
          place.
        default: ""
      spark_driver_address:
        description: Where the executors reach the driver. When empty, where Ansible does, or by its default route.
        default: ""
      spark_app_conf:
        description: More settings for our Spark application, such as C(spark.executor.memory).
        type: raw
        default: {}
      spark_timeout:
        description: How long Ray may take to start.
        type: raw
        default: 10m
      spark_ray_workers:
        description: A fixed number of Ray workers. When no number is set, as many as fit.
        type: raw
        default: ""
      spark_ray_min_workers:
        description: The fewest workers of a cluster that scales. When empty, the size is fixed.
        type: raw
        default: ""
      spark_ray_max_workers:
        description: The most workers. When empty, as many as fit.
        type: raw
        default: ""
      spark_ray_worker_cpus:
        description: CPUs for each worker. When empty, its share of a Spark worker's free cores.
        type: raw
        default: ""
      spark_ray_worker_gpus:
        description: Whole GPUs for each worker. When empty, a Spark worker's free GPUs.
        type: raw
        default: ""
      spark_ray_keep:
        description: Whether Ray stays up after the check. If not, it is shut down and its logs are collected.
        type: raw
        default: true
      spark_ray_log_dir:
        description: Where each host's Ray leaves its logs when it ends. When empty, C(spark-logs) in the prefix.
        default: ""
      spark_ray_temp_dir:
        description: Where Ray makes its folder for sockets, logs and spilled objects. When empty, C(/tmp).
        default: ""
      spark_ray_token:
        description: Your own token, from Vault. When empty, the driver makes one and keeps it.
        default: ""
      spark_ray_env:
        description: Environment variables for Ray's nodes and tasks.
        type: raw
        default: {}
      spark_ray_options:
        description: More arguments of C(setup_ray_cluster).
        type: raw
        default: {}
      spark_ray_version:
        description: Ray's release.
        default: "2.61.0"
      spark_ray_pip_packages:
        description: More packages for Ray's environment.
        type: raw
        default: []
      spark_ray_python_version:
        description: Ray's Python. When empty, one that the hosts have and that suits Ray and Spark.
        default: ""
      spark_ray_python_mirror:
        description: A mirror of uv's Python builds, for hosts that lack that Python.
        default: ""
      spark_ray_python_catalog:
        description: URL of a list of Python builds in uv's JSON form.
        default: ""
      spark_notebook_file:
        description: Where the notebook is written. When empty, C(ray_on_spark.py) among the reports.
        default: ""
      spark_notebook_secret:
        description: C(SCOPE/KEY) of the Databricks secret that holds the token. When empty, the notebook makes one.
        default: ""
