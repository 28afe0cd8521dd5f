"""Shared clusters as their users meet them: a login node, one home and scratch, modules, and no root."""

import json
import re
import shlex
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.lab import CHECKOUT, Host, HostSpec, PciFunction, commands
from tests.lab.hosts import SSH_KEY, SSH_OPTIONS
from tests.lab.layout import SERVED
from tests.lab.playbooks import StartedPlaybook
from tests.lab.slurm import SlurmCluster, start_slurm, wait_until

V100 = PciFunction(device=0x1DB5, model="Tesla V100-SXM2-32GB")
GH200 = PciFunction(device=0x2342, model="NVIDIA GH200 120GB")
SCRATCH = "/shared/scratch/student"
OLD_MODULES = ["python/3.9.6-gcccore-11.2.0", "cuda/11.6.0", "cudnn/8.4.1.50-cuda-11.6.0"]
PROGRAM_LOG = "/run/programs.log"
_LIGHT = {
    *("sbatch", "squeue", "scontrol", "sacct", "sacctmgr", "scancel", "srun"),
    *("bash", "dash", "cat", "id", "dd", "mv", "rm", "sleep"),
    *("lua5.3", "basename", "expr", "readlink", "sed", "stty", "uname", "find", "ls"),
}
_DRIVER = """set -e
sed -i -E 's/ main$/ main contrib non-free non-free-firmware/' $(grep -rl ' main$' /etc/apt/sources.list*)
apt-get update; apt-get install -y linux-headers-$(uname -r) {module} nvidia-smi libcuda1; modprobe nvidia-uvm"""
_ACCOUNTING = """set -e
systemctl start mariadb
mariadb -e "create user slurm@localhost identified by 'lab'; grant all on slurm_acct_db.* to slurm@localhost"
printf '%s\\n' DbdHost=localhost SlurmUser=slurm StorageType=accounting_storage/mysql StorageUser=slurm \\
    StoragePass=lab PidFile=/tmp/slurmdbd.pid | install -o slurm -m 600 /dev/stdin /etc/slurm/slurmdbd.conf
systemd-run --unit=accounts --uid=slurm /usr/sbin/slurmdbd -D"""
_ACCOUNTS = """set -e
sacctmgr -i add cluster lab
sacctmgr -i add qos short MaxWall=00:30:00
sacctmgr -i add account plgdemo-gpu,plgdemo-cpu,plgother-gpu
sacctmgr -i add user student account=plgdemo-gpu,plgdemo-cpu defaultaccount=plgdemo-cpu qos=normal,short"""


@dataclass(frozen=True)
class Site:
    cluster: SlurmCluster
    login: Host
    # What every job here has in its description.
    usual: dict

    def start(self, name, *args, **variables):
        """As the manual has it: one file, and the checkout's own inventory."""
        own = {key if key.startswith("gpufleet_") else f"slurm_job_{key}": value for key, value in variables.items()}
        values = {"slurm_job_login": f"student@{self.login.address}", "slurm_job_name": name, **self.usual, **own}
        with tempfile.NamedTemporaryFile("w", suffix=".json", delete=False) as file:
            json.dump(values, file)
        return self.playbook("-e", f"@{file.name}", *args)

    def playbook(self, *args, inventory=None):
        ssh = {"ANSIBLE_PRIVATE_KEY_FILE": str(SSH_KEY), "ANSIBLE_SSH_COMMON_ARGS": " ".join(SSH_OPTIONS)}
        return StartedPlaybook(inventory, "playbooks/slurm_job.yml", *args, env=ssh)

    def run(self, name, *args, **variables):
        with self.start(name, *args, **variables) as started:
            return started.wait(600)

    def shell(self, command, **options):
        """The user at work, on a host whose programs are not noted."""
        return self.cluster.nodes[-1].run(command, user="student", **options)

    def typed(self, command, keys):
        """What a terminal on the login node shows for a command that is given these keys."""
        argv = [*self.login.ssh_argv("student"), "-tt", command]
        return subprocess.run(argv, input=keys, capture_output=True, text=True, timeout=180, check=False).stdout

    def log(self, run):
        return self.shell(f"cat {shlex.quote(run.report['job']['log'])}").stdout

    def jobs(self):
        """The state of every job that Slurm has had, by id."""
        return dict(map(str.split, self.shell("squeue -h --states=all -o '%A %T'").stdout.splitlines()))


def said(run, status="fail"):
    return "\n".join(check["message"] for check in run.report["checks"] if check["status"] == status)


def is_light(line):
    """Whether a line of PROGRAM_LOG is one of the shell, Slurm, Lmod, ssh, or gpufleet's questions."""
    program = line.split()[0]
    if "python" in program:
        return bool(re.fullmatch(r"/usr/bin/python3\.11 -I (-X utf8 -|-c import sys, zlib.*)", line))
    return Path(program).name in _LIGHT


def _preload(host, definition):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "site.so")
        commands.run("gcc", "-shared", "-fPIC", definition, "-o", library, CHECKOUT / "tests/standins/site_preload.c")
        commands.run("docker", "cp", library, f"{host.name}:/usr/lib/site.so")
    host.write("/etc/ld.so.preload", "/usr/lib/site.so\n")


def _share(login, nodes, driver):
    login.run(f"mkdir -p /shared/scratch; cp -a /home/student /shared/home; install -d -o student {SCRATCH}")

    def set_up(host):
        host.run("mount --bind /shared/home /home/student")
        host.write("/etc/profile.d/site.sh", "export SCRATCH=/shared/scratch/$(id -un)\necho Welcome to the lab\n")
        if host != login:
            host.run(f"{_DRIVER.format(module=driver)}; systemctl mask --now ssh.service ssh.socket")

    with ThreadPoolExecutor() as pool:
        list(pool.map(set_up, [login, *nodes]))


def _start_accounting(controller):
    controller.run(_ACCOUNTING)
    wait_until(lambda: not controller.run("sacctmgr show cluster", check=False).returncode, "slurmdbd")
    controller.run(_ACCOUNTS)


def _add_old_modules(login):
    commands.run("docker", "cp", "-L", SERVED / "module-python/python.tar", f"{login.name}:/shared/python.tar")
    login.run("tar -C /shared -xf /shared/python.tar; rm /shared/python.tar")
    texts = {
        OLD_MODULES[0]: 'prepend_path("PATH", "/shared/python/bin")',
        OLD_MODULES[1]: 'setenv("CUDA_VERSION", "11.6.0")',
        OLD_MODULES[2]: 'prereq("cuda/11.6.0")\nsetenv("CUDNN_VERSION", "8.4.1.50")',
        "python/3.11.2": 'prepend_path("PYTHONPATH", "/shared/bundle")',
    }
    login.write("/shared/bundle/cowsay.py", "raise SystemExit('this is the copy that the module brings')\n")
    for name, text in texts.items():
        login.write(f"/shared/modules/{name}.lua", f"{text}\n")


@contextmanager
def like_ares(lab):
    """Slurm 22.05 with accounts, Lmod, and two nodes of two V100s. The login node notes each program that it runs."""
    specs = [HostSpec(name, gpus=[V100, V100], shares="ares") for name in ("c1", "c2")]
    with lab.hosts("controller", HostSpec("login", shares="ares"), *specs) as (controller, login, *nodes):
        _share(login, nodes, "nvidia-kernel-dkms")
        _add_old_modules(login)
        cluster = start_slurm(
            controller,
            nodes,
            clients=[login],
            gres={node.name: "gpu:v100:2" for node in nodes},
            memory_mib=96000,
            packages={
                "controller": ["slurmdbd", "mariadb-server"],
                **{name: ["lmod"] for name in ("login", "c1", "c2")},
            },
            settings={
                "SelectTypeParameters": "CR_Core_Memory",
                "DefMemPerCPU": 1000,
                "KillWait": 10,
                "AccountingStorageType": "accounting_storage/slurmdbd",
                "AccountingStorageHost": controller.address,
                "AccountingStorageEnforce": "associations,limits,qos",
                "AccountingStorageTRES": "gres/gpu",
            },
            extra="PartitionName=plgrid-gpu-v100 Nodes=c1,c2 MaxTime=2-00:00:00 DenyAccounts=plgdemo-cpu",
            before_controller=_start_accounting,
        )
        for host in (login, *nodes):
            host.write("/etc/lmod/modulespath", "/shared/modules\n")
        login.write(PROGRAM_LOG, "", 0o666)
        _preload(login, f'-DPROGRAM_LOG="{PROGRAM_LOG}"')
        yield Site(cluster, login, {"slurm_job_site": "ares", "gpufleet_wheelhouse": lab.wheelhouse_url("extra")})


@contextmanager
def like_helios(lab):
    """Slurm 24.11 without accounts, and one GH200 node that says it is arm64 and alone has Environment Modules."""
    specs = HostSpec("door", "debian13", shares="helios"), HostSpec("gh1", "debian13", [GH200], shares="helios")
    with lab.hosts(*specs) as (login, node):
        _share(login, [node], "nvidia-open-kernel-dkms")
        cluster = start_slurm(
            login,
            [node],
            gres={node.name: "gpu:gh200:1"},
            memory_mib=96000,
            packages={node.name: ["environment-modules"]},
            extra="PartitionName=plgrid-gpu-gh200 Nodes=gh1 MaxTime=2-00:00:00",
        )
        node.write("/usr/share/modules/modulefiles/ML-bundle/24.06a", "#%Module\nsetenv ML_BUNDLE 24.06a\n")
        _preload(node, '-DMACHINE="aarch64"')
        node.run("systemctl restart slurmd")
        wait_until(lambda: "Arch=aarch64" in cluster.scontrol("show", "node", node.name), "the node to say arm64")
        yield Site(cluster, login, {"slurm_job_site": "helios", "slurm_job_cpus": 2})
