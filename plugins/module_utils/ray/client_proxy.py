"""What a head needs so that Ray Client connects every time."""

from __future__ import annotations

# The head's proxy forks a server for each client, and gRPC's fork handlers now and then abort that child before it
# starts. Ray has no setting for the proxy alone, so this reaches the head's tasks too; workers are left as they are.
HEAD_VARIABLES = {"GRPC_ENABLE_FORK_SUPPORT": "0"}
