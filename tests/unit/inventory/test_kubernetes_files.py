import json
import re
import sys

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.inventory import options
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.inventory.kubernetes.source import SOURCE

from tests import captures
from tests.standins.kubernetes_nodes import discovered, node

CAPTURES = captures.FOLDER / "public/k8s"
NODE = node("gpu1", discovered("NVIDIA-L40S", 4, 46068) | {"rack": "08", "spot": "true"}, {"nvidia.com/gpu": "4"})
LIST = {"apiVersion": "v1", "items": [NODE], "kind": "List", "metadata": {"resourceVersion": ""}}
JSON, YAML = json.dumps(LIST, indent=4), yaml.safe_dump(LIST)
BANNER = "Last login: Tue Dec  1 09:00:00 2026\nwarning: maintenance on Friday\n\nme@login:~$ kubectl get nodes\n"


def records(path, **more):
    return list(SOURCE.records(options.checked(SOURCE, {"from_file": str(path), **more}, path.parent)))


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "kubernetes", None)

    def read(content, **more):
        path = tmp_path / "nodes.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return records(path, **more)

    return read


def capture(name):
    if not (CAPTURES / name).exists():
        pytest.skip(captures.ABSENT)
    return CAPTURES / name


def summary(record):
    return tuple(map(record.get, ("name", "gpu_count", "gpu_model", "gpu_memory_mib", "gpu_state")))


FORMS = {
    "YAML": YAML,
    "one Node": json.dumps(NODE),
    "one Node in YAML": yaml.safe_dump(NODE),
    "the API's own list": json.dumps({"kind": "NodeList", "items": [{k: NODE[k] for k in NODE if k != "kind"}]}),
    "jq .items": json.dumps([NODE]),
    "PowerShell": JSON.replace("\n", "\r\n").encode("utf-16"),
    "a byte-order mark": YAML.encode("utf-8-sig"),
    "JSON from a terminal": f"{BANNER}{JSON}\nme@login:~$ ",
    "YAML from a terminal": f"{BANNER}{YAML}me@login:~$ ",
    "YAML without quotes": YAML.replace("'true'", "true").replace("'True'", "True").replace("'4'", "4"),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_node_without_the_client(read, content):
    found = read(content)
    assert found == read(JSON)
    assert list(map(summary, found)) == [("gpu1", 4, "L40S", 46068, "ready")]
    assert "kubernetes_connection" not in found[0]


FAULTS = {
    "pods": (JSON.replace('"Node"', '"Pod"'), "line 6: item 1 is a Pod, not a Node"),
    "an API error": ('{\n"kind": "Status", "code": 403}', "line 2: this is a Status, not a Node"),
    "labels alone": (json.dumps(NODE["metadata"]["labels"]), "line 1: this is a mapping without a `kind`"),
    "the table": ("NAME STATUS\ngpu1 Ready\n", "line 1: 'NAME STATUS' starts neither"),
    "JSON cut short": (JSON[: JSON.index('"spec"')], "the file ends early"),
    "YAML cut short": (YAML[: YAML.index("  status:")], "line 2: no `kind` follows this list"),
    "one page": (JSON.replace('"resourceVersion": ""', '"continue": "x"'), "one page of a longer list"),
    "no name": (JSON.replace('"name"', '"title"'), "item 1 has no text in metadata.name"),
    "a name twice": (json.dumps([NODE, NODE]), "the node gpu1 is listed twice"),
    "a wrong type": (JSON.replace('"spec": {}', '"spec": {"taints": ["a"]}'), "line 8: a field of gpu1 has the wrong"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_other_content_is_refused_with_file_line_and_cause(read, content, message):
    with pytest.raises(FleetError, match=rf"nodes\.txt, .*{re.escape(message)}"):
        read(content)


def test_a_cluster_may_have_no_nodes(read):
    assert read(json.dumps(LIST | {"items": []})) == []


def test_options_that_need_a_server_are_not_ignored(read):
    with pytest.raises(FleetError, match="label_selector, context cannot apply"):
        read(JSON, label_selector="a=b", context="training")


def test_capture_with_the_gpu_operator():
    *others, t4 = records(capture("t4-gpu-operator-nodelist.json"))
    assert [other["gpu_count"] for other in others] == [0] * 6
    assert summary(t4) == ("ip-172-31-21-92", 1, "T4", 15360, "ready")
    assert (t4["kubernetes_driver_version"], t4["kubernetes_driver_owner"]) == ("550.127.08", "gpu_operator")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("no-gfd-labels-nodelist.json", ("test_node_0", 4, None, None, "ready")),
        ("gpushare-node.yaml", ("pai-node-00", 2, "V100", None, "down")),  # It has no conditions.
    ],
)
def test_captures_without_feature_discovery(name, expected):
    assert list(map(summary, records(capture(name)))) == [expected]


@pytest.mark.parametrize(
    ("name", "slices"),
    [("h100-mig-mixed-labels.json", {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1}), ("h100-mig-disabled-labels.json", {})],
)
def test_captured_labels_on_a_node(read, name, slices):
    (found,) = read(json.dumps(node("n1", json.loads(capture(name).read_text()))))
    assert (summary(found), found["kubernetes_mig_slices"]) == (("n1", 1, "H100", 81559, "ready"), slices)
