"""Asks the head which nodes have joined."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from .. import web
from ..checks import counted
from ..errors import FleetError
from ..files import read_state
from . import lifecycle, token
from .launch import INSTANCE_LABEL
from .layout import Layout

Node = Mapping[str, Any]
# What alive_nodes raises while a head starts.
NO_ANSWER = (*web.FAULTS, ValueError, KeyError, TypeError)
_ALIVE_NODES = "/api/v0/nodes?detail=true&limit=10000&filter_keys=state&filter_predicates=%3D&filter_values=ALIVE"


def running_head(layout: Layout) -> dict[str, Any]:
    record = read_state(layout.record)
    if not record.get("is_head"):
        raise FleetError(f"No Ray head is set up in {layout.root}. Run site.yml or cluster.yml with the head included.")
    if not lifecycle.is_running(layout):
        raise FleetError(f"The Ray head is not running. Run cluster.yml to start it.\n{lifecycle.log_tail(layout)}")
    return record


def dashboard_url(record: Mapping[str, Any]) -> str:
    return f"http://127.0.0.1:{record['ports']['dashboard']}"


def alive_nodes(url: str, secret: str) -> list[Node]:
    with web.open_directly(url + _ALIVE_NODES, 10, {"Authorization": f"Bearer {secret}"} if secret else {}) as reply:
        return list(json.load(reply)["data"]["result"]["result"])


def gpus_of(node: Node) -> int:
    return int(node["resources_total"].get("GPU", 0))


def judge(expected: Sequence[Node], alive: Sequence[Node]) -> dict[str, dict[str, Any]]:
    """A verdict for each expected node. A node that restarted counts only once its new instance is listed."""
    by_name: dict[str, list[Node]] = {}
    for node in alive:
        by_name.setdefault(node["node_name"], []).append(node)
    verdicts = {}
    for member in expected:
        instance = member.get("instance")
        listed = [
            n for n in by_name.get(member["name"], []) if not instance or n["labels"].get(INSTANCE_LABEL) == instance
        ]
        if not listed:
            verdict = {"ok": False, "missing": True, "message": "has not joined the cluster"}
        elif gpus_of(listed[0]) < member["gpus"]:
            message = f"has joined with {gpus_of(listed[0])} of its {counted(member['gpus'], 'GPU')}"
            verdict = {"ok": False, "missing": False, "message": message}
        else:
            message = f"joined at {listed[0]['node_ip']} with {counted(gpus_of(listed[0]), 'GPU')}"
            verdict = {"ok": True, "missing": False, "message": message}
        verdicts[member["name"]] = verdict
    return verdicts


def wait_for(layout: Layout, record: Mapping[str, Any], expected: Sequence[Node], timeout: float) -> list[Node]:
    """The live nodes, as soon as all expected ones are among them, or else at the timeout."""
    deadline = time.monotonic() + timeout
    secret = token.read(layout) if record["token_fingerprint"] else ""
    while True:
        expired = time.monotonic() >= deadline
        try:
            alive = alive_nodes(dashboard_url(record), secret)
        except NO_ANSWER as error:
            if expired:
                raise FleetError(
                    f"The Ray head gave no answer at {dashboard_url(record)} in {timeout:g} seconds: {error}.\n"
                    f"{lifecycle.log_tail(layout)}"
                ) from None
        else:
            if expired or not any(verdict["missing"] for verdict in judge(expected, alive).values()):
                return alive
        time.sleep(0.3)


def summary(layout: Layout, record: Mapping[str, Any], alive: Sequence[Node]) -> dict[str, Any]:
    # For a few seconds after a crash, the head lists a node's old instance beside the new one.
    nodes = {node["node_name"]: node for node in alive}.values()
    return {
        "runtime": "ray",
        "nodes_alive": len(nodes),
        "gpus": sum(map(gpus_of, nodes)),
        "dashboard_url": dashboard_url(record),
        "head": record["name"],
        "address": record["gcs_address"],
        "client_address": f"{record['address']}:{record['ports']['client']}",
        "ray_version": record["ray_version"],
        "python_version": record["python_version"],
        "token_file": str(layout.token) if record["token_fingerprint"] else None,
        "run_script": str(layout.run_script),
    }
