"""Measure `ansible-inventory --list`: EC2 beside amazon.aws.aws_ec2, and how each source grows. See `make bench`."""

import argparse
import json
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from tests.benchmarks.inventory_files import SAVED
from tests.benchmarks.measuring import Cost, compare, cost_of, medians, parser_with_runs
from tests.lab import CHECKOUT, LabError, require_no_route_out
from tests.lab.aws import REGION, aws_environment
from tests.lab.cache import artefact
from tests.lab.commands import run
from tests.lab.namespace import isolate
from tests.standins.ec2_api import Ec2Replay

# It carries amazon.aws 11.4.0, which also runs on the older Pythons that the package as a whole refuses.
PEER = ("-m", "pip", "download", "--no-deps", "--python-version=3.13", "--only-binary=:all:", "ansible==14.5.0")
# Ours over the peer's, at most.
TARGETS = {"cpu_s": 0.4, "peak_mb": 0.3}
# Ten times the nodes, at most.
GROWTH = 12


def peer_collection() -> Path:
    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            run(sys.executable, *PEER, "--dest", scratch)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                wheel.extractall(
                    folder, [n for n in wheel.namelist() if n.startswith("ansible_collections/amazon/aws/")]
                )

    return artefact("amazon-aws", PEER, build)


@contextmanager
def source_file(name: str, nodes: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as servers:
        folder = Path(scratch)
        settings: dict[str, object] = {"plugin": f"{'amazon.aws' if name == 'aws_ec2' else 'gpufleet.cluster'}.{name}"}
        if name in SAVED:
            with (folder / "saved").open("w") as saved:
                saved.writelines(SAVED[name](nodes))
            settings["from_file"] = "saved"
        else:
            servers.enter_context(aws_environment(folder))
            url = servers.enter_context(Ec2Replay({REGION: nodes}).serving())
            settings |= {"regions": [REGION], "endpoint_url": url}
        (folder / f"{name}.yml").write_text(json.dumps(settings))
        yield folder / f"{name}.yml"


def measure(name: str, nodes: int, peer: Path) -> Cost:
    environment = {"ANSIBLE_COLLECTIONS_PATH": f"{CHECKOUT / 'collections'}:{peer}"}
    with source_file(name, nodes) as path:
        output = path.with_name("listed.json")
        command = ("ansible-inventory", "-i", path, "--list", "--output", output)
        cost = cost_of(*command, env=os.environ | environment)
        if len(json.loads(output.read_text())["_meta"]["hostvars"]) != nodes:
            raise LabError(f"{name} did not list {nodes} hosts.")
    return cost


def benchmark(runs: int, nodes: int, only: str | None, peer: Path) -> None:
    require_no_route_out()
    sources, tenth = () if only == "peer" else ("ec2", *SAVED), nodes // 10
    cases = [] if only == "ours" else [("aws_ec2", nodes)]
    cases += [(name, size) for name in sources for size in (nodes, tenth)]
    costs = medians({f"{name} {size}": partial(measure, name, size, peer) for name, size in cases}, runs)
    if not only:
        compare(costs, f"ec2 {nodes}", f"aws_ec2 {nodes}", **TARGETS)
    for name in sources:
        compare(costs, f"{name} {nodes}", f"{name} {tenth}", cpu_s=GROWTH, peak_mb=GROWTH)


def main() -> int:
    parser = parser_with_runs(__doc__)
    parser.add_argument("--nodes", type=int, default=10_000, help="default: 10000")
    parser.add_argument("--only", choices=("ours", "peer"), help="the one side of the comparison to measure")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    peer = peer_collection()  # The first call fetches it, before the route out is gone.
    if not arguments.isolated:
        return isolate([sys.executable, "-m", "tests.benchmarks.inventory", "--isolated", *sys.argv[1:]])
    benchmark(arguments.runs, arguments.nodes, arguments.only, peer)
    return 0


if __name__ == "__main__":
    sys.exit(main())
