"""What a run costs: the calls of an unchanged site.yml, an audit beside a ping, and ten times the hosts."""

import io
import json
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from tests.benchmarks.measuring import Cost, compare, cost_of, medians, parser_with_runs
from tests.lab import CHECKOUT, H100, Host, HostSpec, Lab, LabError
from tests.lab.fleet import Fleet
from tests.lab.observations import remote_calls
from tests.lab.playbooks import ADMIN_LOGIN

CALLS, AUDIT, GROWTH = 15, 3, 11
PING = [{"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.ping": None}]}]
# Ansible forks for each host and task, and that alone grows faster than the hosts.
BARE = [{"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.set_fact": {"a": "{{ 1 }}"}}] * 10}]
REPLAYING = "/usr/local/bin/replaying-python"
# sshd allows ten sessions on a connection, and all names of a host share one.
FORKS = 8


def playbook_cost(inventory: Path, playbook: str | Path, *arguments: str) -> Cost:
    reports = f"gpufleet_report_dir={inventory.parent}/reports"
    return cost_of("ansible-playbook", "-i", inventory, playbook, "-e", reports, *arguments)


def count_calls(fleet: Fleet) -> None:
    with redirect_stdout(io.StringIO()):
        first, again = fleet.run("site"), fleet.run("site", "-vvv")
    if first.rc or again.rc or again.changed:
        raise LabError(first.output if first.rc else again.output)
    for host in fleet.hosts:
        calls = remote_calls(again, host)
        print(f"Unchanged site.yml, {host.name}: {calls} calls, target {CALLS}: {'MISSED' if calls > CALLS else 'met'}")


def audit_beside_ping(folder: Path, runs: int) -> None:
    (folder / "ping.yml").write_text(json.dumps(PING))
    playbooks = {"audit.yml": "playbooks/audit.yml", "ping": folder / "ping.yml"}
    cases = {name: partial(playbook_cost, folder / "hosts.ini", path) for name, path in playbooks.items()}
    compare(medians(cases, runs), "audit.yml", "ping", wall_s=AUDIT)


def many_names(fleet: Fleet, host: Host, size: int) -> Path:
    groups = {"head": {"hosts": {"gpu1": None}}, "workers": {"hosts": {f"gpu[1:{size}]": None}}}
    variables = {
        **ADMIN_LOGIN,
        **fleet.variables,
        "ansible_host": host.address,
        "ansible_python_interpreter": REPLAYING,
    }
    (fleet.folder / f"{size}.json").write_text(json.dumps({"all": {"children": groups, "vars": variables}}))
    return fleet.folder / f"{size}.json"


def growth(fleet: Fleet, host: Host, sizes: Sequence[int], runs: int) -> None:
    host.write(REPLAYING, (CHECKOUT / "tests/standins/replaying_python.sh").read_text(), 0o755)
    host.run("mkdir -m 1777 /var/tmp/answers")
    (bare := fleet.folder / "ten-set_fact-tasks.yml").write_text(json.dumps(BARE))
    for path in (CHECKOUT / "playbooks/audit.yml", CHECKOUT / "playbooks/plan.yml", bare):
        playbook, words = path.name, (path, f"--forks={FORKS}")
        playbook_cost(many_names(fleet, host, 1), *words)  # It learns a head's answers, which suit all.
        cases = {f"{playbook}, {n} hosts": partial(playbook_cost, many_names(fleet, host, n), *words) for n in sizes}
        costs = medians(cases, runs)
        if path == bare:
            large, small = costs.values()
            print(f"Ansible alone, {playbook}: {large} against {small}: {large.cpu_s / small.cpu_s:.3g} times the CPU")
        else:
            compare(costs, *cases, cpu_s=GROWTH)


def main() -> None:
    parser = parser_with_runs(__doc__)
    parser.add_argument("--hosts", type=int, default=500, help="of the larger inventory; default: 500")
    arguments, lab = parser.parse_args(), Lab()
    specs = [HostSpec(f"fleet{number}", gpus=[H100]) for number in (1, 2, 3)]
    with lab.hosts(*specs) as hosts, tempfile.TemporaryDirectory() as folder:
        sources = {"gpufleet_wheelhouse": lab.wheelhouse_url(), "gpufleet_repositories": lab.repositories}
        fleet = Fleet(Path(folder), hosts[0], list(hosts), {**sources, "nvidia_driver_source": "nvidia"})
        count_calls(fleet)
        audit_beside_ping(fleet.folder, max(arguments.runs, 9))
        growth(fleet, hosts[1], (arguments.hosts, arguments.hosts // 10), arguments.runs)


if __name__ == "__main__":
    main()
