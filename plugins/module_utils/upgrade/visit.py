"""One call of a pass: carry out the controller's order, and say how the node is."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..driver import state
from ..errors import FleetError, without_logins
from ..node import facts, pci
from ..schedulers import determined
from . import eligibility, phases, swap, unit, worker
from .journal import Entry, Journal, reason, shown
from .occupancy import Occupancy, has_kubelet

Order = Mapping[str, Any]
_ROOT = Path("/")
_NEW_SWAP: Entry = {"changing": False, "released": False, "checks": [], "gpus": []}


class Visit:
    def __init__(self, prefix: str, order: Order, settings: Mapping[str, Any]) -> None:
        self._prefix, self._order = prefix, order
        self._settings = {**settings, **order["node"]}
        self._journal = Journal(prefix)
        self._occupancy = Occupancy(prefix, self._settings)
        if order.get("controller") == facts.identity():
            self._settings["allow_reboot"] = False

    def _stage(self, entry: Entry) -> None:
        node, target = facts.gather(self._prefix), self._order["rollout"]["target"]
        fields = {"target": target, "direction": phases.FORWARD, "to": target, "kind": eligibility.kind(node)}
        fields.update({"from": eligibility.current_version(node), "logs": "", "busy_since": None})
        self._journal.move(phases.STAGING, settings=self._settings, **fields, **_NEW_SWAP)

    def _again(self, entry: Entry) -> None:
        """Its packages are still there."""
        self._journal.move(phases.STAGED, busy_since=None)

    def _reverse(self, entry: Entry) -> None:
        other = phases.OPPOSITE[entry["direction"]]
        ends = {"from": entry["to"], "to": entry["specs"][other]["version"]}
        self._journal.move(phases.STAGED, direction=other, busy_since=None, **ends)

    def _close(self, entry: Entry) -> None:
        waited = entry.get("busy_since") or time.time()
        self._journal.move(phases.DRAINING, busy_since=waited, settings=self._settings)

    def _swap(self, entry: Entry) -> None:
        self._journal.move(phases.SWAPPING, settings=self._settings, **_NEW_SWAP)

    def _kill(self, entry: Entry) -> None:
        self._occupancy.close(reason(entry))
        self._occupancy.kill()

    def _leave(self, entry: Entry) -> None:
        outcome, message = self._order["outcome"], self._order.get("message", "")
        if entry["phase"] == phases.DRAINING or entry.get("unproven"):
            self._journal.move(phases.REOPENING, message, outcome=[outcome, message])
        else:
            self._journal.move(outcome, message, busy_since=None)

    def _obey(self, entry: Entry) -> bool:
        """An order that was meant for another phase is dropped. The next pass sees the right one."""
        actions = {
            "stage": self._stage,
            "again": self._again,
            "reverse": self._reverse,
            "close": self._close,
            "swap": self._swap,
            "kill": self._kill,
            "leave": self._leave,
        }
        if "do" not in self._order or entry.get("phase", "") != self._order["in_phase"]:
            return False
        actions[self._order["do"]](entry)
        return True

    def _keep_going(self) -> None:
        """Brings the schedulers and the worker in line with the journal."""
        entry = self._journal.read()
        if entry.get("phase") in (phases.DRAINING, phases.STRANDED) and not self._order["left_alone"]:
            self._occupancy.close(reason(entry))
        if entry.get("phase") in phases.WORKING and not unit.is_running() and not swap.is_shutting_down():
            unit.start(self._journal, worker)

    def _take_over(self) -> bool:
        """Stores the rollout's shared state. Says whether this controller may give orders."""
        known = self._journal.read_control()
        control = dict(known)
        if self._order["skips"]["revision"] > known.get("skips", {}).get("revision", -1):
            control["skips"] = self._order["skips"]
        in_charge = "fence" in self._order and list(self._order["fence"]) >= known.get("fence", [])
        if in_charge:
            control.update(fence=list(self._order["fence"]), rollout=self._order["rollout"])
        if control != known:
            self._journal.write_control(control)
        return in_charge

    def _describe(self, node: Mapping[str, Any]) -> dict[str, Any]:
        for scheduler in self._occupancy.schedulers:
            scheduler.check_rights()
        return {
            "version": eligibility.current_version(node),
            "settled": eligibility.is_settled(node),
            "driver": node["driver"]["message"],
            "kind": eligibility.kind(node),
            "exclusion": eligibility.exclusion(node, self._prefix, self._settings),
            "is_ray_head": bool(self._occupancy.ray and self._occupancy.ray.is_head),
            "is_determined_head": determined.is_head(self._prefix),
            "kubelet": has_kubelet(),
            "hostname": node["identity"].partition("/")[0],
            "gpus": node["gpus"],
        }

    def _look(self, in_charge: bool) -> dict[str, Any]:
        entry = self._journal.read()
        # The worker has the schedulers to itself, and our own test has the GPUs open.
        if entry.get("phase") in phases.CHANGING:
            return {"views": {}, "handles": []}
        views = {scheduler.name: scheduler.look() for scheduler in self._occupancy.schedulers}
        handles = [] if any(view.work for view in views.values()) else self._occupancy.handles()
        if in_charge and entry.get("phase") == phases.STAGED:
            # A node that cannot be closed while it works has waited from when its work was first seen.
            busy = not self._order["drains"] and bool(handles or any(view.work for view in views.values()))
            if busy != bool(entry.get("busy_since")):
                self._journal.note(busy_since=time.time() if busy else None)
        return {"views": {name: view._asdict() for name, view in views.items()}, "handles": handles}

    def _work(self, found: dict[str, Any]) -> None:
        if self._order.get("describe") or "plan" in self._order:
            node = facts.gather(self._prefix)
            found["facts"] = self._describe(node)
            if "plan" in self._order:
                try:
                    found["plan"] = eligibility.plan(node, self._order["plan"], self._prefix, self._settings)
                except FleetError as error:
                    found["plan"] = {"problem": without_logins(str(error))}
        if "skips" not in self._order:
            found.update(self._look(in_charge=False))
            return
        with self._journal.locked():
            in_charge = self._take_over() and self._order["selected"]
            if in_charge:
                found["changed"] = self._obey(self._journal.read())
                self._keep_going()
            found.update(self._look(in_charge))

    def run(self) -> dict[str, Any]:
        if not pci.scan(_ROOT).gpus and not self._journal.read():
            return {"has_gpu": False}
        found: dict[str, Any] = {"has_gpu": True}
        try:
            self._work(found)
        except FleetError as error:
            found["problem"] = without_logins(str(error))
        entry = self._journal.read()
        if entry.get("phase") == phases.REOPENING and entry["attempts"] > worker.MOST_ATTEMPTS:
            found["problem"] = entry["message"]
        control = self._journal.read_control()
        return {**found, "journal": shown(entry), "control": control, "loaded": state.loaded_version(_ROOT)}
