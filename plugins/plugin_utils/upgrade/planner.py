"""Decides one pass of a rollout. Pure: the same nodes and limits give the same moves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter
from typing import Literal

# `aside` is a node that this run does not move, but that counts against the limits.
Step = Literal["aside", "staging", "waiting", "draining", "swapping", "deferred", "proven"]
Move = Literal["close", "swap", "release", "defer", "kill"]


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    step: Step
    kind: str = ""
    # For a cause that is not this rollout: down, or closed by an administrator.
    down: bool = False
    closed_by_others: bool = False
    busy: bool = False
    free_in: float | None = None
    # Whether a scheduler can keep new work away while the old runs on.
    drains: bool = True
    # Whether every scheduler has confirmed that it is closed.
    sealed: bool = True
    overdue: bool = False
    goes_last: bool = False

    @property
    def is_closed(self) -> bool:
        return self.down or self.closed_by_others or self.step in ("draining", "swapping")

    @property
    def is_out(self) -> bool:
        return self.down or self.step == "swapping"


@dataclass(frozen=True, slots=True)
class Rules:
    max_closed: int
    max_out_of_service: int
    kill: bool = False
    # Paused, cancelled or over the failure limit: what is half done is finished, and the rest is reopened.
    winding_down: bool = False


@dataclass
class Decision:
    moves: dict[str, Move] = field(default_factory=dict)
    # Nothing is under way, and the limits allow nothing more.
    blocked: bool = False


def _wait(node: Node) -> float:
    """How long it would hold its place before it could be swapped. An idle node comes before any busy one."""
    if not node.busy:
        return -inf
    return inf if node.free_in is None else node.free_in


def _soonest_first(nodes: Iterable[Node]) -> list[Node]:
    # Two stable sorts on plain keys cost much less than one on tuples.
    return sorted(sorted(nodes, key=attrgetter("name")), key=_wait)


def _is_ours_alone(node: Node) -> bool:
    return not (node.down or node.closed_by_others)


class _Pass:
    def __init__(self, nodes: Sequence[Node], rules: Rules) -> None:
        self._rules = rules
        self._at: dict[Step, list[Node]] = defaultdict(list)
        for node in nodes:
            self._at[node.step].append(node)
        self._draining = _soonest_first(self._at["draining"])
        self._closed_room = rules.max_closed - sum(node.is_closed for node in nodes)
        self._out_room = rules.max_out_of_service - sum(node.is_out for node in nodes)
        # With this many down, closing another node would only waste it.
        self._stuck = sum(node.down for node in nodes) >= rules.max_out_of_service
        unfinished = [node for node in nodes if node.step not in ("aside", "proven")]
        self._only_last_left = all(node.goes_last for node in unfinished)
        self._proven = {node.kind for node in self._at["proven"]}
        self._need_canary = {n.kind for n in unfinished if n.step != "deferred" and self._has_turn(n)} - self._proven
        self._moves: dict[str, Move] = {}

    def _has_turn(self, node: Node) -> bool:
        return self._only_last_left or not node.goes_last

    def _fits(self, node: Node) -> bool:
        return (self._closed_room > 0 or node.is_closed) and (node.down or not self._stuck)

    def _release(self) -> None:
        """Gives back the drains that no longer fit, the longest first."""
        # A swap or a reopening gives its place back in minutes, and a release throws away hours of draining.
        excess = -self._closed_room - sum(map(_is_ours_alone, self._at["swapping"]))
        kept = []
        for node in self._draining:
            took_new_work = node.busy and not node.drains and not node.overdue
            if took_new_work or not self._has_turn(node) or (self._stuck and not node.down):
                self._moves[node.name] = "release"
                excess -= _is_ours_alone(node)
            else:
                kept.append(node)
        for node in reversed(kept):
            if excess > 0 and _is_ours_alone(node):
                self._moves[node.name] = "release"
                excess -= 1

    def _tend(self) -> None:
        swapping = {node.kind for node in self._at["swapping"]}
        # A node that nothing keeps idle must not queue behind those that stay idle.
        for node in sorted(self._draining, key=attrgetter("drains")):
            if node.name in self._moves:
                continue
            if node.busy or not node.sealed:
                if node.overdue:
                    self._moves[node.name] = "kill" if node.busy and self._rules.kill else "defer"
            elif (node.down or self._out_room > 0) and (node.kind in self._proven or node.kind not in swapping):
                self._moves[node.name] = "swap"
                self._out_room -= not node.down
                swapping.add(node.kind)

    def _candidates(self) -> list[Node]:
        """The waiting nodes whose turn may come, best first."""
        waiting = [node for node in self._at["waiting"] if self._has_turn(node)]
        if not self._need_canary:
            # A node that is closed anyway takes no room, so it is taken wherever it stands.
            return _soonest_first(waiting)
        # The fleet waits for a canary, and one that is down may have no baseline to be compared with.
        canaries = (node for node in waiting if node.kind in self._need_canary)
        return sorted(canaries, key=lambda node: (_wait(node), node.down, not node.is_closed, node.name))

    def _close(self, candidates: Iterable[Node]) -> None:
        under_way = {node.kind for node in (*self._draining, *self._at["swapping"])}
        # A node that cannot drain needs a swap at once: it would take new work, and be released or killed again.
        staying = (node for node in self._draining if self._moves.get(node.name) in (None, "kill"))
        swaps_left = self._out_room - sum(not (node.drains or node.down) for node in staying)
        for node in candidates:
            needs_swap = not (node.drains or node.down)
            if node.busy and not node.drains and not (node.overdue and self._rules.kill):
                if node.overdue:
                    self._moves[node.name] = "defer"
            elif self._need_canary and node.kind in under_way:
                continue
            elif self._fits(node) and (swaps_left > 0 or not needs_swap):
                self._moves[node.name] = "close"
                self._closed_room -= not node.is_closed
                swaps_left -= needs_swap
                under_way.add(node.kind)

    @property
    def is_past_canaries(self) -> bool:
        return not (self._need_canary or self._at["staging"])

    def decide(self) -> Decision:
        self._release()
        self._tend()
        if self._at["staging"]:
            return Decision(self._moves)
        candidates = self._candidates()
        self._close(candidates)
        under_way = self._moves or self._draining or self._at["swapping"]
        blocked = bool(candidates) and not under_way and not any(map(self._fits, candidates))
        return Decision(self._moves, blocked)


def canaries_have_ended(nodes: Sequence[Node]) -> bool:
    return _Pass(nodes, Rules(0, 0)).is_past_canaries


def deferred_without_canary(nodes: Sequence[Node]) -> list[str]:
    proven = {node.kind for node in nodes if node.step == "proven"}
    return [node.name for node in nodes if node.step == "deferred" and node.kind not in proven]


def decide(nodes: Sequence[Node], rules: Rules) -> Decision:
    if rules.winding_down:
        return Decision(dict.fromkeys(sorted(node.name for node in nodes if node.step == "draining"), "release"))
    return _Pass(nodes, rules).decide()
