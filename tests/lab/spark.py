"""Real standalone Spark on Debian 12 hosts, run by the user `spark`. Needs a lab made with --spark."""

import json
import shlex
import time
import urllib.request
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tests.lab.commands import LabError
from tests.lab.containers import APT_KEYRING
from tests.lab.fetch.spark import JAVA
from tests.lab.hosts import Host
from tests.lab.layout import RELEASES, SERVED, SERVER_URL

HOME = "/opt/spark"
CORES = 2
# Four Javas share the machine, and none runs long enough to repay full compilation.
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
DOWNLOAD = "import shutil, sys, urllib.request as r; shutil.copyfileobj(r.urlopen(sys.argv[1]), sys.stdout.buffer)"


@dataclass(frozen=True)
class SparkCluster:
    master: Host
    workers: Sequence[Host]

    @property
    def url(self) -> str:
        return f"spark://{self.master.address}:7077"

    def page(self) -> dict[str, Any]:
        """What the master knows of its workers and applications."""
        with urllib.request.urlopen(f"http://{self.master.address}:8080/json/", timeout=30) as reply:
            return json.load(reply)

    def restart_workers(self) -> None:
        """They read conf/spark-env.sh again."""
        earlier = self._alive()
        for worker in self.workers:
            worker.run("systemctl restart spark-worker")
        self.wait_for_workers(earlier)

    def wait_for_workers(self, earlier: frozenset[str] = frozenset()) -> None:
        deadline = time.monotonic() + 180
        while not (len(alive := self._alive()) == len(self.workers) and alive.isdisjoint(earlier)):
            if time.monotonic() > deadline:
                log = self.workers[0].run("journalctl --unit spark-worker --lines 30").stdout
                raise LabError(f"Spark's workers did not register:\n{log}")
            time.sleep(0.5)

    def _alive(self) -> frozenset[str]:
        with suppress(OSError, ValueError):
            return frozenset(worker["id"] for worker in self.page()["workers"] if worker["state"] == "ALIVE")
        return frozenset()


def _install(host: Host) -> None:
    source = f"deb [signed-by=/{APT_KEYRING}] {SERVER_URL}/apt/java {RELEASES['debian12'].codename} main\n"
    host.write("/etc/apt/sources.list.d/java.list", source)
    host.install(JAVA)
    host.write(f"{HOME}/conf/spark-env.sh", f"export SPARK_LOCAL_IP={host.address} JAVA_TOOL_OPTIONS='{QUICK_JAVA}'\n")
    host.run(
        f"set -eo pipefail; python3 -c {shlex.quote(DOWNLOAD)} {SERVER_URL}/spark/spark.tar | tar -x -C {HOME}\n"
        f"useradd --system --create-home spark; install -d -o spark {HOME}/work"
    )


def _serve(host: Host, unit: str, program: str) -> None:
    command = f"{HOME}/bin/spark-class org.apache.spark.deploy.{program}"
    host.write(f"/etc/systemd/system/{unit}.service", f"[Service]\nUser=spark\nExecStart={command}\n")
    host.run(f"systemctl daemon-reload && systemctl start {unit}")


def start_spark(master: Host, workers: Sequence[Host]) -> SparkCluster:
    """Each worker offers `CORES` cores, and no GPU until its spark-env.sh declares them."""
    if not (SERVED / "spark").exists():
        raise LabError("Only a lab made with --spark has Spark.")
    cluster = SparkCluster(master, workers)
    with ThreadPoolExecutor() as pool:
        list(pool.map(_install, [master, *workers]))
    _serve(master, "spark-master", f"master.Master --host {master.address}")
    for worker in workers:
        _serve(
            worker, "spark-worker", f"worker.Worker --host {worker.address} --cores {CORES} --memory 4g {cluster.url}"
        )
    cluster.wait_for_workers()
    return cluster
