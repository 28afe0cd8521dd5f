"""A node without uv, and a real index on this machine's loopback."""

import hashlib
import platform
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.ray import uv
from ansible_collections.gpufleet.cluster.plugins.module_utils.ray.sources import Sources

# Not the pinned version, which a mirror need not have.
WHEEL = f"uv-99.0-py3-none-manylinux2014_{platform.machine()}.whl"
PIP = uv.pip_command()


@pytest.fixture
def pip_settings(monkeypatch):
    settings = {}
    monkeypatch.setattr(uv, "pip_command", lambda: None)
    monkeypatch.setattr(uv.commands, "which", lambda name: None)
    monkeypatch.setattr(uv, "pip_settings", lambda: settings)
    return settings


@pytest.fixture
def index(tmp_path, monkeypatch, pip_settings):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with zipfile.ZipFile(tmp_path / WHEEL, "w") as wheel:
        wheel.writestr("uv.data/scripts/uv", "the program")
        wheel.writestr("uv-99.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: uv\nVersion: 99.0\n")
        wheel.writestr("uv-99.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    checksum = hashlib.sha256((tmp_path / WHEEL).read_bytes()).hexdigest()
    (tmp_path / "simple/uv").mkdir(parents=True)
    (tmp_path / "simple/uv/index.html").write_text(f'<a href="../../{WHEEL}#sha256={checksum}">uv</a>')
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=str(tmp_path))) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/simple"
        server.shutdown()


@pytest.mark.parametrize("in_pips_settings", [False, True])
def test_a_named_index_is_enough(index, tmp_path, pip_settings, in_pips_settings):
    pip_settings["index-url"] = f"{index}/" if in_pips_settings else ""
    sources = Sources(index_url="" if in_pips_settings else index)
    assert list(uv.problems_without_root(tmp_path, sources)) == []
    assert uv.ensure(tmp_path / "uv", sources).read_text() == "the program"


def test_pip_takes_the_version_that_a_mirror_has(index, tmp_path, monkeypatch):
    monkeypatch.setattr(uv, "pip_command", lambda: PIP)
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    assert uv.ensure(tmp_path / "uv", Sources(index_url=index)).read_text() == "the program"


def test_a_wheel_that_is_not_the_listed_one_is_refused(index, tmp_path):
    (tmp_path / WHEEL).write_text("another")
    with pytest.raises(FleetError, match="checksum that gpufleet_pip_index_url lists"):
        uv.ensure(tmp_path / "uv", Sources(index_url=index))
    assert not (tmp_path / "uv").exists()


def test_a_wrong_index_is_named_without_its_login(index, tmp_path):
    with pytest.raises(FleetError) as refusal:
        uv.ensure(tmp_path / "uv", Sources(index_url=index.replace("//", "//me:secret@") + "r"))
    assert f"Cannot read {index}r/uv/: HTTP Error 404" in str(refusal.value)


@pytest.mark.parametrize("settings", [{}, {"index-url": "http://mirror.example", "no-index": "true"}])
def test_with_no_index_the_node_is_refused_before_any_change(tmp_path, pip_settings, settings):
    pip_settings.update(settings)
    assert list(uv.problems_without_root(tmp_path, Sources())) == [uv.NO_SOURCE]
    with pytest.raises(FleetError, match="Set gpufleet_pip_index_url or gpufleet_wheelhouse"):
        uv.ensure(tmp_path / "uv", Sources())


def test_an_index_behind_tls_needs_certificates(tmp_path, pip_settings, monkeypatch):
    monkeypatch.setattr(uv, "has_certificate_store", lambda: False)
    sources = Sources(index_url="https://me:secret@mirror.example/simple")
    (problem,) = uv.problems_without_root(tmp_path, sources)
    assert "no certificates to check https://mirror.example/simple with" in problem
    pip_settings["cert"] = "/etc/site.pem"
    assert list(uv.problems_without_root(tmp_path, sources)) == []
