"""Reads `scontrol show nodes`, with one line for each node or several."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..errors import FleetError
from .node import SlurmNode, listed, number, said

_KEY = re.compile(r"[A-Z]\w*=")
_PAIR = re.compile(r"(?<!\S)([A-Z]\w*)=(\S*)")
# Values are not quoted, and these hold whatever someone typed. Slurm prints them last, in this order.
_FREE_TEXT = ("Reason", "Comment", "Extra")
_FREE_START = re.compile(r"(?<!\S)(Reason|Comment|Extra)=")
_LATE_KEY = re.compile(r" (Comment|Extra|InstanceId|InstanceType|ReservationName|TLSCertTokenSet|Topology|Parameters)=")
_STAMP = re.compile(r" \[([^\s\[\]]+)@[^\[\]@]*\](?= |$)")
_REASON_INDENT = len("Reason=")
# Every release prints this for every node, after all the other keys that it always prints.
_LAST_KEY = "CurrentWatts"
_FIRST_KEYS = frozenset({"CoresPerSocket", "CPULoad", "ActiveFeatures", "FreeMem", "Boards"})
_PIECE_OF_A_NODE = re.compile(r"\b(ThreadsPerCore|CfgTRES|AllocTRES|CurrentWatts)=|^(Gres|State)=")
_AGAIN = "Save the whole output of `scontrol --all --details show nodes` again."


class _Block:
    """The lines of one node."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.fields: dict[str, str] = {}
        self.reason_user = ""

    def add(self, text: str, line: int) -> None:
        free = _FREE_START.search(text)
        for key, value in _PAIR.findall(text[: free.start()] if free else text):
            if key in self.fields and key in ("State", "Gres", "CfgTRES"):
                raise FleetError(f"line {line}: a second {key}= shows that a NodeName= line is missing. {_AGAIN}")
            self.fields.setdefault(key, value)
        if free and free.start():
            self._add_rest_of_line(text[free.start() :])
        elif free:
            self._add_free(free[1], text[free.end() :])

    def _add_rest_of_line(self, text: str) -> None:
        # Up to its time stamp, a reason is safe from being taken for keys.
        stamp = _STAMP.search(text) if text.startswith("Reason=") else None
        edges = [0, *(key.start() + 1 for key in _LATE_KEY.finditer(text, stamp.end() if stamp else 0)), len(text)]
        for start, end in zip(edges, edges[1:]):
            key, _, value = text[start:end].partition("=")
            if key == "Reason" and stamp:
                self._add_free(key, text[len("Reason=") : stamp.end()])
                self.fields[key] += text[stamp.end() : end].rstrip().replace(" " * (_REASON_INDENT + 1), "\n")
            elif key in _FREE_TEXT:
                self._add_free(key, value.rstrip())
            else:
                self.fields.setdefault(key, value.partition(" ")[0])

    def _add_free(self, key: str, value: str) -> None:
        stamp = _STAMP.fullmatch(value, max(0, value.rfind(" ["))) if key == "Reason" else None
        if stamp:
            self.reason_user, value = stamp[1], value[: stamp.start()]
        self.fields.setdefault(key, value)

    def node(self) -> SlurmNode:
        def get(key: str) -> str:
            return said(self.fields.get(key, ""))

        if not get("State"):
            raise FleetError(f"line {self.line}: node {get('NodeName')} has no State=. {_AGAIN}")
        return SlurmNode(
            place=f"line {self.line}",
            name=get("NodeName"),
            state=get("State"),
            gres=get("Gres"),
            gres_used=get("GresUsed") or None,
            tres=get("CfgTRES"),
            tres_used=self.fields.get("AllocTRES"),
            address=get("NodeAddr"),
            hostname=get("NodeHostName"),
            partitions=listed(get("Partitions")),
            features=listed(get("AvailableFeatures") or get("Features")),
            active_features=listed(get("ActiveFeatures")),
            reason=get("Reason"),
            reason_user=self.reason_user,
            comment=get("Comment"),
            reservation=get("ReservationName"),
            cpus=number(get("CPUTot")),
            memory_mib=number(get("RealMemory")),
            version=get("Version"),
            instance_id=get("InstanceId"),
            instance_type=get("InstanceType"),
            arch=get("Arch"),
        )


def _blocks(text: str) -> Iterator[_Block]:
    block: _Block | None = None
    reason_indent: int | None = None
    stray = 0
    for line, raw in enumerate(text.split("\n"), 1):
        content = raw.strip()
        if not content:
            continue
        indent = len(raw) - len(raw.lstrip())
        if block and reason_indent is not None and indent >= reason_indent + _REASON_INDENT:
            block.fields["Reason"] += f"\n{content}"
            continue
        reason_indent = indent if block and content.startswith("Reason=") else None
        if content.startswith("NodeName="):
            if block:
                yield block
            block, stray = _Block(line), 0
            block.add(content, line)
        elif block and _KEY.match(content):
            if stray and _LAST_KEY not in block.fields:
                raise FleetError(f"line {stray}: this is not scontrol's, and stands inside a node. {_AGAIN}")
            block.add(content, line)
        elif _PIECE_OF_A_NODE.search(content) or "NodeName=".startswith(content):
            raise FleetError(f"line {line}: this is a piece of a node that is cut or wrapped. {_AGAIN}")
        else:
            stray = stray or line  # A banner or a prompt, unless more of this node follows.
    if block:
        yield block


def parse_nodes(text: str) -> list[SlurmNode]:
    """Passes over banners and prompts, and refuses a node that is cut short."""
    nodes, first_cut, any_whole = [], None, False
    for block in _blocks(text):
        nodes.append(block.node())
        if _LAST_KEY in block.fields:
            any_whole = True
        elif first_cut is None:
            first_cut = block
    # Output that went through grep lacks the last key everywhere.
    if first_cut and (any_whole or (len(nodes) == 1 and first_cut.fields.keys() >= _FIRST_KEYS)):
        name = first_cut.fields["NodeName"]
        raise FleetError(f"line {first_cut.line}: node {name} is cut short before {_LAST_KEY}=. {_AGAIN}")
    return nodes
