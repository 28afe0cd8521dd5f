"""What tests look at: reports, and a cluster as seen from its hosts."""

import ipaddress
import json
import re
import shlex
import subprocess
import time

RUN = "/opt/gpufleet/ray/run"
_ALIVE_NODES = """
import json, ray
ray.init(logging_level="ERROR")
print("alive", json.dumps({node["NodeName"]: node["NodeID"] for node in ray.nodes() if node["Alive"]}))
"""
# Logins, Ansible itself and any reader of rpm's database write these.
_ALWAYS_CHANGING = (
    "'*/rpmdb.sqlite-shm'",
    "/var/log",
    "/var/lib/systemd",
    "/var/lib/sudo",
    "/var/tmp",
    "/home/admin",
    "/root/.ansible",
)


def statuses(run, node):
    return {check["name"]: check["status"] for check in run.report["nodes"][node]["checks"]}


def messages(run, node, status="fail"):
    return "\n".join(check["message"] for check in run.report["nodes"][node]["checks"] if check["status"] == status)


def in_ray(host, program, **options):
    """Run Python in a host's Ray environment."""
    return host.run(f"{RUN} python3 -c {shlex.quote(program)}", **options)


def alive_nodes(head):
    """Each live node's id by name, asked of Ray itself. A node's id changes whenever it restarts."""
    answer = in_ray(head, _ALIVE_NODES, check=False)
    # Ray prints notices of dead nodes there too.
    return json.loads(re.search(r"(?m)^alive (\{.*\})", answer.stdout)[1]) if answer.returncode == 0 else {}


def exists(host, path):
    return host.run(f"test -e {path}", check=False).returncode == 0


def pids_named(host, name):
    found = host.run(f"grep -lsx {name} /proc/[0-9]*/comm", check=False).stdout.split()
    return [int(path.split("/")[2]) for path in found]


def client_proxy_variables(head):
    """The environment of the process that Ray Client connects to."""
    # The brackets keep grep from finding itself.
    [command_line] = head.run("grep -lsxz -e '--mode=prox[y]' /proc/[0-9]*/cmdline", check=False).stdout.split()
    entries = head.run(f"cat {command_line.replace('cmdline', 'environ')}").stdout.split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


def listening(host=None):
    """The address and port of each TCP listener on a host, or here."""
    tables = "cat /proc/net/tcp /proc/net/tcp6"
    text = host.run(tables, check=False).stdout if host else subprocess.getoutput(tables)
    rows = [line.split() for line in text.splitlines()]
    local = [row[1].split(":") for row in rows if row[3:4] == ["0A"]]
    return {(_address(address), int(port, 16)) for address, port in local}


def _address(words):
    packed = b"".join(bytes.fromhex(words[start : start + 8])[::-1] for start in range(0, len(words), 8))
    address = ipaddress.ip_address(packed)
    return str(getattr(address, "ipv4_mapped", None) or address)


def file_listing(host):
    """Every lasting file with its size and time, to show that a run changed none."""
    skip = " ".join(f"-path {path} -prune -o" for path in _ALWAYS_CHANGING)
    return sorted(
        host.run(f"find /etc /opt /usr /var /home /root {skip} -type f -printf '%p %s %T@\\n'").stdout.splitlines()
    )


def eventually(condition, seconds=180):
    """The first true value of `condition`. The deadline only keeps a broken run from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} seconds"
        time.sleep(1)
    return value


def remote_calls(run, host):
    """How often a run with -vvv started ssh, scp or sftp for the host."""
    return run.output.count(f"<{host.address}> SSH: EXEC ")
