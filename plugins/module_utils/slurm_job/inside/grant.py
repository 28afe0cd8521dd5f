"""What Slurm has granted this job, and how to start one task on each of its nodes."""

from __future__ import annotations

import contextlib
import os
import socket
import sys

from ... import commands
from ...errors import FleetError
from ...node import addresses
from ...slurm.text import parse_nodes
from ..job import Run


def _number(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def node_name() -> str:
    return os.environ["SLURMD_NODENAME"]


def node_names() -> list[str]:
    argv = ["scontrol", "show", "hostnames", os.environ["SLURM_JOB_NODELIST"]]
    return commands.run(argv, failure="Slurm's scontrol does not work on this compute node.").split()


def own_address() -> str:
    """The one by which Slurm reaches this node, unless the name means 127.0.1.1 here."""
    known = []
    with contextlib.suppress(FleetError, OSError):
        for node in parse_nodes(commands.attempt(["scontrol", "show", "node", node_name()]).out):
            known.append(socket.gethostbyname(node.address or node.name))
    advice = "Ask the site why this node's NodeAddr is none of them."
    own = addresses.local_addresses()
    return addresses.guess(own, preferred=known, default_route=addresses.default_interface(), advice=advice)


def cpus() -> int:
    return _number("SLURM_CPUS_ON_NODE") or 1


def memory_mib() -> int:
    """0 where the job has all of the node's."""
    per_unit = _number("SLURM_MEM_PER_CPU") * cpus() or _number("SLURM_MEM_PER_GPU") * gpus()
    return _number("SLURM_MEM_PER_NODE") or per_unit


def gpus() -> int:
    listed = os.environ.get("SLURM_STEP_GPUS") or os.environ.get("SLURM_JOB_GPUS") or ""
    return _number("SLURM_GPUS_ON_NODE") or len(list(filter(None, listed.split(","))))


def on_each_node(*options: str) -> list[str]:
    nodes = os.environ["SLURM_JOB_NUM_NODES"]
    # From Slurm 22.05, srun does not take this from the job.
    cores = [f"--cpus-per-task={_number('SLURM_CPUS_PER_TASK')}"] if _number("SLURM_CPUS_PER_TASK") else []
    spread = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"]
    return ["srun", "--overlap", "--export=ALL", *spread, *cores, *options]


def own_program(run: Run, mode: str, *arguments: str) -> list[str]:
    return [sys.executable, "-I", "-X", "utf8", str(run.program), mode, str(run.folder), *arguments]
