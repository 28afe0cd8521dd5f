"""What Slurm says about partitions, accounts and their limits."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from ... import commands
from ...errors import FleetError
from ...slurm.gres import tres_gpus
from ...slurm.node import SlurmNode, listed
from ...slurm.text import parse_nodes

Row = Mapping[str, str]


class Cap(NamedTuple):
    """What one job may have, by the word of `source`. None is no limit."""

    source: str
    minutes: int | None = None
    gpus: int | None = None


def ask(program: str, *arguments: object) -> str:
    outcome = commands.attempt([program, *arguments], timeout=120)
    if outcome.code == commands.NOT_RUNNABLE:
        raise FleetError(
            f"A login shell here has no {program}, so this is no Slurm login node. Set slurm_job_login to USER@HOST."
        )
    if outcome.code:
        raise FleetError(f"Slurm's {program} failed: {outcome.tail(5)}\nTry again when `scontrol ping` answers.")
    return outcome.out


def minutes(text: str) -> int | None:
    """Of [DAYS-]HOURS:MINUTES:SECONDS, as Slurm prints limits."""
    parts = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):\d+", text)
    return int(parts[1] or 0) * 1440 + int(parts[2]) * 60 + int(parts[3]) if parts else None


def settings() -> dict[str, str]:
    return dict(re.findall(r"(?m)^(\w+) *= (.*)$", ask("scontrol", "show", "config")))


def partitions() -> dict[str, Row]:
    lines = ask("scontrol", "--all", "--oneliner", "show", "partition").splitlines()
    rows = [dict(re.findall(r"(?<!\S)(\w+)=(\S*)", line)) for line in lines]
    return {row["PartitionName"]: row for row in rows if "PartitionName" in row}


def nodes(partition: Row) -> list[SlurmNode]:
    names = partition.get("Nodes", "")
    return parse_nodes(ask("scontrol", "--all", "show", "node", names)) if listed(names) else []


def _accounting(entity: str, columns: str, *conditions: str) -> list[Row]:
    """Nothing where the cluster keeps no accounts, or hides them. sbatch then has the last word."""
    outcome = commands.attempt(["sacctmgr", "-nP", "show", entity, *conditions, f"format={columns}"], timeout=60)
    rows = (line.split("|") for line in ([] if outcome.code else outcome.out.splitlines()))
    return [dict(zip(columns.split(","), row)) for row in rows if len(row) == columns.count(",") + 1]


def associations(user: str, cluster: str) -> list[Row]:
    return _accounting(
        "assoc", "Account,Partition,QOS,DefaultQOS,MaxWall,MaxTRES", f"user={user}", f"cluster={cluster}"
    )


def default_account(user: str, cluster: str) -> str:
    rows = _accounting("user", "DefaultAccount", f"name={user}", f"cluster={cluster}")
    return rows[0]["DefaultAccount"] if rows else ""


def qualities() -> dict[str, Row]:
    return {row["Name"]: row for row in _accounting("qos", "Name,Flags,MaxWall,MaxTRES")}


def cap(source: str, row: Row) -> Cap:
    gpus = re.search(r"(?:^|,)gres/gpu=", row["MaxTRES"]) and sum(each.amount for each in tres_gpus(row["MaxTRES"]))
    return Cap(source, minutes(row["MaxWall"]), gpus)
