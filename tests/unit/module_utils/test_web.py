"""Real servers on this machine's loopback, asked by each of the callers."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils import web
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.packages import download
from ansible_collections.gpufleet.cluster.plugins.module_utils.ray import uv

LOGIN, HEADER = "me:p%40ss", "Basic bWU6cEBzcw=="


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers.get("Authorization")))
        target, body = self.path.partition("?to=")[2], b'<a href="uv-1-py3-none-linux_x86_64.whl">'
        self.send_response(302 if target else 200)
        self.send_header("Location", target)
        self.send_header("Content-Length", str(len(body) + (self.path == "/cut")))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start():
        server = HTTPServer(("127.0.0.1", 0), Handler)
        server.seen, server.place = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_login_follows_a_redirect_on_its_own_server(serve):
    mirror = serve()
    download.fetch(f"http://{LOGIN}@{mirror.place}/a/../key?to=/moved", "")
    assert mirror.seen == [("/key?to=/moved", HEADER), ("/moved", HEADER)]


def test_a_login_does_not_follow_a_redirect_to_another_server(serve):
    mirror, other = serve(), serve()
    _, final = web.download(f"http://{LOGIN}@{mirror.place}/?to=http://{other.place}/file", 5)
    assert (other.seen, final) == ([("/file", None)], f"http://{other.place}/file")


def test_a_login_does_not_leave_https():
    assert web._Login("http://me@mirror/").covers("https://mirror/file")
    assert not web._Login("https://me@mirror/").covers("http://mirror/file")


def test_a_wheel_is_sought_where_the_listing_moved_with_the_same_login(serve, monkeypatch):
    mirror = serve()
    monkeypatch.setattr(uv.platform, "machine", lambda: "x86_64")
    found = uv.wheel_in(f"http://{LOGIN}@{mirror.place}/wheels?to=/wheels/")
    assert found == f"http://{LOGIN}@{mirror.place}/wheels/uv-1-py3-none-linux_x86_64.whl"


def test_a_wheelhouse_that_breaks_off_is_named_without_its_login(serve):
    mirror = serve()
    with pytest.raises(FleetError, match=f"Cannot read http://{mirror.place}/cut: IncompleteRead"):
        uv.wheel_in(f"http://{LOGIN}@{mirror.place}/cut")


def test_a_proxy_gets_downloads_but_no_direct_request(serve, monkeypatch):
    proxy, head = serve(), serve()
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", f"http://{proxy.place}")
    web.download(f"http://{head.place}/file", 5)
    web.open_directly(f"http://{head.place}/nodes", 5, {"Authorization": "Bearer t"}).close()
    assert (proxy.seen, head.seen) == ([(f"http://{head.place}/file", None)], [("/nodes", "Bearer t")])
