"""Puts the chosen CUDA toolkit on PATH."""

from __future__ import annotations

import shlex
from pathlib import Path

from ..files import NOTICE
from .host import Host
from .records import CUDA_LINK

_PROFILE = Path("/etc/profile.d/gpufleet-cuda.sh")


def point_at(host: Host, home: str | None) -> None:
    """None undoes it. Debian's own toolkit, in /usr, is on PATH already."""
    link = host.records.prefix / CUDA_LINK
    if home in (None, "/usr"):
        host.changes.remove(_PROFILE)
        if link.is_symlink():
            host.changes.remove(link)
        return
    if not link.parent.is_dir():
        host.changes.folder(link.parent)
    host.changes.link(link, Path(str(home)))
    host.write(_PROFILE, f'{NOTICE}export CUDA_HOME={shlex.quote(str(link))}\nexport PATH="$CUDA_HOME/bin:$PATH"\n')
