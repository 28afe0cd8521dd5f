"""Where a node can be in a rollout."""

from __future__ import annotations

STAGING, STAGED, DEFERRED = "staging", "staged", "deferred"
DRAINING, SWAPPING, ROLLING_BACK, REOPENING = "draining", "swapping", "rolling_back", "reopening"
DONE, CANCELLED = "done", "cancelled"
# Could not be staged; is back on its earlier driver; has no proven driver, and stays closed.
UNSTAGED, ROLLED_BACK, STRANDED = "staging_failed", "rolled_back", "stranded"

# The node's own worker moves these on.
CHANGING = (SWAPPING, ROLLING_BACK, REOPENING)
WORKING = (STAGING, *CHANGING)
OUT_OF_SERVICE = (*CHANGING, STRANDED)
CLOSED = (DRAINING, *OUT_OF_SERVICE)
FAILED = (UNSTAGED, ROLLED_BACK, STRANDED)
FINAL = (DONE, CANCELLED, *FAILED)

FORWARD, BACK = "forward", "back"
OPPOSITE = {FORWARD: BACK, BACK: FORWARD}
