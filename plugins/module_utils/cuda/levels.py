"""The quick and burn levels: which device gets which job, and the checks that come of them."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from ..checks import Status, check, counted, overall, worst
from . import rates, smi, speed, suite, survey, verdict, watch
from .errors import BusyError, ProbeError
from .isolation import Children
from .survey import Record, devices_of

T = TypeVar("T")
Finding = tuple[Status, str, str]  # Status, the device's label, message.
# Room for the driver and a desktop.
IDLE_MIB = 2048


@dataclass
class Request:
    prefix: Path
    expected: int = 0
    timeout: float = 60
    burn_seconds: float = 0
    force: bool = False


@dataclass
class _Device:
    record: Record
    gpu: Record
    users: list[str]

    @property
    def label(self) -> str:
        label = verdict.label(self.gpu)
        return label if self.record is self.gpu else f"{label} MIG device {self.record['index']}"


def run(request: Request) -> dict[str, Any]:
    """`checks` and `gpus` as gpu_smoke documents them. Each stage ends soon after the timeout."""
    script = suite.script()
    children = Children(request.timeout, script)
    patience = request.timeout / 4
    node = survey.take(children, patience)
    if not node.gpus:
        return {"gpus": [], "checks": [verdict.judge({"gpus": [], "error": node.error}, request.expected)]}

    # In a container, nvidia-smi may hide other people's processes, but not their memory.
    unseen = [uuid for uuid, row in node.links.items() if (smi.number(row, "memory.used") or 0) > IDLE_MIB]
    users = {**{uuid: ["(not visible here)"] for uuid in unseen}, **(node.users or {})}
    devices = [
        _Device(record, gpu, users.get(record["uuid"]) or users.get(gpu["uuid"], []))
        for gpu in node.gpus
        for record in devices_of(gpu)
    ]
    for device in devices:
        if device.users and not request.force and not device.record["status"]:
            reason = BusyError(f"it is in use by process {', '.join(device.users[:4])}, and the test was not forced.")
            device.record.update(status="skip", message=str(reason))

    prefix = request.prefix if _is_ours(request.prefix) else None
    software = _quick(children, _having(devices, ""), str(prefix / "cuda") if prefix else "")
    # Each stage has a deadline of its own, or one GPU that hangs would use up the others' time.
    whole = [device for device in _having(devices, "pass") if not rates.is_share(device.record["name"])]
    _peers(Children(request.timeout, script), whole)
    for device in _having(devices, "pass"):
        _add_rates(device.record, node.links.get(device.gpu["uuid"], {}))
    burnt: list[Finding] = []
    if request.burn_seconds and (request.force or node.users is not None):
        burners = Children(request.timeout + request.burn_seconds, script)
        burnt = _burn(burners, _having(devices, "pass"), request.burn_seconds, patience)

    _sum_up_mig(node.gpus)
    checks = [verdict.judge({"gpus": node.gpus, "error": None}, request.expected)]
    # A GPU that was shared is slow for a good reason.
    idle = [(device.label, device.record) for device in _having(devices, "pass") if not device.users]
    checks.append(speed.judge(idle, prefix))
    for device in devices:
        if device.users:
            device.record["figures"] = {}
    _sum_up_mig(node.gpus)
    checks += [_check(name, software[name]) for name in ("nvcc", "cublas", "cudnn")]
    if request.burn_seconds and not request.force and node.users is None:
        checks.append(
            check("burn", "warn", "not run: nvidia-smi cannot say who uses the GPUs. Repair it, or force it.")
        )
    elif request.burn_seconds:
        checks.append(_check("burn", burnt))
    return {"gpus": node.gpus, "checks": checks}


def _is_ours(prefix: Path) -> bool:
    """We run code from the prefix, and a user's default one may lie in /var/tmp, where anyone could have made it."""
    with suppress(OSError):
        return prefix.lstat().st_uid in (0, os.geteuid())
    return True


def _having(devices: Iterable[_Device], status: str) -> list[_Device]:
    return [device for device in devices if device.record["status"] == status]


def _at_once(job: Callable[[T], Any], items: Sequence[T]) -> list[Any]:
    with ThreadPoolExecutor(len(items) or 1) as pool:
        return list(pool.map(job, items))


def _call(children: Children, job: str, *arguments: str) -> dict[str, Any]:
    try:
        return children.call(job, *arguments)
    except ProbeError as error:
        return {"status": "fail", "message": str(error)}


def _note(record: Record, reply: dict[str, Any]) -> None:
    for group in ("figures", "theoretical", "sizes"):
        record.setdefault(group, {}).update({key: round(value, 2) for key, value in reply.get(group, {}).items()})


def _quick(children: Children, devices: Sequence[_Device], toolkit: str) -> dict[str, list[Finding]]:
    # nvcc and cuDNN are proved once for each kind of GPU.
    leaders = {device.record["capability"]: device for device in reversed(devices)}
    software: dict[str, list[Finding]] = {stage: [] for stage in suite.STAGES[1:]}

    def test(device: _Device) -> list[dict[str, Any]]:
        capability = device.record["capability"]
        extra = (capability, scratch) if leaders[capability] is device else ()
        replies, problem = children.collect("quick", device.record["uuid"], toolkit, *extra)
        if problem and (not replies or replies[0]["status"] == "pass"):
            # It belongs to the stage that did not reply, or to the first if it came as the process ended.
            failure = {"status": "fail", "message": problem}
            finished = len(replies) == (len(suite.STAGES) if extra else 2)
            return [failure, *replies[1:]] if finished else [*replies, failure]
        return replies

    with tempfile.TemporaryDirectory(prefix="gpufleet-nvcc-") as scratch:
        results = _at_once(test, devices)
    for device, replies in zip(devices, results):
        device.record.update(status=replies[0]["status"], message=replies[0]["message"])
        for stage, reply in zip(suite.STAGES, replies):
            _note(device.record, reply)
            if stage in software:
                software[stage].append((reply["status"], device.label, reply["message"]))
    return software


def _peers(children: Children, devices: Sequence[_Device]) -> None:
    """Neighbours on the bus pair up. A GPU is in one pair at a time, so that it never holds two of our contexts."""
    records = sorted((device.record for device in devices), key=lambda record: record["pci_bus_id"])
    turns = [list(zip(records[::2], records[1::2]))]
    if len(records) > 1 and len(records) % 2:
        turns.append([(records[-1], records[-2])])
    for turn in turns:
        pairs = [pair for pair in turn if all(record["status"] == "pass" for record in pair)]
        replies = _at_once(lambda pair: _call(children, "peers", *(record["uuid"] for record in pair)), pairs)
        for pair, reply in zip(pairs, replies):
            for side, (record, other) in enumerate((pair, pair[::-1])):
                if reply["status"] == "fail":
                    message = f"copies between GPU {pair[0]['index']} and GPU {pair[1]['index']} failed: "
                    hint = " If each GPU passes alone, check NVLink, the IOMMU and PCIe ACS."
                    record.update(status="fail", message=message + reply["message"] + hint)
                elif reply["status"] == "skip":
                    record["message"] += f"; no peer copy ({reply['message']})"
                elif "peer" not in record:
                    record["peer"] = other["uuid"]
                    _note(record, {"figures": reply["each"][side]})


def _add_rates(record: Record, link: smi.Row) -> None:
    if rates.is_share(record["name"]) or record["uuid"].startswith("MIG-"):
        record["theoretical"] = {}
        return
    generation, lanes = (smi.number(link, f"pcie.link.{field}.max") for field in ("gen", "width"))
    _note(record, {"theoretical": rates.theoretical(record["name"], generation, lanes)})


def _burn(children: Children, devices: Sequence[_Device], seconds: float, patience: float) -> list[Finding]:
    done = Event()
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch.sample_until, done, patience)
        try:
            replies = _at_once(lambda device: _call(children, "burn", device.record["uuid"], str(seconds)), devices)
        finally:
            done.set()
    found: list[Finding] = []
    for device, reply in zip(devices, replies):
        samples = watching.result().get(device.gpu["uuid"], [])
        if reply["status"] != "pass":
            found.append(("fail" if reply["status"] == "fail" else "warn", device.label, reply["message"]))
            if reply["status"] == "fail":
                device.record.update(status="fail", message=f"under load: {reply['message']}")
            continue
        device.record["burn"] = {"memory_mib": reply["memory_mib"], "rounds": reply["rounds"], **watch.summary(samples)}
        found.append(("pass", device.label, f"all free memory held {seconds:g} s of checked load"))
        found += [(status, device.label, message) for status, message in watch.findings(samples)]
    return found


def _sum_up_mig(gpus: Iterable[Record]) -> None:
    for gpu in gpus:
        if "mig_devices" in gpu:
            devices = gpu["mig_devices"]
            status = worst(device["status"] for device in devices)
            named = [device for device in devices if device["status"] == status]
            numbers = ", ".join(str(device["index"]) for device in named)
            gpu.update(status=status, message=f"{named[0]['message']} (MIG device {numbers} of {len(devices)})")


def _check(name: str, findings: Sequence[Finding]) -> dict[str, str]:
    if not findings:
        return check(name, "skip", "not run: its GPU was busy or failed an earlier test")
    statuses = {status for status, _, _ in findings}
    result: Status = "skip" if statuses == {"skip"} else overall(statuses)
    labels: dict[str, list[str]] = {}
    for status, label, message in findings:
        if status == result:
            labels.setdefault(message, []).append(label)
    if result == "skip":
        return check(name, result, "; ".join(labels))
    if result == "pass":
        return check(name, result, "; ".join(f"{text} on {counted(len(on), 'GPU')}" for text, on in labels.items()))
    return check(name, result, " ".join(f"{', '.join(on)}: {text}" for text, on in labels.items()))
