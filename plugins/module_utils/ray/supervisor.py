"""Keeps one Ray node running: `python supervisor.py node.json`.

`ray start --block` is not enough. It stays up when its raylet is ended with SIGTERM, and its workers take a minute to
notice that the head is gone. This file is copied to the node, so it imports nothing of the collection.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import logging.handlers
import os
import resource
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

MARKER_FILE = ".gpufleet"
LOCK_FILE = "lock"
STATUS_FILE = "status.json"
LOG_FILE = "node.log"
USER_ENV_FILE = "env.json"
HOLD_FILE = "closed.json"
# Ray makes its temp folder writable by everyone, so it gets one inside our private one.
SESSIONS_FOLDER = "ray"
INSTANCE_PLACEHOLDER = "@instance@"
STOP_GRACE_SECONDS = 20
_VITAL_PROGRAMS = ("raylet", "gcs_server")
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36

log = logging.getLogger("gpufleet")


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def _live_process(pid: int) -> tuple[str, int] | None:
    """A process's name and parent, unless it has ended."""
    try:
        name, _, rest = Path(f"/proc/{pid}/stat").read_text(errors="replace").partition("(")[2].rpartition(") ")
        state, parent = rest.split()[:2]
    except (OSError, ValueError):
        return None
    return None if state == "Z" else (name, int(parent))


def _children(parent: int) -> dict[int, str]:
    found = ((int(path.name), _live_process(int(path.name))) for path in Path("/proc").glob("[0-9]*"))
    return {pid: process[0] for pid, process in found if process and process[1] == parent}


def _end_descendants() -> None:
    """As their subreaper we inherit each orphan, so this ends our own processes and no others."""
    deadline = time.monotonic() + 10
    while True:
        children = _children(os.getpid())
        for pid in children:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if not children or time.monotonic() > deadline:
            return
        time.sleep(0.05)


def _reap_orphans(ray_pid: int) -> None:
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and ended.si_pid != ray_pid:
            os.waitpid(ended.si_pid, 0)


def prune_sessions(temp_dir: Path, keep: int) -> None:
    """Ray leaves a folder of logs and spilled objects behind at every start of the head."""
    sessions = sorted(temp_dir.glob("session_2*"), key=lambda path: path.name, reverse=True)
    for session in sessions[keep:]:
        shutil.rmtree(session, ignore_errors=True)


def _relay(lines: Iterable[str]) -> None:
    for line in lines:
        if line.strip():
            log.info("%s", line.rstrip())


class Supervisor:
    def __init__(self, record: dict[str, Any], user_env: dict[str, str], instance: str, hold: Path) -> None:
        self.record = record
        self.hold = hold
        self.environment = {**os.environ, **record["env"], **user_env}
        self.command = [word.replace(INSTANCE_PLACEHOLDER, instance) for word in record["command"]]
        self.stopping = False

    def stop(self, *_: object) -> None:
        self.stopping = True

    def _pause(self, seconds: float) -> bool:
        """Sleep, and say whether to go on."""
        deadline = time.monotonic() + seconds
        while not self.stopping and time.monotonic() < deadline:
            time.sleep(0.1)
        return not self.stopping

    def _dial_head(self) -> OSError | None:
        if self.record["is_head"]:
            return None
        host, port = self.record["gcs_address"].split(":")
        try:
            socket.create_connection((host, int(port)), timeout=3).close()
        except OSError as error:
            return error
        return None

    def _wait_for_head(self) -> None:
        reported = ""
        while (error := self._dial_head()) and self._pause(0.3):
            if str(error) != reported:
                reported = str(error)
                log.info("Waiting for the head at %s: %s", self.record["gcs_address"], reported)

    def _is_held_back(self) -> bool:
        """A rollout locks the live folder while it drains the node, and writes the hold before it lets go."""
        descriptor = os.open(self.record["live_dir"], os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return self.hold.exists()
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)

    def _watch(self, ray: subprocess.Popen[str]) -> str:
        """Return why the node has to stop."""
        vital: dict[int, str] = {}
        refusals = 0
        while self._pause(1):
            if ray.poll() is not None:
                return f"ray start exited with code {ray.returncode}"
            if self.hold.exists():
                return "the node is closed"
            _reap_orphans(ray.pid)
            if "raylet" not in vital.values():
                vital.update({pid: name for pid, name in _children(ray.pid).items() if name in _VITAL_PROGRAMS})
            for pid, name in vital.items():
                if not _live_process(pid):
                    return f"{name} has ended"
            # A refusal means that the head and its state are gone. Silence may be a short outage: Ray judges that.
            refusals = refusals + 1 if isinstance(self._dial_head(), ConnectionRefusedError) else 0
            if refusals == 2:
                return "the head has stopped"
        return "asked to stop"

    def _run_ray(self) -> None:
        temp_dir = Path(self.record["temp_dir"])
        if not temp_dir.exists():
            # /tmp is swept from time to time.
            temp_dir.mkdir(mode=0o700)
            (temp_dir / MARKER_FILE).touch()
        prune_sessions(temp_dir / SESSIONS_FOLDER, self.record["log_sessions"])
        log.info("Starting: %s", " ".join(self.command))
        ray = subprocess.Popen(
            self.command,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )
        relay = threading.Thread(target=_relay, args=(ray.stdout,), daemon=True)
        relay.start()
        reason = self._watch(ray)
        ray.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            ray.wait(STOP_GRACE_SECONDS if self.stopping else 3)
        _end_descendants()
        relay.join(2)
        log.info("Ray is down: %s", reason)

    def run_once(self) -> None:
        """For a node that is not to be restarted."""
        self._wait_for_head()
        if not self.stopping:
            self._run_ray()

    def run(self) -> None:
        delay = 0.5
        while not self.stopping:
            self._wait_for_head()
            if self._is_held_back():
                self._pause(0.5)
                continue
            started = time.monotonic()
            if not self.stopping:
                self._run_ray()
            delay = 1 if time.monotonic() - started > 60 else min(delay * 2, 15)
            self._pause(delay)


def _take_lock(live: Path) -> None:
    """The lock is held for life, and is how others know that the node runs."""
    descriptor = os.open(live / LOCK_FILE, os.O_CREAT | os.O_RDWR, 0o600)
    for _ in range(30):
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.1)
    sys.exit("This node already has a supervisor.")


def set_file_limit(wanted: int) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard), hard))
    if hard < wanted:
        log.info("Open files are limited to %d, not the %d asked for", hard, wanted)


def main(record_path: Path) -> None:
    record = json.loads(record_path.read_text(encoding="utf-8"))
    live = Path(record["live_dir"])
    _take_lock(live)
    log_file = logging.handlers.RotatingFileHandler(live / LOG_FILE, maxBytes=2**20, backupCount=2, encoding="utf-8")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", handlers=[log_file])
    log.addHandler(logging.StreamHandler(sys.stdout))
    instance = secrets.token_hex(6)
    user_env = json.loads(record_path.with_name(USER_ENV_FILE).read_text(encoding="utf-8"))["variables"]
    supervisor = Supervisor(record, user_env, instance, record_path.with_name(HOLD_FILE))
    signal.signal(signal.SIGTERM, supervisor.stop)
    signal.signal(signal.SIGINT, supervisor.stop)
    adopt_orphans()
    set_file_limit(record["file_limit"])
    status = {"format": 1, "pid": os.getpid(), "instance": instance, "fingerprint": record["fingerprint"]}
    (live / STATUS_FILE).write_text(json.dumps(status))
    try:
        supervisor.run()
    except OSError as error:
        log.info("Ray cannot start: %s", error)
        raise


if __name__ == "__main__":
    main(Path(sys.argv[1]))
