"""Output of other people's machines, which is not ours to hold. Tests that read it skip without it."""

import os
from pathlib import Path

FOLDER = Path(os.environ.get("GPUFLEET_CAPTURES") or Path(__file__).parents[2] / "shared/data")
ABSENT = f"no public captures in {FOLDER}; see docs/testing.md"
