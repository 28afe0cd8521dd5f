"""Builds the report from what the role's tasks registered."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils.checks import check, counted
from .. import report, report_text
from ..report_view import printable
from .plan import host_of

Result = Mapping[str, Any]
# Each host's results by step. The driver comes first.
Results = Mapping[str, Mapping[str, Result]]
HOST_STEPS = ("host", "prepared", "logs", "removed")
DRIVER_STEPS = ("input", "driver", "plan", "stopped", "cluster")
_RUN_FIELDS = ("phase", "size", "master", "spark_version", "application", "spark_ui_url", "log_dir")


def _checks(result: Result) -> list[dict[str, str]]:
    if result.get("failed") or result.get("unreachable"):
        return [check(result.get("check", "task"), "fail", str(result.get("msg", "")))]
    return [dict(entry) for entry in result.get("checks", ())]


def _last_run(driver: Mapping[str, Result]) -> Result:
    runs: list[Result] = [driver.get(step, {}).get("run", {}) for step in ("driver", "cluster", "stopped")]
    seen, started, stopped = runs
    if started and started.get("id") != stopped.get("id"):
        return started
    return stopped or seen


def _missing_logs(
    facts: Mapping[str, Result], results: Results, stopped: Result
) -> Iterator[tuple[str, dict[str, str]]]:
    """Ray only warns when it cannot copy them."""
    for name in dict.fromkeys(host_of(facts, address) for address in stopped.get("held", ())):
        if name and not results[name].get("logs", {}).get("folder"):
            advice = "See that Spark's executors can write there, and that you can read it"
            yield name, check("ray_logs", "fail", f"Ray left no logs in {stopped['run']['log_dir']}. {advice}")


def build(results: Results, *, check_mode: bool) -> report.Report:
    driver = next(iter(results.values()))
    checks = [entry for step in DRIVER_STEPS for entry in _checks(driver.get(step, {}))]
    facts = {name: own["host"] for name, own in results.items() if "names" in own.get("host", {})}
    nodes: dict[str, dict[str, Any]] = {}
    for name, own in results.items():
        if "host" in own:
            planned = driver.get("plan", {}).get("node_checks", {}).get(name, ())
            found = [*map(dict, planned), *(entry for step in HOST_STEPS for entry in _checks(own.get(step, {})))]
            nodes[name] = {"gpus": list(own["host"].get("gpus", ())), "checks": found, "plan": [], "ray_nodes": []}
    running, run = driver.get("cluster", {}), _last_run(driver)
    for node in running.get("ray_nodes", ()):
        name = host_of(facts, node["address"]) or node["address"]
        entry = nodes.setdefault(name, {"gpus": [], "checks": [], "plan": [], "ray_nodes": []})
        entry["checks"] += map(dict, node["checks"])
        entry["ray_nodes"].append({key: value for key, value in node.items() if key != "checks"})
    for name, failure in _missing_logs(facts, results, driver.get("stopped", {})):
        nodes[name]["checks"].append(failure)
    for name, node in nodes.items():
        if "cluster" in running and node["gpus"] and not any(ray_node["gpus"] for ray_node in node["ray_nodes"]):
            node["checks"].append(check("ray_gpus", "skip", "Ray holds none of this host's GPUs now"))
        nodes[name] = {"status": report.status_of(node["checks"]) if node["checks"] else "skip", **node}
    cluster = dict(running.get("cluster", {}))
    if run.get("phase") != "running":
        cluster = {key: cluster[key] for key in ("ray_version", "nodes_alive", "gpus", "resources") if key in cluster}
    details = {
        "action": driver.get("input", {}).get("action"),
        **{key: run[key] for key in _RUN_FIELDS if key in run},
        "workers": driver.get("driver", {}).get("spark", {}).get("cluster", {}).get("workers"),
        "logs": {name: own["logs"]["archive"] for name, own in results.items() if own.get("logs", {}).get("archive")},
        "notebook": driver.get("input", {}).get("notebook"),
    }
    actions = [
        f"{name}: {action}"
        for name, own in results.items()
        for step in own.values()
        for action in step.get("actions", ())
    ]
    built = report.frame("spark", nodes, checks, {"runtime": "ray", **cluster})
    return {**built, "check_mode": check_mode, "actions": actions, "spark": details}


def lines(built: report.Report) -> Iterator[str]:
    if built["check_mode"]:
        yield from (f"WOULD {printable(action)}" for action in built["actions"])
    if built["nodes"]:
        yield from report_text.node_lines(built)
    yield from report_text.check_lines(built)
    cluster, details = built["cluster"], built["spark"]
    if resources := cluster.get("resources"):
        yield (
            f"Ray {cluster['ray_version']} on Spark {details['spark_version']}, now {details['phase']}: "
            f"{counted(cluster['nodes_alive'] - 1, 'worker')}, {counted(int(resources.get('CPU', 0)), 'CPU')}, "
            f"{counted(cluster['gpus'], 'GPU')}, {resources.get('memory', 0) / 2**30:.0f} GiB"
        )
    rows = {"dashboard": cluster["dashboard_url"], **cluster.get("commands", {})}
    yield from (printable(f"  {title:10} {value}") for title, value in rows.items() if value)
    if details["logs"]:
        yield printable(
            f"Logs of {counted(len(details['logs']), 'host')}: {min(details['logs'].values()).rpartition('/')[0]}"
        )
