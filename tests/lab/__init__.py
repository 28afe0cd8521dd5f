"""The test lab: real Debian hosts in a network namespace with no route out. See docs/lab.md."""

from tests.lab.commands import LabError
from tests.lab.hardware import H100, HostSpec, PciFunction
from tests.lab.hosts import Host
from tests.lab.lab import Lab, require_no_route_out
from tests.lab.layout import CHECKOUT
from tests.lab.playbooks import PlaybookRun, Recap, run_playbook, write_inventory

__all__ = [
    "CHECKOUT",
    "H100",
    "Host",
    "HostSpec",
    "Lab",
    "LabError",
    "PciFunction",
    "PlaybookRun",
    "Recap",
    "require_no_route_out",
    "run_playbook",
    "write_inventory",
]
