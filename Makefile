# Recipes name files relative to the clone, because make cannot handle a path with spaces.
.ONESHELL:
.SILENT:
.SHELLFLAGS := -ec
.PHONY: help up down venv dev check test bench awx docs

help:
	echo "make up      Start and prove a Ray cluster on this machine [WHEELHOUSE=folder] [ARGS=ansible options]"
	echo "make down    Undo make up"
	echo "make venv    Only create .venv [PYTHON=interpreter]"
	echo "make check   Lint, types and unit tests"
	echo "make test    Every test tier but slow [TIER=name] [ARGS=pytest options]"
	echo "make awx     Write awx/import.json from awx/definition.yml"
	echo "make docs    Write docs/variables.md and docs/plugins.md from the specs"
	echo "make bench   Every benchmark, beside its peer [ARGS=--runs=1]"

up: venv
	$(call playbook,site.yml)

down: venv
	$(call playbook,playbooks/down.yml)

venv:
	$(create_venv)
	$(call install,requirements.txt)

dev: venv
	$(call install,requirements-inventory.txt)
	$(call install,requirements-dev.txt)

docs: venv
	.venv/bin/python -m tools.reference

check: dev
	.venv/bin/python -m tests.run lint unit

test: dev
	.venv/bin/python -m tests.run $(TIER) -- $(ARGS)

# The URL and the image stand for the user's own.
awx: venv
	$(call playbook,playbooks/awx.yml -e awx_import_file=awx/import.json -e awx_image=registry.example.org/gpufleet-ee:latest -e awx_project_url=https://git.example.org/gpufleet.git)

bench: dev
	.venv/bin/python -m tests.benchmarks.gpu_probe
	.venv/bin/python -m tests.benchmarks.rollout
	.venv/bin/python -m tests.benchmarks.inventory $(ARGS)
	.venv/bin/python -m tests.lab run -- python -m tests.benchmarks.cluster_start $(ARGS)
	.venv/bin/python -m tests.lab run -- python -m tests.benchmarks.fleet $(ARGS)

# Running pip also finds a .venv whose clone has moved or whose Python is gone.
define create_venv
if ! .venv/bin/pip --version >/dev/null 2>&1; then
    if [ -n "$$PYTHON" ]; then set -- "$$PYTHON"; else set -- /usr/bin/python3 python3 python3.14 python3.13 python3.12 python3.11; fi
    found= problem="Found no Python 3.11 or newer (tried $$*). Install one, or name it: make PYTHON=/path/to/python3"
    for python; do
        "$$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
        if "$$python" -c 'import ensurepip, venv' 2>/dev/null; then found=$$python; break; fi
        problem="$$python cannot create virtual environments. On Debian and Ubuntu: sudo apt-get install python3-venv"
    done
    [ -n "$$found" ] || { echo "$$problem" >&2; exit 1; }
    echo "Creating .venv with $$found"
    "$$found" -m venv --clear .venv
fi
endef

# A wheelhouse may hold only Ray's wheels, so the index is asked when it is not enough.
define install
if ! cat requirements.txt $(1) | cmp -s - .venv/installed-$(1); then
    echo "Installing $(1)"
    [ -w "$$HOME" ] || export PIP_NO_CACHE_DIR=1
    set -- .venv/bin/python -m pip install --quiet --disable-pip-version-check --requirement $(1)
    if [ -n "$$WHEELHOUSE" ]; then
        "$$@" --find-links "$$WHEELHOUSE" --no-index 2>/dev/null || "$$@" --find-links "$$WHEELHOUSE"
    else
        "$$@"
    fi
    cat requirements.txt $(1) > .venv/installed-$(1)
fi
endef

# JSON, because Ansible splits a key=value at spaces. No indented blocks: make strips a recipe's indentation.
define wheelhouse_as_json
import json, os, sys
source = os.environ["WHEELHOUSE"]
if "://" not in source: source = os.path.abspath(os.path.expanduser(source))
if "://" not in source and not os.path.isdir(source): sys.exit(f"WHEELHOUSE: {source} is not a folder.")
print(json.dumps({"gpufleet_wheelhouse": source}))
endef

define playbook
export ANSIBLE_CONFIG="$$PWD/ansible.cfg"
[ -d "$$HOME" ] && [ -w "$$HOME" ] || export ANSIBLE_HOME="$$PWD/.ansible" ANSIBLE_REMOTE_TEMP=/tmp
[ "$$(locale charmap 2>&1)" = UTF-8 ] || export LC_ALL=C.UTF-8
if [ -n "$$WHEELHOUSE" ]; then
    variables=$$(.venv/bin/python -c '$(wheelhouse_as_json)')
    set -- --extra-vars "$$variables"
fi
exec .venv/bin/ansible-playbook $(1) "$$@" $(ARGS)
endef
