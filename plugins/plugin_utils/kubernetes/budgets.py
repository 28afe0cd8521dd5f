"""Which disruption budget stands in the way of an eviction. The API server enforces them; this only names them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from .client import Client, Object
from .pods import Pod


class Budgets:
    def __init__(self, client: Client) -> None:
        self._by_namespace = defaultdict(list)
        for budget in client.collect("/apis/policy/v1/poddisruptionbudgets", dict):
            self._by_namespace[budget["metadata"]["namespace"]].append(budget)

    def blocking(self, pod: Pod) -> list[str]:
        covering = [
            budget
            for budget in self._by_namespace.get(pod.namespace, ())
            if "selector" in budget["spec"] and selects(budget["spec"]["selector"], pod.labels)
        ]
        # The server evicts no pod that has two budgets.
        blocks = len(covering) > 1 or any(_forbids(budget, pod) for budget in covering)
        return [budget["metadata"]["name"] for budget in covering] if blocks else []


def _forbids(budget: Object, pod: Pod) -> bool:
    status = budget.get("status", {})
    if pod.is_ready:
        return not status.get("disruptionsAllowed")
    is_short: bool = status.get("currentHealthy", 0) < status.get("desiredHealthy", 0)
    return is_short and budget["spec"].get("unhealthyPodEvictionPolicy") != "AlwaysAllow"


def _compares(label: str, operator: str, bound: str) -> bool:
    """Only a node affinity has these operators. What is no integer matches neither."""
    try:
        return int(label) > int(bound) if operator == "Gt" else int(label) < int(bound)
    except ValueError:
        return False


def selects(selector: Object, labels: Mapping[str, str]) -> bool:
    def holds(term: Object) -> bool:
        if term["operator"] in ("Gt", "Lt"):
            return _compares(labels.get(term["key"], ""), term["operator"], term["values"][0])
        found = labels.get(term["key"]) in term["values"] if term.get("values") else term["key"] in labels
        return found == (term["operator"] in ("In", "Exists"))

    wanted = selector.get("matchLabels", {})
    return wanted.items() <= labels.items() and all(map(holds, selector.get("matchExpressions", ())))
