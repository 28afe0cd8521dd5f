"""Time a three-node Ray cluster, from bare hosts and unchanged, beside `ray up`. Run it with `make bench`."""

import io
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

from tests.benchmarks.measuring import parser_with_runs, verdict
from tests.benchmarks.ray_up import RayUp
from tests.lab import Host, Lab, LabError, PlaybookRun, run_playbook, write_inventory

# Our time over the peer's, at most.
TARGETS = {"from bare": 0.6, "first rerun": 1.5, "later rerun": 1.5}
# Ray's dashboard and agents go on starting after the nodes are alive, on the cores that the controller shares.
SETTLING_S = 15


class Gpufleet:
    name = "gpufleet"

    def __init__(self, lab: Lab, hosts: Sequence[Host], folder: Path) -> None:
        self.inventory = write_inventory(folder / "hosts.ini", {"head": hosts[:1], "workers": hosts[1:]})
        self.wheelhouse = lab.wheelhouse_url()

    def from_bare(self) -> None:
        # The playbook ends only when the head lists every node.
        self._cluster()

    def unchanged(self) -> None:
        if changed := self._cluster().changed:
            raise LabError(f"The second run changed something: {changed}")

    def _cluster(self) -> PlaybookRun:
        with redirect_stdout(io.StringIO()):
            run = run_playbook(self.inventory, "playbooks/cluster.yml", "-e", f"gpufleet_wheelhouse={self.wheelhouse}")
        if run.rc:
            raise LabError(run.output)
        return run


Contender = type[RayUp] | type[Gpufleet]
CONTENDERS: dict[str, Contender] = {"peer": RayUp, "ours": Gpufleet}


def seconds(action: Callable[[], None]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


def measure(lab: Lab, contender: Contender) -> dict[str, float]:
    with lab.hosts("bench1", "bench2", "bench3") as hosts, tempfile.TemporaryDirectory() as folder:
        for host in hosts:
            host.install("rsync", "python3-venv", "procps")  # The peer needs these; it calls `uptime`.
        cluster = contender(lab, hosts, Path(folder))
        times = {"from bare": seconds(cluster.from_bare), "first rerun": seconds(cluster.unchanged)}
        time.sleep(SETTLING_S)
        times["later rerun"] = median(seconds(cluster.unchanged) for _ in range(3))
        for host in hosts:
            host.run("pgrep --exact raylet")
    return times


def main() -> None:
    parser = parser_with_runs(__doc__)
    parser.add_argument("--only", choices=CONTENDERS)
    arguments = parser.parse_args()
    lab = Lab()
    samples: dict[str, list[dict[str, float]]] = {side: [] for side in CONTENDERS if arguments.only in (None, side)}
    for number in range(1, arguments.runs + 1):
        for side, runs in samples.items():
            runs.append(measure(lab, CONTENDERS[side]))
            times = ", ".join(f"{case} {value:.1f} s" for case, value in runs[-1].items())
            print(f"run {number}, {CONTENDERS[side].name}: {times}", flush=True)

    print(f"\nMedians of {arguments.runs}")
    for case, target in TARGETS.items():
        medians = {side: median(run[case] for run in runs) for side, runs in samples.items()}
        line = ", ".join(f"{CONTENDERS[side].name} {value:.1f} s" for side, value in medians.items())
        if not arguments.only:
            line += f", {verdict(medians['ours'] / medians['peer'], target)}"
        print(f"{case}: {line}")


if __name__ == "__main__":
    main()
