import shutil
import socket
import stat
import tarfile
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.spark import logs, session
from ansible_collections.gpufleet.cluster.plugins.module_utils.spark.places import Places


def test_each_worker_that_a_host_has_held_is_in_its_archive(tmp_path):
    temp_dir, log_dir = tmp_path / "ray-9000-abc", tmp_path / "logs [1]"
    live = temp_dir / "session_latest/logs"

    def run_worker(text, collect_log_to_path, ray_temp_dir):
        """As ray.util.spark.start_ray_node, which cannot copy to a folder that exists."""
        live.mkdir(parents=True)
        (live / "raylet.out").write_text(text)
        if text != "killed":
            shutil.copytree(live, Path(collect_log_to_path, "ray-9000-abc-logs", socket.gethostname()))
            shutil.rmtree(ray_temp_dir)

    start = session.with_own_log_folders(run_worker, 1)
    for text in ("first", "second", "third", "killed"):
        start(text=text, collect_log_to_path=str(log_dir), ray_temp_dir=str(temp_dir))
    logs.pack(Places("user", str(tmp_path)), str(log_dir), str(temp_dir), tmp_path / "logs.tar.gz")
    with tarfile.open(tmp_path / "logs.tar.gz") as archive:
        found = {part.name.split("/")[0]: archive.extractfile(part).read() for part in archive if part.isfile()}
    assert found == {"ray": b"first", "worker-2": b"second", "worker-3": b"third", "uncopied": b"killed"}


@pytest.mark.parametrize(("mode", "modes"), [(0o1777, [0o1777]), (0o770, [0o1777]), (0o755, [])])
def test_a_log_folder_of_several_users_stays_open_to_each(tmp_path, mode, modes):
    tmp_path.chmod(mode)
    session.open_for_all_hosts(str(tmp_path), "/tmp/ray-9000-abc")
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in tmp_path.iterdir()] == modes
