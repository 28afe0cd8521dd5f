---
# Ray on two nodes of four A100s, until the time is over or slurm_job_action is cancel.
slurm_job_login: plguser@athena.cyfronet.pl
slurm_job_site: athena
slurm_job_account: plgmygrant
slurm_job_nodes: 2
slurm_job_gpus: 4
slurm_job_time: 2h
slurm_job_ray: true
slurm_job_python_version: "3.12"
slurm_job_pip_packages: [torch]
