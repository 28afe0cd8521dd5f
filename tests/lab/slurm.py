"""Real Slurm on lab hosts: 22.05 on Debian 12, 24.11 on Debian 13. Needs a lab made with --schedulers."""

import re
import secrets
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from tests.lab.commands import LabError
from tests.lab.containers import APT_KEYRING
from tests.lab.hosts import Host
from tests.lab.layout import RELEASES, SERVED, SERVER_URL

SETTINGS = {
    "ClusterName": "lab",
    "SlurmUser": "slurm",
    "StateSaveLocation": "/var/lib/slurm/slurmctld",
    "SlurmdSpoolDir": "/var/lib/slurm/slurmd",
    "SlurmctldPidFile": "/run/slurmctld/slurmctld.pid",
    "ProctrackType": "proctrack/linuxproc",
    "TaskPlugin": "task/none",
    "MpiDefault": "none",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_Core",
    "GresTypes": "gpu",
    "SlurmdParameters": "config_overrides",
    "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
    "ReturnToService": "0",
    "KillWait": "2",
    "MinJobAge": "86400",
}
ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "OUT_OF_MEMORY")
UNIT = """\
[Unit]
After=munge.service
Wants=munge.service
[Service]
{service}
[Install]
WantedBy=multi-user.target
"""
CONTROLLER = "User=slurm\nRuntimeDirectory=slurmctld\nExecStart=/usr/sbin/slurmctld -D"
# A container has the machine's uptime, so without -b the controller would never learn of a reboot.
COMPUTE = (
    "KillMode=process\nExecStart=/bin/sh -c 'mkdir /run/slurmd-ran && set -- -b; exec /usr/sbin/slurmd -D \"$$@\"'"
)


class NodeStatus(NamedTuple):
    state: frozenset[str]  # Such as {"IDLE", "DRAIN"}.
    reason: str  # Without the user and the time.


def wait_until(condition: Callable[[], object], what: str, timeout: float = 90) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"Waited {timeout:g} s in vain for {what}.")
        time.sleep(0.2)


@dataclass(frozen=True)
class SlurmCluster:
    controller: Host
    nodes: Sequence[Host]

    def scontrol(self, *words: str) -> str:
        """As an administrator."""
        return self.controller.run(shlex.join(["scontrol", *words])).stdout

    def node(self, node: Host | str) -> NodeStatus:
        text = self.scontrol("show", "node", _name(node))
        reason = re.search(r"(?m)^ +Reason=(.*?)( \[\S+@\S+\])?$", text)
        return NodeStatus(frozenset(_value(text, "State").split("+")), reason[1].strip() if reason else "")

    def wait_for_node(self, node: Host | str, *state: str) -> None:
        """Until the node has exactly this state, such as "IDLE", "DRAIN"."""
        try:
            wait_until(lambda: self.node(node).state == set(state), f"{_name(node)} to be {'+'.join(state)}")
        except LabError as error:
            raise LabError(f"{error} It is {self.node(node)}.") from None

    def submit(self, node: Host | str, script: str = "sleep 600", *options: str, wait: bool = True) -> int:
        """A batch job of `student`, with options for sbatch. With `wait`, returns once it has started."""
        sbatch = ["sbatch", "--parsable", "--no-requeue", f"--nodelist={_name(node)}", *options, f"--wrap={script}"]
        job = int(self.controller.run(shlex.join(sbatch), user="student").stdout)
        if wait:
            wait_until(lambda: self.job_state(job) not in ("PENDING", "CONFIGURING"), f"job {job} to start")
        return job

    def job_state(self, job: int) -> str:
        return _value(self.scontrol("show", "job", str(job)), "JobState")

    def final_state(self, job: int, timeout: float = 90) -> str:
        """Waits for the job's end. COMPLETED is the only normal one."""
        wait_until(lambda: self.job_state(job) in ENDED, f"job {job} to end", timeout)
        return self.job_state(job)

    def configure(self, **settings: object) -> None:
        """Changes lines of slurm.conf that only the controller acts on."""
        for key, value in settings.items():
            self.controller.run(f"sed -i -e '/^{key}=/d' -e '1i {key}={value}' /etc/slurm/slurm.conf")
        self.controller.run("systemctl restart slurmctld")
        wait_until(lambda: not self.controller.run("scontrol show node", check=False).returncode, "slurmctld")


def start_slurm(
    controller: Host,
    nodes: Sequence[Host],
    *,
    gres: Mapping[str, str] | None = None,
    features: Mapping[str, str] | None = None,
    settings: Mapping[str, object] | None = None,
    extra: str = "",
    memory_mib: int = 500,
    clients: Sequence[Host] = (),
    packages: Mapping[str, Sequence[str]] | None = None,
    before_controller: Callable[[Host], None] = lambda controller: None,
) -> SlurmCluster:
    """Returns when every node is idle, in the partition `main`. The controller may be one of the nodes.

    `gres`, `features` and `packages` are keyed by host name; a node has gpu:h100:1 by default. `extra` is added to
    slurm.conf. `clients` get the commands and no daemon.
    """
    resources = {node.name: (gres or {}).get(node.name, "gpu:h100:1") for node in nodes}
    lines = [f"{key}={value}" for key, value in {**SETTINGS, **(settings or {})}.items()]
    lines += [f"SlurmctldHost={controller.name}({controller.address})", "DebugFlags=NO_CONF_HASH"]
    for node in nodes:
        optional = {"Gres": resources[node.name], "Features": (features or {}).get(node.name)}
        details = " ".join(f"{key}={value}" for key, value in optional.items() if value)
        lines.append(f"NodeName={node.name} NodeAddr={node.address} CPUs=4 RealMemory={memory_mib} {details}")
    lines += [f"PartitionName=main Nodes={','.join(resources)} Default=YES MaxTime=INFINITE", extra, ""]
    key = secrets.token_hex(64)

    def set_up(host: Host) -> None:
        units = {"slurmctld": CONTROLLER} if host == controller else {}
        if host in nodes:
            units["slurmd"] = COMPUTE
        _install(host, [*units, *(packages or {}).get(host.name, ())])
        host.write("/etc/slurm/slurm.conf", "\n".join(lines))
        _add_devices(host, resources.get(host.name, ""))
        for unit, service in units.items():
            host.write(f"/etc/systemd/system/{unit}.service", UNIT.format(service=service))
        enable = "".join(f"systemctl reenable {unit}; " for unit in units)
        host.run(f"set -e; echo {key} > /etc/munge/munge.key; systemctl daemon-reload; {enable}systemctl restart munge")
        if host == controller:
            before_controller(host)
            host.run("systemctl start slurmctld")

    with ThreadPoolExecutor() as pool:
        list(pool.map(set_up, {controller, *nodes, *clients}))
        list(pool.map(lambda node: node.run("systemctl start slurmd"), nodes))
    cluster = SlurmCluster(controller, nodes)
    for node in nodes:
        cluster.wait_for_node(node, "IDLE")
    return cluster


def _install(host: Host, packages: Sequence[str]) -> None:
    image = "debian" + host.run("cat /etc/debian_version").stdout.partition(".")[0]
    if not (SERVED / f"apt/slurm-{image}").exists():
        raise LabError("Only a lab made with --schedulers has Slurm.")
    source = f"deb [signed-by=/{APT_KEYRING}] {SERVER_URL}/apt/slurm-{image} {RELEASES[image].codename} main\n"
    host.write("/etc/apt/sources.list.d/slurm.list", source)
    # The packages would start their daemons, which have no configuration yet.
    host.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)
    host.install("slurm-client", "munge", *packages)
    host.run("rm /usr/sbin/policy-rc.d /etc/apt/sources.list.d/slurm.list")
    # 22.05 cannot do without a plugin, and its search for one fails on some machines. Nothing here uses it.
    host.write("/etc/slurm/cgroup.conf", f"CgroupPlugin={'cgroup/v1' if image == 'debian12' else 'disabled'}\n")


def _add_devices(host: Host, gres: str) -> None:
    """Slurm wants a device file for each GPU. These are copies of /dev/null, so a job holds no GPU open."""
    lines, first = [], 0
    for entry in filter(None, gres.split(",")):
        name, *kind, count = entry.split(":")
        files = ",".join(f"/var/lib/slurm/gpu{index}" for index in range(first, first + int(count)))
        lines.append(f"NodeName={host.name} Name={name} {''.join(f'Type={word} ' for word in kind)}File={files}\n")
        first += int(count)
    script = "".join(f"mknod /var/lib/slurm/gpu{index} c 1 3; " for index in range(first))
    host.run(f"set -e; {script} cat > /etc/slurm/gres.conf", input="".join(lines))


def _name(node: Host | str) -> str:
    return node if isinstance(node, str) else node.name


def _value(text: str, key: str) -> str:
    return re.findall(rf"\b{key}=(\S+)", text)[0]
