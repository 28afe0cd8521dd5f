"""Run commands in a test lab: a network namespace with no route out."""

import argparse
import os
import sys

from tests.lab import namespace
from tests.lab.commands import LabError
from tests.lab.fetch.everything import fetch_everything


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    fetch = actions.add_parser("fetch", help="build the artefacts that are missing from the cache")
    run = actions.add_parser("run", help="run -- COMMAND in a new lab, then remove the lab")
    hold = actions.add_parser("hold", help="keep a lab up until interrupted")
    enter = actions.add_parser("enter", help="run -- COMMAND in a held lab")
    actions.add_parser("isolate", help="run -- COMMAND with loopback only, and no hosts")
    for action in (hold, enter):
        action.add_argument("name")
    for action in (fetch, run, hold):
        action.add_argument("--real-driver", action="store_true", help="add Debian's real NVIDIA drivers and kernel")
        action.add_argument("--schedulers", action="store_true", help="add Slurm and Kubernetes")
        action.add_argument("--determined", action="store_true", help="add PostgreSQL and Determined")
        action.add_argument("--spark", action="store_true", help="add Spark and Java")
        action.add_argument("--training", action="store_true", help="add PyTorch, Chainer and 5,000 MNIST digits")

    split = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_args(words[:split])
    arguments.command = words[split + 1 :]
    if arguments.action in ("run", "enter", "isolate") and not arguments.command:
        parser.error(f"{arguments.action} needs a command after --")
    return arguments


def main(arguments: argparse.Namespace) -> int:
    if arguments.action == "isolate":
        return namespace.isolate(arguments.command)
    if reason := namespace.why_no_lab():
        raise LabError(reason)
    if arguments.action == "enter":
        namespace.enter(arguments.name, arguments.command)
    os.umask(0o022)  # Hosts and their users read what the lab writes.
    served = fetch_everything(
        real_driver=arguments.real_driver,
        training=arguments.training,
        schedulers=arguments.schedulers,
        with_determined=arguments.determined,
        with_spark=arguments.spark,
    )
    if arguments.action == "run":
        return namespace.run_lab(f"run-{os.getpid()}", served, arguments.command)
    if arguments.action == "hold":
        ready = f"lab: {arguments.name} is up; end it with Ctrl-C or: kill {os.getpid()}"
        return namespace.run_lab(arguments.name, served, ["sh", "-c", 'echo "$0"; exec sleep infinity', ready])
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(parse(sys.argv[1:])))
    except LabError as error:
        sys.exit(f"lab: {error}")
