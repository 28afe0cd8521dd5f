from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  from_file:
    description:
      - Saved output of C(scontrol --all --details show nodes), as text, JSON or YAML. Slurm is then not asked.
      - A reply of slurmrestd, C(sinfo --Node --json) and C(sinfo --Node -o %all) are read too.
    type: path
  login_host:
    description:
      - The host to ask over SSH, as C(host) or C(user@host). Your SSH configuration applies, without prompts.
      - If not set, E(GPUFLEET_SLURM_LOGIN_HOST) is used. Without either, C(scontrol) runs on this machine.
    type: str
  login_user:
    description: Any user who may list nodes. If not set, E(GPUFLEET_SLURM_LOGIN_USER) is used.
    type: str
  login_port:
    description: The SSH port of O(login_host).
    type: int
  private_key_file:
    description: The SSH key for O(login_host). If not set, E(GPUFLEET_SLURM_PRIVATE_KEY_FILE) is used.
    type: path
  known_hosts_file:
    description: A file with the host key of O(login_host). If not set, E(GPUFLEET_SLURM_KNOWN_HOSTS_FILE) is used.
    type: path
  ssh_args:
    description: More options for C(ssh), written as in a shell, such as V(-J bastion). Paths must be absolute.
    type: str
    default: ""
  scontrol:
    description:
      - The path of C(scontrol) on the host that is asked.
      - By default it is looked for on C(PATH), then on a login shell's C(PATH), then below C(/opt) and C(/cm).
    type: str
  slurm_conf:
    description: The path of C(slurm.conf) on the host that is asked, where that is not Slurm's default.
    type: str
  timeout:
    description: Seconds that the query may take, with the login.
    type: int
    default: 60
  nodes:
    description:
      - Only these nodes, as a Slurm host list such as V(gpu[01-08,12],big1). A name that Slurm lacks is an error.
      - Brackets need the Python package ClusterShell.
    type: list
    elements: str
    default: []
  partitions:
    description: Only the nodes in any of these partitions. A partition without nodes is an error.
    type: list
    elements: str
    default: []
  features:
    description: Only the nodes that have all of these features.
    type: list
    elements: str
    default: []
"""
