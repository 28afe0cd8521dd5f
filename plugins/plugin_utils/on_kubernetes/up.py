"""kubernetes.yml: check everything, then the GPU Operator, the GPU test and the runtime."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...module_utils.checks import check, counted
from ...module_utils.errors import FleetError, raise_any
from ..fields import Fields, under
from . import nodes as cluster_nodes
from . import rights, room, session
from .api import CLUSTER_POLICIES, NODES, PODS
from .determined import settings as determined_settings
from .determined.install import Determined
from .gpus import gpu_operator, jobs, smoke, survey
from .kuberay import settings as ray_settings
from .kuberay.install import KubeRay
from .nodes import Node
from .outcome import Outcome
from .part import Part
from .session import PREFIX, Session

Planner = Callable[[Session, Sequence[Node]], list[Part]]
_TO_OBSERVE = rights.to("list", NODES) | rights.to("list", PODS) | rights.to("list", CLUSTER_POLICIES)


def fields_of(values: Mapping[str, Any], outcome: Outcome) -> Fields:
    own = under(PREFIX, values)
    fields = Fields(own, PREFIX)
    outcome.hide_within({key: fields.decoded(key) for key in own if key.endswith(("_values", "_spec"))})
    return fields


def bring_up(values: Mapping[str, Any], outcome: Outcome) -> None:
    fields = fields_of(values, outcome)
    common = session.read(fields, values["gpufleet_runtime"])
    operator, job, plan_runtime = gpu_operator.read(fields), jobs.read(fields), _runtime(fields, common.runtime)
    test_seconds = fields.seconds("smoke_test_timeout", 60) if fields.switch("smoke_test", True) else 0
    raise_any(fields.problems)
    with tempfile.TemporaryDirectory(prefix="gpufleet-charts-") as scratch:
        run = Session(common, outcome, Path(scratch))
        raise_any(run.rights.problems(_TO_OBSERVE))
        nodes = cluster_nodes.observe(run.api)
        found, runtime = survey.take(run, operator, job, nodes), plan_runtime(run, nodes)
        problems = list(jobs.problems(run, job)) if test_seconds else []
        if not found.operator and found.owners and not any(node.offered_gpus for node in nodes):
            problems.append(
                f"No GPU is allocatable on {counted(len(found.owners), 'node')} with NVIDIA GPUs, and this run "
                "installs no GPU Operator. Repair the device plugin, or set kubernetes_gpu_operator: true."
            )
        _require(run, [found.operator, *runtime] if found.operator else runtime, nodes, problems, not found.operator)
        versions = f"Kubernetes {run.server_version}, Helm {run.helm.version}, {counted(len(nodes), 'node')}"
        outcome.note("preflight", "pass", f"{versions}: nothing stands in the way")
        if found.operator:
            _carry_out(run, found.operator)
            nodes = cluster_nodes.observe(run.api)
        # Before the runtime, whose workers take the GPUs.
        _judge_gpus(run, job, nodes, test_seconds)
        if found.operator and not outcome.check_mode:
            # The runtime is shaped by the GPUs, which may be known only now.
            runtime = plan_runtime(run, nodes)
            _require(run, runtime, nodes, [], True)
        for part in runtime:
            _carry_out(run, part)


def _runtime(fields: Fields, name: str) -> Planner:
    if name == "determined":
        determined = determined_settings.read(fields)
        return lambda run, nodes: [Determined(run, determined, nodes)]
    if name == "ray":
        ray = ray_settings.read(fields)
        return lambda run, nodes: [KubeRay(run, ray, nodes)]
    return lambda run, nodes: []


def _require(run: Session, parts: Sequence[Part], nodes: Sequence[Node], problems: list[str], has_gpus: bool) -> None:
    """`has_gpus` is false while the GPU Operator may still add some."""
    for part in parts:
        try:
            problems.extend(part.problems())
        except FleetError as error:
            problems.append(str(error))
            raise_any(problems)
    if run.settings.check_room:
        demands = [demand for part in parts for demand in part.demands()]
        problems.extend(room.problems([each for each in demands if has_gpus or not each.needs_gpus], nodes))
    raise_any(problems)


def _carry_out(run: Session, part: Part) -> None:
    part.apply()
    if not run.outcome.check_mode:
        part.prove()


def _judge_gpus(run: Session, job: jobs.Settings, nodes: Sequence[Node], test_seconds: float) -> None:
    outcome, with_gpus = run.outcome, [node for node in nodes if node.gpus]
    if outcome.check_mode and outcome.actions:
        outcome.note("gpus", "skip", "they are judged when the GPU Operator has run")
        return
    if not with_gpus:
        outcome.note("gpus", "warn", "No node offers an NVIDIA GPU, so none was tested.")
        return
    outcome.cluster["gpus"] = sum(node.offered_gpus for node in with_gpus)
    owners = survey.owner_now(run, nodes)
    for node in with_gpus:
        outcome.note_node(node.name, smoke.offer(node, owners[node.name]))
    if test_seconds and not outcome.check_mode:
        smoke.test(run, job, with_gpus, test_seconds)
        return
    for node in with_gpus:
        why = "check mode" if test_seconds else "kubernetes_smoke_test is false"
        outcome.note_node(node.name, check("cuda", "skip", why))
