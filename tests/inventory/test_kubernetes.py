"""Against a real API server with 1,000 Nodes. No kubelet is behind them."""

import json
import os
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.inventory import options
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.inventory.kubernetes.source import SOURCE

from tests.lab import CHECKOUT
from tests.lab.kubernetes import control_plane
from tests.standins.kubernetes_nodes import discovered, node

GPU = "nvidia.com/gpu"
POOLS = [
    (discovered("NVIDIA-H100-80GB-HBM3", 8, 81559), {GPU: "8"}),
    (discovered("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", 28, 4864), {GPU: "28"}),
    (discovered("NVIDIA-L4-SHARED", 1, 23034, replicas=4), {GPU: "4"}),
    ({"feature.node.kubernetes.io/pci-10de.present": "true"}, {}),
    ({}, {}),
]
FIRST = {"field_selector": "metadata.name=n0000"}
TEMPLATE = "{{ 6 * 7 }}"


@pytest.fixture(scope="module")
def cluster():
    def create(number):
        labels, capacity = POOLS[number % len(POOLS)]
        labels = labels | {"rack": str(number // 100), "gpufleet-role": "worker" if number else "head"}
        item = node(f"n{number:04}", labels, capacity, address=f"10.0.{number // 250}.{number % 250 + 1}")
        item["status"]["nodeInfo"] = {"osImage": TEMPLATE}
        cluster.api("POST", "/api/v1/nodes", item)

    with control_plane(controllers=False) as cluster:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(create, range(1000)))
        cluster.kubectl("cordon", "n0005", "n0010")
        yield cluster


@pytest.fixture(scope="module")
def token(cluster):
    return cluster.token("viewer", {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]})


@pytest.fixture(autouse=True)
def _no_credentials_of_the_machine(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("K8S_AUTH_", "KUBE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


def records(**given):
    given = {name: str(value) if isinstance(value, Path) else value for name, value in given.items()}
    return list(SOURCE.records(options.checked(SOURCE, given, Path())))


def names(**given):
    return [record["name"] for record in records(**given)]


def ansible(*argv, **environment):
    environment = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    return subprocess.run(argv, cwd=CHECKOUT, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def source_file(folder, **given):
    path = folder / "lab.kubernetes.yml"
    path.write_text(json.dumps({"plugin": "gpufleet.cluster.kubernetes", **given}, default=str))
    return path


def test_the_example_groups_the_cluster_with_the_credentials_of_awx(cluster, token):
    awx = {"K8S_AUTH_HOST": cluster.server, "K8S_AUTH_API_KEY": token, "K8S_AUTH_SSL_CA_CERT": cluster.ca_cert}
    run = ansible("ansible-inventory", "-i", "inventories/kubernetes", "--list", K8S_AUTH_VERIFY_SSL=True, **awx)
    assert (run.returncode, run.stderr) == (0, "")
    inventory = json.loads(run.stdout)
    sizes = {group: len(inventory[group]["hosts"]) for group in ("gpu", "gpu_h100", "gpu_a100", "gpu_l4", "workers")}
    assert sizes == {"gpu": 800, "gpu_h100": 200, "gpu_a100": 200, "gpu_l4": 200, "workers": 799}
    hosts = inventory["_meta"]["hostvars"]
    assert Counter(host["gpu_count"] for host in hosts.values()) == {8: 200, 4: 200, 1: 400}
    assert [name for name, host in hosts.items() if host["gpu_state"] != "ready"] == ["n0005", "n0010"]
    assert (hosts["n0000"]["ansible_host"], hosts["n0000"]["kubernetes_connection"]) == ("10.0.0.1", {})
    assert token not in run.stdout


def test_the_module_agrees_with_the_plugin_and_leaves_no_key_behind(cluster, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("key")  # Short, as Ansible puts a socket in TMPDIR.
    given = {"kubeconfig": str(cluster.kubeconfig), **FIRST}
    saved = "{{ {'module': found.nodes, 'host': hostvars.n0000.kubernetes_os_image} | to_json }}"
    tasks = [
        {"gpufleet.cluster.kubernetes_nodes_info": given, "register": "found"},
        {"ansible.builtin.copy": {"content": saved, "dest": str(tmp_path / "out.json")}},
    ]
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    run = ansible("ansible-playbook", "-i", source_file(tmp_path, **given), tmp_path / "play.yml", TMPDIR=tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"PRIVATE KEY" in path.read_bytes()]
    assert json.loads((tmp_path / "out.json").read_text()) == {"module": records(**given), "host": TEMPLATE}


def test_pages_and_what_kubectl_saves_give_the_same_nodes(cluster, tmp_path):
    live = records(kubeconfig=cluster.kubeconfig, page_size=70)
    assert len(live) == 1000
    for record in live:
        assert record.pop("kubernetes_connection") == {"kubeconfig": str(cluster.kubeconfig)}
        assert record["origin"] == cluster.server
        record["origin"] = ""
    for form, selector, expected in (("json", "rack", live), ("yaml", "rack=0", live[:100])):
        (tmp_path / form).write_text(cluster.kubectl("get", "nodes", "-o", form, "-l", selector))
        assert records(from_file=tmp_path / form) == expected


def test_selectors(cluster):
    given = {"kubeconfig": cluster.kubeconfig, "label_selector": f"rack in (0, 1),{GPU}.count=8"}
    assert len(names(**given)) == 40
    assert names(**given, field_selector="spec.unschedulable=true") == ["n0005", "n0010"]


def test_pods_give_free_gpus_and_tell_draining_from_drained(cluster):
    pods = "/api/v1/namespaces/default/pods"
    for name, host in (("running", "n0005"), ("finished", "n0010")):
        containers = [{"name": "main", "image": "none", "resources": {"limits": {GPU: "3"}}}]
        cluster.api("POST", pods, {"metadata": {"name": name}, "spec": {"nodeName": host, "containers": containers}})
    cluster.api("PATCH", f"{pods}/finished/status", {"status": {"phase": "Succeeded"}})
    found = records(kubeconfig=cluster.kubeconfig, read_pods=True, field_selector="spec.unschedulable=true")
    assert [(record["gpu_state"], record["gpu_free"]) for record in found] == [("draining", 5), ("drained", 8)]


def test_logins_without_a_kubeconfig(cluster, token, tmp_path):
    (tmp_path / "token").write_text(f"{token}\r\n")
    server = {"host": cluster.server, "ca_cert": cluster.ca_cert, **FIRST}
    assert names(**server, api_key_file=tmp_path / "token") == ["n0000"]
    assert names(**server, client_cert=cluster.folder / "admin.crt", client_key=cluster.folder / "admin.key")
    (found,) = records(**server, api_key=token)
    assert token not in json.dumps(found)


def test_login_as_a_pod(cluster, token, monkeypatch):
    account = Path("/var/run/secrets/kubernetes.io/serviceaccount")  # The lab has a /run of its own.
    account.mkdir(parents=True, exist_ok=True)
    (account / "token").write_text(token)
    (account / "ca.crt").write_text(cluster.ca_cert.read_text())
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", cluster.server.removeprefix("https://").partition(":")[0])
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    assert names(**FIRST) == ["n0000"]
    monkeypatch.setenv("KUBECONFIG", "/missing")
    with pytest.raises(FleetError, match="kubeconfig /missing does not exist"):
        names()


def test_the_first_kubeconfig_decides_the_context_as_for_kubectl(cluster, tmp_path, monkeypatch):
    second = tmp_path / "second"
    second.write_text(cluster.kubeconfig.read_text().replace('"lab"', '"other"').replace(f":{cluster.port}", ":1"))
    monkeypatch.setenv("KUBECONFIG", f"{cluster.kubeconfig}:{second}")
    assert names(**FIRST) == ["n0000"]
    with pytest.raises(FleetError, match=":1 cannot be reached"):
        names(context="other")
    with pytest.raises(FleetError, match=r"no context 'lap'.*one of: lab, other"):
        names(context="lap")


def test_a_credential_program_is_run_and_its_failure_is_told(cluster, token, tmp_path):
    version = "client.authentication.k8s.io/v1"

    def kubeconfig(script):
        program = {"apiVersion": version, "command": "sh", "args": ["-c", script]}
        return cluster.write_kubeconfig(tmp_path / "config", {"exec": program})

    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
    assert names(kubeconfig=kubeconfig(f"echo '{credential}'"), **FIRST) == ["n0000"]
    with pytest.raises(FleetError, match=r"gave no credentials.*the session has expired"):
        names(kubeconfig=kubeconfig("echo the session has expired >&2; exit 1"))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"read_pods": True}, '403.*cannot list resource "pods"'),
        ({"label_selector": "a in b"}, "400.*Check the selectors"),
        ({"ca_cert": None}, "TLS with .* failed.*ca_cert"),
        ({"ca_cert": "/missing"}, "ca_cert is /missing"),
        ({"api_key": "two\nlines"}, "api_key does not hold a token"),
        ({"timeout": 0}, "timeout is 0"),
        ({"page_size": 0}, "page_size is 0"),
        ({"from_file": ""}, "from_file is empty"),
    ],
)
def test_faults_are_errors(cluster, token, given, message):
    with pytest.raises(FleetError, match=message):
        records(**{"host": cluster.server, "ca_cert": cluster.ca_cert, "api_key": token} | given)


def test_a_refused_token_fails_the_command_and_names_the_source(cluster, tmp_path):
    source = source_file(tmp_path, host=cluster.server, ca_cert=cluster.ca_cert)
    run = ansible("ansible-inventory", "-i", source, "--list", K8S_AUTH_API_KEY="stale-token")
    message = " ".join(run.stderr.split())
    assert run.returncode != 0
    assert f"kubernetes source {source} failed" in message
    assert "401" in message
    assert "stale-token" not in message
