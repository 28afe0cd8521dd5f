import random
import re
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.health import examine, findings, smi

from tests import captures
from tests.standins.gpu_node import DRIVER, FIRST, H100_XML, report

CAPTURES = sorted(captures.FOLDER.glob("**/*.xml"))
NO_CAPTURES = pytest.param(None, marks=pytest.mark.skip(reason=captures.ABSENT))
REASON = "clocks_event_reasons/clocks_event_reason_"
PAGES = "retired_pages/double_bit_retirement/retired_count"
FAULTS = [
    ({"ecc_errors/volatile/dram_uncorrectable": "2"}, "ecc_uncorrectable", "fail"),
    ({"ecc_errors/volatile/sram_uncorrectable_secded": "1"}, "ecc_uncorrectable", "fail"),
    ({"ecc_errors/volatile": "", "ecc_errors/volatile/sram_uncorrectable": "1"}, "ecc_uncorrectable", "fail"),
    ({"ecc_errors/volatile/sram_uncorrectable": "1"}, "ecc_uncorrectable", "fail"),
    ({"ecc_errors/volatile": "", "ecc_errors/volatile/double_bit/total": "1"}, "ecc_uncorrectable", "fail"),
    ({"ecc_errors/volatile": "", "ecc_errors/volatile/double_bit/l2_cache": "1"}, "ecc_uncorrectable", "fail"),
    ({"ecc_errors/aggregate/sram_threshold_exceeded": "Yes"}, "sram_threshold_exceeded", "fail"),
    ({"ecc_errors/unrepairable_memory": "Yes"}, "memory_unrepairable", "fail"),
    ({"ecc_errors/channel_repair_pending": "Yes"}, "repair_pending", "warn"),
    ({"ecc_errors/tpc_repair_pending": "Yes"}, "repair_pending", "warn"),
    ({"remapped_rows/remapped_row_failure": "Yes"}, "row_remap_failure", "fail"),
    ({"remapped_rows/remapped_row_pending": "Yes"}, "row_remap_pending", "warn"),
    ({"retired_pages/pending_blacklist": "Yes"}, "page_retirement_pending", "warn"),
    ({"retired_pages/pending_retirement": "Yes"}, "page_retirement_pending", "warn"),
    ({PAGES: "15"}, "retired_pages_high", "warn"),
    ({PAGES: "3", "retired_pages/multiple_single_bit_retirement/retired_count": "60"}, "retired_pages_limit", "fail"),
    ({f"{REASON}hw_slowdown": "Active"}, "hw_slowdown", "fail"),
    ({f"{REASON}hw_slowdown": "Active", f"{REASON}hw_power_brake_slowdown": "Active"}, "power_brake", "fail"),
    ({f"{REASON}hw_thermal_slowdown": "Active"}, "hw_thermal_slowdown", "fail"),
    ({f"{REASON}sw_thermal_slowdown": "Active"}, "sw_thermal_slowdown", "warn"),
    ({"gpu_recovery_action": "Drain and Reset"}, "recovery_action", "fail"),
    ({"gpu_recovery_action": None, "gpu_reset_status/reset_required": "Yes"}, "recovery_action", "fail"),
    ({"temperature/gpu_temp": "[GPU requires reset]"}, "recovery_action", "fail"),
    ({"fabric/state": "In Progress"}, "fabric_not_ready", "fail"),
    ({"fabric/state": "Completed", "fabric/status": "Timeout"}, "fabric_unhealthy", "fail"),
    ({"fabric/health/summary": "Unhealthy"}, "fabric_unhealthy", "fail"),
    ({"fabric/health/route_unhealthy": "True"}, "fabric_unhealthy", "fail"),
    ({"fabric/health/bandwidth": "Degraded"}, "fabric_degraded", "warn"),
    ({"fan_speed": "GPU is lost"}, "gpu_lost", "fail"),
    ({"product_name": "Unknown Error"}, "gpu_unreadable", "fail"),
    ({"ecc_errors": None}, "gpu_unreadable", "fail"),
    ({"ecc_errors/volatile/dram_uncorrectable": "Unknown Error"}, "reading_failed", "warn"),
    ({"remapped_rows/remapped_row_failure": "Unknown Error"}, "reading_failed", "warn"),
]
NOT_FAULTS = {
    "idle clocks": {f"{REASON}gpu_idle": "Active", "clocks/sm_clock": "210 MHz"},
    "power cap": {f"{REASON}sw_power_cap": "Active"},
    "idle link": {
        "pci/pci_gpu_link_info/pcie_gen/device_current_link_gen": "1",
        "pci/pci_gpu_link_info/link_widths/current_link_width": "8x",
    },
    "repaired": {"remapped_rows/remapped_row_unc": "4", PAGES: "14"},
    "lifetime": {"ecc_errors/aggregate/dram_uncorrectable": "9", "ecc_errors/volatile/dram_correctable": "70"},
    "absent": {"remapped_rows": "N/A", "ecc_errors": "N/A", "fabric": None, "gpu_recovery_action": "[N/A]"},
    "deprecated": {"gpu_reset_status/reset_required": "Requested functionality has been deprecated"},
    "mig": {"fb_memory_usage/total": "Insufficient Permissions"},
    "fabric": {"fabric/state": "Completed", "fabric/status": "Success", "fabric/health/summary": "Healthy"},
}


def judge(text, **options):
    return examine.saved(text, **options).result()


def codes(result):
    return [entry["code"] for entry in result["findings"]]


def as_470(text):
    for new, old in (("clocks_event", "clocks_throttle"), ("gpu_power_readings", "power_readings")):
        text = text.replace(new, old)
    return text.replace("instant_power_draw", "power_draw").replace("current_power_limit", "power_limit")


@pytest.mark.parametrize("path", CAPTURES or [NO_CAPTURES], ids=lambda path: getattr(path, "name", ""))
def test_every_real_capture_is_healthy(path):
    text = examine.read_saved(path, "nvidia_smi_xml")
    result = judge(text)
    assert (result["status"], result["findings"]) == ("pass", [])
    assert f"<driver_version>{result['driver_version']}<" in text
    (gpu,) = result["gpus"]
    assert f"<uuid>{gpu['uuid']}<" in text
    assert f"<total>{gpu['memory_mib']} MiB<" in text
    assert re.fullmatch(r"0000:[0-9a-f]{2}:[0-9a-f]{2}\.0", gpu["pci_bus_id"])
    assert gpu["temperature_c"] > 0


@pytest.mark.parametrize("form", [str, as_470])
def test_readings_under_old_and_new_names(form):
    (gpu,) = judge(form(H100_XML))["gpus"]
    wanted = {"pci_bus_id": FIRST, "pci_id": "10de:2330", "memory_mib": 81559, "power_w": 121.11, "power_limit_w": 700}
    assert wanted.items() <= gpu.items()


@pytest.mark.parametrize("element", ["<kmd_version>610.57.04</kmd_version>", "<{0}>610.57.04 [Deprecated]</{0}>"])
def test_the_driver_version_from_610(element):
    text = H100_XML.replace(f"<driver_version>{DRIVER}</driver_version>", element.format("driver_version"))
    assert judge(text)["driver_version"] == "610.57.04"


@pytest.mark.parametrize("form", [str, as_470])
@pytest.mark.parametrize(("changes", "code", "status"), FAULTS)
def test_a_fault_is_named_on_its_gpu_alone(form, changes, code, status):
    result = judge(form(report(changes, gpus=2)))
    assert [(entry["gpu"], entry["code"]) for entry in result["findings"]] == [(FIRST, code)]
    assert [result["status"], *(gpu["status"] for gpu in result["gpus"])] == [status, status, "pass"]


@pytest.mark.parametrize("case", NOT_FAULTS)
def test_what_is_no_fault(case):
    result = judge(report(NOT_FAULTS[case]))
    assert (result["status"], result["findings"]) == ("pass", [])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "smi_output_invalid"),
        ("<html><body>502</body></html>", "smi_output_invalid"),
        ("==============NVSMI LOG==============\n", "smi_output_invalid"),
        (H100_XML * 2, "smi_output_invalid"),
        ('<!DOCTYPE x [<!ENTITY a "b">]>' + report({"serial": "@"}).replace("@", "&a;"), "smi_output_invalid"),
        (H100_XML[:5000], "smi_output_truncated"),
        ("<nvidia_smi_log></nvidia_smi_log>", "smi_no_devices"),
        ("Failed to initialize NVML: Driver/library version mismatch", "driver_mismatch"),
        (f"Unable to determine the device handle for GPU1: 0000:9B:00.0: Unknown Error\n{H100_XML}", "gpu_lost"),
        (f"{H100_XML}WARNING: infoROM is corrupted at gpu 0000:00:06.0\n", "inforom_corrupt"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_output_is_a_named_failure(text, code):
    result = judge(text)
    assert (result["status"], codes(result)) == ("fail", [code])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_as_people_save_it(encoding):
    pasted = f"andré@gpu1:~$ nvidia-smi -q -x\n{H100_XML}andré@gpu1:~$ ".replace("\n", "\r\n")
    assert judge(smi.decode(pasted.encode(encoding))) == judge(H100_XML)


def test_a_process_name_cannot_fail_the_node():
    process = "<processes><process_info><process_name>a&b<\x1b GPU is lost</process_name></process_info>"
    assert judge(H100_XML.replace("<processes>", process)) == judge(H100_XML)


def test_a_missing_file_names_its_option(tmp_path):
    with pytest.raises(FleetError, match=r"nvidia_smi_xml is .*nope: No such file"):
        examine.read_saved(tmp_path / "nope", "nvidia_smi_xml")


def test_a_saved_report_can_lack_promised_gpus():
    assert codes(judge(H100_XML, expected=8)) == ["gpu_missing"]


def test_no_truncation_passes():
    end = H100_XML.rindex(">")
    for length in [*range(150), *random.Random(1).sample(range(end), 300), end]:
        assert codes(judge(H100_XML[:length])) in (["smi_output_truncated"], ["smi_output_invalid"])


def test_mangling_never_raises_and_never_hides_a_fault_that_it_left_whole():
    chance, fault = random.Random(4), b"<remapped_row_failure>Yes</remapped_row_failure>"
    sick = report({"remapped_rows/remapped_row_failure": "Yes", "supported_clocks": None}).encode()
    junk = [b"", b"<", b"&", b"\0", b"\xff", b"N/A", b"9" * 5000, b"</gpu>", b"<gpu>", "²\uffff".encode(), b"-1"]
    for _ in range(600):
        content = sick
        for _ in range(chance.randint(1, 3)):
            start = chance.choice([chance.randrange(len(content)), content.find(b">", chance.randrange(9000)) + 1])
            content = content[:start] + chance.choice(junk) + content[start + chance.choice([0, 0, 1, 40]) :]
        result = judge(smi.decode(content))
        assert result["status"] == "fail" or fault not in content
        assert all(entry["message"].isprintable() and entry["action"] for entry in result["findings"])


def test_the_manual_lists_every_code():
    manual = (Path(__file__).parents[4] / "docs/audit.md").read_text()
    assert [code for code in findings.CODES if f"`{code}`" not in manual] == []
