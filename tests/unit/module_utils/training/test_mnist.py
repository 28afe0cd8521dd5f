import gzip
import struct

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.training import mnist

PIXELS = bytes(range(196)) * 8
IMAGES = struct.pack(">4I", 0x803, 2, 28, 28) + PIXELS


def labels(*digits):
    return struct.pack(">2I", 0x801, len(digits)) + bytes(digits)


@pytest.fixture
def folder(tmp_path):
    for prefix in ("train", "t10k"):
        (tmp_path / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(IMAGES))
        (tmp_path / f"{prefix}-labels-idx1-ubyte").write_bytes(labels(3, 9))
    return tmp_path


def test_packed_and_plain_files_are_read(folder):
    data = mnist.load(f"{folder}/")
    assert (data["train_images"], data["test_labels"]) == (PIXELS, b"\3\11")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("train-images-idx3-ubyte.gz", gzip.compress(IMAGES)[:-9], "cannot read train-images"),
        ("train-images-idx3-ubyte.gz", IMAGES[:-1], "cut short"),
        ("t10k-images-idx3-ubyte.gz", b"<html>Please log in</html>", "not an idx file"),
        ("t10k-labels-idx1-ubyte", b"", "cannot read t10k-labels"),
        ("t10k-labels-idx1-ubyte", labels(3), "one label from 0 to 9"),
        ("train-labels-idx1-ubyte", labels(3, 10), "one label from 0 to 9"),
    ],
    ids=["cut archive", "cut images", "web page", "empty", "too few labels", "no digit"],
)
def test_bad_files_are_named(folder, name, content, words):
    (folder / name).write_bytes(content)
    with pytest.raises(FleetError, match=f"{words}.*smoke_test_train_data"):
        mnist.load(str(folder))


def test_the_default_source_must_match_its_checksums(folder, monkeypatch):
    monkeypatch.setattr(mnist, "DEFAULT_SOURCE", str(folder))
    with pytest.raises(FleetError, match="checksum is wrong"):
        mnist.load("")


def test_an_unreachable_source_is_named_without_its_password(monkeypatch):
    def refuse(url, timeout, limit):
        assert url.startswith("http://me:secret@mirror.invalid/mnist/")
        raise ConnectionRefusedError("refused")

    monkeypatch.setattr(mnist.web, "download", refuse)
    with pytest.raises(FleetError, match=r"from http://mirror\.invalid/mnist: refused"):
        mnist.load("http://me:secret@mirror.invalid/mnist")
