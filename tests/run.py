"""Run test tiers: python -m tests.run [TIER ...] [-- PYTEST OPTIONS]. With no tier, all but `slow`."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from tests.lab import CHECKOUT, LabError
from tests.lab.fetch.machine import install_missing_programs
from tests.lab.fetch.node_python import node_python
from tests.lab.namespace import why_no_isolation, why_no_lab

Command = Sequence[str]
LAB = ("python", "-m", "tests.lab")
PYTEST = ("python", "-m", "pytest")
ON_HOSTS = (*PYTEST, "tests/determined", "-m")
# Tests run make themselves, and must not inherit the variables of the make that runs them.
MAKE_VARIABLES = ("MAKEFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "MFLAGS", "ARGS", "TIER", "WHEELHOUSE")
NO_TESTS_SELECTED = 5


@dataclass(frozen=True)
class Tier:
    name: str
    commands: Callable[[], Sequence[Command]]
    why_not: Callable[[], str | None] = lambda: None
    by_default: bool = True
    may_skip_in_ci: bool = False
    commands_at_once: int = 1

    @property
    def uses_lab(self) -> bool:
        return self.why_not in (why_no_lab, why_no_upstream)


@dataclass(frozen=True)
class Result:
    status: str
    note: str = ""


def lint() -> list[Command]:
    return [
        ("ruff", "check", "."),
        ("ruff", "format", "--check", "."),
        # Each of its fifty syntax checks would otherwise compile our inventory plugins, and use none.
        ("env", "ANSIBLE_INVENTORY_ENABLED=host_list,yaml", "ansible-lint", "--offline", "--profile=production"),
        ("mypy",),
    ]


def unit() -> list[Command]:
    install_missing_programs(["gcc"])
    # These wait for stand-in GPUs that hang, and take as long as all others together.
    longest = "tests/unit/cuda_toolchain"
    return [
        (*PYTEST, longest),
        (*PYTEST, "tests/unit", f"--ignore={longest}"),
        (str(node_python()), "-m", "pytest", "tests/unit/module_utils"),
    ]


def why_no_gpu() -> str | None:
    if not (shutil.which("nvidia-smi") and Path("/dev/nvidiactl").exists()):
        return "needs an NVIDIA GPU with a loaded driver"
    return why_no_isolation()


def upstream() -> list[Command]:
    return [
        (*LAB, "run", "--determined", "--", *ON_HOSTS, "upstream"),
        (*LAB, "run", "--schedulers", "--", *PYTEST, "tests/upstream"),
    ]


def why_no_upstream() -> str | None:
    if not any(name.startswith("GPUFLEET_UPSTREAM_") for name in os.environ):
        return "needs upstream's binaries or charts; see docs/testing.md"
    return why_no_lab()


TIERS = (
    Tier("lint", lint),
    Tier("unit", unit, commands_at_once=2),
    Tier("site", lambda: [(*LAB, "run", "--", *PYTEST, "tests/site")], why_no_lab),
    Tier("upgrade", lambda: [(*LAB, "run", "--schedulers", "--", *PYTEST, "tests/upgrade")], why_no_lab),
    Tier("stack", lambda: [(*LAB, "run", "--", *PYTEST, "tests/stack")], why_no_lab),
    Tier("aws", lambda: [(*LAB, "run", "--training", "--", *PYTEST, "tests/aws")], why_no_lab),
    Tier("determined", lambda: [(*LAB, "run", "--determined", "--", *ON_HOSTS, "not upstream")], why_no_lab),
    Tier("spark", lambda: [(*LAB, "run", "--spark", "--", *PYTEST, "tests/spark")], why_no_lab),
    Tier("awx", lambda: [(*LAB, "run", "--schedulers", "--determined", "--", *PYTEST, "tests/awx")], why_no_lab),
    Tier("health", lambda: [(*LAB, "run", "--", *PYTEST, "tests/health")], why_no_lab),
    Tier("inventory", lambda: [(*LAB, "run", "--schedulers", "--", *PYTEST, "tests/inventory")], why_no_lab),
    Tier("kubernetes", lambda: [(*LAB, "run", "--schedulers", "--", *PYTEST, "tests/kubernetes")], why_no_lab),
    Tier("slurm", lambda: [(*LAB, "run", "--schedulers", "--", *PYTEST, "tests/slurm")], why_no_lab),
    Tier("install", lambda: [(*LAB, "run", "--", *PYTEST, "tests/install")], why_no_lab),
    Tier("upstream", upstream, why_no_upstream, may_skip_in_ci=True),
    Tier("gpu", lambda: [(*LAB, "isolate", "--", *PYTEST, "tests/gpu")], why_no_gpu, may_skip_in_ci=True),
    Tier(
        "slow",
        lambda: [(*LAB, "run", "--real-driver", "--training", "--", *PYTEST, "tests/slow")],
        why_no_lab,
        by_default=False,
    ),
)


def environment() -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in MAKE_VARIABLES}
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin:/sbin"
    variables["LC_ALL"] = "C.UTF-8"  # Ansible refuses any other encoding.
    if not os.access(Path.home(), os.W_OK):
        variables |= {"ANSIBLE_HOME": str(CHECKOUT / ".ansible"), "ANSIBLE_REMOTE_TEMP": "/tmp"}
    return variables


@contextmanager
def in_one_piece(output: IO[str], *, live: bool) -> Iterator[IO[str]]:
    """What runs beside something else prints its output when it ends."""
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        yield output if live else log
        log.seek(0)
        print(log.read(), end="", file=output, flush=True)


def run_command(tier: Tier, pytest_options: Sequence[str], output: IO[str], command: Command) -> int:
    argv = [*command, *pytest_options] if "pytest" in command else command
    with in_one_piece(output, live=tier.commands_at_once == 1) as log:
        print(f"\n== {tier.name}: {shlex.join(argv)}", file=log, flush=True)
        return subprocess.run(argv, cwd=CHECKOUT, env=environment(), stdout=log, stderr=log, check=False).returncode


def run_tier(tier: Tier, pytest_options: Sequence[str], output: IO[str]) -> Result:
    if reason := tier.why_not():
        if os.environ.get("CI", "").lower() == "true" and not tier.may_skip_in_ci:
            return Result("fail", f"{reason}, and may not skip in CI")
        return Result("skip", reason)
    try:
        commands = tier.commands()
    except LabError as error:
        print(error, file=output, flush=True)
        return Result("fail", str(error).splitlines()[0])
    with ThreadPoolExecutor(tier.commands_at_once) as pool:
        codes = list(pool.map(partial(run_command, tier, pytest_options, output), commands))
    # An option such as -k need not find a test in every part of a tier.
    fine = (0, NO_TESTS_SELECTED) if pytest_options and 0 in codes else (0,)
    failed = [shlex.join(command) for command, code in zip(commands, codes, strict=True) if code not in fine]
    return Result("fail", "; ".join(failed)) if failed else Result("pass")


def timed(tier: Tier, pytest_options: Sequence[str], *, live: bool) -> tuple[str, Result, float]:
    started = time.monotonic()
    if not live:
        print(f"\n== {tier.name}: started", flush=True)
    with in_one_piece(sys.stdout, live=live) as log:
        result = run_tier(tier, pytest_options, log)
    return tier.name, result, time.monotonic() - started


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    known = {tier.name: tier for tier in TIERS}
    names = words[:split] or [tier.name for tier in TIERS if tier.by_default]
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"No tier named {', '.join(unknown)}. The tiers are: {', '.join(known)}")
    options, tiers = words[split + 1 :], [known[name] for name in names]
    rows = []
    # Tiers spend much of their time waiting, so two run at once. The quick ones come first.
    for group in ([tier for tier in tiers if not tier.uses_lab], [tier for tier in tiers if tier.uses_lab]):
        with ThreadPoolExecutor(2) as pool:
            rows += pool.map(partial(timed, pytest_options=options, live=len(group) == 1), group)
    print(f"\n{'tier':11}{'result':7}{'time':>7}")
    for name, result, seconds in rows:
        print(f"{name:11}{result.status:7}{seconds:5.0f} s  {result.note}".rstrip())
    return int(any(result.status == "fail" for _, result, _ in rows))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
