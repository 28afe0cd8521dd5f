"""A report as a person reads it in a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..module_utils.checks import counted, some
from . import peers
from .report_view import CHECK_MODE, Report, findings, printable, worst_first

_COMMAND_TITLES = {
    "tunnel": "Open a tunnel",
    "token": "Get the token",
    "install": "Install a client",
    "certificate": "Get the certificate",
    "login": "Log in",
    "submit": "Submit a job",
    "client": "Ray Client",
}
# What a terminal shows at most. The files have the rest.
_ROWS = 20
_NAMES = 8
_MESSAGE_CHARACTERS = 4000


def _line(value: object) -> str:
    """Text from a node must not start a line, where it could pass for ours."""
    return printable(value).replace("\n", " ").replace("\t", " ")


def _indented(value: object) -> str:
    text = printable(value)
    if len(text) > _MESSAGE_CHARACTERS:
        # A failure names its step first, and a log ends with the cause.
        half = _MESSAGE_CHARACTERS // 2
        text = f"{text[:half]} [...] {text[-half:]}"
    return text.replace("\n", "\n    ")


def _columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    rows = [list(map(_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _names_by_status(checks: Sequence[Mapping[str, str]]) -> str:
    groups = {
        status: " ".join(dict.fromkeys(entry["name"] for entry in checks if entry["status"] == status))
        for status in ("fail", "warn", "pass", "skip")
    }
    return "; ".join(f"{status}: {names}" for status, names in groups.items() if names)


def _nodes(report: Report) -> Iterator[str]:
    nodes = worst_first(report)
    shown = nodes if len(nodes) <= _ROWS else [item for item in nodes[:_ROWS] if item[1]["status"] != "pass"]
    rows = [(name, node["status"], str(len(node["gpus"])), _names_by_status(node["checks"])) for name, node in shown]
    rest = [node for _, node in nodes[len(shown) :]]
    for status, count in Counter(node["status"] for node in rest).items():
        alike = [node for node in rest if node["status"] == status]
        names = _names_by_status([entry for node in alike for entry in node["checks"]])
        rows.append((f"({counted(count, 'node')})", status, str(sum(len(node["gpus"]) for node in alike)), names))
    return _columns([("NODE", "STATUS", "GPUS", "CHECKS"), *rows])


def _figures(report: Report) -> Iterator[str]:
    for model, comparisons in peers.compare(report["nodes"]).items():
        units: dict[str, list[str]] = {}
        for each in comparisons:
            units.setdefault(each.figure.unit, []).append(f"{each.figure.title} {peers.number(each.median)}")
        medians = "; ".join(f"{', '.join(figures)} {unit}" for unit, figures in units.items())
        count = peers.measured(comparisons)
        yield f"{count} x {_line(model)}{', median' if count > 1 else ''}: {medians}"


def _findings(report: Report) -> Iterator[str]:
    found = findings(report)
    # Each kind of finding gets a line before any gets a second, so that a common one cannot hide a rare one.
    seen: Counter[tuple[str, str]] = Counter()
    turns = []
    for position, finding in enumerate(found):
        seen[finding.status, finding.name] += 1
        turns.append((seen[finding.status, finding.name], position))
    for position in sorted(position for _, position in sorted(turns)[:_ROWS]):
        status, name, message, hosts = found[position]
        yield _line(f"{status.upper()} {some(hosts, _NAMES)} [{name}]: ") + _indented(message)
    if len(found) > _ROWS:
        yield f"The report has {counted(len(found) - _ROWS, 'more finding')}."


def _plans(report: Report) -> Iterator[str]:
    """In a large fleet, hosts with the same step share it."""
    words = ("have", "want", "why")
    steps = [
        ([name], tuple(str(step[key]) for key in ("part", *words)))
        for name, node in report["nodes"].items()
        for step in node["plan"]
    ]
    shown = steps
    if len(report["nodes"]) > _ROWS:
        hosts: dict[tuple[str, ...], list[str]] = {}
        for names, step in steps:
            hosts.setdefault(step, []).extend(names)
        steps = [(names, step) for step, names in hosts.items()]
        shown = steps[:_ROWS]
    for names, (part, *texts) in shown:
        yield _line(f"{some(names, _NAMES)} [{part}]")
        yield from (f"    {word + ':':5} {_indented(text)}" for word, text in zip(words, texts, strict=True))
    if len(steps) > len(shown):
        yield f"The report has {counted(len(steps) - len(shown), 'more step')}."


def cluster_lines(report: Report) -> Iterator[str]:
    cluster = report["cluster"]
    if cluster["nodes_alive"] is None:
        return
    has_gpus = cluster["gpus"] or any(node["gpus"] for node in report["nodes"].values())
    gpus = counted(cluster["gpus"], "GPU") if has_gpus else "0 GPUs (CPU only)"
    runtime = "determined" if "determined_version" in cluster else "ray"
    title = _line(f"{runtime.title()} {cluster[f'{runtime}_version']}")
    yield f"{title}: {counted(cluster['nodes_alive'], 'node')} alive, {gpus}"
    commands = cluster.get("commands", {})
    rows = [("Dashboard", cluster["dashboard_url"])]
    rows += [(title, commands[key]) for key, title in _COMMAND_TITLES.items() if key in commands]
    yield from (f"  {line}" for line in _columns(rows))


def node_lines(report: Report) -> Iterator[str]:
    """The table of nodes and their findings, without the checks of no node."""
    yield from _nodes(report)
    yield from _findings({**report, "checks": []})


def check_lines(report: Report) -> Iterator[str]:
    """The checks of no node."""
    for entry in report["checks"]:
        yield f"{entry['status'].upper():5} [{entry['name']}] " + printable(entry["message"]).replace("\n", "\n      ")


def _verdict(report: Report, path: object) -> str:
    mode = f" ({CHECK_MODE})" if report.get("check_mode") else ""
    return f"{report['playbook']}: {report['status'].upper()}{mode}. Report: {path} (also .html, .xml, .prom)"


def with_verdict(lines: Iterable[str], report: Report, path: object) -> str:
    """How a playbook ends."""
    return printable("\n".join(["", *lines, "", _verdict(report, path), ""]))


def render(report: Report, path: object, *, show_plan: bool = False) -> str:
    sections = [
        _plans(report) if show_plan or report.get("check_mode") else (),
        _nodes(report),
        _figures(report),
        _findings(report),
        cluster_lines(report),
    ]
    return with_verdict(["\n\n".join(filter(None, map("\n".join, sections)))], report, path)
