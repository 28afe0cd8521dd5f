---
argument_specs:
  main:
    short_description: Install the GPU Operator and Determined or Ray on Kubernetes
    description: >-
      A slip in a name that starts with C(kubernetes_determined_), C(kubernetes_ray_), C(kubernetes_gpu_operator) or
      C(kubernetes_shared_) stops the run. See L(the walk-through,docs/on_kubernetes.md).
    options:
      kubernetes_context:
        description: The kubeconfig's context. Required.
        default: ""
      kubernetes_kubeconfig:
        description: When empty, C(K8S_AUTH_KUBECONFIG), C(KUBECONFIG) or C(~/.kube/config).
        default: ""
      kubernetes_helm:
        description: The Helm program, 3.12 or later.
        default: helm
      kubernetes_timeout:
        description: How long a wait may make no progress.
        type: raw
        default: 15m
      kubernetes_check_room:
        description: Whether to refuse pods that fit on no node. Turn it off where an autoscaler adds nodes.
        type: bool
        default: true
      kubernetes_take_over:
        description: Whether a release of the same name that gpufleet did not make may be upgraded.
        type: bool
        default: false
      kubernetes_purge_data:
        description: Whether C(kubernetes_down.yml) also deletes Determined's database and passwords.
        type: bool
        default: false
      kubernetes_gpu_tolerations:
        description: Tolerations for GPU nodes, besides that of C(nvidia.com/gpu).
        type: list
        elements: dict
        default: []
      kubernetes_runtime_class:
        description: The RuntimeClass of pods with GPUs, where the default runtime gives them no driver.
        default: ""
      kubernetes_shared_volume:
        description: >-
          A volume source as in a pod, such as C(nfs) or C(persistentVolumeClaim), for every task pod or Ray pod.
        type: dict
        default: {}
      kubernetes_shared_path:
        description: Where pods see that volume.
        default: /shared
      kubernetes_smoke_test:
        description: Whether the GPU test runs as a Job on each GPU node.
        type: bool
        default: true
      kubernetes_smoke_test_timeout:
        description: Seconds for the test, once its pod runs.
        type: raw
        default: 60
      kubernetes_job_image:
        description: The image of gpufleet's Jobs. It needs C(sh), glibc and C(python3), 3.9 or later.
        default: python:3.12-slim
      kubernetes_job_namespace:
        description: An existing namespace for those Jobs.
        default: default
      kubernetes_job_pod_spec:
        description: More of their pod spec, such as C(imagePullSecrets).
        type: dict
        default: {}
      kubernetes_gpu_operator:
        description: >-
          Whether to install the GPU Operator. With C(auto), only where GPUs exist and nothing else offers them.
        type: raw
        default: auto
      kubernetes_gpu_operator_chart:
        description: A repository, an archive or a checkout.
        default: https://helm.ngc.nvidia.com/nvidia
      kubernetes_gpu_operator_version:
        description: The Operator's release.
        default: v26.7.0
      kubernetes_gpu_operator_namespace:
        description: It gets the Pod Security level C(privileged).
        default: gpu-operator
      kubernetes_gpu_operator_driver:
        description: Whether the Operator brings the driver. With C(auto), only to hosts that have none.
        type: raw
        default: auto
      kubernetes_gpu_operator_driver_version:
        description: When empty, the version that the Operator runs now, or at first the chart's.
        default: ""
      kubernetes_gpu_operator_values:
        description: More values for the chart.
        type: dict
        default: {}
      kubernetes_gpu_operator_remove:
        description: Whether C(kubernetes_down.yml) also removes the Operator, and with it its driver.
        type: bool
        default: false
      kubernetes_determined_chart:
        description: A repository, an archive or a checkout.
        default: https://helm.determined.ai/
      kubernetes_determined_version:
        description: The release, 0.28.0 or later. By default C(determined_version), or 0.38.1.
      kubernetes_determined_registry:
        description: Where the image C(determined-master) comes from. When empty, the chart decides.
        default: ""
      kubernetes_determined_namespace:
        description: It is created if absent.
        default: determined
      kubernetes_determined_release:
        description: The Helm release's name.
        default: determined
      kubernetes_determined_admin_password:
        description: >-
          For the users C(admin) and C(determined). By default C(determined_admin_password), or generated once.
        no_log: true
      kubernetes_determined_db_password:
        description: By default C(determined_db_password), or generated once.
        no_log: true
      kubernetes_determined_db_image:
        description: When empty, the image that made the existing data, or at first C(postgres:14).
        default: ""
      kubernetes_determined_db_size:
        description: The size of the database's volume.
        default: 30Gi
      kubernetes_determined_db_cpu:
        description: The database's CPU request.
        type: raw
        default: 2
      kubernetes_determined_db_memory:
        description: The database's memory request.
        default: 8Gi
      kubernetes_determined_storage_class:
        description: For the database's volume. When empty, the cluster's default.
        default: ""
      kubernetes_determined_master_cpu:
        description: The master's CPU request.
        type: raw
        default: 2
      kubernetes_determined_master_memory:
        description: The master's memory request.
        default: 8Gi
      kubernetes_determined_cpu_pool:
        description: The default pool of auxiliary tasks.
        default: default
      kubernetes_determined_gpu_pool:
        description: The default compute pool, whose pods tolerate the GPU nodes' taints.
        default: gpu-pool
      kubernetes_determined_max_slots_per_pod:
        description: When empty, the greatest common divisor of the nodes' GPU counts.
        type: raw
        default: ""
      kubernetes_determined_checkpoint_path:
        description: >-
          A path on the nodes. When empty, C(checkpoints) on the shared volume, or else
          C(/var/lib/determined/checkpoints).
        default: ""
      kubernetes_determined_checkpoints_shared:
        description: Declares that every node mounts the same file system at the checkpoints' path.
        type: bool
        default: false
      kubernetes_determined_node_port:
        description: The master's node port. When empty, Kubernetes picks one.
        type: raw
        default: ""
      kubernetes_determined_ingress:
        description: A host name, or C(host) with any of C(class), C(tls_secret) and C(annotations).
        type: raw
        default: {}
      kubernetes_determined_values:
        description: More values for the chart.
        type: dict
        default: {}
      kubernetes_ray_operator:
        description: Whether to install KubeRay's operator. With C(auto), unless the cluster has one of its own.
        type: raw
        default: auto
      kubernetes_ray_operator_chart:
        description: A repository, an archive or a checkout.
        default: https://ray-project.github.io/kuberay-helm/
      kubernetes_ray_operator_version:
        description: KubeRay's release.
        default: "1.7.0"
      kubernetes_ray_operator_namespace:
        description: It is created if absent.
        default: kuberay
      kubernetes_ray_operator_values:
        description: More values for the chart.
        type: dict
        default: {}
      kubernetes_ray_namespace:
        description: It is created if absent.
        default: ray
      kubernetes_ray_name:
        description: The name of the RayCluster and of its Helm release.
        default: ray
      kubernetes_ray_version:
        description: Ray 2.52.0 or later. By default C(ray_version), or 2.61.0.
      kubernetes_ray_image:
        description: For all pods. When empty, C(rayproject/ray) at that version, with C(-gpu) for workers with GPUs.
        default: ""
      kubernetes_ray_head_cpu:
        description: The head's CPU request and limit.
        type: raw
        default: 1
      kubernetes_ray_head_memory:
        description: The head's memory request and limit.
        default: 4Gi
      kubernetes_ray_cpu_per_gpu:
        description: A worker's CPUs for each of its GPUs, or in all if it has none.
        type: raw
        default: 2
      kubernetes_ray_memory_per_gpu:
        description: The same for memory.
        default: 8Gi
      kubernetes_ray_workers:
        description: >-
          Groups in place of the discovered ones, each with C(name) and any of C(count), C(gpus), C(cpu), C(memory)
          and C(node_selector).
        type: list
        elements: dict
        default: []
      kubernetes_ray_pod_spec:
        description: More of every Ray pod's spec. The first of its C(containers) adds to Ray's own.
        type: dict
        default: {}
