"""Whether the nodes have room for what a run's pods request."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from ...module_utils.checks import some
from ..kubernetes.client import Object
from .nodes import Amounts, Node, less, requests

_NODES_SHOWN = 4


class Demand(NamedTuple):
    title: str
    replicas: int
    pod_spec: Object
    # The pods that these take the place of.
    namespace: str
    selector: Object

    @property
    def needs_gpus(self) -> bool:
        return any(name.startswith("nvidia.com/") for name in requests(self.pod_spec))


def problems(demands: Sequence[Demand], nodes: Sequence[Node]) -> Iterator[str]:
    """Places the choosiest and largest pods first, each on the roomiest node, as the scheduler tends to."""
    replaced = [(demand.namespace, demand.selector) for demand in demands]
    free = {node.name: node.free(replaced) for node in nodes if node.is_open}

    def candidates(demand: Demand) -> list[str]:
        return [node.name for node in nodes if node.is_open and node.admits(demand.pod_spec)]

    for demand in sorted(demands, key=lambda each: (len(candidates(each)), -requests(each.pod_spec).get("memory", 0))):
        asked, names = requests(demand.pod_spec), candidates(demand)
        for placed in range(demand.replicas):
            fitting = [name for name in names if all(free[name].get(key, 0) >= asked[key] for key in asked)]
            if not fitting:
                yield _why_not(demand, placed, asked, {name: free[name] for name in names})
                break
            chosen = max(fitting, key=lambda name: free[name].get("memory", 0))
            free[chosen] = less(free[chosen], asked)


def _why_not(demand: Demand, placed: int, asked: Amounts, free: dict[str, Amounts]) -> str:
    what = f"{demand.title} (pod {placed + 1} of {demand.replicas})" if demand.replicas > 1 else demand.title
    otherwise = "If an autoscaler will add nodes, set kubernetes_check_room: false."
    if not free:
        return f"No node admits {what}: each is down, cordoned, tainted or not selected. Open one. {otherwise}"
    keys = [key for key in asked if key != "pods" or any(left.get(key, 0) < 1 for left in free.values())]
    roomiest = sorted(free, key=lambda name: -free[name].get("memory", 0))
    have = some([f"{name} has {_shown(free[name], keys)}" for name in roomiest], _NODES_SHOWN)
    return f"No node has room for {what}, which requests {_shown(asked, keys)}: {have}. Request less. {otherwise}"


def _shown(amounts: Amounts, keys: Sequence[str]) -> str:
    def one(key: str, amount: Decimal) -> str:
        return f"{amount / 2**30:.1f}Gi of memory" if key == "memory" else f"{float(amount):g} {key}"

    return " and ".join(one(key, max(amounts.get(key, Decimal()), Decimal())) for key in keys)
