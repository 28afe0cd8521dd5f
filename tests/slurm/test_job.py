"""A command in an allocation, from its description to its exit code."""

import json
import re
import shlex

from tests.lab import write_inventory
from tests.lab.layout import SERVED, SERVER_URL
from tests.lab.observations import eventually, messages, statuses
from tests.slurm.sites import OLD_MODULES, SCRATCH, said
from tests.standins import torch_wheels

UNTIL_TOLD = "echo started; until [ -e go ]; do sleep 0.2; done; echo finished"


def tell(site, name):
    site.shell(f"touch gpufleet-jobs/{name}/go")


def test_a_job_runs_once_in_an_environment_that_is_reused_until_a_purge(site):
    job = {"pip_packages": ["cowsay"], "command": 'python -m cowsay -t "$CUDA_VISIBLE_DEVICES"; echo $PIP_CACHE_DIR'}
    before = site.jobs()
    trial = site.run("cow", "--check", **job)
    assert (trial.rc, site.jobs()) == (0, before)
    assert "--account=plgdemo-gpu --partition=plgrid-gpu-v100" in trial.report["actions"][0]
    assert site.shell(f"test -e {SCRATCH}/gpufleet/jobs/cow", check=False).returncode

    first = site.run("cow", **job)
    built = first.report["job"]["environment"]
    assert (first.rc, first.report["job"]["exit_code"], built["reused"]) == (0, 0, False)
    assert statuses(first, "c1")["cuda"] == "pass"
    assert len(first.report["nodes"]["c1"]["gpus"]) == 1
    log = site.shell("cat gpufleet-jobs/cow/job.log").stdout
    assert log.index("[cuda]") < log.index("| 0 |") < log.index(f"{SCRATCH}/gpufleet/cache/x86_64/pip")
    assert site.shell("readlink scratch").stdout == f"{SCRATCH}\n"
    assert int(site.shell("du -sk .").stdout.split()[0]) < 500

    again = site.run("cow", **job)
    assert (again.rc, again.changed, again.report["job"]["id"]) == (0, {}, first.report["job"]["id"])
    second = site.run("cow", action="rerun", **job).report["job"]
    assert second["id"] != first.report["job"]["id"]
    assert second["environment"] == {**built, "reused": True}

    # A purge takes single files, from the cache too.
    site.shell(f"find {SCRATCH} -path '*cowsay*' -name characters.py -delete")
    rebuilt = site.run("cow", action="rerun", **job)
    assert (rebuilt.rc, rebuilt.report["job"]["environment"]["reused"]) == (0, False)

    # A job that ends unwatched, and whose files are all purged, is still not paid for again.
    unwatched = site.run("cow", action="rerun", wait=False, **job).report["job"]["id"]
    assert site.cluster.final_state(int(unwatched)) == "COMPLETED"
    site.login.run(f"find {SCRATCH}/gpufleet -type f -delete")
    for _ in range(2):
        late = site.run("cow", **job)
        assert (late.rc, late.report["job"]["id"]) == (0, unwatched)
    assert "has been purged" in said(late, "warn")
    assert site.run("cow", action="rerun", **job).rc == 0


def test_a_dropped_connection_neither_ends_the_job_nor_queues_another(site):
    before = set(site.jobs())
    with site.start("long", command=UNTIL_TOLD) as dropped:
        eventually(lambda: "running the command" in dropped.output or dropped.has_ended)
    [job] = set(site.jobs()) - before

    other = site.run("long", command="echo something else")
    assert other.rc
    assert "with another description" in said(other)
    logs = site.run("long", action="logs")
    assert "| started" in logs.output
    assert (logs.report["job"]["state"], logs.report["job"]["exit_code"]) == ("RUNNING", None)
    inside = site.typed(logs.report["job"]["commands"]["shell_in_job"], "echo job=$SLURM_JOB_ID $VIRTUAL_ENV; exit\n")
    assert f"job={job} {logs.report['job']['environment']['folder']}" in inside

    with site.start("long", command=UNTIL_TOLD) as attached:
        eventually(lambda: "running the command" in attached.output or attached.has_ended)
        tell(site, "long")
        run = attached.wait()
    assert (run.rc, run.changed, run.report["job"]["id"]) == (0, {}, job)
    assert set(site.jobs()) - before == {job}


def test_a_pending_job_says_why_and_cancel_ends_ours_alone(site):
    options = ("--account=plgdemo-gpu", "--partition=plgrid-gpu-v100", "--gres=gpu:2", "--time=10", "--job-name=mine")
    namesakes = [site.cluster.submit(node, "sleep 600", *options) for node in site.cluster.nodes]
    queued = site.run("mine", command=UNTIL_TOLD, wait=False)
    assert (queued.rc, queued.report["job"]["state"]) == (0, "PENDING")
    job = queued.report["job"]["id"]

    eventually(lambda: "N/A" not in site.shell(f"squeue --noheader --jobs={job} --format=%S").stdout)
    late = site.run("mine", action="wait", wait_limit="1s")
    assert late.rc
    assert late.report["job"]["reason"] == "Resources"
    assert f"expects it to start at {late.report['job']['estimated_start']}" in late.output

    site.cluster.controller.run(f"scancel {namesakes[0]}")
    eventually(lambda: "started" in site.shell("cat gpufleet-jobs/mine/job.log", check=False).stdout)
    neighbour = site.shell("cd gpufleet-jobs/mine; sbatch --parsable --job-name=mine --hold --wrap=true").stdout.strip()
    site.login.write("/usr/local/bin/scancel", "#!/bin/sh\necho Socket timed out >&2; exit 1\n", 0o755)
    try:
        assert "Socket timed out" in said(site.run("mine", action="cancel"))
    finally:
        site.login.run("rm /usr/local/bin/scancel")
    assert site.run("mine", command=UNTIL_TOLD, wait=False).report["job"]["id"] == job
    assert site.run("mine", action="cancel").rc == 0
    assert [site.jobs()[each] for each in (job, str(namesakes[1]), neighbour)] == ["CANCELLED", "RUNNING", "PENDING"]
    assert site.run("mine", action="cancel").changed == {}
    assert "cancelled by you" in said(site.run("mine", action="status"))


def test_a_failing_command_returns_its_own_code(site):
    run = site.run("fails", command="python -c 'raise SystemExit(3)' | cat; echo not reached")
    assert (run.rc, run.report["status"], run.report["job"]["exit_code"]) == (2, "fail", 3)
    assert "ExitCode=3:0" in site.cluster.scontrol("show", "job", run.report["job"]["id"])
    assert "not reached" not in site.log(run)


def test_on_several_nodes_the_first_failure_is_the_result(site):
    run = site.run("rank", nodes=2, smoke_test=False, command="[ $SLURM_PROCID = 0 ] || exit 3; sleep 600")
    assert run.report["job"]["exit_code"] == 3


def test_the_users_own_signal_reaches_the_command(site):
    program = "import signal, time; signal.signal(10, lambda *_: exit(0)); print('started'); time.sleep(600)"
    job = {"command": ["python", "-c", program], "options": ["--signal=B:USR1@60"], "directory": "$SCRATCH"}
    number = site.run("saves", wait=False, **job).report["job"]["id"]
    eventually(lambda: "started" in site.shell("cat gpufleet-jobs/saves/job.log", check=False).stdout)
    site.shell(f"scancel --batch --signal=USR1 {number}")
    assert site.cluster.final_state(int(number)) == "COMPLETED"
    run = site.run("saves", **job)
    assert run.report["job"]["exit_code"] == 0
    assert "Changes in slurm_job_directory are not noticed" in said(run, "warn")


def test_a_gpu_that_computes_wrongly_stops_the_job_before_its_command(site):
    job = {"nodes": 2, "command": 'echo "ran on $SLURMD_NODENAME with $MASTER_ADDR"'}
    first, second = site.cluster.nodes
    second.write("/etc/standin-gpu-fault", "wrong")
    try:
        run = site.run("pair", **job)
    finally:
        second.run("rm /etc/standin-gpu-fault")
    assert run.rc
    assert (statuses(run, "c1")["cuda"], statuses(run, "c2")["cuda"]) == ("pass", "fail")
    assert "wrong result" in messages(run, "c2")
    assert "--exclude=c2" in said(run)
    assert "ran on" not in site.log(run)

    mended = site.run("pair", **job)
    assert mended.rc == 0
    assert all(f"ran on {node.name} with {first.address}" in site.log(mended) for node in site.cluster.nodes)


def test_spaces_quotes_and_newlines_stay_text(site, tmp_path):
    odd = "a b'c\"d $(touch hit) `touch hit` %j\n#SBATCH --hold é"
    scratch = f"{SCRATCH}/{odd}"
    site.shell(f"mkdir {shlex.quote(scratch)}")
    (tmp_path / "my show.py").write_text("import json, os, sys\nprint(json.dumps([*sys.argv[1:], os.environ['ODD']]))")
    run = site.run(
        odd,
        scratch=scratch,
        files=[str(tmp_path / "my show.py")],
        command=["python", "my show.py", odd, "", "*"],
        env={"ODD": odd},
        pip_packages=["cowsay"],
    )
    assert run.rc == 0
    assert run.report["job"]["output"].startswith(scratch)
    assert json.loads(site.log(run).splitlines()[-1]) == [odd, "", "*", odd]
    assert site.login.run("find /shared /tmp -name hit").stdout == ""


def test_old_modules_with_a_cu116_index_and_a_shell_in_the_same_environment(lab, site):
    for version in ("1.13.1+cu116", "2.7.1+cu118", "2.8.0+cu126", "2.8.0+cpu"):
        torch_wheels.write(SERVED / "whl" / version.partition("+")[2] / "torch", version)
    job = {
        "modules": OLD_MODULES,
        "pip_packages": ["torch"],
        "torch_mirror": f"{SERVER_URL}/whl",
        "gpufleet_wheelhouse": "",
        "gpufleet_pip_index_url": lab.index_url,
        "command": "echo cudnn $CUDNN_VERSION; pip --version",
    }
    run = site.run("old", torch_build="cu116", **job)
    environment = run.report["job"]["environment"]
    assert run.rc == 0
    assert (environment["torch"], environment["python"][:4]) == ("1.13.1+cu116", "3.9.")
    assert "computed a checked product" in said(run, "pass")
    assert re.search(f"cudnn 8.4.1.50\npip .* from {environment['folder']}", site.log(run))

    line = site.run("old", action="shell", torch_build="cu116", **job).report["job"]["commands"]["shell"]
    assert f"{environment['folder']}/bin/python 8.4.1.50" in site.typed(
        line, "echo `which python` $CUDNN_VERSION;exit\n"
    )

    assert site.run("old", **job).report["job"]["environment"]["torch"] == "2.7.1+cu118"
    assert "The job's Python is 3.9" in said(site.run("old", ray=True, **job))
    useless = site.run("old", torch_build="cpu", **job)
    assert "PyTorch 2.8.0+cpu does not compute" in said(useless)


def test_an_inventory_names_the_login_node_and_a_bare_job_downloads_nothing(site, tmp_path):
    groups = {"login": [site.login], "others": [site.cluster.controller]}
    inventory = write_inventory(tmp_path / "hosts.ini", groups, all_vars={"ansible_user": "student"})
    words = "slurm_job_gpus=0 slurm_job_time=5m slurm_job_command='echo gpus=[$CUDA_VISIBLE_DEVICES]'"
    with site.playbook("-e", words, inventory=inventory) as started:
        run = started.wait()
    assert (run.rc, list(run.recap)) == (0, ["login"])
    assert "gpus=[]" in site.log(run)
    with site.playbook("-e", "slurm_job_action=status", inventory=f"student@{site.login.address},") as started:
        assert started.wait().report["job"]["id"] == run.report["job"]["id"]
