"""What differs between Ray releases. Each row was read from the release's own wheels."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..errors import FleetError
from ..versions import numbers

OLDEST = (2, 31)
NEWEST_TESTED = "2.61.0"
# First Ray release of a row: the oldest and the newest Python 3 minor version that it has wheels for.
_PYTHON_WHEELS = {(2, 31): (9, 12), (2, 45): (9, 13), (2, 52): (10, 13), (2, 55): (10, 14), (2, 61): (11, 14)}


@dataclass(frozen=True)
class Release:
    version: str

    @classmethod
    def parse(cls, text: str) -> Release:
        if not re.fullmatch(r"\d+\.\d+(\.\d+)?", text):
            raise FleetError(f'ray_version {text!r} is not a release number. Write it like "2.61.0".')
        if numbers(text) < OLDEST:
            raise FleetError(f'ray_version {text!r} is older than gpufleet supports. Use "2.31.0" or later.')
        return cls(text if text.count(".") == 2 else f"{text}.0")

    def _since(self, *release: int) -> bool:
        return numbers(self.version) >= release

    @property
    def pythons(self) -> list[str]:
        oldest, newest = _PYTHON_WHEELS[max(first for first in _PYTHON_WHEELS if self._since(*first))]
        return [f"3.{minor}" for minor in range(oldest, newest + 1)]

    @property
    def has_tokens(self) -> bool:
        return self._since(2, 52)

    @property
    def can_mix_python_patches(self) -> bool:
        return self._since(2, 52)

    @property
    def takes_labels_as_pairs(self) -> bool:
        return self._since(2, 45)

    @property
    def has_dashboard_grpc_port(self) -> bool:
        return not self._since(2, 46)
