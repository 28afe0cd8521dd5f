"""The Slurm source: from what Slurm says to one GpuNode for each node."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ....doc_fragments.slurm import ModuleDocFragment
from ....module_utils.checks import some
from ....module_utils.errors import FleetError
from ....module_utils.slurm.gres import parse_gres
from ....module_utils.slurm.node import SlurmNode
from ....module_utils.slurm.states import availability, parse_state
from ..node import GpuNode
from ..source import Options, Source
from . import hostlist, query
from .files import read_nodes
from .gpus import by_type, gpus_of

_ROLES = {"gpufleet-head": "head", "gpufleet-worker": "workers"}


def _single_nodes(entries: Iterable[SlurmNode], where: str) -> dict[str, SlurmNode]:
    """Unfolds host lists, and joins the rows that sinfo gives a node for each of its partitions."""
    nodes: dict[str, SlurmNode] = {}
    for entry in entries:
        try:
            for name, node in _unfolded(entry, hostlist.LIMIT - len(nodes)):
                nodes[name] = _joined(nodes[name], node) if name in nodes else node
        except FleetError as error:
            raise FleetError(f"{where}, {entry.place}: {error}") from None
    return nodes


def _unfolded(entry: SlurmNode, limit: int) -> list[tuple[str, SlurmNode]]:
    names = hostlist.expand(entry.name, limit)
    if names == [entry.name]:
        return [(entry.name, entry)]
    # These belong to one machine, and sinfo sorts each list by itself, so they cannot be paired with the names.
    common = entry._replace(address="", hostname="", instance_id="")
    return [(name, common._replace(name=name)) for name in names]


def _joined(known: SlurmNode, again: SlurmNode) -> SlurmNode:
    for field in SlurmNode._fields:
        first, second = getattr(known, field), getattr(again, field)
        if first != second and field not in ("place", "partitions", "reservation"):
            raise FleetError(
                f"node {known.name} is also at {known.place}, where its {field} is {first!r} and not {second!r}. "
                "Keep one query of one cluster in each file."
            )
    partitions = tuple(dict.fromkeys(known.partitions + again.partitions))
    return known._replace(partitions=partitions, reservation=known.reservation or again.reservation)


def _refuse_absent(option: str, wanted: Iterable[str], present: Collection[str], where: str) -> None:
    if absent := [name for name in wanted if name not in present]:
        raise FleetError(f"{option} names {some(absent, 5)}, which {where} does not list. Correct it.")


def _chosen(nodes: dict[str, SlurmNode], options: Options, where: str) -> list[SlurmNode]:
    # Ansible has split a text at its commas, those inside brackets too.
    names = hostlist.expand(",".join(options["nodes"])) if options["nodes"] else []
    partitions, features = set(options["partitions"]), set(options["features"])
    _refuse_absent("nodes", names, nodes, where)
    _refuse_absent("partitions", options["partitions"], {p for node in nodes.values() for p in node.partitions}, where)
    return [
        node
        for node in (nodes[name] for name in dict.fromkeys(names or nodes))
        if (not partitions or partitions.intersection(node.partitions))
        and features.issubset(node.features + node.active_features)
    ]


def _gpu_node(node: SlurmNode, origin: str) -> GpuNode:
    state, amounts = parse_state(node.state), by_type(parse_gres(node.gres))
    gpus, features = gpus_of(node, amounts), list(dict.fromkeys(node.features + node.active_features))
    where_said = {
        "slurm_hostname": node.hostname,
        "slurm_gres": node.gres,
        "slurm_gres_used": node.gres_used,
        "slurm_reason": node.reason,
        "slurm_reason_user": node.reason and node.reason_user,
        "slurm_comment": node.comment,
        "slurm_reservation": node.reservation,
        "slurm_cpus": node.cpus,
        "slurm_memory_mib": node.memory_mib,
        "slurm_version": node.version,
        "slurm_instance_type": node.instance_type,
    }
    return GpuNode(
        source="slurm",
        name=node.name,
        state=availability(state),
        gpu_count=gpus.number,
        gpu_model=gpus.model,
        gpu_memory_mib=gpus.memory_mib,
        gpu_free=gpus.free,
        address=next((text for text in (node.address, node.hostname) if text and text != node.name), None),
        instance_id=node.instance_id or None,
        origin=origin,
        schedulers=("slurm",),
        groups=(
            *(f"slurm_{partition}" for partition in node.partitions),
            *(group for feature, group in _ROLES.items() if feature in features),
        ),
        variables={
            "slurm_node_name": node.name,
            "slurm_state": list(state),
            "slurm_partitions": list(node.partitions),
            "slurm_features": features,
            "slurm_active_features": list(node.active_features),
            "slurm_gpu_types": {kind: amount for kind, amount in amounts.items() if kind},
            **{name: value for name, value in where_said.items() if value},
        },
    )


def gpu_nodes(entries: Iterable[SlurmNode], options: Options, origin: str = "") -> list[GpuNode]:
    where = options["from_file"] or "scontrol's output"
    found = []
    for node in _chosen(_single_nodes(entries, where), options, where):
        try:
            found.append(_gpu_node(node, origin))
        except FleetError as error:
            raise FleetError(f"{where}, {node.place}: node {node.name}: {error}") from None
    return found


def discover(options: Options) -> list[GpuNode]:
    if not options["from_file"]:
        entries, host = query.ask(options)
        return gpu_nodes(entries, options, host)
    if options["login_host"]:
        raise FleetError("from_file and login_host are both set, and each gives the whole cluster. Remove one.")
    return gpu_nodes(read_nodes(options["from_file"]), options)


SOURCE = Source("slurm", ModuleDocFragment.DOCUMENTATION, discover)
