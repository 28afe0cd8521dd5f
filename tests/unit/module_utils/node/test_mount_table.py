from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.node import mount_table

TABLE = r"""/dev/sda1 / ext4 rw 0 0
systemd-1 /pool autofs rw 0 0
filer:/pool /pool nfs4 rw 0 0
/dev/sdb1 /pool/fast xfs rw 0 0
filer:/runs /team\040data/runs nfs rw 0 0
"""


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    (tmp_path / "mounts").write_text(TABLE)
    monkeypatch.setattr(mount_table, "_TABLE", tmp_path / "mounts")


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/pool", "nfs4"),
        ("/pool/fast/a", "xfs"),
        ("/pool/faster", "nfs4"),
        ("/team data/runs", "nfs"),
        ("/a", "ext4"),
    ],
)
def test_the_deepest_and_latest_mount_holds_a_path(path, kind):
    assert mount_table.file_system_of(Path(path)) == kind


@pytest.mark.parametrize(
    ("folder", "found"), [("/pool", ["/pool/fast"]), ("/pool/fast", []), ("/team data", ["/team data/runs"])]
)
def test_mounts_inside_a_folder_are_found(folder, found):
    assert mount_table.mounted_below(Path(folder)) == list(map(Path, found))
