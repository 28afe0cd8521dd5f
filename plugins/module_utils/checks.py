"""The entries that reports are made of."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal

Status = Literal["pass", "warn", "fail", "skip"]
WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "skip", "pass")


def worst(statuses: Iterable[Status]) -> Status:
    """Of parts that all should have been tested, so a skip outweighs a pass."""
    return min(statuses, key=WORST_FIRST.index, default="pass")


def overall(statuses: Iterable[str]) -> Status:
    """Only a failure or a warning counts against it."""
    found = set(statuses)
    return "fail" if "fail" in found else "warn" if "warn" in found else "pass"


def check(name: str, status: Status, message: str) -> dict[str, str]:
    return {"name": name, "status": status, "message": message}


def plan_step(part: str, have: str, want: str, why: str) -> dict[str, str]:
    return {"part": part, "have": have, "want": want, "why": why}


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], limit: int) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
