"""Determined by Helm, proven by a login and its list of pools."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....module_utils.checks import counted
from ....module_utils.determined import passwords
from ....module_utils.errors import FleetError, raise_any
from ...kubernetes.client import Object
from ...parsed import dig
from .. import charts, pod_security, releases, rights, storage, waiting
from ..api import CLAIMS, DEPLOYMENTS, SECRETS, proxy_path, secret_object
from ..documents import merged
from ..nodes import GPU, Node
from ..room import Demand
from ..session import Session
from . import database, exposure, values
from .master import Master
from .settings import Settings

# The chart's values that may have set the admin's password.
_FIRST_PASSWORDS = ("initialUserPassword", "defaultPassword")
_REFUSED = (
    "Determined refuses every admin password that gpufleet has, so someone has changed it. "
    "Give the current one as kubernetes_determined_admin_password."
)
_SECURITY_FIX = (
    "Determined cannot run under restricted. Under baseline, keep checkpoints on a kubernetes_shared_volume that is "
    "no hostPath, or in a bucket."
)
_CLASH_FIX = (
    "For a second Determined, give it another kubernetes_determined_release, and set "
    "createNonNamespacedObjects: false in kubernetes_determined_values."
)


class Determined:
    def __init__(self, run: Session, own: Settings, nodes: Sequence[Node]) -> None:
        self._run, self._own, self._nodes = run, own, nodes
        needed = rights.to("get", SECRETS, own.namespace) | rights.to("get list", CLAIMS, own.namespace)
        raise_any(run.rights.problems(needed | rights.to("get", DEPLOYMENTS, own.namespace)))
        status = releases.status_of(run, own.namespace, own.release)
        self._live: Object = status.get("config") or {}
        self._database = database.Database(run, own)
        self._first = {key: str(self._live[key]) for key in _FIRST_PASSWORDS if self._live.get(key)}
        run.outcome.hide(*self._candidates())
        self._is_taken_over = bool(status) and not releases.is_ours(status) and run.settings.take_over
        self._may_log_in = self._is_taken_over or releases.is_ours(status)
        chosen = values.build(own, run.settings, self._database.record, nodes, self._live)
        chart = charts.fetch(own.source, run.helm, run.scratch)
        self._values = merged(chart.defaults, chosen)
        if own.ingress:
            ingress = exposure.ingress_object(own, own.ingress, int(self._values["masterPort"]))
            chart.set_template("templates/gpufleet-ingress.yaml", [ingress])
        self._release = releases.Release(run, own.namespace, own.release, chart, chosen)

    def problems(self) -> Iterator[str]:
        run, own, release = self._run, self._own, self._release
        more = storage.RIGHTS | exposure.needed_rights(own) | rights.to("create patch", SECRETS, own.namespace)
        yield from release.problems(_CLASH_FIX, more)
        yield from values.pool_problems(self._values)
        yield from values.checkpoint_problems(self._values, own, self._nodes)
        yield from pod_security.problems(
            run.api, own.namespace, "task pods", values.task_pods(self._values), _SECURITY_FIX
        )
        yield from self._database.problems()
        if self._may_log_in and self._master(merged(release.chart.defaults, self._live)).refuses(
            "admin", self._candidates()
        ):
            yield _REFUSED
        yield from exposure.problems(run, own, self._values)
        yield from storage.shared_volume_problems(run, own.namespace, len(values.task_nodes(self._values, self._nodes)))
        for claim in release.of_kind("PersistentVolumeClaim"):
            yield from storage.claim_problems(
                run.api, claim, release.live(claim), "kubernetes_determined_storage_class"
            )

    def demands(self) -> list[Demand]:
        return self._release.demands()

    def apply(self) -> None:
        run, release = self._run, self._release
        release.ensure_namespace()
        # The upgrade replaces these values, and a run that stops after it still needs them.
        inherited = self._first if self._is_taken_over else {}
        self._store(self._database.before_install() | inherited, "store the passwords")
        for deployment in release.of_kind("Deployment") if release.change and not run.outcome.check_mode else ():
            # The chart's rolling update would start a second PostgreSQL on the same files, and a second master.
            if release.live(deployment):
                strategy = {"type": "Recreate", "rollingUpdate": None}
                run.api.patch(*release.place(deployment), {"spec": {"strategy": strategy}})
        release.apply()
        exposure.set_node_port(run, self._own)
        if run.outcome.check_mode and self._own.admin_password:
            self._store({database.ADMIN_PASSWORD: self._own.admin_password}, "change the admin password")

    def prove(self) -> None:
        run, own = self._run, self._own
        scheme, master = _scheme(self._values), self._master(self._values)

        def pending() -> list[str]:
            return list(self._release.unready()) or list(filter(None, [master.why_not_serving(own.version)]))

        waiting.wait(run, "Determined", own.namespace, pending)
        self._store({database.VERSION: own.version}, "record the version")
        self._log_in(master)
        self._judge_pools(master)
        url = exposure.url(run, own, scheme, self._nodes)
        run.outcome.cluster |= {"dashboard_url": url, "determined_version": own.version}
        run.outcome.details["access"] = {
            "url": url,
            "login": f"det -m {url} user login admin",
            "password": run.secret_command(own.namespace, own.secret, database.ADMIN_PASSWORD),
        }
        if any(passwords.problems("", self._database.record.db_password)):
            fix = f"Change it with ALTER USER, and then in the Secret {own.secret}."
            run.outcome.note(
                "database", "warn", f"The database still has the weak password that it was made with. {fix}"
            )

    def _master(self, chart_values: Object) -> Master:
        own, port = self._own, int(chart_values["masterPort"])
        return Master(self._run.api, proxy_path(own.namespace, own.service, port, _scheme(chart_values)))

    def _candidates(self) -> list[str]:
        stored = [self._database.stored.get(key, "") for key in (database.ADMIN_PASSWORD, *_FIRST_PASSWORDS)]
        return [*filter(None, [self._database.record.admin_password, *stored, *self._first.values()]), ""]

    def _log_in(self, master: Master) -> None:
        """Before 0.29 both users start with no password, and no version applies a later one."""
        wanted, candidates = self._database.record.admin_password, self._candidates()
        # The admin's own change comes last, as it ends the session.
        users = {name: master.user_id(name, candidates) for name in ("admin", "determined")}
        if not users["admin"]:
            raise FleetError(_REFUSED)
        for name, found in reversed(users.items()):
            if found and found[1] != wanted and self._run.outcome.needed(f"set the password of the user {name}"):
                master.set_password(found[0], wanted)
        if users["admin"][1] != wanted:
            master.log_out()
            if not master.user_id("admin", [wanted]):
                raise FleetError("Determined took the new admin password, but refuses it. Read the master's log.")
        spent = {key: "" for key in _FIRST_PASSWORDS if key in self._database.stored}
        self._store({database.ADMIN_PASSWORD: wanted, **spent}, "store the admin password")

    def _judge_pools(self, master: Master) -> None:
        outcome, slots = self._run.outcome, master.slots_by_pool()
        if missing := [name for name in values.pool_names(self._values) if name not in slots]:
            raise FleetError(f"Determined's master lacks the pool {', '.join(missing)}. Read its log.")
        pools = ", ".join(f"{name} ({counted(count, 'slot')})" for name, count in slots.items())
        outcome.note("determined", "pass", f"logged in to Determined {self._own.version}, which has the pools {pools}")
        compute = self._values["defaultComputeResourcePool"]
        if not slots[compute]:
            has_gpus = any(node.capacity.get(GPU) for node in self._nodes)
            fix = "Check kubernetes_gpu_tolerations and its pod specs." if has_gpus else f"No node offers {GPU}."
            outcome.note("slots", "warn", f"The compute pool {compute} has no slot, so its jobs will wait. {fix}")
        outcome.details["max_slots_per_pod"] = dig(self._values, "maxSlotsPerPod")

    def _store(self, entries: dict[str, str], what: str) -> None:
        own, stored = self._own, self._database.stored
        if entries.items() <= stored.items():
            return
        if self._run.outcome.needed(f"{what} in the Secret {own.namespace}/{own.secret}"):
            self._run.api.put(SECRETS, own.namespace, secret_object(own.secret, entries))
        stored |= entries


def _scheme(chart_values: Object) -> str:
    return "https" if chart_values.get("tlsSecret") else "http"
