"""Simulate a driver rollout through the planner beside `serial: 10`, and time the planner. See `make bench`."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from statistics import mean, median
from typing import NamedTuple

from plugins.plugin_utils.upgrade.planner import Move, Node, Rules, decide
from tests.benchmarks.measuring import parser_with_runs, verdict
from tests.benchmarks.simulated_fleet import Fleet, Machine

NODES, GPUS_PER_NODE = 200, 8
JOB_MINUTES, SWAP_MINUTES = 24 * 60, 20
CLOSED_SHARE, OUT_OF_SERVICE = 0.25, 10
# Ours over the peer's, at most.
TARGETS = {"hours": 0.25, "idle_gpu_hours": 0.25}
# Ten times the nodes, at most.
GROWTH = 12
# The minutes of a rollout whose passes are timed: the canary is chosen, the first nodes are closed, and half way.
MOMENTS = {"choosing the canary": 0, "closing the first 25%": SWAP_MINUTES + 2, "half way": JOB_MINUTES // 2}

Policy = Callable[[Fleet], Iterator[dict[str, Move]]]


class Cost(NamedTuple):
    hours: float
    idle_gpu_hours: float

    def __str__(self) -> str:
        return f"{self.hours:.1f} h ({self.hours / 24:.1f} days), {self.idle_gpu_hours:,.0f} idle GPU-hours"


def busy_fleet(size: int, seed: int, tells_job_end: bool = True) -> Fleet:
    """The jobs' ends are spread evenly over a day. The seed says which node has which."""
    ends = [-(-JOB_MINUTES * (index + 1) // size) for index in range(size)]
    random.Random(seed).shuffle(ends)
    machines = (
        Machine(f"gpu{index:04}", repeat(JOB_MINUTES), end, tells_job_end=tells_job_end)
        for index, end in enumerate(ends)
    )
    return Fleet({machine.name: machine for machine in machines}, SWAP_MINUTES)


def rules_for(size: int) -> Rules:
    return Rules(int(size * CLOSED_SHARE), OUT_OF_SERVICE * size // NODES)


def planned(fleet: Fleet) -> Iterator[dict[str, Move]]:
    while not fleet.has_ended:
        yield decide(fleet.observe(), rules_for(len(fleet.machines))).moves


def serial(fleet: Fleet, lockstep: bool = True) -> Iterator[dict[str, Move]]:
    """Drain, swap and reopen in batches. In Ansible's default strategy, a task waits for its whole batch."""
    machines = list(fleet.machines.values())
    for start in range(0, len(machines), OUT_OF_SERVICE):
        batch = machines[start : start + OUT_OF_SERVICE]
        yield {machine.name: "close" for machine in batch}
        while any(machine.step != "proven" for machine in batch):
            free = [machine.name for machine in batch if machine.step == "draining" and not machine.job_left]
            yield {} if lockstep and len(free) < len(batch) else dict.fromkeys(free, "swap")


def simulate(policy: Policy, runs: int, tells_job_end: bool = True) -> Cost:
    costs = []
    for seed in range(runs):
        fleet = busy_fleet(NODES, seed, tells_job_end)
        for moves in policy(fleet):
            fleet.advance(moves)
        costs.append(Cost(fleet.minutes / 60, fleet.idle_minutes / 60 * GPUS_PER_NODE))
    return Cost(*map(mean, zip(*costs, strict=True)))


def compare_rollouts(runs: int) -> None:
    print(f"SIMULATION of {NODES} busy nodes with {GPUS_PER_NODE} GPUs each. Means of {runs} orders of the nodes.")
    ours, peer = simulate(planned, runs), simulate(serial, runs)
    print(f"planner: {ours}\nserial: {OUT_OF_SERVICE}: {peer}")
    for figure, target in TARGETS.items():
        print(f"  {figure}: {verdict(getattr(ours, figure) / getattr(peer, figure), target)}")
    print("With other assumptions, and no target:")
    print(f"  planner, when no scheduler says when a job ends: {simulate(planned, runs, tells_job_end=False)}")
    unlocked = simulate(lambda fleet: serial(fleet, lockstep=False), runs)
    print(f"  serial with `strategy: free`, where a node swaps without waiting for its batch: {unlocked}")


def snapshots(size: int) -> Iterator[list[Node]]:
    fleet = busy_fleet(size, seed=0)
    policy = planned(fleet)
    for minute in MOMENTS.values():
        while fleet.minutes < minute:
            fleet.advance(next(policy))
        yield fleet.observe()


def pass_seconds(nodes: Sequence[Node]) -> float:
    rules, passes = rules_for(len(nodes)), 20_000 // len(nodes)
    started = time.process_time()
    for _ in range(passes):
        decide(nodes, rules)
    return (time.process_time() - started) / passes


def compare_passes() -> None:
    print(f"\nMeasured CPU time of one planner pass, {NODES * 10} nodes against {NODES}. Medians of 31, in turns.")
    for moment, *fleets in zip(MOMENTS, snapshots(NODES * 10), snapshots(NODES), strict=True):
        samples = [[pass_seconds(nodes) for nodes in fleets] for _ in range(31)]
        large, small = map(median, zip(*samples, strict=True))
        print(f"  {moment}: {large * 1e3:.2f} ms against {small * 1e3:.3f} ms, {verdict(large / small, GROWTH)}")


def main() -> None:
    parser = parser_with_runs(__doc__)
    compare_rollouts(parser.parse_args().runs)
    compare_passes()


if __name__ == "__main__":
    main()
