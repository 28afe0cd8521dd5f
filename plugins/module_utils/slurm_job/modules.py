"""Says why a module did not load, from what `gpufleet_explain` printed."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

from .scripts import ON_OFFER

_SHOWN = 8


def on_offer(listing: str) -> list[str]:
    """The names in terse listings, without the lines of folders and marks such as (default)."""
    lines = (re.sub(r"\s*[(<].*", "", line.strip()) for line in listing.splitlines())
    return list(dict.fromkeys(line for line in lines if re.fullmatch(r"[^\s/]\S*", line) and line[-1] not in ":/"))


def near(name: str, offered: Sequence[str]) -> list[str]:
    """Other versions of the same software, or else similar names."""
    wanted = name.lower()

    def likeness(other: str) -> float:
        return difflib.SequenceMatcher(None, wanted, other.lower()).ratio()

    families = {other.lower().rpartition("/")[0].rpartition("/")[2] or other.lower() for other in offered}
    family = wanted.rpartition("/")[0].rpartition("/")[2] or wanted
    close = [family] if family in families else difflib.get_close_matches(family, families, n=3)
    found = [other for other in offered if set(close) & set(other.lower().split("/"))]
    return sorted(found, key=likeness, reverse=True)[:_SHOWN]


def explain(text: str, place: str) -> str:
    name, _, rest = text.partition("\n")
    said, has_modules, listing = rest.partition(ON_OFFER)
    start = f"slurm_job_modules has {name}"
    if not has_modules:
        return f"{start}, but {place} has neither Lmod nor Environment Modules. Remove it."
    offered = on_offer(listing)
    if any(other == name or other.startswith(f"{name}/") for other in offered):
        words = " ".join(said.split())[:600]
        return f"{start}, which does not load on {place}. List the modules that it needs before it. It said: {words}"
    matches = near(name, offered)
    fix = f"Did you mean: {', '.join(matches)}?" if matches else f"It has: {', '.join(offered[:20]) or 'none'}."
    return f"{start}, which {place} does not have. {fix}"
