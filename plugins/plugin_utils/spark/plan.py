"""Decides, from what the hosts have, what a run does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...module_utils.checks import check, counted
from ...module_utils.errors import FleetError, raise_any
from ...module_utils.ray.environment import Recipe
from ...module_utils.spark import sizing
from ...module_utils.spark.host import RAY_LOCK
from ...module_utils.spark.request import Request
from ...module_utils.versions import numbers
from .. import python_choice
from .description import Description

Facts = Mapping[str, Any]
# The driver comes first.
Hosts = Mapping[str, Facts]
_EXAMPLE = "examples/spark/hosts.yml is an example."
_NEWEST_FOR_SPARK_3 = "3.11"
# Both as in ray.util.spark.
_RAY_MEMORY_SHARE = 0.8
_FEWEST_STRICT_CPUS = 4


def group_problems(drivers: Sequence[str], workers: Sequence[str], unparsed: Sequence[str]) -> Iterator[str]:
    if unparsed:
        yield f"The inventory {', '.join(unparsed)} is missing or could not be parsed. See the warnings above."
    elif len(drivers) != 1:
        yield f"The group spark_driver has {counted(len(drivers), 'host')}. Give it one with spark-submit. {_EXAMPLE}"
    elif not workers:
        yield f"The group spark_workers is empty. Put in it every host that runs Spark's executors. {_EXAMPLE}"


def host_of(hosts: Hosts, *names: str) -> str:
    """The inventory's name for a host that Spark or Ray knows by these names or addresses."""
    wanted = {*names, *(name.partition(".")[0] for name in names if not name[:1].isdigit())}
    exact = (name for name, facts in hosts.items() if wanted & set(facts["names"]))
    # Ray and Spark give loopback addresses only where everything is on the driver.
    return next(iter(hosts)) if names[-1].startswith("127.") else next(exact, "")


def declaration(facts: Facts) -> str:
    """The line for a standalone worker's conf/spark-env.sh."""
    options = (
        f"-Dspark.worker.resource.gpu.amount={len(facts['gpus'])} "
        f"-Dspark.worker.resource.gpu.discoveryScript={facts['discovery_script']}"
    )
    return f'SPARK_WORKER_OPTS="$SPARK_WORKER_OPTS {options}"'


def _undeclared(hosts: Hosts, workers: Sequence[Facts]) -> dict[str, str]:
    """What to tell each host whose GPUs Spark does not offer."""
    places = [(host_of(hosts, worker["host"], worker["address"]), worker["total"]["gpus"]) for worker in workers]
    bare = {name for name, _ in places if name and hosts[name]["gpus"]} - {name for name, gpus in places if gpus}
    return {
        name: f"Spark offers none of this host's GPUs. After a run with spark_action prepare, add this line to its "
        f"conf/spark-env.sh and restart its Spark worker:\n{declaration(hosts[name])}"
        for name in bare
    }


def _absent(hosts: Hosts, workers: Sequence[Facts]) -> list[str]:
    """The hosts without a live Spark worker. The driver needs none."""
    present = {host_of(hosts, worker["host"], worker["address"]) for worker in workers}
    return [name for name in list(hosts)[1:] if name not in present]


def _user_problems(facts: Facts, uid: int | None) -> Iterator[str]:
    """For a host where Ray would run as this user."""
    if facts["executor_uid"] not in (None, uid):
        yield (
            f"Spark's executors run here as user id {facts['executor_uid']}, and the driver would run as {uid}. "
            "Ray on Spark cannot share a host between users. Log in as that user, or choose another driver."
        )
    elif uid and facts["lock_uid"] not in (None, uid):
        yield (
            f"{RAY_LOCK} belongs to user id {facts['lock_uid']}, so Ray cannot start here as {uid}. Have it and "
            "/tmp/ray_on_spark_worker_port_allocation.txt removed, once that user's Ray has ended."
        )


def _memory_problems(options: Facts, facts: Facts, workers: int) -> Iterator[str]:
    """For a host that may get this many workers. Ray would shrink the store unasked, and promise the memory."""
    store = options.get("object_store_memory_worker_node", 0)
    limits = {
        "object_store_memory_worker_node": ("/dev/shm", int(facts["shared_memory"] / workers * _RAY_MEMORY_SHARE)),
        "memory_worker_node": ("memory", facts["memory"] // workers - store),
    }
    for option, (source, most) in limits.items():
        if options.get(option, 0) > max(most, 0):
            yield (
                f"spark_ray_options.{option} is {options[option]}, and this host's {source} has to serve "
                f"{counted(workers, 'worker')}. Use at most {max(most, 0)} bytes, or give each worker more CPUs."
            )


def _recipes(request: Request, hosts: Hosts, spark_version: str) -> dict[str, Recipe]:
    driver, python = next(iter(hosts.values())), request.python_version
    if not python and numbers(spark_version) < (4,):
        if _NEWEST_FOR_SPARK_3 not in request.release.pythons:
            raise FleetError(f"Ray {request.ray_version} and Spark {spark_version} share no Python. Use an older Ray.")
        python = _NEWEST_FOR_SPARK_3
    everywhere = [facts["pythons"] for facts in hosts.values()]
    choice = python_choice.choose(request.release, python, driver["pythons"], everywhere, driver["python_in_use"])
    packages = tuple(request.packages)
    return {name: Recipe(request.ray_version, *choice.on(facts["pythons"]), packages) for name, facts in hosts.items()}


class Plan:
    """`steps` stays empty unless every check that they need has passed."""

    def __init__(self, wanted: Description, hosts: Hosts, driver: Facts) -> None:
        self.wanted, self.hosts, self.driver = wanted, hosts, driver
        self.is_up = driver["run"]["phase"] in ("starting", "running")
        self.steps: list[str] = []
        self.checks: list[dict[str, str]] = []
        self.node_checks: dict[str, list[dict[str, str]]] = {name: [] for name in hosts}
        self.installs: dict[str, dict[str, Any]] = {}

    def _fail(self, name: str, subject: str, message: str) -> None:
        self.node_checks[name].append(check(subject, "fail", message))

    def _check_hosts(self) -> None:
        driver = next(iter(self.hosts))
        root = self.hosts[driver]["root"]
        for problem in self.driver["closed_folders"]:
            self._fail(driver, "host", problem)
        for name, facts in self.hosts.items():
            for problem in facts["problems"]:
                self._fail(name, "host", problem)
            if facts["root"] != root:
                self._fail(
                    name,
                    "host",
                    f"Ray would be in {facts['root']} here and in {root} on the driver, but Spark takes one path for "
                    "all. Set the same gpufleet_prefix for every host.",
                )

    def _check_workers(self, workers: Sequence[Facts], size: sizing.Size, executor_mib: int) -> None:
        options, problems = self.wanted.request.options, []
        if options.get("strict_mode") and size.cpus < _FEWEST_STRICT_CPUS:
            problems.append(
                f"spark_ray_options.strict_mode refuses workers of {size.shape}. "
                f"Set spark_ray_worker_cpus to {_FEWEST_STRICT_CPUS} or more, or leave strict_mode out."
            )
        for worker in workers:
            slots = sizing.slots(worker["total"], size.cpus, size.gpus, executor_mib)
            name = host_of(self.hosts, worker["host"], worker["address"])
            if slots and name:
                for problem in _memory_problems(options, self.hosts[name], slots):
                    self._fail(name, "host", problem)
            elif slots:
                problems.append(
                    f"Spark's worker {worker['host']} could be given a Ray worker, and would lack Ray. "
                    "Add its host to the group spark_workers."
                )
        raise_any(problems)

    def _check_capacity(self, spark: Facts) -> None:
        request, cluster = self.wanted.request, spark["cluster"]
        for position, (name, facts) in enumerate(self.hosts.items()):
            for problem in _user_problems(facts, facts["executor_uid"] if position else self.driver["user"][0]):
                self._fail(name, "host", problem)
        workers = cluster.get("workers", [])
        undeclared = _undeclared(self.hosts, workers) if request.gpus != 0 else {}
        offers_none = not any(worker["total"]["gpus"] for worker in workers)
        for name, advice in undeclared.items():
            self.node_checks[name].append(check("spark_gpus", "fail" if offers_none else "warn", advice))
        if undeclared and offers_none:
            raise FleetError("Spark offers no GPU. Declare them, or set spark_ray_worker_gpus to 0 to go without.")
        # A restart gives back what our own application holds.
        size = sizing.choose(request, cluster, spark["executor_mib"], "total" if self.is_up else "free")
        if self.is_up and cluster:
            sizing.require_room_after_stop(request, cluster, self.driver["run"])
        self._check_workers(workers, size, spark["executor_mib"])
        if cluster:
            self.checks.append(check("spark", "pass", f"Spark {spark['version']} has room for {size}"))
        else:
            self.checks.append(
                check("spark", "skip", f"{spark['master']} does not tell whether it has room for {size}")
            )

    def _plan_start(self) -> list[str]:
        action, request = self.wanted.action, self.wanted.request
        self._check_hosts()
        is_kept = self.is_up and action != "restart"
        if is_kept and "conflict" in self.driver:
            raise FleetError(self.driver["conflict"])
        if "problem" in self.driver:
            raise FleetError(self.driver["problem"])
        spark = self.driver["spark"]
        for name, recipe in _recipes(request, self.hosts, spark["version"]).items():
            facts = self.hosts[name]
            is_there = facts["environments"].get(recipe.name) == recipe.packages_fingerprint
            self.installs[name] = {"recipe": recipe._asdict(), "upload": facts["lacks_wheelhouse"] and not is_there}
        if action == "prepare":
            for name, advice in _undeclared(self.hosts, spark["cluster"].get("workers", [])).items():
                advice = advice.replace("After a run with spark_action prepare, add", "Add")
                self.node_checks[name].append(check("spark_gpus", "warn", advice))
            return ["prepare"]
        for name in _absent(self.hosts, spark["cluster"]["workers"]) if spark["cluster"] else ():
            advice = "Start it (its log says why it ended), or take the host out of the group spark_workers"
            self.node_checks[name].append(check("spark_worker", "warn", f"Spark has no live worker here. {advice}"))
        if not is_kept:
            self._check_capacity(spark)
        if not request.release.has_tokens:
            danger = f"Ray {request.ray_version} has no tokens, so anyone who reaches its ports can run code"
            self.checks.append(check("ray_token", "warn", f"{danger}. Use 2.52 or later"))
        # The logs of a cluster that has ended by itself are collected before its record is replaced.
        clears = not is_kept and self.driver["run"]["phase"] not in ("absent", "stopped")
        return ["prepare", *["stop"] * clears, "start", *["stop_after"] * (not self.wanted.keep)]

    def decide(self, failed_hosts: Sequence[str]) -> Plan:
        """`failed_hosts` could not be looked at. A cluster can be asked and stopped without them."""
        steps = {"status": ["status"], "stop": ["stop"], "remove": ["stop", "remove"]}.get(self.wanted.action, [])
        try:
            steps = steps or ([] if failed_hosts else self._plan_start())
        except FleetError as error:
            self.checks.append(check("spark", "fail", str(error)))
        found = [*self.checks, *(entry for checks in self.node_checks.values() for entry in checks)]
        self.steps = [] if any(entry["status"] == "fail" for entry in found) else steps
        return self
