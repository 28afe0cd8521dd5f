"""The Ray program of the smoke test. It runs in Ray's own environment, so it imports nothing of the collection.

It only observes; `smoke.py` judges what it returns.
"""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

# Far above the size that Ray passes inline, so that the object stores carry it.
_OBJECT_BYTES = 4 * 2**20
Seen = dict[str, Any]


def _where() -> Seen:
    import ray

    return {"node_id": ray.get_runtime_context().get_node_id()}


def _produce() -> tuple[bytes, str]:
    data = os.urandom(_OBJECT_BYTES)
    return data, hashlib.sha256(data).hexdigest()


def _consume(data: bytes, promised: str) -> Seen:
    return {**_where(), "intact": hashlib.sha256(data).hexdigest() == promised, "bytes": len(data)}


def _probe(program: str, timeout: float, busy_gpus: list[int]) -> Iterator[Seen]:
    # The first item tells the caller that the task holds its GPU and no longer queues.
    yield {}
    # Ray hands out a GPU that work started past Ray is using.
    if os.environ.get("CUDA_VISIBLE_DEVICES", "") in map(str, busy_gpus):
        yield {"busy": True}
        return
    # On standard input, because Linux limits one argument to 128 KiB.
    command = [sys.executable, "-", str(timeout)]
    done = subprocess.run(command, input=program, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"the GPU probe exited with code {done.returncode}: {done.stderr[-300:]}")
    yield json.loads(done.stdout.splitlines()[-1])


class Job:
    def __init__(self, request: Mapping[str, Any]) -> None:
        import ray

        self.ray = ray
        self.request = request
        ray.init(address=os.environ["RAY_ADDRESS"], log_to_driver=False, logging_level="ERROR")
        self.alive = {node[request.get("named_by", "NodeName")]: node for node in ray.nodes() if node["Alive"]}
        # Taken now, because later our own tasks count as use.
        self.busy_at_start = self._nodes_with_gpus_in_use()
        self.nodes = [name for name in request["nodes"] if name in self.alive]
        self.seen: dict[str, Seen] = {name: {"node_id": self.alive[name]["NodeID"]} for name in self.nodes}

    def _on(self, name: str, function: Any, **options: object) -> Any:
        """Asking for no CPU, a task never queues behind users' work."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        strategy = NodeAffinitySchedulingStrategy(self.alive[name]["NodeID"], soft=False)
        return self.ray.remote(num_cpus=0, max_retries=0, **options)(function).options(scheduling_strategy=strategy)

    def _collect(self, step: str, pending: Mapping[str, Any], timeout: float) -> None:
        deadline = time.monotonic() + timeout
        for name, task in pending.items():
            try:
                if not self.ray.wait([task], timeout=max(deadline - time.monotonic(), 0.01))[0]:
                    raise TimeoutError(f"no result in {timeout:g} seconds")
                reference = task if isinstance(task, self.ray.ObjectRef) else next(task)
                self.seen[name][step] = self.ray.get(reference)
            except (TimeoutError, self.ray.exceptions.RayError) as error:
                self.seen[name][step] = {"failure": str(error).strip().splitlines()[-1]}
                self.ray.cancel(task, force=True)

    def run_tasks(self) -> None:
        self._collect("task", {name: self._on(name, _where).remote() for name in self.nodes}, self.request["timeout"])

    def move_objects(self) -> None:
        """Each node receives from its neighbour; a node tested alone receives from the head."""
        healthy = [name for name in self.nodes if "failure" not in self.seen[name]["task"]]
        pending = {}
        for index, name in enumerate(healthy):
            source = healthy[index - 1] if len(healthy) > 1 else self.request["head"]
            if source != name and source in self.alive:
                self.seen[name]["object_source"] = source
                pending[name] = self._on(name, _consume).remote(*self._on(source, _produce, num_returns=2).remote())
        self._collect("object", pending, self.request["timeout"])

    def _nodes_with_gpus_in_use(self) -> set[str]:
        free = self.ray._private.state.available_resources_per_node()
        return {
            name
            for name, node in self.alive.items()
            if free.get(node["NodeID"], {}).get("GPU", 0) < node["Resources"].get("GPU", 0)
        }

    def _withdraw_queued(self, step: str, tasks: dict[str, Any], timeout: float, busy: Callable[[], set[str]]) -> None:
        deadline = time.monotonic() + timeout
        queued = {
            name
            for name, task in tasks.items()
            if not self.ray.wait([task], timeout=max(deadline - time.monotonic(), 0.01))[0]
        }
        for name in queued & busy():
            self.seen[name][step] = {"busy": True}
            self.ray.cancel(tasks.pop(name), force=True)

    def use_gpus(self, share: float) -> None:
        step, timeout = f"gpu_{share:g}", self.request["timeout"]
        # max_calls=1 gives each a new worker, as Ray does by default for tasks that ask for a GPU.
        tasks = {
            name: self._on(name, _probe, num_gpus=share, max_calls=1).remote(
                self.request["probe"], timeout / 2, self.request["busy_gpus"].get(name, [])
            )
            for name in self.nodes
            if self.alive[name]["Resources"].get("GPU")
        }
        if share:
            # On a node that was idle, a slow start is not users' work, unless it never ends and the GPUs are taken.
            self._withdraw_queued(step, tasks, self.request["busy_timeout"], lambda: self.busy_at_start)
            self._withdraw_queued(step, tasks, timeout, self._nodes_with_gpus_in_use)
        self._collect(step, tasks, 1 if share else timeout)
        started = {name: task for name, task in tasks.items() if "failure" not in self.seen[name][step]}
        self._collect(step, started, timeout + 10)


def main(request: Mapping[str, Any]) -> dict[str, Seen]:
    job = Job(request)
    job.run_tasks()
    job.move_objects()
    for share in request["gpu_shares"]:
        job.use_gpus(share)
    return job.seen
