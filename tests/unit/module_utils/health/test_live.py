import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.health import examine, nvlink, smi
from ansible_collections.gpufleet.cluster.plugins.module_utils.node import pci

from tests import captures
from tests.standins.gpu_node import DRIVER, FIRST, H100_XML, GpuNode, report

LINKS_CAPTURE = captures.FOLDER / "public/nvidia-smi/8xa100.nvlink-status.txt"
SECOND = "0000:00:07.0"
XID = "NVRM: Xid (PCI:0000:00:06): 48, DBE"


@pytest.fixture
def node(tmp_path, monkeypatch):
    return GpuNode(tmp_path, monkeypatch)


@pytest.fixture
def h100(node):
    node.plug()
    node.run_driver()
    return node


def look(node, timeout=30, **options):
    return examine.live(pci.scan(node.root), timeout, root=node.root, **options).result()


def verdict(node, **options):
    result = look(node, **options)
    return [result["status"], *(entry["code"] for entry in result["findings"])]


def links(*gpus):
    """Each GPU as its numbers of active and inactive links."""
    lines = []
    for index, (active, inactive) in enumerate(gpus):
        lines.append(f"GPU {index}: A GPU (UUID: GPU-00000000-1111-2222-3333-{index or 4444:04}44444444)")
        lines += [f"\t Link {n}: {'25 GB/s' if n < active else '<inactive>'}" for n in range(active + inactive)]
        lines += [] if active + inactive else ["NVML: Unable to retrieve Nvlink information as all links are inActive"]
    return "\n".join(lines)


def test_no_gpu_is_a_skip_unless_one_is_promised(node):
    assert verdict(node) == ["skip"]
    assert verdict(node, promised=2) == ["fail", "gpu_missing"]
    node.program("nvidia-smi", "exit 9")
    assert verdict(node) == ["skip", "driver_not_loaded"]


@pytest.mark.parametrize(
    ("holder", "expected"), [("nouveau", ["fail", "driver_not_loaded", "gpu_not_shown"]), ("vfio-pci", ["skip"])]
)
def test_nvidia_smi_is_not_run_where_it_would_load_the_driver(node, holder, expected):
    node.plug(driver=holder)
    node.program("nvidia-smi", f": > '{node.root}/ran'")
    assert verdict(node) == expected
    assert not (node.root / "ran").exists()


@pytest.mark.parametrize("status", [*smi.EXIT_CODES, 1, 255])
def test_each_exit_code_is_a_named_failure(h100, status):
    h100.program("nvidia-smi", f"exit {status}")
    assert verdict(h100) == ["fail", smi.EXIT_CODES.get(status, ["smi_failed"])[0], "gpu_not_shown"]


def test_a_whole_report_with_a_bad_exit_code_still_fails(h100):
    h100.program("nvidia-smi", f"/bin/cat '{h100.write('xml', H100_XML)}'; exit 14")
    assert verdict(h100) == ["fail", "inforom_corrupt"]


def test_a_hung_and_a_missing_nvidia_smi(h100):
    h100.program("nvidia-smi", "exec /bin/sleep 600")
    assert verdict(h100, timeout=1)[:2] == ["fail", "smi_timeout"]
    (h100.root / "bin/nvidia-smi").unlink()
    assert verdict(h100)[:2] == ["fail", "smi_missing"]


def test_a_mismatch_names_both_versions(h100):
    said = "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 580.196"
    h100.program("nvidia-smi", f"echo '{said}'; exit 255")
    assert look(h100)["findings"][0]["message"] == f"driver {DRIVER} is loaded, and its libraries are 580.196"


def test_a_gpu_that_only_the_bus_shows(h100):
    h100.plug(SECOND)
    assert [(gpu["pci_bus_id"], gpu["status"]) for gpu in look(h100)["gpus"]] == [(FIRST, "pass"), (SECOND, "fail")]
    assert verdict(h100, expected=1, promised=8) == ["pass"]


def test_a_slowdown_must_last(h100):
    slow = report({"clocks_event_reasons/clocks_event_reason_hw_slowdown": "Active"})
    h100.run_driver(slow)
    assert verdict(h100) == ["fail", "hw_slowdown"]
    now, later = h100.write("now", slow), h100.write("later", H100_XML)
    h100.program("nvidia-smi", f"/bin/cat '{now}'; /bin/cat '{later}' > '{now}'")
    assert verdict(h100) == ["pass"]


def test_the_kernel_log_comes_from_dmesg_or_the_journal_or_is_said_to_be_unseen(h100):
    h100.program("dmesg", "exit 1")
    h100.program("journalctl", "exit 0")
    assert list(look(h100)["unseen"]) == ["kernel_log"]
    h100.program("dmesg", "echo the ring buffer has wrapped")
    h100.program("journalctl", f"echo '{XID}'")
    assert verdict(h100) == ["fail", "xid_memory"]
    h100.program("dmesg", "echo Linux version 6.8.0")
    assert (verdict(h100), look(h100)["unseen"]) == (["pass"], {})
    assert verdict(h100, log=XID) == ["fail", "xid_memory"]


@pytest.mark.parametrize(
    ("model", "switch", "gpus", "expected"),
    [
        ("H100 80GB HBM3", True, [(18, 0), (18, 0)], ["pass"]),
        ("H100 80GB HBM3", False, [(17, 1), (18, 0)], ["fail", "nvlink_down"]),
        ("H100 80GB HBM3", False, [(0, 0), (18, 0)], ["fail", "nvlink_down"]),
        ("H100 80GB HBM3", True, [(0, 0)], ["fail", "nvlink_down"]),
        ("H100 80GB HBM3", False, [(0, 0)], ["pass"]),
        ("H200 NVL", False, [(0, 0), (4, 0), (4, 0)], ["pass"]),
        ("H200 NVL", False, [(2, 2)], ["warn", "nvlink_inactive"]),
    ],
)
def test_nvlinks(node, model, switch, gpus, expected):
    if switch:
        node.plug("0000:01:00.0", "0x22a3", "0x068000")
    node.run_driver(report(gpus=len(gpus)).replace("H100 80GB HBM3", model), links(*gpus))
    assert verdict(node) == expected


@pytest.mark.skipif(not LINKS_CAPTURE.exists(), reason=captures.ABSENT)
def test_real_nvlinks():
    assert list(nvlink.parse(LINKS_CAPTURE.read_text()).values()) == [(12, [])] * 8


@pytest.mark.parametrize(
    ("name", "active", "codes"),
    [
        ("NVIDIA H100 PCIe", [12, 12], []),
        ("NVIDIA H100 PCIe", [8, 8], ["nvlink_inactive"] * 2),
        ("Tesla V100-SXM2-16GB", [4, 4, 5, 5], []),
    ],
)
def test_links_that_are_down_by_design(name, active, codes):
    gpus = [{"uuid": str(index), "name": name, "pci_bus_id": str(index)} for index in range(len(active))]
    links = {str(index): nvlink.Links(count, [5]) for index, count in enumerate(active)}
    assert [found.code for found in nvlink.judge(gpus, links, has_switches=False)] == codes
