"""The Spark application that holds Ray. It runs in Ray's environment, so it imports nothing of the collection.

A notebook is made of `start_ray` and `describe` too, so those two use no name of this file.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import stat
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn


def start_ray(arguments: dict[str, Any], variables: dict[str, str], created: Callable[[Any], object]) -> None:
    """Start Ray with these environment variables on every node. `created` gets Ray's record of the cluster."""
    import os
    import sys
    import types

    from ray.util.spark import databricks_hook, setup_ray_cluster, start_hook_base, utils

    on_databricks = utils.is_in_databricks_runtime()
    base = (
        databricks_hook.DefaultDatabricksRayOnSparkStartHook if on_databricks else start_hook_base.RayOnSparkStartHook
    )

    # A hook's variables travel inside Spark's tasks. In Spark's settings, its web pages would show them.
    class Hook(base):  # type: ignore[misc, valid-type]
        def __init__(self) -> None:
            super().__init__(False)

        def custom_environment_variables(self) -> dict[str, str]:
            return {**super().custom_environment_variables(), **variables}

        def on_cluster_created(self, ray_cluster_handler: Any) -> None:
            super().on_cluster_created(ray_cluster_handler)
            created(ray_cluster_handler)

    sys.modules["ray_on_spark_hook"] = types.ModuleType("ray_on_spark_hook")
    vars(sys.modules["ray_on_spark_hook"])["Hook"] = Hook
    os.environ["RAY_ON_SPARK_START_HOOK"] = "ray_on_spark_hook.Hook"
    setup_ray_cluster(**arguments)


def describe(fewest: int, timeout: float) -> dict[str, Any]:
    """Ray's live nodes, once `fewest` are workers or the time is up. A cluster with none is asked to grow by one."""
    import os
    import time

    import ray
    from ray.autoscaler.sdk import request_resources

    def nodes() -> list[dict[str, Any]]:
        return [
            {
                "id": node["NodeID"],
                "address": node["NodeManagerAddress"],
                "is_head": "node:__internal_head__" in node["Resources"],
                "cpus": int(node["Resources"].get("CPU", 0)),
                "gpus": int(node["Resources"].get("GPU", 0)),
                "memory_mib": int(node["Resources"].get("memory", 0)) // 2**20,
            }
            for node in ray.nodes()
            if node["Alive"]
        ]

    ray.init(address=os.environ["RAY_ADDRESS"], log_to_driver=False, logging_level="ERROR", ignore_reinit_error=True)
    deadline, found = time.monotonic() + timeout, nodes()
    grows = fewest == 1 and len(found) == 1
    if grows:
        request_resources(num_cpus=found[0]["cpus"] + 1)
    while len(found) <= fewest and time.monotonic() < deadline:
        time.sleep(1)
        found = nodes()
    if grows:
        request_resources(bundles=[])
    resources = ray.cluster_resources()
    ray.shutdown()
    return {
        "nodes": found,
        "resources": {key: value for key, value in resources.items() if key[:5].lower() not in ("node:", "node_")},
    }


def main(request: dict[str, Any]) -> dict[str, Any]:
    return describe(request["fewest"], request["timeout"])


def _use_default_profile(context: Any) -> None:
    """Under dynamic allocation Spark refuses Ray's profile, which has GPUs for tasks and none for executors.

    The application's own profile is one Ray worker too.
    """
    from pyspark.resource import ResourceProfile
    from ray.util.spark import cluster_init

    profile = ResourceProfile(context._jsc.sc().resourceProfileManager().defaultResourceProfile())
    cluster_init._create_resource_profile = lambda *_: profile


def collected_in(log_dir: str, temp_dir: str) -> Path:
    """Where Ray gives each host a folder for its logs."""
    return Path(log_dir, f"{Path(temp_dir).name}-logs")


def open_for_all_hosts(log_dir: str, temp_dir: str) -> None:
    """On a shared file system, the first node to end would make this folder and lock other users' nodes out."""
    folder = collected_in(log_dir, temp_dir)
    with contextlib.suppress(OSError):
        if folder.parent.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o1777)


def with_own_log_folders(start_worker: Callable[..., object], first: int) -> Callable[..., object]:
    """Ray drops a worker's logs if an earlier one left its own on that host. Only the `first` start together."""
    numbers = itertools.count(1)

    def start(**arguments: Any) -> object:
        if (number := next(numbers)) > first:
            folder = collected_in(arguments["collect_log_to_path"], arguments["ray_temp_dir"])
            arguments["collect_log_to_path"] = str(folder / f"worker-{number}")
        return start_worker(**arguments)

    return start


class Application:
    """Writes its phase to `status.json`, and ends when a file `stop` appears or Ray or Spark is lost."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.order = json.loads((folder / "order.json").read_text())
        self.status: dict[str, Any] = {"format": 1, "phase": "starting"}
        self.spark: Any = None
        self.cluster: Any = None
        self._writing, self._ending = threading.Lock(), threading.Lock()

    def note(self, **facts: object) -> None:
        with self._writing:
            if self.status["phase"] not in ("stopped", "failed"):
                self.status.update(facts)
                (self.folder / "status.new").write_text(json.dumps(self.status))
                (self.folder / "status.new").replace(self.folder / "status.json")

    def end(self, error: str = "") -> NoReturn:
        self._ending.acquire()
        with contextlib.suppress(OSError):
            self.note(phase="failed" if error else "stopped", error=error)
        # Each step may fail where Ray or Spark is already gone, and the others are still due.
        with contextlib.suppress(Exception):
            self.cluster.shutdown()
        with contextlib.suppress(Exception):
            self.spark.stop()
        with contextlib.suppress(Exception):
            # Without Spark, Ray's shutdown fails before it gets to its head.
            if not self.cluster.is_shutdown:
                self.cluster.head_proc.terminate()
            self.cluster.head_proc.wait(60)
        os._exit(1 if error else 0)

    def _created(self, cluster: Any) -> None:
        self.cluster = cluster
        open_for_all_hosts(self.order["arguments"]["collect_log_to_path"], cluster.temp_dir)
        self.note(
            address=cluster.address,
            dashboard_port=cluster.ray_dashboard_port,
            client_port=cluster.ray_client_server_port,
            temp_dir=cluster.temp_dir,
        )

    def start(self) -> None:
        from pyspark.sql import SparkSession
        from ray.autoscaler._private.spark import spark_job_server as server
        from ray.util.spark import cluster_init

        self.spark = SparkSession.builder.getOrCreate()
        self.note(application=self.spark.sparkContext.applicationId, spark_ui_url=self.spark.sparkContext.uiWebUrl)
        if self.spark.conf.get("spark.dynamicAllocation.enabled") == "true":
            _use_default_profile(self.spark.sparkContext)
        first = self.order["arguments"]["min_worker_nodes"]
        server._start_ray_worker_nodes = with_own_log_folders(server._start_ray_worker_nodes, first)
        token = {"RAY_AUTH_TOKEN": (self.folder / "token").read_text()} if self.order["has_token"] else {}
        start_ray(self.order["arguments"], {**self.order["env"], **token}, self._created)
        # Older Ray does not call the hook for a cluster that scales.
        self._created(self.cluster or cluster_init._active_ray_cluster)
        self.note(phase="running")

    def _spark_has_ended(self) -> bool:
        try:
            return bool(self.spark and self.spark.sparkContext._jsc.sc().isStopped())
        except Exception:  # Its Java process is gone.
            return True

    def _why_late(self) -> str:
        error = self.cluster and getattr(self.cluster.spark_job_server, "last_worker_error", None)
        advice = "See whether Spark gave the application its executors, or raise spark_timeout."
        return f"A worker has failed.\n{error}" if error else advice

    def watch(self) -> NoReturn:
        deadline = time.monotonic() + self.order["timeout"]
        while not (self.folder / "stop").exists():
            time.sleep(1)
            if self.status["phase"] == "starting" and time.monotonic() > deadline:
                self.end(f"Ray was not up after {self.order['timeout']:g} seconds. {self._why_late()}")
            if self._spark_has_ended():
                self.end("Its Spark application was ended, or lost its master.")
            if self.status["phase"] == "running" and self.cluster.head_proc.poll() is not None:
                self.end("Ray's head has ended.")
        self.end()


def _causes(error: BaseException | None) -> str:
    return f"{error}\n{_causes(error.__cause__)}".strip() if error else ""


def serve(folder: Path) -> NoReturn:
    application = Application(folder)
    watcher = threading.Thread(target=application.watch)
    watcher.start()
    try:
        application.start()
        watcher.join()
    except BaseException as error:
        traceback.print_exc()
        application.end(_causes(error) or type(error).__name__)
    application.end("The watch over the cluster has failed.")


# Run through standard input, this file only lends its functions.
if __name__ == "__main__" and sys.argv[1:]:
    serve(Path(sys.argv[1]))
