"""Decides a Determined cluster from what its nodes have and want."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..module_utils.checks import check, plan_step, some

Info = Mapping[str, Any]
CPU_POOL, GPU_POOL = "default", "gpu-pool"
# What an agent must be stopped for.
_SHARED = ("version", "address", "port", "tls_name", "certificate")
_DEFAULT_POOLS = ("aux_pool", "compute_pool")


def _pool_of(wanted: Info, cluster: Info) -> str:
    """A cluster with pools of its own naming has its defaults, or else its first pool, in the place of ours."""
    usual, named = (GPU_POOL, cluster["compute_pool"]) if wanted["gpus"] else (CPU_POOL, cluster["aux_pool"])
    return str(wanted["pool"] or (usual if usual in cluster["pools"] else named or cluster["pools"][0]))


def _default_pools(cluster: Info, agents: Mapping[str, Info], pools: Mapping[str, str], kept: Info) -> dict[str, str]:
    """Tasks in a pool with no agent would wait for ever. `kept` stands for the agents that this run does not see."""

    def first(*, has_gpus: bool) -> str:
        used = {pools[name] for name, wanted in agents.items() if bool(wanted["gpus"]) == has_gpus}
        return next((pool for pool in cluster["pools"] if pool in used), "")

    on_cpus, on_gpus = first(has_gpus=False), first(has_gpus=True)
    found = {"aux_pool": on_cpus or on_gpus, "compute_pool": on_gpus or on_cpus}
    earlier = {key: kept[key] for key in _DEFAULT_POOLS if kept.get(key) in cluster["pools"]}
    return {key: cluster[key] or earlier.get(key) or found[key] or cluster["pools"][0] for key in _DEFAULT_POOLS}


def _undefined(variable: str, pool: str, cluster: Info) -> Iterator[str]:
    if pool not in cluster["pools"]:
        yield (
            f"determined_{variable} is {pool!r}, which the master does not define. Use one of "
            f"{', '.join(cluster['pools'])}, or add it to determined_resource_pools for the head."
        )


def _node_problems(wanted: Info, pool: str, cluster: Info) -> Iterator[str]:
    if wanted["version"] != cluster["version"]:
        yield f"determined_version is {wanted['version']} here, and {cluster['version']} on the head. Use one for all."
    if wanted["is_agent"]:
        yield from _undefined("pool", pool, cluster)
        if wanted["checkpoints"] != cluster["checkpoints"]:
            here, there = (each["checkpoints"] or "S3" for each in (wanted, cluster))
            yield f"Checkpoints go to {here} here, and to {there} on the head. Set that for all hosts alike."


def _head_problems(cluster: Info, changed: Sequence[str], left_out: Sequence[str]) -> Iterator[str]:
    for key in _DEFAULT_POOLS:
        yield from _undefined(key, cluster[key], cluster)
    if left_out and changed:
        what = " and ".join(changed)
        yield f"The master's {what} would change, and --limit leaves out {some(left_out, 8)}. Run on all hosts."


def _warnings(cluster: Info, agents: Mapping[str, Info], *, sees_all: bool) -> Iterator[str]:
    local = [name for name, wanted in agents.items() if wanted["has_local_checkpoints"]]
    if local and (len(agents) > 1 or not sees_all):
        yield (
            f"{cluster['checkpoints']} is a local disk on {some(local, 8)}, so a trial can resume only where it ran. "
            "Set determined_checkpoint_dir to a shared file system, or determined_checkpoint_s3"
        )


def _step(info: Info, pool: str, cluster: Info, changed: Sequence[str]) -> dict[str, str]:
    wanted, have = info["wanted"], info["have"]
    parts = ["master"] * ("cluster" in wanted) + [f"agent in {pool}"] * wanted["is_agent"]
    had = [f"{part} {record['version']}" for part, record in have.items() if "version" in record]
    why = "gpufleet_runtime is determined"
    if changed:
        why = f"the master's {' and '.join(changed)} changes, so all agents are drained first"
    want = f"{cluster['version']} from {wanted['install']}: {' and '.join(parts)}"
    return plan_step("determined", " and ".join(had) or "no Determined", want, why)


def plan_cluster(head: str, nodes: Mapping[str, Info], existing: Info, left_out: Sequence[str]) -> dict[str, Any]:
    """`nodes` has an empty entry for a host that has failed. `existing` is the look at a head outside the run."""
    seen = {name: info for name, info in nodes.items() if "wanted" in info}
    before = (seen.get(head) or existing).get("have", {}).get("master", {})
    if head not in seen and not before.get("running"):
        why = "has failed" if head in nodes else existing.get("msg") or "has no master. Run without --limit"
        return {"problems": dict.fromkeys(seen, f"The head, {head}, {why}."), "node_checks": {}}
    cluster = dict(seen[head]["wanted"]["cluster"] if head in seen else before)
    agents = {name: info["wanted"] for name, info in seen.items() if info["wanted"]["is_agent"]}
    pools = {name: _pool_of(wanted, cluster) for name, wanted in agents.items()}
    sees_all = not left_out and len(seen) == len(nodes) and head in seen
    cluster |= _default_pools(cluster, agents, pools, {} if sees_all else before)
    changed = [key.replace("_", " ") for key in _SHARED if before.get("running") and before[key] != cluster[key]]
    changed += ["list of pools"] * bool(set(before.get("pools", ())) - set(cluster["pools"]))
    found = {name: list(_node_problems(info["wanted"], pools.get(name, ""), cluster)) for name, info in seen.items()}
    if head in seen:
        found[head] += _head_problems(cluster, changed, left_out)
    warnings = [check("determined", "warn", text) for text in _warnings(cluster, agents, sees_all=sees_all)]
    return {
        "shared": cluster,
        "pools": pools,
        "drains_all": bool(changed),
        "problems": {name: "\n".join(problems) for name, problems in found.items() if problems},
        "node_plans": {name: [_step(info, pools.get(name, ""), cluster, changed)] for name, info in seen.items()},
        "node_checks": {head if head in seen else min(seen): warnings} if seen else {},
    }
