"""Nested mappings: Helm values and Kubernetes objects."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from ..kubernetes.client import Object


def merged(*layers: Mapping[str, Any]) -> Object:
    """As Helm merges values: mappings key by key, and anything else is replaced by a later layer."""
    result: Object = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                result[key] = merged(result[key] if isinstance(result.get(key), Mapping) else {}, value)
            else:
                result[key] = value
    return result


def as_json(document: object) -> str:
    # YAML makes dates of some plain words.
    return json.dumps(document, sort_keys=True, default=str, ensure_ascii=False)


def digest(document: object) -> str:
    return hashlib.sha256(as_json(document).encode()).hexdigest()[:20]


def title(item: Object) -> str:
    return f"{item['kind']} {item['metadata']['name']}"
