import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.slurm_job import description, sites, verdict

ROOT = Path(__file__).parents[3]
DEFAULTS = yaml.safe_load((ROOT / "roles/slurm_job/defaults/main.yml").read_text())


def parse(**given):
    return description.parse(
        {**DEFAULTS, "slurm_job_command": "true", **{f"slurm_job_{k}": v for k, v in given.items()}}
    )


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/slurm/*.yml")), ids=lambda path: path.name)
def test_the_examples_are_sound(path):
    values = yaml.safe_load(path.read_text())
    assert values.keys() <= DEFAULTS.keys()
    assert description.parse({**DEFAULTS, **values}).job.allocation.partition.startswith("plgrid-gpu-")


@pytest.mark.parametrize("name", sorted(path.stem for path in sites.FOLDER.iterdir()))
def test_the_manual_gives_each_presets_values(name):
    preset = sites.load(name)
    row = f"| `{name}` | `{preset['partition']}` | {preset['cpus_per_gpu']} CPUs, {preset['memory_per_gpu']} |"
    assert row in (ROOT / "docs/slurm_job.md").read_text()


def test_a_site_shares_out_by_the_gpu_and_yields_to_the_job():
    wanted = parse(site="Athena", gpus=2).job.allocation
    assert (wanted.partition, wanted.cpus, wanted.memory_mib) == ("plgrid-gpu-a100", 32, 256000)
    wanted = parse(site="athena", gpus=2, cpus=3, memory="32GB", partition="other").job.allocation
    assert (wanted.partition, wanted.cpus, wanted.memory_mib) == ("other", 3, 32768)


def test_a_new_site_is_one_file(tmp_path):
    path = tmp_path / "site.yml"
    path.write_text("partition: gpu\nmodules: [python/3.12]\nenv: {A: site, B: site}\n")
    job = parse(site=str(path), env={"B": "job"}).job
    assert (job.allocation.partition, job.software.modules) == ("gpu", ["python/3.12"])
    assert job.env == {"A": "site", "B": "job"}
    path.write_text("partiton: gpu\n")
    with pytest.raises(FleetError, match=r"partiton.*partition"):
        parse(site=str(path))


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("24:00:00", 1440), ("1:30:00", 90), ("'0:10:01'", 11), ("00:30:00", 30), ("2-00:00:00", 2880), ("1-12", 2160)],
)
def test_time_as_yaml_reads_it(text, minutes):
    assert parse(time=yaml.safe_load(text)).job.allocation.minutes == minutes


@pytest.mark.parametrize(
    "text", ["torch>=2,<3 ray[default,tune], numpy", '["torch>=2,<3", "ray[default,tune]", "numpy"]']
)
def test_packages_as_one_text(text):
    assert parse(pip_packages=text).job.software.pip_packages == ["torch>=2,<3", "ray[default,tune]", "numpy"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"time": 90}, "slurm_job_time is 90. Write it with a unit"),
        ({"time": "1:30"}, "slurm_job_time is '1:30'"),
        ({"memory": 32}, "slurm_job_memory is 32. Write it with a unit"),
        ({"site": "aress"}, "Use one of: ares, athena, helios"),
        ({"command": ""}, "slurm_job_command is not set"),
        ({"account": "a --hold"}, "Give one name"),
        ({"modules": ["cuda;id"]}, "Give names such as"),
        ({"options": "--gres=gpu:2"}, "gpufleet sets --gres=gpu:2 itself"),
        ({"options": ["-t10"]}, "gpufleet sets -t10 itself"),
        ({"options": ["--arr=1-2"]}, "gpufleet sets --arr=1-2 itself"),
        ({"options": ["--signal=B:USR1@60"], "ray": True}, "not beside Ray"),
        ({"ray": True, "ray_version": "2.35.0"}, "A token needs Ray 2.52"),
        ({"ray": True, "python_version": "3.9"}, "A token needs Ray 2.52"),
        ({"options": ["script.sh"]}, "Give sbatch's options"),
        ({"pip_packages": ["--index-url=x"]}, "has an option"),
        ({"python_version": 3.1}, "in quotes"),
        ({"ray": True, "time": "2m"}, "Give 5m or more"),
        ({"env": {"A B": "x"}}, "no variable's name"),
    ],
)
def test_bad_values_are_refused(given, words):
    with pytest.raises(FleetError, match=re.escape(words)):
        parse(**given)


def test_a_number_that_may_be_minutes_is_not_read_silently(capsys):
    assert parse(time=7200).job.allocation.minutes == 120
    assert "read as 2:00:00. If you meant minutes, write 7200m" in capsys.readouterr().err


def seen(state, status, **others):
    plain = {"id": "7", "reason": "", "start": "", "nodes": "n1", "time_left": "1:00", "has_command": True}
    flags = {"cancelled": False, "is_purged": False, "was_seen_ended": False}
    return {
        **plain,
        **flags,
        "state": state,
        "status": status,
        "has_ended": state not in ("PENDING", "RUNNING"),
        **others,
    }


@pytest.mark.parametrize(
    ("job", "status", "words"),
    [
        (seen("COMPLETED", {"exit_code": 0}), "pass", "exited with 0"),
        (seen("GONE", {"exit_code": 0}), "pass", "exited with 0"),
        (seen("COMPLETED", {}), "fail", "left no result"),
        (seen("COMPLETED", {"phase": "command"}), "pass", "by Slurm's word"),
        (seen("FAILED", {}, reason="BadConstraints"), "fail", "(BadConstraints)"),
        (seen("GONE", {"phase": "command"}), "fail", "no longer knows"),
        (seen("OUT_OF_MEMORY", {"exit_code": 0}), "fail", "Raise slurm_job_memory"),
        (seen("TIMEOUT", {"exit_code": 143}), "fail", "Raise slurm_job_time"),
        (seen("NODE_FAIL", {"phase": "command"}), "fail", "lost a node"),
        (seen("FAILED", {"exit_code": 137}), "fail", "too little memory"),
        (seen("PENDING", {}, reason="Priority", start="2027-01-01T10:00:00"), "skip", "ahead of it). Slurm expects"),
        (seen("PENDING", {}, reason="QOSMaxWallDurationPerJobLimit"), "fail", "can never start"),
        (seen("PENDING", {}, reason="QOSMaxJobsPerUserLimit"), "skip", "reached a limit"),
        (seen("RUNNING", {"phase": "command", "cluster": {}}), "skip", "running the command"),
        (seen("RUNNING", {"phase": "ready", "cluster": {}}, has_command=False), "pass", "serving Ray"),
    ],
)
def test_only_a_result_passes(job, status, words):
    judged, message = verdict.judge(job)
    assert (judged, words in message) == (status, True)


@pytest.mark.parametrize(
    ("job", "queues_again"),
    [
        (seen("FAILED", {"command_started": True}, was_seen_ended=True), False),
        (seen("FAILED", {"phase": "environment"}, was_seen_ended=True), False),
        (seen("COMPLETED", {}, was_seen_ended=True), False),
        (seen("GONE", {}, is_purged=True, was_seen_ended=True), False),
        (seen("FAILED", {"phase": "ended"}), False),
        (seen("FAILED", {"phase": "ended"}, was_seen_ended=True), True),
        (seen("CANCELLED", {"command_started": True}, cancelled=True), True),
        (seen("COMPLETED", {"cluster": {}}, has_command=False), True),
    ],
)
def test_a_command_that_may_have_run_is_not_paid_for_twice(job, queues_again):
    assert verdict.is_spent(job) == queues_again
