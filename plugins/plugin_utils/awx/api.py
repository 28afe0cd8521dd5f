"""Requests to AWX. awxkit is not used: it has no check mode, and writes null for a name that it cannot find."""

from __future__ import annotations

import json
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin

from ansible.module_utils.urls import open_url

from ...module_utils.errors import FleetError
from .settings import Server

ROOT = "/api/v2/"
_FIXES = {
    401: "Check CONTROLLER_OAUTH_TOKEN, or CONTROLLER_USERNAME and CONTROLLER_PASSWORD.",
    403: "Credential types need a system administrator, and a token needs the scope write.",
}
_WRONG_SERVER = "Check awx_url."


class Api:
    def __init__(self, server: Server) -> None:
        self._server = server

    def call(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        server = self._server
        try:
            with open_url(
                urljoin(server.url, path),
                data=None if body is None else json.dumps(body),
                headers={"Authorization": server.authorization, "Content-Type": "application/json"},
                method=method,
                validate_certs=server.validate_certs,
                ca_path=server.ca_cert or None,
                # The login must reach no other server.
                follow_redirects="none",
                use_netrc=False,
                timeout=60,
            ) as reply:
                return json.loads(reply.read() or "{}")
        except HTTPError as error:
            is_ours = error.code == 400
            detail = error.read().decode(errors="replace")[:500] if is_ours else error.headers.get("Location", "")
            fix = _FIXES.get(error.code, "" if is_ours else _WRONG_SERVER)
            said = " ".join(filter(None, (f"{error.code} {error.reason}", detail)))
            raise FleetError(f"{server.url} answers {method} {path} with {said}. {fix}".strip()) from None
        except (OSError, HTTPException) as error:
            fix = "Name its authority in awx_ca_cert." if "CERTIFICATE" in str(error) else _WRONG_SERVER
            raise FleetError(f"{server.url} cannot be reached: {getattr(error, 'reason', error)}. {fix}") from None
        except ValueError:
            raise FleetError(f"{server.url} does not answer {method} {path} with JSON. {_WRONG_SERVER}") from None

    def listing(self, path: str, **filters: object) -> list[dict[str, Any]]:
        found, page = [], f"{path}?{urlencode({**filters, 'page_size': 200})}"
        while page:
            reply = self.call("GET", page)
            if not isinstance(reply, dict) or "results" not in reply:
                raise FleetError(f"{self._server.url} does not answer GET {path} as AWX does. {_WRONG_SERVER}")
            found += reply["results"]
            page = reply["next"]
        return found
