"""The real uv, with two indexes on disk."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.job import setup
from ansible_collections.gpufleet.cluster.plugins.module_utils.ray import uv
from ansible_collections.gpufleet.cluster.plugins.module_utils.ray.sources import Sources

UV = shutil.which("uv") or shutil.which("uv", path=Path(__file__).parents[4] / ".venv/bin")


def index(folder, *releases):
    for release in releases:
        name, version = release.split("-")
        (folder / name).mkdir(parents=True, exist_ok=True)
        file = f"{release}-py3-none-any.whl"
        with zipfile.ZipFile(folder / name / file, "w") as wheel:
            wheel.writestr(
                f"{release}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            )
            wheel.writestr(f"{release}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{release}.dist-info/RECORD", "")
        with (folder / name / "index.html").open("a") as page:
            page.write(f'<a href="{file}">{file}</a>\n')
    return folder.as_uri()


@pytest.mark.parametrize(
    ("packages", "has_gpu", "has_mirror", "installed"),
    [
        (["torch", "torchvision", "tqdm"], True, False, {"torch-2.14.1+cu126", "torchvision-1+cu126", "tqdm-1"}),
        (["torch"], False, False, {"torch-2.15.0"}),
        (["torch==2.15.0"], True, False, {"torch-2.15.0"}),
        (["torch"], True, True, {"torch-2.15.0"}),
        (["tqdm"], True, False, {"tqdm-1"}),
    ],
)
def test_a_bare_torch_gets_the_build_for_the_gpu(tmp_path, monkeypatch, packages, has_gpu, has_mirror, installed):
    general = index(tmp_path / "general", "pip-1", "tqdm-1", "torch-2.15.0", "torchvision-2")
    builds = index(tmp_path / "cu126", "torch-2.14.1+cu126", "torch-2.15.0+cu126", "torchvision-1+cu126")
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(uv, "pip_settings", lambda: {"index-url": general})
    monkeypatch.setattr(setup, "_VENV", tmp_path / "venv")
    assert UV, "uv is missing. Run: make dev"
    (tmp_path / "uv").symlink_to(UV)
    sources = Sources(index_url=general if has_mirror else "")
    advice = {"requirement": "torch==2.14.*", "index_url": builds} if has_gpu else None
    setup._install_packages(
        uv.Uv(tmp_path, sources, ""), {"python_version": "", "pip_packages": packages}, sources, advice
    )
    assert {path.stem for path in tmp_path.glob("venv/lib/*/site-packages/*.dist-info")} == {"pip-1", *installed}
