"""What the benchmarks share: their options, a command's cost, and the verdict on a ratio."""

import argparse
import sys
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

from tests.lab import CHECKOUT
from tests.lab.commands import run

Case = TypeVar("Case", bound=Hashable)
# A child's peak memory starts at its parent's, so a small process stands between us and the command.
_METER = """
import resource, subprocess, sys, time
started = time.monotonic()
subprocess.run(sys.argv[1:], stdout=sys.stderr, stdin=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s, {self.cpu_s:.1f} CPU-s, {self.peak_mb:.0f} MB"


def parser_with_runs(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, choices=range(1, 10), default=3, metavar="N", help="default: 3")
    return parser


def cost_of(*command: str | Path, env: Mapping[str, str] | None = None) -> Cost:
    return Cost(*map(float, run(sys.executable, "-c", _METER, *command, cwd=CHECKOUT, env=env).stdout.split()))


def medians(cases: Mapping[Case, Callable[[], Cost]], runs: int) -> dict[Case, Cost]:
    """The cases take turns, so that a busy minute of the machine falls on all."""
    samples: dict[Case, list[Cost]] = {case: [] for case in cases}
    for number in range(1, runs + 1):
        for case, measure in cases.items():
            samples[case].append(measure())
            print(f"run {number}, {case}: {samples[case][-1]}", flush=True)
    print(f"\nMedians of {runs}")
    return {case: Cost(*map(median, zip(*costs, strict=True))) for case, costs in samples.items()}


def verdict(ratio: float, target: float) -> str:
    return f"ratio {ratio:.3g}, target {target}: {'met' if ratio <= target else 'MISSED'}"


def compare(costs: Mapping[Case, Cost], case: Case, base: Case, **targets: float) -> None:
    print(f"{case} against {base}: {costs[case]} against {costs[base]}")
    for figure, target in targets.items():
        print(f"  {figure}: {verdict(getattr(costs[case], figure) / getattr(costs[base], figure), target)}", flush=True)
