"""S3 and SNS with the instance's role. A job must be able to report that nothing, not even boto3, would install."""

from __future__ import annotations

import hashlib
import hmac
import json
import re
import shutil
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from .. import ec2_metadata
from ..errors import FleetError

PART_BYTES = 64 * 2**20
_ATTEMPTS = 5


def signed_headers(
    method: str, url: str, body: bytes, scope: tuple[str, str], keys: Mapping[str, str], now: str
) -> dict[str, str]:
    """Signature version 4. `scope` is the region and the service, and the URL is quoted and its query sorted."""
    parts, payload = urlsplit(url), hashlib.sha256(body).hexdigest()
    headers = {
        "host": parts.netloc,
        "x-amz-content-sha256": payload,
        "x-amz-date": now,
        "x-amz-security-token": keys["Token"],
    }
    listed = "".join(f"{name}:{value}\n" for name, value in headers.items())
    request = "\n".join([method, parts.path, parts.query, listed, ";".join(headers), payload])
    steps = [now[:8], *scope, "aws4_request"]
    text = "\n".join(["AWS4-HMAC-SHA256", now, "/".join(steps), hashlib.sha256(request.encode()).hexdigest()])
    signature = f"AWS4{keys['SecretAccessKey']}".encode()
    for step in (*steps, text):
        signature = hmac.digest(signature, step.encode(), "sha256")
    credential = "/".join([keys["AccessKeyId"], *steps])
    fields = f"Credential={credential}, SignedHeaders={';'.join(headers)}, Signature={signature.hex()}"
    return {**headers, "authorization": f"AWS4-HMAC-SHA256 {fields}"}


class Aws:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._opener = urllib.request.build_opener()
        self._keys: dict[str, str] = {}
        self._keys_until = 0.0

    def _role_keys(self) -> dict[str, str]:
        # EC2 renews them five minutes before they expire.
        if time.monotonic() > self._keys_until:
            url, item = self._settings["metadata_url"], "iam/security-credentials/"
            self._keys = json.loads(ec2_metadata.read(url, item + ec2_metadata.read(url, item).strip()))
            self._keys_until = time.monotonic() + 120
        return self._keys

    def _send(
        self, service: str, method: str, path: str, body: bytes = b"", into: Path | None = None
    ) -> tuple[str, str]:
        """The reply's text, unless that goes `into` a file, and its ETag."""
        url, scope = self._settings[service]["endpoint"] + path, (self._settings[service]["region"], service)
        kind = "application/octet-stream" if service == "s3" else "application/x-www-form-urlencoded"
        for attempt in range(_ATTEMPTS):
            time.sleep(2**attempt - 1)
            try:
                now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
                headers = {**signed_headers(method, url, body, scope, self._role_keys(), now), "content-type": kind}
                request = urllib.request.Request(url, body or None, headers, method=method)
                with self._opener.open(request, None, 30) as reply:
                    if into:
                        with into.open("wb") as file:
                            shutil.copyfileobj(reply, file)
                    text = reply.read().decode(errors="replace")
                    # S3 may fail to join parts after it has sent 200.
                    if "<Error>" not in text:
                        return text, reply.headers.get("ETag", "")
            except urllib.error.HTTPError as error:
                # A role that is seconds old may still be refused, so a denial is tried again too.
                text = f"{error.code} {error.read(2000).decode(errors='replace')}"
            except (*ec2_metadata.FAULTS, ValueError) as error:
                text = str(error)
        cause = ": ".join(re.findall(r"<(?:Code|Message)>([^<]*)", text)) or text
        raise FleetError(f"{method} {url.partition('?')[0]} failed: {cause[:300]}")

    def _path(self, key: str) -> str:
        return quote(f"/{self._settings['s3']['bucket']}/{key}", errors="replace")

    def download(self, key: str, file: Path) -> None:
        self._send("s3", "GET", self._path(key), into=file)

    def upload(self, file: Path, key: str) -> None:
        path = self._path(key)
        with file.open("rb") as stream:
            part = stream.read(PART_BYTES)
            if len(part) < PART_BYTES:
                self._send("s3", "PUT", path, part)
                return
            upload = quote(re.findall(r"<UploadId>([^<]*)", self._send("s3", "POST", f"{path}?uploads=")[0])[0], "")
            parts: list[str] = []
            while part:
                number = len(parts) + 1
                tag = self._send("s3", "PUT", f"{path}?partNumber={number}&uploadId={upload}", part)[1]
                parts.append(f"<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>")
                part = stream.read(PART_BYTES)
        listing = f"<CompleteMultipartUpload>{''.join(parts)}</CompleteMultipartUpload>"
        self._send("s3", "POST", f"{path}?uploadId={upload}", listing.encode())

    def publish(self, subject: str, message: str) -> None:
        fields = {"TopicArn": self._settings["sns"]["topic"], "Subject": subject, "Message": message}
        self._send("sns", "POST", "/", urlencode({"Action": "Publish", "Version": "2010-03-31", **fields}).encode())
