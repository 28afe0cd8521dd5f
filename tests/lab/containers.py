"""Make and remove the containers behind lab hosts."""

import fcntl
import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.lab.commands import LabError, run
from tests.lab.hardware import HostSpec
from tests.lab.hosts import Host
from tests.lab.layout import GUEST, NETWORK, SERVED, SERVER_URL, STATE, SUBNET
from tests.lab.systems import SYSTEMS

APT_KEYRING = "usr/share/keyrings/lab-archive-keyring.gpg"
RPM_KEY = "etc/pki/rpm-gpg/RPM-GPG-KEY-lab"
SYSTEMD_HOST = (
    *("--cgroupns=private", "--cap-add=SYS_ADMIN", "--cap-add=NET_ADMIN", "--cap-add=SYS_PTRACE"),
    *("--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined"),
    *("--tmpfs=/run:exec", "--tmpfs=/run/lock", "--shm-size=1g", "--stop-signal=SIGRTMIN+3", "--env=container=docker"),
    # overlayfs does not stack, so Docker in a host needs real folders.
    *("--volume=/var/lib/docker", "--volume=/var/lib/containerd"),
    # systemd exits when asked to reboot.
    "--restart=unless-stopped",
)


def create(spec: HostSpec) -> Host:
    """Make a host that is not yet started."""
    if spec.image not in SYSTEMS:
        raise LabError(f"{spec.name}: no image {spec.image!r}. Use one of: {', '.join(SYSTEMS)}")
    if not (SERVED / spec.repository).exists():
        raise LabError(f"{spec.name}: real_driver needs debian12, in a lab made with --real-driver.")
    folder = STATE / "hosts" / spec.name
    if folder.exists():
        raise LabError(f"This lab has a host named {spec.name} already.")
    try:
        host = Host(spec.name, _claim_address(folder))
        _write_boot_files(spec, folder)
        identity = (f"--name={host.name}", f"--hostname={host.name}", f"--network={NETWORK}", f"--ip={host.address}")
        boot = (f"--volume={folder}:/.lab:ro", _imported(SYSTEMS[spec.image].root_file_system), "sh", "/.lab/boot.sh")
        shared = [f"--volume={spec.shares}:/shared"] if spec.shares else []
        run("docker", "create", *identity, *SYSTEMD_HOST, *shared, *boot)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return host


def find(name: str) -> Host:
    address = STATE / "hosts" / name / "address"
    if not address.exists():
        raise LabError(f"This lab has no host named {name}.")
    return Host(name, address.read_text())


def remove(host: Host) -> None:
    run("docker", "rm", "--force", "--volumes", host.name)
    with _exclusive("addresses"):
        shutil.rmtree(STATE / "hosts" / host.name)


@contextmanager
def _exclusive(subject: str) -> Iterator[None]:
    with (STATE / f"{subject}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _claim_address(folder: Path) -> str:
    """Go round the subnet, so that no connection left from a removed host leads to a new one."""
    pool = [str(address) for address in SUBNET.hosts()][9:]
    latest = STATE / "latest-address"
    with _exclusive("addresses"):
        taken = {path.read_text() for path in STATE.glob("hosts/*/address")}
        start = pool.index(latest.read_text()) + 1 if latest.exists() else 0
        address = next(address for address in itertools.chain(pool[start:], pool) if address not in taken)
        latest.write_text(address)
        folder.mkdir()
        (folder / "address").write_text(address)
    return address


def _imported(image: str) -> str:
    tag = f"lab/{image}"
    with _exclusive(image):
        if run("docker", "image", "inspect", tag, check=False).returncode:
            run("docker", "import", SERVED / "images" / image / "rootfs.tar", tag)
    return tag


def _write_boot_files(spec: HostSpec, folder: Path) -> None:
    shutil.copytree(GUEST, folder, dirs_exist_ok=True)
    shutil.copy(STATE / "keys/client.pub", folder)
    if spec.gpus:
        (folder / "hardware.json").write_text(spec.hardware_json())
    texts = {
        "etc/hostname": f"{spec.name}\n",
        "etc/hosts": f"127.0.0.1\tlocalhost\n127.0.1.1\t{spec.name}\n::1\tlocalhost ip6-localhost ip6-loopback\n",
        "etc/resolv.conf": "# The lab has no name server.\n",
        **SYSTEMS[spec.image].identity_files(),
        **_apt_sources(spec.image, f"{SERVER_URL}/{spec.repository}"),
    }
    copies = {
        "etc/ssh/ssh_host_ed25519_key": STATE / "keys/host",
        "etc/ssh/ssh_host_ed25519_key.pub": STATE / "keys/host.pub",
        APT_KEYRING: SERVED / spec.repository / "keyring.gpg",
    }
    if SYSTEMS[spec.image].uses_rpm:
        texts |= _dnf_sources(spec.image)
        copies[RPM_KEY] = SERVED / "rpm" / spec.image / "key.asc"
        shutil.copytree(SERVED / f"rpm/{spec.image}-preinstalled", folder / "preinstalled")
    elif spec.gpus and not spec.real_driver:
        # Like a real machine, it has the packages of its running kernel.
        (folder / "preinstalled").mkdir()
        version = os.uname().release.partition("-")[0]
        for package in (SERVED / spec.repository).glob(f"pool/*/linux-image-*_{version}-1_*.deb"):
            shutil.copy(package, folder / "preinstalled")
    root = folder / "first-boot"
    for path in (*texts, *copies):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        (root / path).write_text(text)
    for path, source in copies.items():
        shutil.copy(source, root / path)


def _dnf_sources(image: str) -> dict[str, str]:
    file, name = {"rocky9": ("rocky", "baseos"), "amzn2023": ("amazonlinux", "amazonlinux")}[image]
    section = f"[{name}]\nname={name} $releasever\nbaseurl={SERVER_URL}/rpm/{image}\n"
    return {f"etc/yum.repos.d/{file}.repo": f"{section}gpgcheck=1\ngpgkey=file:///{RPM_KEY}\n"}


def _apt_sources(image: str, url: str) -> dict[str, str]:
    """Only `main`, in the form that is usual for the release."""
    system = SYSTEMS[SYSTEMS[image].base] if SYSTEMS[image].uses_rpm else SYSTEMS[image]
    codename = system.codename
    if system.base == "debian12":
        return {"etc/apt/sources.list": f"deb [signed-by=/{APT_KEYRING}] {url} {codename} main\n"}
    stanza = f"Types: deb\nURIs: {url}\nSuites: {codename}\nComponents: main\nSigned-By: /{APT_KEYRING}\n"
    return {f"etc/apt/sources.list.d/{system.id}.sources": stanza}
