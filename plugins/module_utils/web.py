"""HTTP for nodes. Ansible's open_url would tie this code to Ansible, and some of it runs without."""

from __future__ import annotations

import base64
import http.client
import ssl
import urllib.request
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

# A reply that is cut short, or is not HTTP, raises no OSError.
FAULTS = (OSError, http.client.HTTPException)


class _Login(urllib.request.BaseHandler):
    """Adds the login of a URL to each request for its server, so it follows a redirect there and nowhere else."""

    def __init__(self, url: str) -> None:
        self._parts = urlsplit(url)

    def covers(self, url: str) -> bool:
        ours, other = self._parts, urlsplit(url)
        return other.netloc == ours.netloc.rpartition("@")[2] and other.scheme in (ours.scheme, "https")

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        if self._parts.username and self.covers(request.full_url):
            login = unquote(f"{self._parts.username}:{self._parts.password or ''}")
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
        return request

    https_request = http_request


def public(url: str) -> str:
    """Without its login and fragment."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()


def download(
    url: str, timeout: float, proxy: str = "", limit: int | None = None, ca_file: str = ""
) -> tuple[bytes, str]:
    """The content, and where redirects led, with the login if it applies there. With no proxy, the environment's."""
    login, proxies = _Login(url), {"http": proxy, "https": proxy} if proxy else None
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca_file) if ca_file else None)
    opener = urllib.request.build_opener(login, tls, urllib.request.ProxyHandler(proxies))
    with opener.open(public(url), timeout=timeout) as reply:
        final = urlsplit(reply.url)
        if login.covers(reply.url):
            final = final._replace(netloc=urlsplit(url).netloc)
        return reply.read(limit), final.geturl()


def open_directly(url: str, timeout: float, headers: Mapping[str, str]) -> Any:
    """For a server of the cluster's own: a proxy may not reach it, and must not see its token."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(url, headers=dict(headers)), timeout=timeout)
