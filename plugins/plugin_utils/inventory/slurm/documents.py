"""Reads Slurm's JSON and YAML, from the schema of 21.08 on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ....module_utils.errors import FleetError
from ....module_utils.slurm.node import SlurmNode, listed, number, said
from ...parsed import dig

SAVE = "Save the output of `scontrol --all --details show nodes`."


def _at(entry: Any, path: str) -> Any:
    return dig(entry, *path.split("/"))


class _Entry:
    """One object of a document, whose values have another type in each release."""

    def __init__(self, values: Any, place: str) -> None:
        self.values, self.place = values, place

    def _wrong(self, path: str, wanted: str) -> FleetError:
        return FleetError(f"{self.place}: {path} is {str(_at(self.values, path))[:80]!r} and not {wanted}. {SAVE}")

    def text(self, path: str) -> str:
        value = _at(self.values, path)
        if isinstance(value, (Mapping, list)):
            raise self._wrong(path, "text")
        return "" if value is None else said(str(value))

    def words(self, path: str) -> tuple[str, ...]:
        value = _at(self.values, path)
        if not isinstance(value, list):
            return listed(self.text(path))
        if not all(isinstance(word, (str, int)) for word in value):
            raise self._wrong(path, "a list of words")
        return tuple(filter(None, map(str, value)))

    def number(self, path: str) -> int | None:
        value = _at(self.values, path)
        if isinstance(value, Mapping):
            value = value.get("number") if value.get("set") and not value.get("infinite") else None
        return number(str(value).removesuffix(".0"))


def _node(entry: _Entry) -> SlurmNode:
    name, state = entry.text("name"), "+".join(entry.words("state") + entry.words("state_flags"))
    if not (name and state):
        raise FleetError(f"{entry.place}: this is not a node, for it has no {'state' if name else 'name'}. {SAVE}")
    return SlurmNode(
        place=entry.place,
        name=name,
        state=state,
        gres=entry.text("gres"),
        gres_used=entry.text("gres_used") or None,
        tres=entry.text("tres"),
        tres_used=entry.text("tres_used") if "tres_used" in entry.values else None,
        address=entry.text("address"),
        hostname=entry.text("hostname"),
        partitions=entry.words("partitions"),
        features=entry.words("features"),
        active_features=entry.words("active_features"),
        reason=entry.text("reason"),
        reason_user=entry.text("reason_set_by_user"),
        comment=entry.text("comment"),
        reservation=entry.text("reservation"),
        cpus=entry.number("cpus"),
        memory_mib=entry.number("real_memory"),
        version=entry.text("version") or entry.text("slurmd_version"),
        instance_id=entry.text("instance_id"),
        instance_type=entry.text("instance_type"),
    )


def _row(entry: _Entry) -> SlurmNode:
    names = entry.words("nodes/nodes")
    if len(names) != 1 or "[" in names[0]:
        raise FleetError(
            f"{entry.place}: this row of `sinfo --json` is for {len(names)} nodes. sinfo gives a row the GPUs of its "
            f"first node, even where the others differ. {SAVE} `sinfo --all --Node --json` works too."
        )
    return SlurmNode(
        place=entry.place,
        name=names[0],
        state="+".join(entry.words("node/state")),
        gres=entry.text("gres/total"),
        gres_used=entry.text("gres/used") or None,
        address="".join(entry.words("nodes/addresses")[:1]),
        hostname="".join(entry.words("nodes/hostnames")[:1]),
        partitions=listed(entry.text("partition/name").removesuffix("*")),
        features=entry.words("features/total"),
        active_features=entry.words("features/active"),
        reason=entry.text("reason/description"),
        reason_user=entry.text("reason/user"),
        comment=entry.text("comment"),
        reservation=entry.text("reservation"),
        cpus=entry.number("cpus/maximum"),
        memory_mib=entry.number("memory/maximum"),
    )


def _lines(text: str, key: str) -> Iterator[int]:
    line, position = 1, 0
    for match in re.finditer(rf"""{key}(?<![\w-]{key})["']?:""", text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        yield line


def _places(text: str, entries: Sequence[Any]) -> list[str]:
    """Parsed values have no line numbers, so an entry's line is that of a key which only the entries have."""
    for key in ("name", "gres", "state"):
        holders = [index for index, entry in enumerate(entries) if isinstance(entry, Mapping) and key in entry]
        lines = list(_lines(text, key))
        if lines and len(lines) == len(holders):
            break
    else:
        holders, lines = [], []
    line_of = dict(zip(holders, lines, strict=True))
    return [f"line {line_of[i]}, entry {i + 1}" if i in line_of else f"entry {i + 1}" for i in range(len(entries))]


def parse_document(document: Any, text: str, *, may_be_cut: bool) -> list[SlurmNode]:
    """`may_be_cut` is for YAML, which is still valid when its end is missing."""
    if errors := _at(document, "errors"):
        first = errors[0] if isinstance(errors, list) else errors
        cause = _at(first, "description") or _at(first, "error") or first
        line = next(_lines(text, "errors"), 1)
        raise FleetError(f"line {line}: Slurm failed with {str(cause)[:200]!r}, so nodes may be missing. Ask it again.")
    rows, nodes = _at(document, "sinfo"), _at(document, "nodes")
    if isinstance(rows, list):
        read, entries = _row, rows
    elif isinstance(nodes, list):
        read, entries = _node, nodes
    else:
        read, entries = _node, document if isinstance(document, list) else [document]
    found = [read(_Entry(entry, place)) for entry, place in zip(entries, _places(text, entries), strict=True)]
    if may_be_cut and len(entries) > 1 and (lost := set.intersection(*map(set, entries[:-1])) - set(entries[-1])):
        raise FleetError(f"{found[-1].place}: node {found[-1].name} is cut short before {min(map(str, lost))}. {SAVE}")
    return found
