"""What a run asks of the driver host."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..checks import check
from ..errors import FleetError
from . import executors, host, lifecycle, proof
from .places import Places
from .request import Request
from .sizing import Size

Result = dict[str, Any]


def _public(run: Mapping[str, Any]) -> Result:
    """The fingerprints are of secrets too."""
    return {name: value for name, value in run.items() if name != "fingerprints"}


def folder_problems(places: Places, request: Request, user: executors.User) -> Iterator[str]:
    """Ray's head runs as this user, while the hosts are looked at as root and for the executors."""
    if request.temp_dir:
        yield from host.temp_dir_problems(request.temp_dir, user, "the driver")
    log_dir = Path(request.log_dir or places.default_log_dir)
    if user.barrier(log_dir) or (os.path.isdir(log_dir) and not user.may(executors.WRITE, log_dir)):  # noqa: PTH112 (Path.is_dir may raise)
        yield (
            f"spark_ray_log_dir {log_dir} is closed to the driver, user id {user.uid}, so Ray would drop its head's "
            "logs. Let that user write there, or name a folder that it can reach and that does not exist yet."
        )


def observe(places: Places, request: Request, reached_at: str) -> Result:
    """What stands in the way of a start is in `problem`, as it need not stop a status or a shutdown."""
    run = lifecycle.look(places)
    result = {"run": _public(run), "user": [os.getuid(), os.getgid()]}
    result["closed_folders"] = list(folder_problems(places, request, executors.this_user()))
    try:
        result["spark"] = lifecycle.survey(request)
        lifecycle.driver_address(request, reached_at)
    except FleetError as error:
        result["problem"] = str(error)
    if run["phase"] in ("starting", "running"):
        try:
            lifecycle.refuse_changes(request, run)
        except FleetError as error:
            result["conflict"] = str(error)
    return result


def _running(places: Places, run: Mapping[str, Any], fewest: int, timeout: float) -> Result:
    found = proof.describe(places, fewest if timeout else 0, timeout)
    size = Size(**run["size"])
    head, dashboard_port = run["address"].rpartition(":")[0], run["dashboard_port"]
    cluster = {
        "ray_version": run["ray_version"],
        "python_version": host.in_use(places)["python_version"],
        "nodes_alive": len(found["nodes"]),
        "gpus": sum(node["gpus"] for node in found["nodes"]),
        "resources": found["resources"],
        "address": run["address"],
        "dashboard_url": f"http://127.0.0.1:{dashboard_port}",
        "client_address": f"{head}:{run['client_port']}",
        "token_file": str(places.ray.token) if Request(run["ray_version"]).release.has_tokens else "",
        "run_script": str(places.ray.run_script),
    }
    answers = check("ray_head", "pass", "the head answers")
    nodes = [{**node, "checks": [answers if node["is_head"] else proof.shape(node, size)]} for node in found["nodes"]]
    return {"cluster": cluster, "ray_nodes": nodes, "checks": [proof.count(nodes, fewest)]}


def status(places: Places) -> Result:
    run = lifecycle.look(places)
    result = {"run": _public(run)}
    if run["phase"] == "running" and places.ray.run_script.exists():
        return {**result, **_running(places, run, run["size"]["min_workers"], 0)}
    if run["phase"] == "failed":
        return {**result, "checks": [check("ray", "fail", f"Ray has ended. {lifecycle.why_failed(places, run)}")]}
    state = "still starting, or not yet checked" if run["phase"] in ("starting", "running") else "not running"
    return {**result, "checks": [check("ray", "warn", f"Ray is {state}. Run with spark_action start")]}


def start(places: Places, request: Request, reached_at: str) -> Result:
    """A failure is a check, so that the caller still learns of the run whose logs it should collect."""
    before = lifecycle.look(places).get("id")
    result: Result = {"checks": []}
    try:
        is_new = lifecycle.start(places, request, reached_at)
        run = lifecycle.look(places)
        result = _running(places, run, max(run["size"]["min_workers"], 1), request.timeout)
        verb = "started" if is_new else "found running"
        result["checks"].insert(0, check("ray", "pass", f"{verb}, with {Size(**run['size'])}"))
        checks = proof.gpu_check(places, result["ray_nodes"])
        for node in result["ray_nodes"]:
            node["checks"] += checks.get(node["id"], [])
    except FleetError as error:
        result["checks"].append(check("ray", "fail", str(error)))
    run = lifecycle.look(places)
    return {**result, "run": _public(run), "changed": run.get("id") != before}


def stop(places: Places) -> Result:
    run = lifecycle.look(places)
    if run["phase"] in ("absent", "stopped"):
        return {"run": _public(run), "checks": [check("ray_stop", "skip", "Ray was not running")]}
    addresses = []
    if run["phase"] == "running":
        # A head that does not answer must still be stopped.
        with contextlib.suppress(FleetError):
            addresses = [node["address"] for node in proof.describe(places)["nodes"]]
    lifecycle.stop(places)
    if run["phase"] == "failed":
        done = check("ray_stop", "warn", f"Ray had already ended. {run['error']}".splitlines()[0])
    else:
        done = check("ray_stop", "pass", "shut down")
    return {"changed": True, "run": _public(lifecycle.look(places)), "held": addresses, "checks": [done]}


def rehearse(places: Places, step: str, follows: bool) -> Result:
    """The step `follows` its opposite, which check mode has not carried out."""
    is_up = lifecycle.look(places)["phase"] in ("starting", "running")
    is_due = follows or is_up == (step == "stop")
    checks = [] if step == "stop" or is_due else [check("ray", "skip", "running, and not checked in check mode")]
    return {"changed": is_due, "actions": [f"{step} Ray"] if is_due else [], "checks": checks}
