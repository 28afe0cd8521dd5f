"""The audit on one fleet with a different fault on each node, as a user without sudo."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import H100, Host, HostSpec, run_playbook, write_inventory
from tests.lab.observations import messages
from tests.stack.hardware import HGX_H100

OLD, NEW = "535.216.01", "535.261.03"
TIED = "nvidia-kernel-dkms nvidia-smi libcuda1"
DRIVER = """
    sed -i 's/ main$/ main contrib non-free non-free-firmware/' /etc/apt/sources.list
    printf 'Package: *nvidia* libcuda1\\nPin: version {version}*\\nPin-Priority: 1001\\n' > /etc/apt/preferences.d/exact
    apt-get update && apt-get install -y linux-headers-amd64 {tied} && modprobe nvidia-uvm
    touch /boot/vmlinuz-$(uname -r)"""
# Debian's own timer and configuration, with a stand-in for the program.
UNATTENDED = """
    install -m 755 /dev/null /usr/bin/unattended-upgrade
    echo 'APT::Periodic::Enable "1"; APT::Periodic::Unattended-Upgrade "1";' > /etc/apt/apt.conf.d/zz-auto
    systemctl unmask apt-daily-upgrade.timer && systemctl enable apt-daily-upgrade.timer"""
XID = "NVRM: Xid (PCI:0000:00:07): 79, pid=1, name={{ 6 * 7 }}, GPU has fallen off the bus."
FINGERPRINT = (
    "find /etc /opt /usr/local /var/lib/dpkg /lib/modules/ /sys/module/ /dev/nvidia* -printf '%p %T@\\n' | sort"
)


def prepare(host):
    if host.name != "cpu":
        host.run(DRIVER.format(version=OLD if host.name == "stale" else NEW, tied=TIED))
    if host.name == "good":
        host.run(UNATTENDED)
    elif host.name == "sick":
        faults = {"xml": {"remapped_rows/remapped_row_failure": "Yes"}, "inactive_links": [3]}
        host.write("/etc/standin-smi.json", json.dumps(faults))
        host.write("/usr/local/bin/dmesg", f"#!/bin/sh\necho 'Linux version 6.8.0\n{XID}'\n", 0o755)
        host.run("touch /boot/vmlinuz-99.0.0-amd64")
    elif host.name == "stale":
        host.run(f"{UNATTENDED} && rm /etc/apt/preferences.d/exact && apt-get -y dist-upgrade")
    if host.name in ("good", "stale"):
        # The hosts share this machine's kernel, whose log is not ours to judge.
        host.write("/usr/local/bin/dmesg", "#!/bin/sh\nexit 1\n", 0o755)


@pytest.fixture(scope="module")
def hosts(lab):
    specs = (HostSpec("good", gpus=[H100]), HostSpec("sick", gpus=HGX_H100), HostSpec("stale", gpus=[H100]), "cpu")
    with lab.hosts(*specs) as started, ThreadPoolExecutor() as pool:
        list(pool.map(prepare, started))
        yield {host.name: host for host in started}


@pytest.fixture(scope="module")
def before(hosts):
    return {name: host.run(FINGERPRINT, check=False).stdout for name, host in hosts.items()}


@pytest.fixture(scope="module")
def run(hosts, before, tmp_path_factory):
    address = hosts["cpu"].address
    inventory = write_inventory(
        tmp_path_factory.mktemp("audit") / "hosts.ini",
        {"anything": [*hosts.values(), *(Host(name, address) for name in ("promised", "gone", "typo"))]},
        {"promised": {"gpu_count": 4}, "gone": {"ansible_port": 9}, "typo": {"gpu_count": "many"}},
        {"ansible_user": "student"},
    )
    return run_playbook(inventory, "gpufleet.cluster.audit")


def statuses(run, node):
    return {check["name"]: check["status"] for check in run.report["nodes"][node]["checks"]}


def test_every_host_is_judged_and_the_bad_ones_fail(run):
    assert (run.rc, run.report["status"]) == (2, "fail")
    failed = {name for name, node in run.report["nodes"].items() if node["status"] == "fail"}
    assert failed == {name for name, recap in run.recap.items() if recap.failed}
    assert failed == {"sick", "stale", "promised", "gone", "typo"}
    assert statuses(run, "gone") == {"connection": "fail"}
    assert statuses(run, "cpu") == {"health": "skip", "next_boot": "skip"}
    assert "4 GPUs expected, and 0 found" in messages(run, "promised")
    assert "gpu_count" in messages(run, "typo")


def test_nothing_changes(run, hosts, before):
    assert run.changed == {}
    assert {name: host.run(FINGERPRINT, check=False).stdout for name, host in hosts.items()} == before


def test_a_good_node_says_what_it_could_not_see(run):
    assert statuses(run, "good") == {
        **dict.fromkeys(("health", "driver_loaded", "unattended_upgrades", "next_boot", "drift"), "pass"),
        **dict.fromkeys(("kernel_log", "fabric_manager"), "skip"),
        **dict.fromkeys(("driver_security", "driver_support"), "warn"),
    }
    assert "every driver package is protected" in messages(run, "good", "pass")
    assert run.report["nodes"]["good"]["stack"]["driver_version"] == NEW


def test_each_fault_of_a_sick_node_is_named_and_its_text_stays_text(run):
    said = messages(run, "sick")
    for words in ("[row_remap_failure]", "[nvlink_down]", "[xid_bus]", "{{ 6 * 7 }}", "need Fabric Manager"):
        assert words in said
    assert "after its next reboot: kernel 99.0.0-amd64 has no NVIDIA module" in said


def test_an_upgrade_under_the_loaded_driver_is_found_and_a_reboot_would_cure_it(run):
    assert f"driver {OLD} is loaded, and the libraries are {NEW}" in messages(run, "stale")
    assert f"has driver {OLD}, against {NEW} on 2 of 3 nodes" in messages(run, "stale", "warn")
    assert "apt-mark hold" in messages(run, "stale", "warn")
    assert statuses(run, "stale")["next_boot"] == "pass"


def test_warnings_exit_zero_and_a_hold_protects(run, hosts, tmp_path):
    hosts["good"].run("rm /etc/apt/preferences.d/exact; apt-mark hold $(dpkg-query -W | grep -F 535. | cut -f1)")
    inventory = write_inventory(tmp_path / "hosts.ini", {"ungrouped": [hosts["good"]]})
    slips = ("-e", "audit_timout=5 gpufleet_expected_gpu=8")
    again = run_playbook(inventory, "playbooks/audit.yml", "--become", *slips, env={"ANSIBLE_SHOW_CUSTOM_STATS": "1"})
    assert (again.rc, again.report["status"]) == (0, "warn")
    assert all(f"Did you mean {name}?" in again.output for name in ("audit_timeout", "gpufleet_expected_gpus"))
    assert "every driver package is protected" in messages(again, "good", "pass")
    assert "gpufleet" in again.output.partition("CUSTOM STATS")[2]


@pytest.mark.parametrize(("text", "words"), [("[gpu]\n", "has no host"), ("n1\n[gpu\n", "could not be parsed")])
def test_an_inventory_without_hosts_or_with_a_fault_fails(tmp_path, text, words):
    (tmp_path / "hosts.ini").write_text(text)
    lenient = {"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "0"}
    refused = run_playbook(tmp_path / "hosts.ini", "playbooks/audit.yml", env=lenient)
    assert (refused.rc, refused.report["status"]) == (2, "fail")
    assert words in refused.report["checks"][0]["message"]
