"""The shell that comes before Python: a login shell loads the modules and finds an interpreter."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from .job import Run

SETUP_FAILED = 70
ON_OFFER = "gpufleet-modules-on-offer"
NO_PYTHON = "gpufleet needs Python 3.9 or later, and found none. Add a module that has one to slurm_job_modules."

_FUNCTIONS = f"""\
gpufleet_load() {{
    [ $# -gt 0 ] || return 0
    # Some sites set `module` up for interactive shells only.
    for gpufleet_init in /etc/profile.d/*lmod.sh /etc/profile.d/modules.sh "${{MODULESHOME:-/none}}/init/bash" \\
        /usr/share/lmod/lmod/init/profile /usr/share/[mM]odules/init/bash; do
        type module >/dev/null 2>&1 && break
        [ ! -r "$gpufleet_init" ] || . "$gpufleet_init" >&2
    done
    for gpufleet_module; do
        module load "$gpufleet_module" >&2 || return 1
        # Environment Modules 3 returns 0 whatever happens.
        case ${{MODULE_VERSION:-}}/:${{LOADEDMODULES:-}} in
            3.*:"$gpufleet_module"*) ;;
            3.*) return 1 ;;
        esac
    done
}}
gpufleet_explain() {{
    printf '%s\\n' "$gpufleet_module"
    type module >/dev/null 2>&1 || return 0
    (module load "$gpufleet_module") 2>&1
    printf '\\n%s\\n' {ON_OFFER}
    module -t avail 2>&1
    [ -z "${{LMOD_VERSION:-}}" ] || module -t spider 2>&1
}}
gpufleet_find_python() {{
    for gpufleet_python in "${{GPUFLEET_MODULE_PYTHON:-}}" \\
        python3.12 python3.13 python3.11 python3.10 python3 python3.9 python3.14; do
        "$gpufleet_python" -I -c 'import sys, zlib; sys.exit(sys.version_info < (3, 9))' 2>/dev/null && return 0
    done
    return 1
}}
"""


def on_login_node(modules: Sequence[str], program: str) -> str:
    """Runs Python source. The modules are loaded only where the system's own Python is too old."""
    return f"""{_FUNCTIONS}
cd /
gpufleet_find_python || {{ gpufleet_load {shlex.join(modules)}; gpufleet_find_python; }} || {{
    echo {shlex.quote(NO_PYTHON)} >&2
    exit {SETUP_FAILED}
}}
printf %s {shlex.quote(program)} | "$gpufleet_python" -I -X utf8 -
"""


def module_trial(modules: Sequence[str]) -> str:
    return f"""{_FUNCTIONS}
gpufleet_load {shlex.join(modules)} 2>/dev/null || {{ gpufleet_explain >&3; exit {SETUP_FAILED}; }}
"""


def batch(run: Run, modules: Sequence[str]) -> str:
    """Options go to sbatch as arguments and the command is in job.json, so the shell reads only quoted paths."""
    start = f'"$gpufleet_python" -I -X utf8 {shlex.quote(str(run.program))}'
    folder = shlex.quote(str(run.folder))
    return f"""#!/bin/bash -l
# Written by gpufleet. With the argument `shell` it opens a shell in the job's environment.
trap '' USR1 USR2
{_FUNCTIONS}
gpufleet_before=$(command -v python3)
if ! gpufleet_load {shlex.join(modules)}; then
    gpufleet_find_python && gpufleet_explain | {start} bad-module {folder} "${{1:-batch}}"
    exit {SETUP_FAILED}
fi
gpufleet_after=$(command -v python3)
[ "$gpufleet_after" = "$gpufleet_before" ] || export GPUFLEET_MODULE_PYTHON=$gpufleet_after
gpufleet_find_python || {{ echo {shlex.quote(NO_PYTHON)} >&2; exit {SETUP_FAILED}; }}
exec {start} "${{1:-batch}}" {folder}
"""
