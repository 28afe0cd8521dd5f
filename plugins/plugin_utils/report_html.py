"""A report as one page that needs no network and runs no script."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..module_utils.checks import counted, some
from . import peers
from .report_view import CHECK_MODE, WORST_FIRST, Report, findings, printable, rank, worst_first

_TEMPLATES = Path(__file__).with_name("templates")
# Offsets from a plot's middle, in pixels. Equal figures would otherwise be one dot.
_LANES = (0, -7, 7, -14, 14, -3, 3, -10, 10)


class Mark(NamedTuple):
    """`x` is a percentage of the plot's width, so that a narrow screen does not shrink its text."""

    x: float
    y: int
    label: str


def _ticks(end: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10(end / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if end / (power * factor) <= 6)
    return [step * count for count in range(int(end * 0.96 / step) + 1)]


def _plot(comparison: peers.Comparison) -> dict[str, Any]:
    values = [comparison.value(device) for device in comparison.devices]
    end = max(*values, comparison.theoretical or 0, 0.001) * 1.05

    def place(value: float) -> float:
        return round(value / end * 400) / 4

    def label(device: peers.Device) -> str:
        return f"{device.host} {device.title}: {peers.number(comparison.value(device))}"

    # GPUs on the same spot share a dot, which bounds the plot's size.
    spots: dict[tuple[float, int], list[peers.Device]] = {}
    slow = set(comparison.slow)
    for count, device in enumerate(device for device in comparison.devices if device not in slow):
        spots.setdefault((place(comparison.value(device)), _LANES[count % len(_LANES)]), []).append(device)
    return {
        "of": comparison,
        "lowest": min(values),
        "highest": max(values),
        "median": place(comparison.median),
        "theoretical": comparison.theoretical and place(comparison.theoretical),
        "ticks": [Mark(place(tick), 0, f"{tick:,g}") for tick in _ticks(end)],
        "dots": [
            Mark(x, y, label(here[0]) + (f" and {len(here) - 1} more" if here[1:] else ""))
            for (x, y), here in spots.items()
        ],
        "slow": [
            Mark(place(comparison.value(device)), _LANES[count % len(_LANES)], label(device))
            for count, device in enumerate(comparison.slow)
        ],
    }


def _node(name: str, node: Mapping[str, Any]) -> dict[str, Any]:
    devices = list(peers.devices(name, node["gpus"]))
    checks = sorted(node["checks"], key=lambda entry: rank(entry["status"]))
    problems = dict.fromkeys(str(entry["name"]) for entry in checks if entry["status"] in ("fail", "warn"))
    return {
        **node,
        "name": name,
        "checks": checks,
        "problems": some(list(problems), 2),
        "devices": devices,
        "figures": [figure for figure in peers.FIGURES if any(figure.key in device.figures for device in devices)],
    }


def render(report: Report) -> str:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        optimized=False,
    )
    environment.filters.update(number=peers.number, counted=counted)
    nodes = [_node(name, node) for name, node in worst_first(report)]
    compared = peers.compare(report["nodes"])
    counts = Counter(node["status"] for node in nodes)
    page = environment.get_template("report.html.j2").render(
        report=report,
        mode=CHECK_MODE if report.get("check_mode") else "",
        marks=dict(zip(WORST_FIRST, "\u2715!\u2013\u2713", strict=True)),
        counts={status: counts[status] for status in WORST_FIRST},
        skipped=sum(entry["status"] == "skip" for node in nodes for entry in node["checks"]),
        gpus=sum(len(node["gpus"]) for node in nodes),
        nodes=nodes,
        anchors={node["name"]: f"node-{position}" for position, node in enumerate(nodes)},
        findings=findings(report),
        models=[(model, peers.measured(each), list(map(_plot, each))) for model, each in compared.items()],
        slow={
            (device.host, device.index, comparison.figure.key)
            for each in compared.values()
            for comparison in each
            for device in comparison.slow
        },
    )
    return printable(page)
