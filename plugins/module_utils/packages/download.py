"""Fetches a file that fits in memory, such as a signing key or one package."""

from __future__ import annotations

import errno
import posixpath
import socket
import ssl
import time
import urllib.error
import urllib.parse

from .. import web
from ..errors import FleetError, OfflineError, without_logins

ATTEMPTS = 3
PAUSE_SECONDS = 2
_TIMEOUT = 30
_ADVICE = "Name a mirror in gpufleet_repositories, or set gpufleet_repository_proxy."


def fetch(url: str, proxy: str, advice: str = _ADVICE) -> bytes:
    parts = urllib.parse.urlsplit(url)
    # Amazon's package addresses climb with "..", which its servers do not resolve.
    resolved = parts._replace(path=posixpath.normpath(parts.path or "/")).geturl()
    reason: object = None
    for attempt in range(ATTEMPTS):
        time.sleep(PAUSE_SECONDS * attempt)
        try:
            return web.download(resolved, _TIMEOUT, proxy)[0]
        except urllib.error.HTTPError as error:
            reason = f"HTTP {error.code} {error.reason}"
            if error.code < 500 and error.code != 429:
                break
        except web.FAULTS as error:
            reason = getattr(error, "reason", error)
    problem = f"{without_logins(url)} could not be fetched: {reason}."
    if isinstance(reason, ssl.SSLCertVerificationError):
        raise FleetError(f"{problem} Install ca-certificates on the host, or your proxy's certificate.")
    offline = isinstance(reason, socket.gaierror) or getattr(reason, "errno", None) == errno.ENETUNREACH
    raise (OfflineError if offline and not proxy else FleetError)(f"{problem} {advice}")
