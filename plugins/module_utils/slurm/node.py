"""What Slurm says about a node, whichever form it came in."""

from __future__ import annotations

from typing import NamedTuple


class SlurmNode(NamedTuple):
    """Empty text and None stand for what the form does not say."""

    # For messages: "line 12" or "entry 3".
    place: str
    name: str
    state: str
    gres: str = ""
    gres_used: str | None = None
    tres: str = ""
    tres_used: str | None = None
    address: str = ""
    hostname: str = ""
    partitions: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    active_features: tuple[str, ...] = ()
    reason: str = ""
    reason_user: str = ""
    comment: str = ""
    reservation: str = ""
    cpus: int | None = None
    memory_mib: int | None = None
    version: str = ""
    instance_id: str = ""
    instance_type: str = ""
    arch: str = ""


def said(value: str) -> str:
    """The value, unless it is one of Slurm's words for nothing."""
    return "" if value in ("(null)", "N/A") else value


def listed(value: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, said(value).split(","))))


def number(value: str) -> int | None:
    return int(value) if value.isdecimal() and len(value) < 20 else None
