import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.health import kernel_log

from tests import captures

CAPTURE = captures.FOLDER / "public/nvidia-smi/xid-119.dmesg.txt"
GPU = "0000:9b:00.0"
XID = "[ 12.5] NVRM: Xid (PCI:0000:9b:00): "
SXID = "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): "
RECOVERY = f"{XID}154, GPU recovery action changed from "


def verdicts(log):
    return [(entry.gpu, entry.code, entry.severity) for entry in kernel_log.judge(log)]


@pytest.mark.parametrize(
    ("log", "code", "severity"),
    [
        (f"{XID}13, pid=7, name=a.out, Graphics Exception", "xid_application", "info"),
        (f"{XID}63, Row Remapper", "xid_notice", "info"),
        (f"{XID}8, pid=7", "xid_engine", "warn"),
        (f"{XID}94, Contained", "xid_memory_contained", "warn"),
        ("NVRM: Xid (0000:9B:00): 48, An uncorrectable double bit error", "xid_memory", "fail"),
        ("NVRM: Xid (PCI:0000:9b:00 GPU-I:05): 95, Uncontained", "xid_memory", "fail"),
        (f"{XID}119, Timeout\n{XID}119, Timeout", "xid_hung", "fail"),
        (f"{XID}79, GPU has fallen off the bus.\nNVRM: GPU {GPU}: GPU has fallen off the bus.", "xid_bus", "fail"),
        (f"NVRM: The NVIDIA GPU {GPU}\nNVRM: (PCI ID: 10de:2330) has\nNVRM: fallen off the bus", "xid_bus", "fail"),
        (f"{XID}54, Auxiliary power", "xid_power", "fail"),
        (f"{XID}74, pid=7, name=nonfatal, NVLink: fatal error", "xid_nvlink", "fail"),
        (f"{XID}145, RLW_CTRL Nonfatal XC0", "xid_nvlink_nonfatal", "warn"),
        (f"{XID}145, RLW Fatal XC0\n{XID}145, RLW Nonfatal XC0", "xid_nvlink", "fail"),
        (f"{RECOVERY}0x0 (None) to 0x1 (GPU Reset Required)", "xid_recovery", "fail"),
        (f"{RECOVERY}0x0 (None) to 0x1 (Reset)\n{RECOVERY}0x1 (Reset) to 0x0 (None)", "xid_notice", "info"),
        (f"{XID}999, new", "xid_unknown", "warn"),
    ],
)
def test_xids_by_class(log, code, severity):
    assert verdicts(log) == [(GPU, code, severity)]


def test_sxids_belong_to_the_node_and_the_worst_comes_first():
    log = f"{SXID}12028, Non-fatal, Link 32\n{SXID}20034, Fatal, Link 30\n{SXID}20034, Severity 1 Engine instance 30"
    assert verdicts(log) == [(None, "sxid_fatal", "fail"), (None, "sxid_nonfatal", "warn")]


def test_earlier_boots_and_other_drivers_do_not_count():
    assert verdicts(f"{XID}79, gone\nLinux version 6.8.0\nr8169 0000:02:00.0 eth0: RTL8168h, XID 541, IRQ 9") == []


@pytest.mark.skipif(not CAPTURE.exists(), reason=captures.ABSENT)
def test_a_real_log():
    (entry,) = kernel_log.judge(CAPTURE.read_text())
    assert (entry.gpu, entry.code) == (GPU, "xid_hung")
    assert "5 lines" in entry.message
