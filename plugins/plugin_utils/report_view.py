"""What the report's formats share: safe text, the order of nodes, and the findings."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

Report = Mapping[str, Any]
WORST_FIRST = ("fail", "warn", "skip", "pass")
CHECK_MODE = "check mode: nothing was changed or proven"
# These steer a terminal, reorder the text around them, or are not allowed in XML.
_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")


class Finding(NamedTuple):
    status: str
    name: str
    message: str
    hosts: list[str]


def _encodable(text: str) -> str:
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def printable(value: object) -> str:
    text = str(value)
    return text if text.isprintable() else _CONTROLS.sub("", _encodable(text))


def plain(value: Any) -> Any:
    """A copy that strict JSON can hold: no lone surrogate, NaN or infinity."""
    if isinstance(value, str):
        return _encodable(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def rank(status: object) -> int:
    """A status that is not one of ours counts as the worst."""
    return WORST_FIRST.index(status) if status in WORST_FIRST else 0


def worst_first(report: Report) -> list[tuple[str, Any]]:
    return sorted(report["nodes"].items(), key=lambda item: rank(item[1]["status"]))


def findings(report: Report) -> list[Finding]:
    """Failures, warnings and busy GPUs, worst and then commonest first. Hosts with the same one share it."""
    hosts: dict[tuple[str, str, str], dict[str, None]] = {}
    for name, node in [("cluster", report), *report["nodes"].items()]:
        for entry in node["checks"]:
            message = str(entry["message"])
            if entry["status"] in ("fail", "warn") or message.startswith("busy"):
                hosts.setdefault((entry["status"], entry["name"], message), {})[name] = None
    found = [Finding(*key, list(names)) for key, names in hosts.items()]
    return sorted(found, key=lambda finding: (rank(finding.status), -len(finding.hosts)))
