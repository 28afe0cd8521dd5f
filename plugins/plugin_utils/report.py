"""Builds and writes a run's report."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..module_utils.checks import check, counted
from ..module_utils.errors import FleetError
from ..module_utils.files import write_atomically
from . import peers, report_html, report_junit, report_prometheus
from .report_view import findings, plain, rank

FORMAT = 1
# A summary is stored with an AWX job, and handed to the next one.
_SUMMARY_FINDINGS, _SUMMARY_CHARACTERS = 50, 1000
Report = dict[str, Any]
Result = Mapping[str, Any]


def status_of(checks: Iterable[Mapping[str, Any]]) -> str:
    found = {entry["status"] for entry in checks}
    return "fail" if "fail" in found else "warn" if "warn" in found else "pass"


def frame(playbook: str, nodes: Mapping[str, Any], checks: Sequence[Result], cluster: Result) -> Report:
    return {
        "format": FORMAT,
        "status": status_of([*nodes.values(), *checks]),
        "playbook": playbook,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "checks": list(checks),
        "nodes": dict(nodes),
        "cluster": {"runtime": None, "nodes_alive": None, "gpus": None, "dashboard_url": None, **cluster},
    }


def unfinished(playbook: str, problems: Sequence[str]) -> Report:
    checks = [check("inventory", "fail", problem) for problem in problems]
    return frame(playbook, {}, checks or [check("run", "fail", "the run has not finished")], {})


def _merge(known: dict[str, Any], gpu: Result) -> None:
    """A GPU that one step found sick stays so when a later step passes it."""
    worse = rank(known.get("status", "pass")) < rank(gpu.get("status", "pass"))
    verdict = {key: known[key] for key in ("status", "message") if worse and key in known}
    known.update(gpu, **verdict)


def _node(name: str, results: Sequence[Result]) -> dict[str, Any]:
    checks: list[dict[str, Any]] = []
    plan: list[Result] = []
    gpus: dict[str, dict[str, Any]] = {}
    for result in results:
        checks += map(dict, [*result.get("checks", ()), *result.get("node_checks", {}).get(name, ())])
        plan += map(dict, [*result.get("plan", ()), *result.get("node_plans", {}).get(name, ())])
        for position, gpu in enumerate(result.get("gpus", ())):
            _merge(gpus.setdefault(gpu.get("pci_bus_id") or gpu.get("uuid") or str(position), {}), gpu)
    stack = next((dict(result["stack"]) for result in results if "stack" in result), None)
    return {"gpus": list(gpus.values()), "checks": checks, "plan": plan, "stack": stack}


def _tolerate_missing(nodes: Mapping[str, Any], head: str, allowed: int) -> list[dict[str, str]]:
    absences = {name: entry for name, node in nodes.items() for entry in node["checks"] if entry.pop("missing", False)}
    absences.pop(head, None)
    if not absences or not allowed:
        return []
    summary = f"{counted(len(absences), 'worker')} missing ({', '.join(absences)}), and {allowed} may be"
    if len(absences) > allowed:
        return [check("missing_workers", "fail", summary)]
    for entry in absences.values():
        entry["status"] = "warn"
    return [check("missing_workers", "warn", summary)]


def build(
    playbook: str,
    results: Mapping[str, Sequence[Result]],
    *,
    head: str,
    runtime: str,
    max_missing: int = 0,
    lost: Iterable[str] = (),
    started: bool = True,
) -> Report:
    """`results` holds each host's registered results, and `lost` the hosts that Ansible dropped on the way."""
    nodes = {name: _node(name, own) for name, own in results.items()}
    for name in lost:
        gone = check("connection", "fail", "became unreachable during the run. Run again")
        nodes[name]["checks"].append({**gone, "missing": True})
    for name, warning in peers.checks(nodes):
        nodes[name]["checks"].append(warning)
    checks = _tolerate_missing(nodes, head, max_missing)
    for name, node in nodes.items():
        nodes[name] = {"status": status_of(node["checks"]), **node}
        if not started and nodes[name]["status"] != "fail":
            nodes[name]["status"] = "skip"
            node["checks"].append(check("run", "skip", "left unchanged, because another host failed its checks"))
    cluster: Result = next((result["cluster"] for own in results.values() for result in own if "cluster" in result), {})
    return frame(playbook, nodes, checks, {"runtime": runtime, **cluster})


def summary(report: Report) -> dict[str, Any]:
    """It must do without the files, which a throwaway controller takes with it."""
    return {
        **{key: report[key] for key in ("format", "status", "playbook", "cluster")},
        "nodes": dict(Counter(node["status"] for node in report["nodes"].values())),
        "failed_nodes": [name for name, node in report["nodes"].items() if node["status"] == "fail"],
        "findings": [
            plain({**found._asdict(), "message": found.message[:_SUMMARY_CHARACTERS]})
            for found in findings(report)[:_SUMMARY_FINDINGS]
        ],
    }


def write(report: Report, directory: str) -> Path:
    """Writes every format, and returns the path of the JSON."""
    report = plain(report)
    texts = {
        "json": json.dumps(report, indent=2) + "\n",
        "xml": report_junit.render(report),
        "prom": report_prometheus.render(report),
        "html": report_html.render(report),
    }
    folder = Path(directory).absolute()
    problems = []
    # One file that cannot be replaced must not leave an earlier pass in the others.
    for suffix, text in texts.items():
        path = folder / f"{report['playbook']}.{suffix}"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, text.encode(), 0o644)
        except OSError as error:
            problems.append(f"{path} cannot be written: {error.strerror}. Change gpufleet_report_dir.")
    if problems:
        raise FleetError(problems[0])
    return folder / f"{report['playbook']}.json"
