"""Judges an allocation against a cluster, before anything is queued. Nothing here calls Slurm."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...errors import FleetError, raise_any
from ...slurm.gres import parse_gres
from ...slurm.node import SlurmNode, listed, number
from ..job import Allocation, clock
from .cluster import Cap, Row, cap, minutes

_CLOSED = ("DRAIN", "INACTIVE")


class Cluster(NamedTuple):
    partitions: Mapping[str, Row]
    nodes_of: Callable[[Row], list[SlurmNode]]
    # Empty where Slurm does not enforce accounts, or does not show them.
    associations: Sequence[Row] = ()
    default_account: str = ""
    qualities: Mapping[str, Row] = {}
    enforces_limits: bool = False
    tracks_memory: bool = True


def _choices(value: str, known: Iterable[str]) -> str:
    names = sorted(set(known))
    close = difflib.get_close_matches(value, names, n=1)
    return f"{f'Did you mean {close[0]}? ' if close else ''}Use one of: {', '.join(names) or 'none is on offer'}."


def _account(asked: str, suffix: str, cluster: Cluster) -> str:
    mine = {row["Account"].lower() for row in cluster.associations}
    if not asked:
        fitting = sorted(name for name in mine if name.endswith(suffix))
        if not (suffix and mine) or cluster.default_account in fitting:
            return cluster.default_account
        if len(fitting) != 1:
            raise FleetError(f"slurm_job_account is not set, and this site needs it. {_choices('', fitting or mine)}")
        return fitting[0]
    spellings = [asked.lower()] if asked.endswith(suffix) else [f"{asked}{suffix}".lower(), asked.lower()]
    found = next((name for name in spellings if name in mine or not mine), None)
    if found is None:
        raise FleetError(f"slurm_job_account is {asked!r}, which is not an account of yours. {_choices(asked, mine)}")
    return found


def _admits(partition: Row, account: str, associations: Sequence[Row]) -> bool:
    """AllowAccounts also admits sub-accounts, which only Slurm can tell, so sbatch judges that."""
    own = [row["Partition"] for row in associations if row["Account"].lower() == account]
    is_associated = not own or "" in own or partition["PartitionName"].lower() in map(str.lower, own)
    return is_associated and account not in listed(partition.get("DenyAccounts", ""))


def open_partitions(cluster: Cluster, account: str) -> list[str]:
    def allows(row: Row) -> bool:
        return not account or bool({"ALL", account} & {*listed(row.get("AllowAccounts", "ALL"))})

    rows = [(name, row) for name, row in cluster.partitions.items() if row.get("State") not in _CLOSED]
    return [name for name, row in rows if allows(row) and _admits(row, account, cluster.associations)]


def _partition(asked: str, account: str, cluster: Cluster) -> Row:
    name = asked or next((name for name, row in cluster.partitions.items() if row.get("Default") == "YES"), "")
    given = (
        f"slurm_job_partition is {asked!r}" if asked else f"slurm_job_partition is not set, so it is {name or 'none'}"
    )
    others = _choices(asked, set(open_partitions(cluster, account)) - {name})
    if name not in cluster.partitions:
        raise FleetError(f"{given}, which this cluster does not have. {others}")
    partition = cluster.partitions[name]
    if not _admits(partition, account, cluster.associations):
        raise FleetError(f"{given}, which the account {account} may not use. {others}")
    if partition.get("State") in _CLOSED:
        raise FleetError(f"{given}, which takes no jobs now (state {partition['State']}). {others}")
    return partition


def _caps(wanted: Allocation, partition: Row, cluster: Cluster) -> tuple[list[Cap], Collection[str]]:
    """In Slurm's order, where the first that sets a limit decides. Also the flags of the job's QOS."""
    rows = [row for row in cluster.associations if row["Account"].lower() == wanted.account]
    own = max(rows, key=lambda row: (row["Partition"] == wanted.partition, not row["Partition"]), default=None)
    allowed = listed(own["QOS"]) if own else ()
    if wanted.qos and allowed and wanted.qos.lower() not in allowed:
        choices = _choices(wanted.qos, allowed)
        raise FleetError(f"slurm_job_qos is {wanted.qos!r}, which the account {wanted.account} lacks. {choices}")
    name = wanted.qos.lower() or (own and own["DefaultQOS"]) or (allowed[0] if len(allowed) == 1 else "normal")
    flags = listed(cluster.qualities.get(name, {}).get("Flags", ""))
    order = [name, partition.get("QoS", "")][:: 1 if "OverPartQOS" in flags else -1]
    caps = [cap(f"the QOS {each}", cluster.qualities[each]) for each in order if each in cluster.qualities]
    caps += [cap(f"the account {wanted.account}", own)] if own else []
    return caps if cluster.enforces_limits else [], flags


def _over_limits(wanted: Allocation, partition: Row, cluster: Cluster) -> Iterator[str]:
    caps, flags = _caps(wanted, partition, cluster)
    place = f"the partition {wanted.partition}"
    times = [each for each in caps if each.minutes is not None][:1]
    times += [] if "PartitionTimeLimit" in flags else [Cap(place, minutes(partition.get("MaxTime", "")))]
    for longest, source in sorted((each.minutes, each.source) for each in times if each.minutes is not None)[:1]:
        if wanted.minutes > longest:
            longer = [
                name
                for name in open_partitions(cluster, wanted.account)
                if source == place and (minutes(cluster.partitions[name].get("MaxTime", "")) or 1e9) >= wanted.minutes
            ]
            other = f", or use one of these partitions: {', '.join(longer)}" if longer else ""
            asked = clock(wanted.minutes)
            yield f"slurm_job_time is {asked}, and {source} allows {clock(longest)}. Ask for less{other}."
    for most, source in [(each.gpus, each.source) for each in caps if each.gpus is not None][:1]:
        if wanted.gpus * wanted.nodes > most:
            total = wanted.gpus * wanted.nodes
            yield f"slurm_job_gpus makes {total} GPUs in all, and {source} allows a job {most}. Ask for fewer."
    fewest = 0 if "PartitionMinNodes" in flags else number(partition.get("MinNodes", "")) or 0
    most_nodes = None if "PartitionMaxNodes" in flags else number(partition.get("MaxNodes", ""))
    if not fewest <= wanted.nodes <= (most_nodes or wanted.nodes):
        span = f"{max(fewest, 1)} to {most_nodes or partition.get('TotalNodes')}"
        yield f"slurm_job_nodes is {wanted.nodes}, and {place} allows a job {span}. Ask for a number in that range."


def _gpus(node: SlurmNode, kind: str = "") -> int:
    return sum(each.amount for each in parse_gres(node.gres) if each.name == "gpu" and kind.lower() in ("", each.type))


def _with_gpus(wanted: Allocation, cluster: Cluster) -> str:
    names = [name for name in open_partitions(cluster, wanted.account) if name != wanted.partition]
    having = [
        name for name in names if any(_gpus(n) >= wanted.gpus for n in cluster.nodes_of(cluster.partitions[name]))
    ]
    return f", or use one of these partitions: {', '.join(having)}" if having else ""


def _fitting(wanted: Allocation, partition: Row, cluster: Cluster) -> list[SlurmNode]:
    nodes, place = cluster.nodes_of(partition), f"the partition {wanted.partition}"
    kinds = {each.type for node in nodes for each in parse_gres(node.gres) if each.name == "gpu" and each.type}
    if wanted.gpus and wanted.gpu_type and wanted.gpu_type.lower() not in kinds:
        choices = _choices(wanted.gpu_type, kinds)
        raise FleetError(f"slurm_job_gpu_type is {wanted.gpu_type!r}, which {place} does not have. {choices}")

    def capped(amount: int | None, key: str) -> int:
        return min(amount or 0, number(partition.get(key, "")) or amount or 0)

    amounts: list[tuple[str, int, str, Callable[[SlurmNode], int]]] = [
        ("gpus", wanted.gpus, "", lambda node: _gpus(node, wanted.gpu_type)),
        ("cpus", wanted.cpus, "", lambda node: capped(node.cpus, "MaxCPUsPerNode")),
        (
            "memory",
            wanted.memory_mib * cluster.tracks_memory,
            "M",
            lambda node: capped(node.memory_mib, "MaxMemPerNode"),
        ),
    ]
    for name, amount, unit, of in amounts:
        most = max(map(of, nodes), default=0)
        if amount > most:
            other = _with_gpus(wanted, cluster) if name == "gpus" else ""
            raise FleetError(
                f"slurm_job_{name} is {amount}{unit} for each node, and a node of {place} offers at most {most}{unit}. "
                f"Ask for that or less{other}."
            )
        nodes = [node for node in nodes if of(node) >= amount]
    if wanted.nodes > len(nodes):
        raise FleetError(f"slurm_job_nodes is {wanted.nodes}, and {place} has {len(nodes)} that fit. Ask for fewer.")
    return nodes


def settle(wanted: Allocation, account_suffix: str, cluster: Cluster) -> tuple[Allocation, list[SlurmNode]]:
    """The allocation with its account and partition in full, and the nodes that it may get."""
    account = _account(wanted.account, account_suffix, cluster)
    partition = _partition(wanted.partition, account, cluster)
    wanted = wanted._replace(account=account, partition=partition["PartitionName"])
    problems = list(_over_limits(wanted, partition, cluster))
    try:
        nodes = _fitting(wanted, partition, cluster)
    except FleetError as error:
        raise FleetError("\n".join([*problems, str(error)])) from None
    architectures = {node.arch for node in nodes if node.arch}
    chooses = any(each.startswith(("--constraint", "-C", "--nodelist", "-w")) for each in wanted.extra_options)
    if wanted.nodes > 1 and len(architectures) > 1 and not chooses:
        problems.append(
            f"The partition {wanted.partition} mixes {' and '.join(sorted(architectures))} nodes, and a job has one "
            "environment. Add --constraint to slurm_job_options."
        )
    raise_any(problems)
    return wanted, nodes
