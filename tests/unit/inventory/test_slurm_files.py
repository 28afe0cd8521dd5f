"""Each form of saved output: ours, written here, and the public captures where they are at hand."""

import json

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm.gres import parse_gres
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm.states import availability, parse_state
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.inventory import options
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.inventory.slurm.source import SOURCE

from tests import captures

CAPTURES = captures.FOLDER / "public/slurm"
needs_captures = pytest.mark.skipif(not CAPTURES.is_dir(), reason=captures.ABSENT)
GRES, USED = "gpu:h100:4(S:0-1)", "gpu:h100:1(IDX:0)"
COMMON = {"name": "g1", "gres": GRES, "gres_used": USED, "partitions": ["a", "b"], "reason": "fan: 2"}
OLD = {**COMMON, "state": "mixed", "state_flags": ["DRAIN"], "features": "ib,nvme", "cpus": 8, "tres_used": None}
NEW = {**COMMON, "state": ["MIXED", "DRAIN"], "features": ["ib", "nvme"], "cpus": {"set": True, "number": 8.0}}
ROW = {
    "nodes": {"nodes": ["g1"], "addresses": []},
    "node": {"state": ["MIXED", "DRAIN"]},
    "gres": {"total": GRES, "used": USED},
    "features": {"total": "ib,nvme"},
    "reason": {"description": "fan: 2"},
    "cpus": {"maximum": 8},
}
TEXT = f"""\
NodeName=g1 CoresPerSocket=4
   CPUAlloc=1 CPUTot=8
   AvailableFeatures=ib,nvme
   Gres={GRES}
   GresUsed={USED}
   State=MIXED+DRAIN ThreadsPerCore=1
   Partitions=a,b
   CurrentWatts=0 AveWatts=0
   Reason=fan: 2 [root@2026-01-02T03:04:05]
"""
TAGGED = f"""\
%YAML 1.1
--- !!map
!!str nodes: !!seq
- !!map
  !!str name: !!str g1
  !!str comment: !!str
  !!str cpus: !!int 8
  !!str gres: !!str {GRES}
  !!str gres_used: !!str {USED}
  !!str features: !!seq [ib, nvme]
  !!str partitions: !!seq [a, b]
  !!str reason: !!str 'fan: 2'
  !!str state: !!seq [MIXED, DRAIN]
...
"""
TABLE = "NODELIST |GRES|GRES_USED|STATE|PARTITION|AVAIL_FEATURES|CPUS|REASON\n" + "".join(
    f"g1       |{GRES}|{USED}|drng|{partition}|ib,nvme|8|fan: 2\n" for partition in ("a*", "b")
)
FORMS = {
    "text": TEXT,
    "oneliner": TEXT.replace("\n   ", " "),
    "json 21.08": json.dumps({"errors": [], "nodes": [OLD]}, indent=2),
    "json 23.02": json.dumps({"nodes": [NEW], "errors": []}, indent=2),
    "one node": json.dumps(NEW),
    "list": json.dumps([NEW]),
    "yaml": yaml.safe_dump({"nodes": [NEW]}),
    "yaml of one node": yaml.safe_dump(NEW),
    "yaml of scontrol": TAGGED,
    "sinfo rows": json.dumps({"sinfo": [{**ROW, "partition": {"name": name}} for name in "ab"]}),
    "sinfo table": TABLE,
}
SAVED = {
    "plain": str.encode,
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "from a chat": lambda text: f"```\n{text}\n```\n".encode(),
    "pasted": lambda text: f"Last login: Fri\n[ann@login1 ~]$ scontrol show nodes\n{text}\n[ann@login1 ~]$ ".encode(),
}


def records(path):
    return [node.record() for node in SOURCE.discover(options.checked(SOURCE, {"from_file": path.name}, path.parent))]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_node_however_it_is_saved(tmp_path, form):
    expected = {
        "name": "g1",
        "gpu_count": 4,
        "gpu_model": "H100",
        "gpu_free": 3,
        "gpu_state": "draining",
        "groups": ["slurm_a", "slurm_b"],
        "slurm_features": ["ib", "nvme"],
        "slurm_reason": "fan: 2",
        "slurm_cpus": 8,
    }
    for name, encode in SAVED.items():
        (tmp_path / name).write_bytes(encode(FORMS[form]))
        (node,) = records(tmp_path / name)
        assert {key: node.get(key) for key in expected} == expected, name


def test_a_table_folds_names(tmp_path):
    (tmp_path / "table").write_text("NODELIST|STATE|GRES|NODE_ADDR\nb04-[09-10]|idle~|gpu:2|192.0.2.[1-2]\n")
    found = [(node["name"], node["gpu_state"], node.get("address")) for node in records(tmp_path / "table")]
    assert found == [("b04-09", "down", None), ("b04-10", "down", None)]


REFUSED = {
    "line 1: 'g1 gpu:4 idle' starts no form": "g1  gpu:4  idle\n",
    "line 1: 'PARTITION AVAIL .*needs its header, and bars": "PARTITION AVAIL NODELIST\nmain* up g[1-2]\n",
    "line 2: 'slurm_load_node error": "\nslurm_load_node error: Unable to contact slurm controller\n",
    "line 1: this table of sinfo needs the columns GRES": "NODELIST|STATE\ng1|idle\n",
    "line 3: the header has 8 columns, and this row 4": TABLE[: TABLE.rindex("|b|")],
    "entry 1: this row of `sinfo --json` is for 2 nodes": json.dumps(
        {"sinfo": [{**ROW, "nodes": {"nodes": ["g1", "g2"]}}]}
    ),
    "line 1: Slurm failed with 'Access denied'": json.dumps(
        {"nodes": [NEW], "errors": [{"description": "Access denied"}]}
    ),
    "lists no node": '{"nodes": []}',
    "entry 2: this is not a node, for it has no name": json.dumps({"nodes": [NEW, 7]}),
    "entry 1: gres is .* and not text": json.dumps({**NEW, "gres": ["gpu:1"]}),
    "line 8, entry 2: node g2: 'ASLEEP' is not": json.dumps(
        {"nodes": [{"name": "g1", "state": "IDLE"}, {"name": "g2", "state": "ASLEEP"}]}, indent=1
    ),
    "line 6, entry 2: node g2: 'gpu:a:b:c' does not end": (
        "meta: {name: slurm}\nnodes:\n- {name: g1, state: IDLE, gres: ''}\n- name: g2\n  state: IDLE\n  gres: gpu:a:b:c"
    ),
    r"line \d+: not valid JSON": FORMS["json 23.02"][:-30],
    "line 13: the file ends before": TAGGED.removesuffix("...\n"),
    "entry 2: node g2 is cut short before gres": (
        "nodes:\n- {name: g1, state: IDLE, gres: 'gpu:1'}\n- name: g2\n  state: IDLE"
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_anything_else_is_refused_with_the_place_and_the_cause(tmp_path, message):
    (tmp_path / "saved").write_text(REFUSED[message])
    with pytest.raises(FleetError, match=f"saved.*{message}"):
        records(tmp_path / "saved")


@needs_captures
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20.11-scontrol-show-node.txt", ["8 RTX 8000 0 ready"]),
        (
            "20.11-scontrol-show-node-edited.txt",
            ["0 - - ready", "8 RTX 8000 0 ready", "8 V100 0 ready", "8 - 0 ready", "0 - - ready"],
        ),
        ("20.11-sinfo-all-fields.txt", ["8 - - down", "8 - - ready", "2 - - ready"]),
        ("21.08-sinfo.json", ["1 - 1 down", "0 - - down"]),
        ("24.05-restd-node.json", ["4 H100 0 ready"]),
        (
            "25.11-restd-nodes.json",
            ["0 - - drained", "0 - - down", *["0 - - ready"] * 2, *["4 H100 4 ready"] * 2, *["4 - 4 ready"] * 2],
        ),
    ],
)
def test_captures(name, expected):
    keys = ("gpu_count", "gpu_model", "gpu_free", "gpu_state")
    assert [" ".join(str(node.get(key, "-")) for key in keys) for node in records(CAPTURES / name)] == expected


@needs_captures
@pytest.mark.parametrize("name", ["unknown-sinfo-gres-osc.txt", "unknown-sinfo-padded.txt"])
def test_captures_without_a_header_are_refused(name):
    with pytest.raises(FleetError, match=r"line 1: .* needs its header"):
        records(CAPTURES / name)


@needs_captures
def test_the_values_in_a_refused_capture_are_read():
    rows = [line.split() for line in (CAPTURES / "unknown-sinfo-gres-osc.txt").read_text().splitlines()]
    gpus = {(r.type, r.amount) for row in rows for text in row[1:3] for r in parse_gres(text) if r.name == "gpu"}
    assert gpus == {("a100", amount) for amount in (0, 2, 3, 4)}
    states = {row[3]: availability(parse_state(row[3])) for row in rows}
    assert {text: state for text, state in states.items() if state != "ready"} == {
        "drained*": "down",
        "draining@": "draining",
    }
