import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.kubernetes.budgets import selects


def term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, **({"values": values} if values else {})}]}


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        ({}, True),
        ({"matchLabels": {"app": "web"}}, True),
        ({"matchLabels": {"app": "web", "tier": "a"}}, False),
        (term("app", "In", "db", "web"), True),
        (term("app", "NotIn", "web"), False),
        (term("tier", "NotIn", "a"), True),
        (term("tier", "Exists"), False),
        (term("tier", "DoesNotExist"), True),
        ({"matchLabels": {"app": "web"}} | term("app", "DoesNotExist"), False),
    ],
)
def test_a_budgets_selector(selector, selected):
    assert selects(selector, {"app": "web"}) is selected


@pytest.mark.parametrize(
    ("key", "operator", "bound", "selected"),
    [
        ("memory", "Gt", "9000", True),
        ("memory", "Gt", "40000", False),
        ("memory", "Lt", "40000", True),
        ("memory", "Lt", "9000", False),
        ("memory", "Lt", "16384", False),
        ("product", "Gt", "1", False),
        ("absent", "Lt", "1", False),
    ],
)
def test_a_node_affinity_compares_numbers(key, operator, bound, selected):
    assert selects(term(key, operator, bound), {"memory": "16384", "product": "T4"}) is selected
