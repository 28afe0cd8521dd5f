"""Fits Ray's workers into Spark's. Each Ray worker is one executor, so that Spark's other users keep the rest."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..checks import counted
from ..errors import FleetError
from .request import Request

Room = Mapping[str, int]
_MIB = {"k": 2**-10, "": 1, "m": 1, "g": 2**10, "t": 2**20}


class Size(NamedTuple):
    min_workers: int
    max_workers: int
    cpus: int
    gpus: int

    @property
    def shape(self) -> str:
        return f"{counted(self.cpus, 'CPU')} and {counted(self.gpus, 'GPU')}"

    def __str__(self) -> str:
        fewest = "" if self.min_workers == self.max_workers else f"{self.min_workers} to "
        return f"{fewest}{counted(self.max_workers, 'worker')} of {self.shape}"


def executor_mib(conf: Mapping[str, str]) -> int:
    text = conf.get("spark.executor.memory", "1g")
    match = re.fullmatch(r"(\d+)([kmgt]?)b?", text.strip().lower(), re.ASCII)
    if not match or int(match[1]) * _MIB[match[2]] < 1:
        raise FleetError(f"spark.executor.memory is {text!r}, which is no size. Write it like 2g in spark_app_conf.")
    return int(int(match[1]) * _MIB[match[2]])


def slots(room: Room, cpus: int, gpus: int, mib: int) -> int:
    return min(room["cpus"] // cpus, room["mib"] // mib, *([room["gpus"] // gpus] if gpus else []))


def _shape(request: Request, rooms: Sequence[Room], has_gpus: bool, mib: int) -> tuple[int, int]:
    """What is not given is the most that every usable Spark worker can give."""
    least_gpus = int(has_gpus) if request.gpus is None else request.gpus
    usable = [room for room in rooms if slots(room, request.cpus or 1, least_gpus, mib)]
    gpus = min((room["gpus"] for room in usable), default=least_gpus) if request.gpus is None else request.gpus
    shares = (max(room["cpus"] // (room["gpus"] // gpus if gpus else 1), 1) for room in usable)
    return request.cpus or min(shares, default=1), gpus


def _listing(workers: Sequence[Mapping[str, Any]], view: str) -> str:
    hosts: dict[str, list[str]] = {}
    for worker in workers:
        room = worker[view]
        words = f"{counted(room['cpus'], 'CPU')}, {counted(room['gpus'], 'GPU')} and {room['mib']} MiB"
        hosts.setdefault(words, []).append(worker["host"])
    return "; ".join(
        f"{words} on {', '.join(names) if len(names) < 5 else f'{len(names)} workers'}"
        for words, names in hosts.items()
    )


def _as_given(request: Request) -> Size:
    if request.max_workers is None or request.cpus is None or request.gpus is None:
        raise FleetError(
            "Spark does not tell what its workers have. Set spark_ray_workers (or spark_ray_max_workers), "
            "spark_ray_worker_cpus and spark_ray_worker_gpus, or for a standalone master, spark_master_ui_url."
        )
    fewest = request.max_workers if request.min_workers is None else request.min_workers
    return Size(fewest, request.max_workers, request.cpus, request.gpus)


def choose(request: Request, cluster: Mapping[str, Any], mib: int, view: str = "free") -> Size:
    """`cluster` is what the master tells, if it does. The `view` "total" counts what is in use as free."""
    if not cluster:
        return _as_given(request)
    workers = cluster["workers"]
    if not workers:
        raise FleetError("The Spark master has no live worker. Start its workers.")
    has_gpus = any(worker["total"]["gpus"] for worker in workers)
    cpus, gpus = _shape(request, [worker[view] for worker in workers], has_gpus, mib)
    ever, now = (sum(slots(worker[key], cpus, gpus, mib) for worker in workers) for key in ("total", view))
    most = request.max_workers or max(now if request.min_workers is None else ever, request.min_workers or 1)
    size = Size(most if request.min_workers is None else request.min_workers, most, cpus, gpus)
    has = f"It has {_listing(workers, 'total')}."
    if not ever:
        raise FleetError(
            f"No Spark worker can hold a Ray worker of {size.shape}, whose executor takes {mib} MiB. {has} "
            "Lower spark_ray_worker_cpus, spark_ray_worker_gpus, or spark.executor.memory in spark_app_conf."
        )
    if most > ever:
        raise FleetError(f"Spark cannot hold {size}. {has} Ask for at most {ever}, or for smaller ones.")
    if max(size.min_workers, 1) > now:
        raise FleetError(
            f"Spark has room for {counted(now, 'worker')} of {size.shape} now, not for {max(size.min_workers, 1)}. "
            f"Free are {_listing(workers, view)}. Ask for less, or wait for {', '.join(cluster['applications'])}."
        )
    return size


def require_room_after_stop(request: Request, cluster: Mapping[str, Any], run: Mapping[str, Any]) -> None:
    """For a restart. The master does not tell on which hosts our executors are, so only the sums can be compared."""
    old, fewest = Size(**run["size"]), request.min_workers or 1
    held = cluster["cores"].get(run.get("application"), 0) // old.cpus
    for key, unit, each in (("cpus", "CPU", request.cpus or 1), ("gpus", "GPU", request.gpus or 0)):
        room = sum(worker["free"][key] for worker in cluster["workers"]) + held * getattr(old, key)
        if fewest * each > room:
            raise FleetError(
                f"Without the running Ray, Spark would have {counted(room, unit)} free, and the new one needs "
                f"{fewest * each}. Ask for less, or wait for the others among {', '.join(cluster['applications'])}."
            )


def spark_conf(size: Size, defaults: Mapping[str, str], discovery_script: str) -> dict[str, str]:
    """The settings that make one executor hold exactly one Ray worker."""
    conf = {
        # So that a worker which Ray gives up goes back to Spark. One that runs is a task, and is never idle.
        "spark.dynamicAllocation.enabled": str(size.min_workers < size.max_workers).lower(),
        "spark.dynamicAllocation.shuffleTracking.enabled": "true",
        "spark.dynamicAllocation.minExecutors": size.min_workers,
        "spark.dynamicAllocation.initialExecutors": size.min_workers,
        "spark.dynamicAllocation.maxExecutors": size.max_workers,
        "spark.dynamicAllocation.executorIdleTimeout": "10s",
        "spark.executor.instances": size.min_workers,
        "spark.cores.max": size.max_workers * size.cpus,
        "spark.executor.cores": size.cpus,
        "spark.task.cpus": size.cpus,
        # A second copy of a task that never ends would be a second Ray worker.
        "spark.speculation": "false",
    }
    for key in ("spark.executor.resource.gpu.amount", "spark.task.resource.gpu.amount"):
        if size.gpus or key in defaults:
            conf[key] = size.gpus
    if size.gpus:
        conf["spark.executor.resource.gpu.discoveryScript"] = discovery_script
    else:
        # Ray passes no count of 0, and its worker would then claim every GPU that it sees.
        conf["spark.executorEnv.CUDA_VISIBLE_DEVICES"] = ""
    return {key: str(value) for key, value in conf.items()}
