"""The inside of a lab, as tests see it."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.lab import containers
from tests.lab.commands import LabError
from tests.lab.hardware import HostSpec
from tests.lab.hosts import Host
from tests.lab.layout import DEFAULT_RAY, GATEWAY, SERVED, SERVER_URL, STATE, SUBNET
from tests.lab.server import ACCESS_LOG, plan_failures


def require_no_route_out() -> None:
    ipv4 = [line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:]]
    ipv6_table = Path("/proc/net/ipv6_route")
    ipv6 = [line.split() for line in ipv6_table.read_text().splitlines()] if ipv6_table.exists() else []
    # IPv6 always lists a default route on lo, which rejects.
    if any(route[7] == "00000000" for route in ipv4) or any(route[1] == "00" and route[9] != "lo" for route in ipv6):
        raise LabError("A default route exists here. Use `make test`, or: python -m tests.lab run -- COMMAND")


class Lab:
    """The lab that this process runs in. Any number of processes may each make one."""

    address = GATEWAY
    subnet = str(SUBNET)
    proxy_url = SERVER_URL  # It answers for any host name from the lab's own tree, and forwards nothing.
    index_url = f"{SERVER_URL}/simple/"
    access_log = ACCESS_LOG

    def __init__(self) -> None:
        require_no_route_out()
        if not (STATE / "ready").exists():
            raise LabError("This is not a lab. Use `make test`, or: python -m tests.lab run -- COMMAND")

    @contextmanager
    def hosts(self, *specs: HostSpec | str) -> Iterator[list[Host]]:
        """Boot fresh hosts in parallel, and remove them afterwards. A bare name means Debian 12 with no GPU."""
        hosts = self.start_hosts(*specs)
        try:
            yield hosts
        finally:
            self.remove_hosts(*hosts)

    def start_hosts(self, *specs: HostSpec | str) -> list[Host]:
        """Like `hosts`, but they stay until `remove_hosts` or the end of the lab."""
        hosts: list[Host] = []
        try:
            for spec in specs:
                hosts.append(containers.create(HostSpec(spec) if isinstance(spec, str) else spec))
            with ThreadPoolExecutor() as pool:
                list(pool.map(Host.start, hosts))
        except BaseException:
            self.remove_hosts(*hosts)
            raise
        return hosts

    def remove_hosts(self, *hosts: Host) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(containers.remove, hosts))

    def host(self, name: str) -> Host:
        """A host that any process has started in this lab."""
        return containers.find(name)

    @property
    def repositories(self) -> dict[str, dict[str, Any]]:
        """For `gpufleet_repositories`: the `url` and the key `fingerprints` of each stand-in vendor."""
        return json.loads((SERVED / "vendors.json").read_text())

    def fail_requests(self, text: str, count: int) -> None:
        """Answer the next `count` requests whose path contains `text` with 503. A count of 0 ends that."""
        plan_failures(text, count)

    @property
    def python_catalogue_url(self) -> str:
        """For `uv python install 3.11 --python-downloads-json-url`."""
        if not (SERVED / "python").exists():
            raise LabError("This lab has no Python for uv: micromamba, which fetches it, is not on PATH.")
        return f"{SERVER_URL}/python/downloads.json"

    @property
    def real_driver_kernel(self) -> str:
        """The kernel whose headers `linux-headers-amd64` brings to a host with `real_driver`."""
        pool = SERVED / "apt/debian12-real-driver/pool/bookworm"
        for deb in pool.glob("linux-headers-*"):
            if kernel := re.match(r"linux-headers-(\d.*-amd64)_", deb.name):
                return kernel[1]
        raise LabError("Only a lab made with --real-driver has the real driver.")

    def wheelhouse_url(self, name: str = DEFAULT_RAY) -> str:
        """`name` is a Ray version, `extra` for the default version's wheels and cowsay, or `controller`."""
        return f"{SERVER_URL}/wheels/{name}/"

    def wheelhouse_path(self, name: str = DEFAULT_RAY) -> Path:
        """The same wheels as a folder on the controller. It belongs to the cache: do not change it."""
        return (SERVED / "wheels" / name).resolve(strict=True)
