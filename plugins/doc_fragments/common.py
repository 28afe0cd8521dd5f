from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  scope:
    description: Whether the node is set up as root under systemd, or in a user's own folders.
    type: str
    choices: [system, user]
    default: system
  prefix:
    description: Where the node keeps our environments and state. When empty, the scope's default is used.
    type: str
    default: ""
"""

    READ_ONLY = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
    details: No node is ever changed.
  diff_mode:
    description: Returns what changed when in diff mode.
    support: N/A
    details: No node is ever changed.
"""

    CHANGING = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
  diff_mode:
    description: Returns what changed when in diff mode.
    support: full
"""

    REPORTING = r"""
options:
  directory: {description: Where the report goes., type: path, default: reports}
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
    details: Makes the checks that change nothing, and lists what it would do.
  diff_mode:
    description: Returns what changed when in diff mode.
    support: none
"""

    PROVISIONING = r"""
options:
  node: {description: What M(gpufleet.cluster.gpu_facts) returned., type: dict, required: true}
  prefix: {description: Where the node keeps our records. When empty it is C(/opt/gpufleet)., type: str, default: ""}
  repositories: {description: As the variable C(gpufleet_repositories)., type: dict, default: {}}
  proxy: {description: A proxy for the vendors' repositories., type: str, default: ""}
"""

    DETERMINED = r"""
options:
  settings:
    description: The variables of the role C(determined), as its C(_determined_settings) has them.
    type: dict
  private:
    description: JSON of those that may hold secrets, as its C(_determined_private) has them.
    type: str
    default: "{}"
"""

    PART = r"""
options:
  parts: {description: What M(gpufleet.cluster.provision_plan) returned as C(parts)., type: dict, default: {}}
  state:
    description: V(absent) removes only what gpufleet added, and needs no plan.
    type: str
    choices: [present, absent]
    default: present
"""
