"""Where a Spark host keeps our files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..ray.layout import Layout


class Places:
    def __init__(self, scope: str, prefix: str) -> None:
        self.prefix = Layout(scope, prefix).prefix
        self.root = self.prefix / "spark"
        # Spark takes one path for all executors, so this script leads to each host's own environment.
        self.python = self.root / "python"
        self.discovery_script = self.root / "find-gpus"
        self.default_log_dir = self.prefix / "spark-logs"
        # On the driver, for the user who started the cluster alone.
        self.live = self.root / "live"
        self.record = self.live / "run.json"
        self.order = self.live / "order.json"
        self.properties = self.live / "spark.conf"
        self.status = self.live / "status.json"
        self.stop_file = self.live / "stop"
        self.program = self.live / "driver.py"
        self.driver_log = self.live / "driver.log"
        # Apart from the Ray of cluster.yml, which may share the prefix.
        self.ray = Layout(scope, str(self.root))
        self.ray.token = self.live / "token"
        self.ray.run_script = self.live / "run"

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Places:
        return cls(arguments["scope"], arguments["prefix"])
