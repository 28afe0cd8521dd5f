"""The Slurm scheduler on a compute node of real Slurm. Each test leaves the node idle."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from tests.lab import CHECKOUT, Host, HostSpec
from tests.lab.slurm import SlurmCluster, start_slurm, wait_until

VERSIONS = {"22.05": "debian12", "24.11": "debian13"}
OUR_REASON = "gpufleet: driver 580"
PROGRAM = """\
import json, sys
sys.path.insert(0, "/opt")
from module_utils.errors import FleetError
from module_utils.schedulers import slurm
node = slurm.Slurm()
try:
    {statement}
    print(json.dumps({{**node.look()._asdict(), "runs_here": slurm.runs_here()}}))
except FleetError as error:
    print(json.dumps({{"error": str(error)}}))
"""


@dataclass
class Node:
    host: Host
    slurm: SlurmCluster

    def do(self, statement="pass", *, user="root", shell=""):
        """Runs it on the node, in a new process. Gives the view afterwards, or the error."""
        program = PROGRAM.format(statement=statement)
        return json.loads(self.host.run(f"{shell} python3 -", user=user, input=program).stdout)

    def close(self):
        return self.do("node.close('driver 580')")

    def reopen(self):
        return self.do("node.reopen()")

    def administer(self, *words):
        self.slurm.scontrol("update", f"NodeName={self.host.name}", *words)

    def reboot(self):
        """Returns when the controller knows."""
        before = self._start_time()
        self.host.reboot()
        wait_until(lambda: self._start_time() != before, "slurmd to register")

    def _start_time(self):
        return self.slurm.scontrol("show", "node", self.host.name).partition("SlurmdStartTime=")[2].split()[0]

    @property
    def status(self):
        return self.slurm.node(self.host)


@pytest.fixture(scope="module")
def clusters(lab):
    def start(pair):
        for host in pair:
            subprocess.run(["docker", "cp", CHECKOUT / "plugins/module_utils", f"{host.name}:/opt"], check=True)
        return start_slurm(pair[0], pair[1:], extra="PartitionName=secret Nodes=ALL Hidden=YES")

    specs = [HostSpec(f"{role}{version[:2]}", image) for version, image in VERSIONS.items() for role in ("ctl", "node")]
    with lab.hosts(*specs) as hosts, ThreadPoolExecutor() as pool:
        yield dict(zip(VERSIONS, pool.map(start, (hosts[:2], hosts[2:])), strict=True))


def idle_node(slurm):
    node = Node(slurm.nodes[0], slurm)
    yield node
    slurm.controller.run(f"scancel --user=student; scontrol update NodeName={node.host.name} State=RESUME", check=False)
    slurm.wait_for_node(node.host, "IDLE")


@pytest.fixture(params=["22.05", pytest.param("24.11", marks=pytest.mark.thorough)])
def node(request, clusters):
    yield from idle_node(clusters[request.param])


@pytest.fixture
def new_node(clusters):
    yield from idle_node(clusters["24.11"])


def test_a_job_ends_normally_and_the_next_waits_for_the_reopening(node):
    script = "until [ -e /tmp/finish ]; do sleep 0.2; done"
    job = node.slurm.submit(node.host, script, "--gres=gpu:1", "--time=10", "--job-name=train", "--partition=secret")
    view = node.do("node.check_rights(); node.close('x'); node.close('driver 580'); node.vacate(kill=False)")
    assert (view["closed_by"], view["reason"], view["down"]) == ("gpufleet", OUR_REASON, False)
    assert view["work"] == [f"Slurm job {job} (train, student)"]
    assert 480 < view["free_in"] <= 600

    waiting = node.slurm.submit(node.host, "true", wait=False)
    node.host.run("touch /tmp/finish")
    assert node.slurm.final_state(job) == "COMPLETED"
    node.slurm.wait_for_node(node.host, "IDLE", "DRAIN")
    view = node.do()
    assert (view["work"], view["free_in"], node.slurm.job_state(waiting)) == ([], 0, "PENDING")

    view = node.do("node.reopen(); node.reopen()")
    assert (view["closed_by"], view["reason"], view["down"]) == ("", "", False)
    assert node.slurm.final_state(waiting) == "COMPLETED"


def test_kill_ends_suspended_and_array_jobs_on_a_closed_node_only(node):
    array = node.slurm.submit(node.host, "sleep 600", "--array=1-2", "--time=10")
    suspended = node.slurm.submit(node.host, "sleep 600", "--time=10")
    wait_until(lambda: len(node.do()["work"]) == 3, "both tasks of the array")
    node.slurm.scontrol("suspend", str(suspended))
    assert "Close it first" in node.do("node.vacate(kill=True)")["error"]

    view = node.do("node.close('x')", shell="SQUEUE_USERS=root")
    assert (len(view["work"]), view["free_in"]) == (3, None)
    node.do("node.vacate(kill=True)", shell="SCANCEL_USER=root")
    assert [node.slurm.final_state(job) for job in (array, suspended)] == ["CANCELLED"] * 2
    wait_until(lambda: node.do()["work"] == [], "the jobs to leave")


def test_a_completing_job_is_work(new_node):
    job = new_node.slurm.submit(new_node.host, "sleep 600")
    new_node.host.run("systemctl kill --kill-whom=main --signal=STOP slurmd")
    try:
        new_node.slurm.controller.run(f"scancel {job}")
        view = new_node.do()
        assert new_node.slurm.job_state(job) == "COMPLETING"
    finally:
        new_node.host.run("systemctl kill --kill-whom=main --signal=CONT slurmd")
    assert view["work"] == [f"Slurm job {job} (wrap, student)"]


@pytest.mark.parametrize("we_were_first", [False, True])
def test_an_administrators_word_stands(node, we_were_first):
    for state in ("DRAIN", "FAIL", "DOWN"):
        if we_were_first:
            node.close()
        node.administer(f"State={state}", "Reason=bad fan")
        theirs = node.status
        view = node.do("node.close('x'); node.reopen()")
        assert (view["closed_by"], view["reason"], view["down"]) == ("administrator", "bad fan", state == "DOWN")
        assert (node.status.state - {"NOT_RESPONDING"}, node.status.reason) == (
            theirs.state - {"NOT_RESPONDING"},
            "bad fan",
        )
        node.administer("State=RESUME")
        node.slurm.wait_for_node(node.host, "IDLE")


@pytest.mark.parametrize("policy", [0, 1, 2])
def test_it_comes_back_from_our_reboot(node, policy):
    node.slurm.configure(ReturnToService=policy)
    node.slurm.wait_for_node(node.host, "IDLE")
    node.close()
    node.reboot()
    is_down = policy < 2 and node.host.name == "node22"
    assert node.status == ({"DOWN" if is_down else "IDLE", "DRAIN"}, OUR_REASON)
    assert node.reopen()["down"] is False
    assert node.status == ({"IDLE"}, "")


def test_a_down_that_an_administrator_set_meanwhile_outlasts_our_reboot(node):
    node.slurm.configure(ReturnToService=0)
    node.close()
    node.administer("State=DOWN", "Reason=bad fan")
    node.reboot()
    assert node.reopen()["closed_by"] == "administrator"
    assert node.status == ({"DOWN", "DRAIN"}, "bad fan")


def test_it_comes_back_from_a_long_silence(node):
    node.slurm.configure(ReturnToService=0, SlurmdTimeout=3)
    try:
        node.slurm.wait_for_node(node.host, "IDLE")
        node.close()
        node.host.run("systemctl stop slurmd")
        wait_until(lambda: "DOWN" in node.status.state, "the controller to give up")
    finally:
        node.slurm.configure(SlurmdTimeout=300)
    view = node.do()
    assert (view["closed_by"], view["down"], view["runs_here"]) == ("gpufleet", True, True)
    assert "slurmd does not run" in node.do("slurm.PATIENCE_S = 0; node.reopen()")["error"]
    node.host.run("systemctl start slurmd")
    assert node.reopen()["closed_by"] == ""
    assert node.status == ({"IDLE"}, "")


def test_a_node_that_was_down_before_is_left_down(node):
    node.slurm.configure(ReturnToService=0)
    node.administer("State=DOWN", "Reason=Not responding")
    assert node.do("node.close('x'); node.close('y')")["closed_by"] == "gpufleet"
    assert "DRAIN" in node.status.state
    node.reopen()
    assert (node.status.state - {"NOT_RESPONDING"}, node.status.reason) == ({"DOWN"}, "Not responding")


def test_a_node_that_does_not_answer_is_closed_again(new_node):
    new_node.close()
    new_node.host.run("systemctl kill --kill-whom=main --signal=STOP slurmd")
    try:
        assert "closed again" in new_node.do("slurm.PATIENCE_S = 0; node.reopen()")["error"]
        assert new_node.do()["closed_by"] == "gpufleet"
    finally:
        new_node.host.run("systemctl kill --kill-whom=main --signal=CONT slurmd")


def test_it_finds_its_name_and_its_commands(new_node):
    host = new_node.host
    host.run("mkdir -p /opt/slurm/bin; mv /usr/bin/{scontrol,squeue} /opt/slurm/bin")
    new_node.administer("NodeHostName=other")
    try:
        assert "no node with the host name node24" in new_node.do()["error"]
        assert new_node.do(shell="unshare --uts sh -c 'hostname other.example; exec \"$@\"' -")["closed_by"] == ""
    finally:
        new_node.administer(f"NodeHostName={host.name}")
        host.run("mv /opt/slurm/bin/* /usr/bin")


def test_faults_are_errors(new_node):
    assert "needs root" in new_node.do("node.check_rights()", user="student")["error"]
    assert "Node nope not found" in new_node.do("slurm.Slurm('nope').close('x')")["error"]
    new_node.host.run("(cat /etc/slurm/slurm.conf; echo SlurmctldPort=9; echo MessageTimeout=1) > /tmp/wrong.conf")
    assert "Unable to contact" in new_node.do("node.check_rights()", shell="SLURM_CONF=/tmp/wrong.conf")["error"]


def test_a_login_host_is_no_compute_node(clusters):
    program = "from module_utils.schedulers.slurm import runs_here; print(runs_here())"
    assert clusters["24.11"].controller.run(f"cd /opt; python3 -c '{program}'").stdout == "False\n"
