---
# ansible-playbook playbooks/slurm_job.yml -e @examples/slurm/job.yml
slurm_job_login: plguser@ares.cyfronet.pl
slurm_job_site: ares
slurm_job_account: plgmygrant
slurm_job_name: first
slurm_job_memory: 32G
slurm_job_time: 24h
slurm_job_pip_packages: [torch, numpy]
slurm_job_command: python -c "import torch; print(torch.cuda.get_device_name())"
