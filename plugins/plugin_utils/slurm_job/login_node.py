"""Calls the login node through a login shell, in one connection and with no file in the user's home.

An Ansible module would need Python 3.9 before any `module load`, and room in a home whose quota may be the fault.
"""

from __future__ import annotations

import base64
import json
import secrets
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...module_utils import programs
from ...module_utils.errors import FleetError
from ...module_utils.slurm_job import scripts
from ...module_utils.slurm_job.inside import runner
from ...module_utils.slurm_job.login import visit

# The script arrives on a descriptor of its own, so that a profile which reads its input cannot eat it.
COMMAND = """exec bash -lc 'eval "$(cat <&3)"' 3<&0 </dev/null"""
_PIECE = 32 * 2**20
_START = """\
import base64, json, sys, tempfile
program, request = base64.b64decode({program!r}), json.loads({request!a})
with tempfile.NamedTemporaryFile() as archive:
    archive.write(program)
    archive.flush()
    sys.path.insert(0, archive.name)
    from gpufleet.slurm_job.login import visit
    visit.main(request, program)
"""


class LoginNode:
    def __init__(
        self,
        name: str,
        execute: Callable[[str, bytes], Mapping[str, Any]],
        modules: Sequence[str],
        common: Mapping[str, Any],
    ) -> None:
        """`execute` runs a command with this input. `common` is part of every request."""
        self.name, self._execute, self._modules, self._common = name, execute, modules, dict(common)
        self._program = base64.b64encode(programs.pack(runner, programs.imported()))

    def send(self, file: Path, path: str) -> None:
        """Not with Ansible's put_file, whose last resort hands the path to a shell without quotes."""
        draft = shlex.quote(f"{path}.{secrets.token_hex(4)}")
        # A repeated piece lands in the same place, and the file gets its name only when it is whole.
        write = f"umask 077; dd of={draft} bs={_PIECE} conv=notrunc,fsync status=none seek="
        with file.open("rb") as source:
            for number, piece in enumerate(iter(lambda: source.read(_PIECE), b"")):
                last = f" && mv {draft} {shlex.quote(path)}" if source.tell() == file.stat().st_size else ""
                # After a failure the rest is read too, or ssh would report a broken connection.
                done = self._execute(f"{write}{number}{last} || {{ cat >/dev/null; rm -f {draft}; exit 1; }}", piece)
                if done["rc"]:
                    raise FleetError(f"{path} could not be sent: {done['stderr'].strip()}\nCheck the quota of scratch.")

    def call(self, step: str, **arguments: object) -> dict[str, Any]:
        request = json.dumps({**self._common, "step": step, **arguments})
        script = scripts.on_login_node(self._modules, _START.format(program=self._program, request=request))
        done = self._execute(COMMAND, script.encode())
        _, found, text = done["stdout"].rpartition(visit.REPLY_PREFIX)
        if not found:
            said = "\n".join(f"{done['stdout']}\n{done['stderr']}".strip().splitlines()[-10:])
            raise FleetError(f"A login shell on {self.name} exited with {done['rc']}:\n{said}")
        reply: dict[str, Any] = json.loads(text.splitlines()[0])
        if "error" in reply:
            raise FleetError(reply["error"])
        # Later calls need not ask Slurm for it.
        self._common["cluster"] = reply["cluster"]
        return reply
