"""Starts, finds and stops our Spark application on the driver host."""

from __future__ import annotations

import contextlib
import inspect
import os
import secrets
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import FleetError
from ..files import Changes, dump_state, read_state, read_text, write_atomically
from ..node import addresses, processes
from ..ray import client_proxy, token
from . import arguments, host, installation, master, session, sizing
from .places import Places
from .request import Request

APPLICATION_NAME = "gpufleet-ray"
# Every process of one start has this variable, with the start's id.
_MARKER = "GPUFLEET_SPARK_RUN"
_STOP_TIMEOUT = 120
# In /proc/PID/stat, counted from the state.
_START_TIME = 19


def wait_until(condition: Callable[[], object], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True


def birth(pid: int) -> str:
    """Tells a live process from any other that has had its id. Its environment cannot: that is empty during an exec."""
    fields = read_text(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()
    if not fields or fields[0] == "Z":
        return ""
    return f"{read_text(Path('/proc/sys/kernel/random/boot_id')).strip()} {fields[_START_TIME]}"


def _is_alive(record: Mapping[str, Any]) -> bool:
    return bool(record.get("birth")) and birth(record["pid"]) == record["birth"]


def _processes(record: Mapping[str, Any]) -> list[int]:
    marked = processes.with_environment(_MARKER, record["id"]) if record else []
    return sorted({*marked, record["pid"]}) if _is_alive(record) else marked


def look(places: Places) -> dict[str, Any]:
    """The last start. Its `phase` is absent, starting, running, stopped or failed."""
    if places.live.is_dir() and places.live.stat().st_uid != os.getuid():
        raise FleetError(
            f"{places.live} belongs to user id {places.live.stat().st_uid}, whose cluster may be running. "
            "Log in as that user, or choose another gpufleet_prefix."
        )
    record = read_state(places.record)
    if not record:
        return {"phase": "absent"}
    is_alive = _is_alive(record)
    run = {"phase": "starting", **record, **read_state(places.status)}
    if run["phase"] in ("starting", "running") and not is_alive:
        run.update(phase="failed", error="Its driver has ended, or its host has restarted.")
    return run


def survey(request: Request) -> dict[str, Any]:
    """The Spark that is there, for `sizing.choose` and `start`."""
    spark = installation.find(request.home, installation.login_environment())
    url = installation.master_of(spark, request.master)
    if url != "yarn":
        master.require_listening(url)
    return {
        "version": spark.version,
        "home": str(spark.home),
        "master": url,
        "executor_mib": sizing.executor_mib({**spark.defaults, **request.conf}),
        "cluster": {} if url == "yarn" else master.ask(url, request.master_ui),
    }


def driver_address(request: Request, reached_at: str) -> str:
    present = addresses.local_addresses()
    if not request.address:
        route, advice = addresses.default_interface(), "Set spark_driver_address."
        return addresses.guess(present, preferred=[reached_at], default_route=route, advice=advice)
    if request.address not in [address.ip for address in present]:
        choices = ", ".join(address.ip for address in present)
        raise FleetError(f"spark_driver_address {request.address} is not the driver's. Choose from: {choices}.")
    return request.address


def _conf(places: Places, size: sizing.Size, found: Mapping[str, Any], defaults: Mapping[str, str]) -> dict[str, str]:
    conf = sizing.spark_conf(size, defaults, str(places.discovery_script))
    totals = [worker["total"] for worker in found["cluster"].get("workers", ())]
    if totals:
        # Ray divides a host's memory by the workers that its cores allow, and would count cores that Spark lacks.
        conf["spark.executorEnv.RAY_ON_SPARK_WORKER_CPU_CORES"] = str(max(total["cpus"] for total in totals))
    return conf


def _client_environment(places: Places, request: Request) -> dict[str, str]:
    return {"RAY_AUTH_TOKEN_PATH": str(places.ray.token)} if request.release.has_tokens else {}


def _launch(places: Places, request: Request, reached_at: str) -> None:
    found = survey(request)
    spark = installation.find(found["home"], installation.login_environment())
    size = sizing.choose(request, found["cluster"], found["executor_mib"])
    address, log_dir = driver_address(request, reached_at), request.log_dir or str(places.default_log_dir)
    if request.release.has_tokens:
        token.store(places.ray, request.token or token.read(places.ray) or secrets.token_hex(32), Changes(False))
    order = {
        "arguments": arguments.for_setup(replace(request, log_dir=log_dir, **size._asdict())),
        "env": request.env,
        "has_token": request.release.has_tokens,
        "timeout": request.timeout,
    }
    for stale in (places.record, places.status, places.stop_file, places.ray.run_script):
        stale.unlink(missing_ok=True)
    write_atomically(places.order, dump_state(order).encode(), 0o600)
    write_atomically(places.program, inspect.getsource(session).encode(), 0o600)
    conf = {
        **request.conf,
        **_conf(places, size, found, spark.defaults),
        "spark.driver.host": address,
        "spark.pyspark.python": str(places.python),
        "spark.pyspark.driver.python": str(places.python),
    }
    # Settings may be secrets, so none is on the command line. This file replaces the site's own.
    write_atomically(places.properties, installation.with_properties(spark.defaults_text, conf).encode(), 0o600)
    submit = [str(spark.home / "bin/spark-submit"), "--master", found["master"], "--deploy-mode", "client"]
    submit += ["--name", APPLICATION_NAME, "--properties-file", str(places.properties)]
    run_id = secrets.token_hex(8)
    # A token or an address in the user's profile is another cluster's.
    inherited = {name: value for name, value in spark.environment.items() if not name.startswith("RAY_")}
    own = {**_client_environment(places, request), "PYTHONUNBUFFERED": "1", _MARKER: run_id}
    with places.driver_log.open("w") as log:
        process = subprocess.Popen(
            [*submit, str(places.program), str(places.live)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=places.live,
            env={**client_proxy.HEAD_VARIABLES, **inherited, **own},
            start_new_session=True,
        )
    record = {
        "id": run_id,
        "pid": process.pid,
        "birth": birth(process.pid),
        "fingerprints": request.fingerprints(),
        "size": size._asdict(),
        "log_dir": log_dir,
        "ray_version": request.ray_version,
        "spark_version": found["version"],
        "master": found["master"],
    }
    write_atomically(places.record, dump_state(record).encode(), 0o600)


def _write_run_script(places: Places, request: Request, run: Mapping[str, Any]) -> None:
    variables = {
        **arguments.node_environment(request.release),
        **_client_environment(places, request),
        "RAY_ADDRESS": run["address"],
    }
    folder = Path(host.in_use(places)["executable"]).parents[1]
    Changes(False).file(places.ray.run_script, host.launcher(folder, variables, '"$@"'), 0o700)


def why_failed(places: Places, run: Mapping[str, Any]) -> str:
    ending = "\n".join(line[:300] for line in read_text(places.driver_log).splitlines()[-8:])
    text = f"{run.get('error') or 'It was stopped.'}\nThe end of {places.driver_log}:\n{ending}"
    secret = token.read(places.ray)
    return text.replace(secret, "(hidden)") if secret else text


def refuse_changes(request: Request, run: Mapping[str, Any]) -> None:
    if differences := request.differences(run["fingerprints"]):
        raise FleetError(
            f"Ray is running with other settings: {', '.join(differences)}. Put them back, or set spark_action to "
            "restart, which ends the work on the cluster."
        )


def start(places: Places, request: Request, reached_at: str) -> bool:
    """Returns when Ray is up, and says whether this call started it."""
    with host.locked(places.live):
        run = look(places)
        is_new = run["phase"] not in ("starting", "running")
        if is_new:
            _end_processes(places)
            _launch(places, request, reached_at)
        else:
            refuse_changes(request, run)
    # The application keeps the time limit itself, so that it also ends when no playbook is waiting.
    wait_until(lambda: look(places)["phase"] != "starting", request.timeout + _STOP_TIMEOUT)
    run = look(places)
    if run["phase"] != "running":
        _end_processes(places)
        raise FleetError(f"Ray did not start on Spark. {why_failed(places, run)}")
    _write_run_script(places, request, run)
    return is_new


def _end_processes(places: Places) -> None:
    record = read_state(places.record)
    if not _processes(record):
        return
    places.stop_file.touch()
    if not wait_until(lambda: not _processes(record), _STOP_TIMEOUT):
        for pid in _processes(record):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if not wait_until(lambda: not _processes(record), 10):
            raise FleetError(f"The processes {_processes(record)} of Ray's driver do not end. Look at the host.")


def stop(places: Places) -> None:
    with host.locked(places.live):
        _end_processes(places)
        status = {**read_state(places.status), "phase": "stopped", "error": ""}
        write_atomically(places.status, dump_state(status).encode(), 0o600)
        for path in (places.ray.run_script, places.order, places.properties):
            path.unlink(missing_ok=True)
