"""What an EC2 instance can ask about itself, through IMDSv2. It travels in user data, which has no room for web.py."""

from __future__ import annotations

import calendar
import http.client
import json
import re
import time
import urllib.error
import urllib.request

from .errors import FleetError

# AWS's advice, for a notice that comes two minutes ahead.
POLL_SECONDS = 5
_NOTICE_SECONDS = 120
FAULTS = (OSError, http.client.HTTPException)


def checked_url(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+/?", url, re.ASCII):
        raise FleetError(f"gpufleet_ec2_metadata_url {url!r} is no server's URL. Use one like http://[fd00:ec2::254]")
    return url.rstrip("/")


def read(url: str, item: str) -> str:
    # A proxy would answer for its own machine.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
    with opener.open(urllib.request.Request(f"{url}/latest/api/token", None, lifetime, method="PUT"), None, 3) as reply:
        token = {"X-aws-ec2-metadata-token": reply.read().decode()}
    with opener.open(urllib.request.Request(f"{url}/latest/meta-data/{item}", None, token), None, 3) as reply:
        return str(reply.read().decode())


def interruption(url: str) -> float | None:
    """When EC2 will take this spot instance back, if it has said so."""
    try:
        notice = read(url, "spot/instance-action")
    except urllib.error.HTTPError as error:
        if error.code == 404:
            return None
        raise
    try:
        return calendar.timegm(time.strptime(json.loads(notice)["time"], "%Y-%m-%dT%H:%M:%SZ"))
    except (ValueError, KeyError, TypeError):
        return time.time() + _NOTICE_SECONDS
