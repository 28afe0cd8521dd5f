"""For documents in YAML or JSON, from any source."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml

# Many times faster, where PyYAML was built with it.
LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def dig(document: object, *keys: str) -> Any:
    """None where any key is absent."""
    for key in keys:
        document = document.get(key) if isinstance(document, Mapping) else None
    return document
