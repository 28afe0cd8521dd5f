import sys
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm_job import modules, scripts
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm_job.inside import (
    gpu_test,
    purges,
    pytorch,
    ray_node,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils.slurm_job.job import Software

V100, A100, GH200 = "10de:1db5", "10de:20b0", "10de:2342"


@pytest.mark.parametrize(
    ("gpu", "arch", "driver", "python", "loaded", "wheel"),
    [
        (V100, "x86_64", "580.178.04", "3.12", "", ("cu126", "torch==2.14.*")),
        (V100, "x86_64", "535.216.01", "3.9", "gcc/11:cuda/11.6.0", ("cu118", "torch==2.7.*")),
        (A100, "x86_64", "580.178.04", "3.12", "", ("cu130", "torch==2.15.*")),
        (A100, "x86_64", "580.178.04", "3.9", "CUDA/12.4.0", ("cu128", "torch==2.8.*")),
        (GH200, "aarch64", "550.163.01", "3.12", "", ("cu126", "torch==2.14.*")),
    ],
)
def test_the_wheel_fits_the_gpu_driver_python_and_toolkit(gpu, arch, driver, python, loaded, wheel):
    assert pytorch.for_node({"arch": arch, "pci_ids": [gpu]}, driver, python, loaded, {}) == wheel


WRONG_TORCH = """
__version__ = "2"
class ones:
    def __init__(self, *shape, device): pass
    def __matmul__(self, other): return self
    def sum(self): return 7
"""


def test_a_wrong_product_fails_where_python_is_told_to_optimise(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(WRONG_TORCH)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    with pytest.raises(FleetError, match="a product of ones summed to 7"):
        pytorch.prove(Path(sys.executable))


def test_a_node_that_no_wheel_fits_is_told_how_to_name_one():
    with pytest.raises(FleetError, match="slurm_job_torch_build"):
        pytorch.for_node({"arch": "aarch64", "pci_ids": [GH200]}, "550.163.01", "3.8", "", {})


@pytest.mark.parametrize(
    "software",
    [
        Software(pip_packages=["torchmetrics"]),
        Software(pip_packages=["torch==2.5.1"]),
        Software(pip_packages=["torch"], torch_build="none"),
        Software(pip_packages=["torch"], extra_index_urls=["https://mirror.example/whl/cu116"]),
    ],
)
def test_the_users_own_choice_of_pytorch_stands(software):
    assert pytorch.choose(software, "3.12", 1) is None


def test_a_purge_of_one_file_is_seen_and_an_added_file_is_not(tmp_path):
    (tmp_path / "lib/__pycache__").mkdir(parents=True)
    for name in ("lib/a.py", "lib/__pycache__/a.pyc"):
        (tmp_path / name).touch()
    purges.seal(tmp_path, python="3.12")
    (tmp_path / "lib/b.py").touch()
    (tmp_path / "lib/__pycache__/a.pyc").unlink()
    assert purges.facts_if_whole(tmp_path) == {"python": "3.12"}
    (tmp_path / "lib/a.py").unlink()
    assert purges.facts_if_whole(tmp_path) is None


@pytest.mark.parametrize(("cuda", "judged"), [("pass", "pass"), ("skip", "fail"), ("warn", "fail"), ("fail", "fail")])
def test_a_granted_gpu_must_compute_and_a_toolkit_need_not(cuda, judged):
    checks = [{"name": "cuda", "status": cuda, "message": ""}, {"name": "nvcc", "status": "fail", "message": ""}]
    assert [entry["status"] for entry in gpu_test.judge({"gpus": [], "checks": checks}, 1)["checks"]] == [
        judged,
        "warn",
    ]


def test_logs_are_appended_and_follow_a_rotation(tmp_path):
    log, copy = tmp_path / "from/a.log", tmp_path / "to/a.log"
    log.parent.mkdir()
    copier = ray_node.LogCopier(log.parent, copy.parent)
    for text in ("one\n", "one\ntwo\n"):
        log.write_text(text)
        copier.copy()
        assert copy.read_text() == text
    log.rename(f"{log}.1")
    log.write_text("three, and longer\n")
    copier.copy()
    found = {path.name: path.read_text() for path in copy.parent.iterdir()}
    assert found == {"a.log": "three, and longer\n", "a.log.1": "one\ntwo\n"}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cuda/11.6.0", "Did you mean: CUDA/11.7.0, CUDA/12.4.0?"),
        ("pyton", "Did you mean: Python/3.10.4?"),
        ("Python/3.10.4", "List the modules that it needs before it. It said: needs GCCcore"),
        ("zzz", "It has: CUDA/12.4.0, CUDA/11.7.0, Python/3.10.4."),
    ],
)
def test_a_module_that_does_not_load_is_explained(name, words):
    listing = "/opt/modules:\nCUDA/\nCUDA/12.4.0(default)\nCUDA/11.7.0 <L>\nPython/3.10.4\n"
    assert words in modules.explain(f"{name}\nneeds GCCcore\n{scripts.ON_OFFER}\n{listing}", "here")
