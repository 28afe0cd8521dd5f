"""Asks Slurm for its nodes, with one command. Text is the one form that every release and build gives."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from ....module_utils.commands import NOT_RUNNABLE, TIMED_OUT, Outcome, attempt
from ....module_utils.errors import FleetError
from ....module_utils.slurm.node import SlurmNode
from ....module_utils.slurm.places import FOLDERS
from ....module_utils.slurm.text import parse_nodes
from ..source import Options

# --all adds hidden partitions, and --details the GPUs in use.
_ARGUMENTS = "--all --details show nodes"
_SSH_FAILED = 255
_LOGIN_OPTIONS = ("login_user", "login_port", "private_key_file", "known_hosts_file", "ssh_args")


def _setting(options: Options, name: str) -> str:
    return str(options[name] or os.environ.get(f"GPUFLEET_SLURM_{name.upper()}", ""))


def argv(options: Options) -> list[str]:
    """On one line and without "!", so that it passes through any login shell, csh included."""
    if options["timeout"] < 1:
        raise FleetError(f"timeout is {options['timeout']}. Give it 1 second or more.")
    conf = f"env SLURM_CONF={shlex.quote(options['slurm_conf'])} " if options["slurm_conf"] else ""
    query = f"exec {conf}{shlex.quote(options['scontrol'] or 'scontrol')} {_ARGUMENTS}"
    if options["scontrol"]:
        return ["sh", "-c", query]
    # Sites that load Slurm as an environment module do so only in login shells.
    search = f"for folder in {' '.join(FOLDERS)}; do PATH=$PATH:$folder; done; {query}"
    return ["sh", "-c", f"command -v scontrol >/dev/null && {query}; exec bash -lc {shlex.quote(search)}"]


def refuse_unused_login_options(options: Options) -> None:
    if unused := [name for name in _LOGIN_OPTIONS if options[name]]:
        raise FleetError(f"{unused[0]} has no effect without login_host. Set login_host, or remove it.")


def _file(options: Options, name: str) -> Path | None:
    if not (given := _setting(options, name)):
        return None
    path = Path(given).expanduser().absolute()
    if not path.is_file():
        raise FleetError(f"{name} {path} is not a file. Check the path.")
    return path


def _ssh(options: Options, destination: str) -> list[str]:
    try:
        words = ["ssh", *shlex.split(options["ssh_args"]), "-T", "-o", "BatchMode=yes"]
    except ValueError as error:
        raise FleetError(f"ssh_args cannot be split into words: {error}. Check its quotes.") from None
    if user := _setting(options, "login_user"):
        words += ["-l", user]
    if options["login_port"]:
        words += ["-p", str(options["login_port"])]
    if key := _file(options, "private_key_file"):
        words += ["-i", str(key)]
    if known_hosts := _file(options, "known_hosts_file"):
        words += ["-o", f'UserKnownHostsFile="{known_hosts}"', "-o", "StrictHostKeyChecking=yes"]
    return [*words, "--", destination]


def answer(outcome: Outcome, host: str, options: Options) -> list[SlurmNode]:
    place = host or "this machine"
    if outcome.code == TIMED_OUT:
        raise FleetError(
            f"Slurm on {place} gave no answer in {options['timeout']} seconds. "
            "Check the host and `scontrol ping`, or raise timeout."
        )
    if outcome.code:
        fix = {
            _SSH_FAILED: f"Check that `ssh {host}` works without a prompt.",
            NOT_RUNNABLE: "Set login_host to a host that has Slurm's commands, or scontrol to that command's path.",
        }.get(outcome.code, "Check that `scontrol show nodes` works there for this user.")
        raise FleetError(f"Cannot list the nodes on {place} (exit {outcome.code}):\n{outcome.tail(5)}\n{fix}")
    try:
        nodes = parse_nodes(outcome.out)
    except FleetError as error:
        raise FleetError(f"scontrol's output on {place}, {error}") from None
    if not nodes:
        raise FleetError(f"scontrol on {place} lists no node:\n{outcome.tail(5)}\nCheck that this user may see nodes.")
    return nodes


def ask(options: Options) -> tuple[list[SlurmNode], str]:
    """The nodes, and the login host if there is one."""
    destination, command = _setting(options, "login_host"), argv(options)
    if destination:
        command = [*_ssh(options, destination), shlex.join(command)]
    else:
        refuse_unused_login_options(options)
    host = destination.rpartition("@")[2]
    return answer(attempt(command, timeout=options["timeout"]), host, options), host
