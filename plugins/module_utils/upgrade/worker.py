"""Moves a node through the phases that take long. It runs as a unit, with no controller."""

from __future__ import annotations

import contextlib
import traceback

from ..errors import FleetError
from ..node import facts
from . import logs, phases, staging, swap, unit
from .journal import Entry, Journal, reason
from .occupancy import Occupancy

# How often a phase may be cut short, by a crash or a power cut, before that counts as its failure.
MOST_ATTEMPTS = 4


class Worker:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def _occupancy(self) -> Occupancy:
        return Occupancy(str(self._journal.prefix), self._journal.read()["settings"])

    def _leave(self, outcome: str, message: str) -> None:
        self._journal.move(phases.REOPENING, message, outcome=[outcome, message])

    def _strand(self, message: str) -> None:
        entry = self._journal.move(phases.STRANDED, message, logs=logs.bundle(self._journal))
        # The next pass of a controller renews the reason too.
        with contextlib.suppress(FleetError):
            self._occupancy().seize(reason(entry))

    def _stage(self, entry: Entry) -> None:
        staging.stage(self._journal)
        self._journal.move(phases.STAGED)

    def _turn_back(self, entry: Entry, message: str) -> None:
        """Work came between the controller's look and ours."""
        times = entry.get("turned_back", 0) + 1
        self._journal.note(turned_back=times % MOST_ATTEMPTS)
        if times < MOST_ATTEMPTS:
            self._journal.move(phases.DRAINING, message)
        else:
            self._leave(phases.DEFERRED, message)

    def _swap(self, entry: Entry) -> None:
        journal = self._journal
        if not entry.get("changing"):
            if work := self._occupancy().seize(reason(entry)):
                self._turn_back(entry, f"in the way: {', '.join(work)}")
                return
            # A second try after a failed rollback keeps the first one's baseline and packages.
            if not entry.get("unproven"):
                premises = staging.premises(facts.gather(str(journal.prefix)))
                if entry["direction"] == phases.FORWARD and premises != entry["premises"]:
                    staging.stage(journal)
                swap.record_the_node(journal)
            journal.note(changing=True)
        if not entry.get("released"):
            swap.release_the_gpus(journal, self._occupancy())
            journal.note(released=True, unproven=True, reboot=None)
        swap.change_to(journal, journal.read()["specs"][entry["direction"]])
        self._leave(phases.DONE, "")

    def _roll_back(self, entry: Entry) -> None:
        spec = entry["specs"][phases.OPPOSITE[entry["direction"]]]
        if not spec:
            raise FleetError("No earlier packages were kept.")
        swap.change_to(self._journal, spec, is_return=True)
        self._leave(phases.ROLLED_BACK, entry["cause"])

    def _reopen(self, entry: Entry) -> None:
        outcome, message = entry["outcome"]
        if entry.get("unproven"):
            self._strand(message or "It has no proven driver.")
        else:
            self._occupancy().reopen()
            self._journal.move(outcome, message, busy_since=None)

    def _fail(self, error: Exception) -> None:
        journal, entry = self._journal, self._journal.read()
        message = str(error) if isinstance(error, (FleetError, OSError)) else repr(error)
        if entry["phase"] == phases.ROLLING_BACK:
            self._strand(f"{entry['cause']}\nThe rollback failed too: {message}")
        elif entry["phase"] == phases.REOPENING:
            journal.note(message=f"cannot be reopened: {message}")
        elif entry["phase"] == phases.STAGING:
            journal.move(phases.UNSTAGED, message)
        elif entry.get("released"):
            journal.move(phases.ROLLING_BACK, message, cause=message, logs=logs.bundle(journal), reboot=None)
        else:
            if entry.get("changing"):
                with contextlib.suppress(FleetError):
                    swap.take_back_the_gpus(journal)
            self._leave(phases.DEFERRED if isinstance(error, swap.HeldError) else phases.UNSTAGED, message)

    def run(self) -> None:
        steps = {
            phases.STAGING: self._stage,
            phases.SWAPPING: self._swap,
            phases.ROLLING_BACK: self._roll_back,
            phases.REOPENING: self._reopen,
        }
        while (phase := self._journal.read().get("phase")) in steps:
            entry = self._journal.note(attempts=self._journal.read()["attempts"] + 1)
            try:
                if entry["attempts"] > MOST_ATTEMPTS and phase != phases.REOPENING:
                    raise FleetError(f"It was cut short {MOST_ATTEMPTS} times while {phase.replace('_', ' ')}.")
                steps[phase](entry)
            except swap.RebootingError:
                return
            # Whatever went wrong, the node must not stay between two drivers.
            except Exception as error:
                traceback.print_exc()
                if swap.is_shutting_down():
                    return
                self._fail(error)
                if phase == phases.REOPENING:
                    return
        unit.retire()


def main(prefix: str) -> None:
    Worker(Journal(prefix)).run()
