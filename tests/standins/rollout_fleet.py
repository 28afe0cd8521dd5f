"""A fleet in one process: the real controller, visits and journals, with stand-ins for the rest of a node."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils.schedulers.interface import OPEN, OURS, View
from ansible_collections.gpufleet.cluster.plugins.module_utils.upgrade import journal, visit
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.upgrade import outcome, settings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.upgrade.member import Member
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.upgrade.run import Run
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.upgrade.state import State

OLD, NEW = "570.211.01", "580.178.04"
ROLE = yaml.safe_load((Path(__file__).parents[2] / "roles/upgrade_driver/defaults/main.yml").read_text())
DEFAULTS = {name.removeprefix("upgrade_driver_"): value for name, value in ROLE.items()}
INVENTORY = {"gpu_count": 8, "slurm": False, "slurm_node_name": "", "kubernetes": False}


@dataclass
class Node:
    """Also its own scheduler, occupancy and worker."""

    prefix: str
    name: str = "slurm"
    version: str = OLD
    newest: str = NEW
    closed_by: str = OPEN
    work: tuple = ()
    strays: list = field(default_factory=list)
    gpus: int = 8
    answers: bool = True
    swap_ends: str = "done"
    ray = None

    @property
    def schedulers(self):
        return [self]

    def look(self):
        return View(self.closed_by, work=self.work)

    def handles(self):
        return self.strays

    def close(self, reason):
        self.closed_by = self.closed_by or OURS

    def kill(self):
        """Its work survives."""

    def describe(self):
        driver = {"version": self.version, "settled": bool(self.version), "driver": self.version}
        return {**driver, "exclusion": "", "gpus": []}

    def plan(self, request):
        return {"version": self.newest if self.newest.startswith(request) else request}

    def do_its_step(self):
        own = journal.Journal(self.prefix)
        entry = own.read()
        if entry.get("phase") == "staging":
            own.move("staged", specs={"forward": {"version": entry["to"]}, "back": {"version": self.version}})
        elif entry.get("phase") == "swapping" and self.swap_ends == "stranded":
            own.move("stranded", "it broke", unproven=True)
        elif entry.get("phase") == "swapping":
            self.version = entry["to"] if self.swap_ends == "done" else self.version
            own.move("reopening", outcome=[self.swap_ends, ""], unproven=False)
        elif entry.get("phase") == "reopening":
            self.closed_by = OPEN if self.closed_by == OURS else self.closed_by
            own.move(*entry["outcome"], busy_since=None)


class Fleet(dict):
    now = 1e6
    visited = None

    def each(self, name):
        return [getattr(node, name) for node in self.values()]

    def _answer(self, node, order):
        self.visited = node
        node.do_its_step()
        return visit.Visit(node.prefix, order, {}).run() if node.answers else {"msg": "no route"}

    def run(self, request="auto", limit=(), passes=200, after_pass=lambda state: None, **given):
        asked = settings.parse({**DEFAULTS, **given})
        members = {name: Member(name, not limit or name in limit, INVENTORY) for name in self}
        run = Run(State(members, request, self.now), asked, check_mode=False)
        for _ in range(passes):
            orders = json.loads(json.dumps(run.orders()))
            answers = {name: self._answer(self[name], order) for name, order in orders.items()}
            self.now += 60
            run = Run(State.load(run.state.dump()), asked, check_mode=False)
            run.advance(answers, self.now)
            after_pass(run.state)
            if run.has_ended:
                self.report = outcome.build(run.state, asked)
                return self.report["rollout"]["state"]
        raise AssertionError("the run does not end")

    def says(self, name):
        return self.report["nodes"][name]["checks"][0]["message"]


def make_fleet(names, folder, monkeypatch):
    fleet = Fleet({name: Node(str(folder / name)) for name in names})
    clock = SimpleNamespace(time=lambda: fleet.now)
    stand_ins = {
        "time": clock,
        "Occupancy": lambda *_: fleet.visited,
        "facts": SimpleNamespace(identity=lambda: "a node", gather=lambda _: fleet.visited),
        "pci": SimpleNamespace(scan=lambda _: fleet.visited),
        "state": SimpleNamespace(loaded_version=lambda _: fleet.visited.version),
        "unit": SimpleNamespace(is_running=lambda: True),
        "eligibility": SimpleNamespace(
            kind=lambda _: "H100",
            current_version=lambda node: node.version,
            plan=lambda node, request, *_: node.plan(request),
        ),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(visit, name, stand_in)
    monkeypatch.setattr(visit.Visit, "_describe", lambda _, node: node.describe())
    monkeypatch.setattr(journal, "time", clock)
    monkeypatch.setattr("os.fsync", lambda _: None)
    return fleet
