"""Asks a standalone master what its workers have."""

from __future__ import annotations

import http.client
import json
import socket
import urllib.request
from collections.abc import Mapping
from typing import Any

from ..errors import FleetError

_UI_PORT = 8080
_TIMEOUT = 10


def _endpoints(master: str) -> list[tuple[str, int]]:
    pairs = (entry.rpartition(":") for entry in master.removeprefix("spark://").split(","))
    return [(host, int(port)) for host, _, port in pairs]


def require_listening(master: str) -> None:
    reason = ""
    for endpoint in _endpoints(master):
        try:
            socket.create_connection(endpoint, _TIMEOUT).close()
        except (OSError, UnicodeError) as error:
            reason = str(error)
        else:
            return
    raise FleetError(f"No Spark master answers at {master}: {reason}. Start it, or correct spark_master_url.")


def _address(host: str) -> str:
    try:
        return socket.gethostbyname(host)
    except OSError:
        return host


def _gpus(resources: Mapping[str, Any] | None) -> int:
    return len((resources or {}).get("gpu", {}).get("addresses", ()))


def summarise(page: Mapping[str, Any]) -> dict[str, Any]:
    workers = [
        {
            "host": worker["host"],
            "address": _address(worker["host"]),
            "total": {"cpus": worker["cores"], "gpus": _gpus(worker.get("resources")), "mib": worker["memory"]},
            "free": {
                "cpus": worker["coresfree"],
                "gpus": _gpus(worker.get("resourcesfree")),
                "mib": worker["memoryfree"],
            },
        }
        for worker in page["workers"]
        if worker["state"] == "ALIVE"
    ]
    return {
        "workers": workers,
        "applications": [f"{app['name']} ({app['id']})" for app in page["activeapps"]],
        "cores": {app["id"]: app["cores"] for app in page["activeapps"]},
    }


def ask(master: str, ui_url: str) -> dict[str, Any]:
    """Nothing if the usual port does not tell. A given `ui_url` must."""
    endpoints = _endpoints(master)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    reason = "it is a standby, or another master"
    for url in [ui_url] if ui_url else [f"http://{host}:{_UI_PORT}" for host, _ in endpoints]:
        try:
            with opener.open(f"{url.rstrip('/')}/json/", timeout=_TIMEOUT) as reply:
                page = json.load(reply)
            if page["status"] == "ALIVE" and _endpoints(page["url"])[0][1] in [port for _, port in endpoints]:
                return summarise(page)
        except (OSError, http.client.HTTPException) as error:
            reason = str(error)
        except (ValueError, KeyError, TypeError):
            reason = "its answer is not a Spark master's"
    if ui_url:
        raise FleetError(f"spark_master_ui_url {ui_url} does not describe {master}: {reason}. Correct it, or unset it.")
    return {}
