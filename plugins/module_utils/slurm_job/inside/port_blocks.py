"""A block of ports for one job on one node, beside the blocks of other jobs there."""

from __future__ import annotations

import socket
from typing import NamedTuple

from ...errors import FleetError
from ...node.processes import listeners
from ...ray import ports

_SIZE = 1000
# Below Linux's ephemeral range, and around the ports that Ray Client gives its sessions.
_STARTS = tuple(start for start in range(10000, 32000, _SIZE) if start != 23000)
_SINGLES = tuple(ports.single_ports(ports.DEFAULTS))


class Block(NamedTuple):
    start: int
    # Bound to the block's first port for as long as the block is ours.
    claim: socket.socket


def layout(start: int) -> dict[str, int]:
    singles = {name: start + offset for offset, name in enumerate(_SINGLES, 1)}
    return {**singles, "worker_min": start + len(_SINGLES) + 1, "worker_max": start + _SIZE - 1}


def claim(job_id: int) -> Block:
    taken = {listener.port for listener in listeners()}
    for turn in range(len(_STARTS)):
        start = _STARTS[(job_id + turn) % len(_STARTS)]
        holder = socket.socket()
        try:
            holder.bind(("127.0.0.1", start))
        except OSError:
            holder.close()
            continue
        # Ray's workers pass over a busy port by themselves.
        if not taken & set(ports.single_ports(layout(start)).values()):
            return Block(start, holder)
        holder.close()
    raise FleetError(f"All {len(_STARTS)} blocks of ports on this node are in use. Ask for more of a node, or another.")
