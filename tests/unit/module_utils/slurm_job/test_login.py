import getpass
import json
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm_job.job import Allocation, Job, Software, file_name
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm_job.login import queue, storage
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm_job.login.record import Records


@pytest.mark.parametrize(("run", "number", "found"), [("ab12", "", "8"), ("ab12", "8", "8"), ("ab12", "6", None)])
def test_a_job_is_ours_by_its_folder_and_its_number_or_script(run, number, found):
    ours = "/scratch/a|b\n/jobs/train/ab12"
    rows = [("6", "job.sh", "/home"), ("7", "(null)", f"{ours}/output"), ("8", f"{ours}/job.sh", f"{ours}/output")]
    lines = ["|toke|".join([job, "PENDING", "N/A", "", "1:00", "None", *places]) for job, *places in rows]
    queued = queue.parse_queue("".join(f"token{line}\n" for line in lines), "token", run, number)
    assert queued == (found and (found, "PENDING", "", "", "", "1:00"))


def test_a_status_that_comes_late_is_read_and_one_that_is_purged_is_kept(tmp_path):
    record = {"folder": str(tmp_path), "end": {"id": "7", "state": "FAILED", "status": {"phase": "command"}}}
    assert queue.look(record) == record["end"]
    (tmp_path / "status.json").write_text('{"format": 1, "phase": "ended", "exit_code": 3}')
    assert queue.look(record)["status"]["exit_code"] == 3


def test_names_that_differ_get_files_that_differ():
    names = ["a b", "a-b", "a/b", "a\nb", "..", ".", "é", "è", "x" * 300, "x" * 301]
    files = {file_name(name) for name in names}
    assert len(files) == len(names)
    assert all(Path(file).name == file and len(file) < 60 and file[0] not in ".-" for file in files)


def test_a_stored_job_keeps_its_fingerprint():
    job = Job("train", Allocation(account="grant", minutes=90), Software(pip_packages=["torch"]), ["python", "a.py"])
    assert Job.of(json.loads(json.dumps(job.values()))).fingerprint == job.fingerprint == "9f7857f4a80ecf7f"
    assert job._replace(smoke_test=False).fingerprint != job.fingerprint


@pytest.mark.parametrize(
    ("text", "message"), [("{", "is damaged, so a job of this name may still run"), ('{"format": 2}', "format")]
)
def test_a_record_that_cannot_be_read_is_not_taken_for_none(tmp_path, text, message):
    records = Records(str(tmp_path), "lab")
    records.folder.mkdir(parents=True)
    (records.folder / "train.json").write_text(text)
    with pytest.raises(FleetError, match=message):
        records.read("train")


def test_only_a_leading_variable_and_the_user_are_expanded(monkeypatch):
    monkeypatch.setenv("WORK", "/work")
    assert storage.expanded("it", "${WORK}/$USER/$WORK $(x)") == Path(f"/work/{getpass.getuser()}/$WORK $(x)")


def test_no_scratch_is_an_error_and_not_the_home(monkeypatch):
    for name in ("SCRATCH", "PSCRATCH", "SCRATCHDIR", "SCRATCH_DIR"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(FleetError, match=r"has no \$SCRATCH. Set slurm_job_scratch"):
        storage.scratch("")
