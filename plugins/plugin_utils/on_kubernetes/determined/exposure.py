"""How users reach the master: by a node port, an ingress or a load balancer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...kubernetes.client import Object
from ...parsed import dig
from .. import rights, waiting
from ..api import SERVICES, Resource
from ..nodes import Node
from ..session import Session
from .settings import Ingress, Settings

_INGRESSES = Resource("networking.k8s.io/v1", "ingresses")
_CLASSES = Resource("networking.k8s.io/v1", "ingressclasses")
_ADDRESS_SECONDS = 60


def needed_rights(own: Settings) -> set[rights.Right]:
    needed = rights.to("get create", SERVICES, own.namespace, "proxy")
    needed |= rights.to("list", _CLASSES) if own.ingress else set()
    return needed | (
        rights.to("list", SERVICES) | rights.to("patch", SERVICES, own.namespace) if own.node_port else set()
    )


def ingress_object(own: Settings, ingress: Ingress, port: int) -> Object:
    backend = {"service": {"name": own.service, "port": {"number": port}}}
    paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
    spec: Object = {"rules": [{"host": ingress.host, "http": {"paths": paths}}]}
    spec |= {"ingressClassName": ingress.class_name} if ingress.class_name else {}
    spec |= {"tls": [{"hosts": [ingress.host], "secretName": ingress.tls_secret}]} if ingress.tls_secret else {}
    metadata = {"name": own.service, "annotations": ingress.annotations}
    return {"apiVersion": _INGRESSES.api_version, "kind": "Ingress", "metadata": metadata, "spec": spec}


def problems(run: Session, own: Settings, values: Object) -> Iterator[str]:
    if own.ingress and own.ingress.class_name:
        known = [item["metadata"]["name"] for item in run.api.items(_CLASSES)]
        if own.ingress.class_name not in known:
            yield (
                f"kubernetes_determined_ingress names the class {own.ingress.class_name}, which the cluster lacks. "
                f"Install its controller, or use one of: {', '.join(known) or '(none)'}"
            )
    if (secret := values.get("tlsSecret")) and not run.api.secret(own.namespace, secret):
        yield f"tlsSecret names the Secret {secret}, which the namespace {own.namespace} lacks. Create it there."
    for service in run.api.items(SERVICES) if own.node_port else ():
        name = f"{service['metadata']['namespace']}/{service['metadata']['name']}"
        ports = [port.get("nodePort") for port in service["spec"].get("ports", ())]
        if own.node_port in ports and name != f"{own.namespace}/{own.service}":
            yield f"kubernetes_determined_node_port is {own.node_port}, which the Service {name} has. Choose another."


def set_node_port(run: Session, own: Settings) -> None:
    """The chart has no value for it."""
    if not own.node_port:
        return
    first, *others = dig(run.api.get(SERVICES, own.namespace, own.service), "spec", "ports") or [{}]
    if first.get("nodePort") != own.node_port and run.outcome.needed(f"give the master the port {own.node_port}"):
        ports = [{**first, "nodePort": own.node_port}, *others]
        run.api.patch(SERVICES, own.namespace, own.service, {"spec": {"ports": ports}})


def url(run: Session, own: Settings, scheme: str, nodes: Sequence[Node]) -> str:
    def address(resource: Resource) -> str:
        entries = dig(run.api.get(resource, own.namespace, own.service), "status", "loadBalancer", "ingress") or [{}]
        return str(entries[0].get("hostname") or entries[0].get("ip") or "")

    if own.ingress:
        patience = min(_ADDRESS_SECONDS, run.settings.timeout)
        # Some controllers never publish one.
        if waiting.watch(run, "the Ingress", lambda: [] if address(_INGRESSES) else ["no address"], patience):
            message = f"No controller has given the Ingress {own.service} an address, so the URL may not work yet."
            run.outcome.note("ingress", "warn", f"{message} Check its class and the controller's log.")
        return f"{'https' if own.ingress.tls_secret else 'http'}://{own.ingress.host}"
    spec = run.api.get(SERVICES, own.namespace, own.service)["spec"]
    port = spec["ports"][0]
    if spec["type"] == "LoadBalancer":
        waiting.wait(run, "a load balancer", own.namespace, lambda: [] if address(SERVICES) else ["it has no address"])
        return _joined(scheme, address(SERVICES), port["port"])
    kinds = ("ExternalIP", "InternalIP")
    hosts = [node.addresses[kind] for kind in kinds for node in nodes if node.is_ready and kind in node.addresses]
    if spec["type"] == "NodePort" and hosts:
        return _joined(scheme, hosts[0], port["nodePort"])
    return _joined(scheme, f"{own.service}.{own.namespace}.svc", port["port"])


def _joined(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
