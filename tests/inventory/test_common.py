"""What the plugins share, through ansible-inventory on saved files."""

import json
import os
import subprocess

import pytest
import yaml

from tests.lab import CHECKOUT

TRAP = "{{ 6 * 7 }}"


def node(name, product=None, count=0, memory=0, instance=None):
    labels = {
        "nvidia.com/gpu.product": product,
        "nvidia.com/gpu.count": str(count),
        "nvidia.com/gpu.memory": str(memory),
    }
    offered = {"nvidia.com/gpu": str(count)} if count else {}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels if product else {}},
        "spec": {"providerID": f"aws:///eu-west-1a/{instance}"} if instance else {},
        "status": {
            "capacity": offered,
            "allocatable": offered,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


NODES = [
    node("l4", "NVIDIA-L4", 1, 23034),
    node("l40", "NVIDIA-L40", 4, 46068),
    node("a10", "NVIDIA-A10", 2, 23028),
    node("a100", "NVIDIA-A100-SXM4-80GB", 8, 81920),
    node("bare", instance="i-0123456789abcdef0"),
]
SCONTROL = (
    "NodeName=cloud-1 CPUTot=8 Gres=gpu:h100:8 NodeAddr=10.0.0.7 NodeHostName=cloud-1 State=IDLE+DRAIN "
    "ThreadsPerCore=1 Partitions=gpu CfgTRES=cpu=8 AllocTRES= CurrentWatts=0 AveWatts=0 "
    f"Reason={TRAP} [root@2026-12-01T10:00:00] InstanceId=i-0123456789abcdef0\n"
)
SLURM_SOURCE = b"plugin: gpufleet.cluster.slurm\nfrom_file: nodes.txt\n"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "nodes.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": NODES}))
    (tmp_path / "nodes.txt").write_text(SCONTROL)

    def write(kind="kubernetes", **options):
        path = tmp_path / f"{kind}.yml"
        data = {"kubernetes": "nodes.json", "slurm": "nodes.txt"}[kind]
        path.write_text(yaml.safe_dump({"plugin": f"gpufleet.cluster.{kind}", "from_file": data, **options}))
        return path

    return write


def ansible(program, sources, *arguments, cwd=CHECKOUT):
    return subprocess.run(
        [program, *(f"--inventory={path}" for path in sources), *arguments],
        cwd=cwd,
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


def listed(*sources, arguments=()):
    run = ansible("ansible-inventory", sources, "--list", *arguments)
    assert (run.returncode, run.stderr) == (0, "")
    found = json.loads(run.stdout)
    return found.pop("_meta")["hostvars"], {name: set(group.get("hosts", ())) for name, group in found.items()}


@pytest.mark.parametrize(
    ("options", "hosts"),
    [
        ({"gpu_models": ["l4", "A10"]}, {"l4", "a10"}),
        ({"min_gpu_count": 2, "max_gpu_count": "4"}, {"l40", "a10"}),
        ({"min_gpu_memory_mib": 40000}, {"l40", "a100"}),
        ({"gpu_states": "down"}, set()),
    ],
)
def test_filters(source, options, hosts):
    assert set(listed(source(**options))[0]) == hosts


def test_names_composed_variables_and_groups(source):
    variables, groups = listed(
        source(
            hostname="'k-' ~ name",
            compose={"total": "gpu_count * gpu_memory_mib"},
            groups={"big": "total > 100000"},
            keyed_groups=[{"key": "gpu_count | string", "prefix": "x"}],
        )
    )
    assert (variables["k-a100"]["total"], variables["k-a100"]["gpu_model"]) == (655360, "A100")
    assert (groups["big"], groups["x_1"], groups["gpu_l4"]) == ({"k-l40", "k-a100"}, {"k-l4"}, {"k-l4"})
    assert (groups["cpu_only"], groups["scheduler_nodes"]) == ({"k-bare"}, set(variables))


def test_a_machine_that_two_sources_see_is_one_host(source):
    variables, groups = listed(source(), source("slurm"))
    both = variables["bare"]
    assert "cloud-1" not in variables
    assert (both["kubernetes_node_name"], both["slurm_node_name"]) == ("bare", "cloud-1")
    assert (both["gpu_count"], both["gpu_state"], both["gpu_schedulers"]) == (8, "drained", ["kubernetes", "slurm"])
    assert groups["gpu_h100"] == groups["slurm"] == {"bare"}
    assert not groups.get("cpu_only")
    assert "cloud-1" in listed(source(), source("slurm", merge_by=[]))[0]


@pytest.mark.parametrize("cached", [False, True])
def test_text_is_never_templated(source, tmp_path, cached):
    caching = {"cache": cached, "cache_plugin": "jsonfile", "cache_connection": str(tmp_path / "cache")}
    path = source("slurm", compose={"copy": "slurm_reason"}, **caching)
    listed(path)
    run = ansible("ansible", [path], "all", "-m", "debug", "-a", "msg='{{ slurm_reason }}|{{ copy }}'")
    assert (run.stdout.count(TRAP), "42" in run.stdout) == (2, False)


def test_the_cache_answers_until_it_is_flushed_or_the_options_change(source, tmp_path):
    caching = {"cache": True, "cache_plugin": "jsonfile", "cache_connection": str(tmp_path / "cache")}
    first = listed(source(**caching))
    (tmp_path / "nodes.json").write_text(json.dumps(NODES[0]))
    assert listed(source(**caching)) == first
    assert set(listed(source(min_gpu_count=1, **caching))[0]) == {"l4"}
    assert set(listed(source(**caching), arguments=["--flush-cache"])[0]) == {"l4"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"from_file": "absent.txt"}, "absent.txt cannot be read"),
        ({"gpu_model": "H100"}, "gpu_model is not an option. Did you mean gpu_models?"),
        ({"gpu_states": ["idle"]}, "ready, draining, drained, down"),
        ({"min_gpu_count": 4, "max_gpu_count": 2}, "min_gpu_count 4 is above max_gpu_count 2"),
        ({"hostname": "'l4'", "merge_by": ["ip"]}, "merge_by holds 'ip'"),
    ],
)
def test_one_failed_source_fails_the_command_also_without_our_ansible_cfg(source, tmp_path, options, words):
    run = ansible("ansible-inventory", [source(), source("slurm", **options)], "--list", cwd=tmp_path)
    said = " ".join(run.stderr.split())
    assert (run.returncode != 0, run.stdout) == (True, "")
    assert "The slurm source" in said
    assert words in said


def test_two_saved_clusters_do_not_merge_by_their_node_names(source, tmp_path):
    first = source().rename(tmp_path / "first.kubernetes.yml")
    assert len(listed(first, source())[0]) == len(NODES)
    (tmp_path / "other.json").write_text(json.dumps(node("l4", "NVIDIA-H100", 8)))
    run = ansible("ansible-inventory", [first, source(from_file="other.json")], "--list")
    assert "Two machines would be the host l4" in " ".join(run.stderr.split())


def test_two_machines_cannot_share_a_name(source):
    run = ansible("ansible-inventory", [source(hostname="gpu_source")], "--list")
    assert "Two machines would be the host kubernetes" in " ".join(run.stderr.split())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_source_files_as_people_save_them(source, encoding):
    path = source(gpu_models=["L4"])
    expected = listed(path)
    banner = "Last login: Thu Dec 24\nwarning: quota\nann@login:~$ cat kubernetes.yml\n"
    text = f"{banner}\n{path.read_text()}\nann@login:~$ \n"
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert listed(path) == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "line 1: the file is empty"),
        (b'{"plugin":"gpufleet.cluster.slurm","from_file":"absent"}', "absent cannot be read"),
        (b"plugin: gpufleet.cluster.slurm\n# caf\xe9\n", "line 2: this is neither UTF-8 nor UTF-16"),
        (b"Note: hello\nmin-gpu-count: 9\n" + SLURM_SOURCE, "line 2: min-gpu-count is not an option. Did you mean"),
        (b"Note: hello\nPartitions: [a]\n" + SLURM_SOURCE, "line 2: Partitions is not an option. Did you mean"),
    ],
)
def test_a_faulty_source_file_never_passes_for_a_fleet(source, tmp_path, content, words):
    (tmp_path / "slurm.yml").write_bytes(content)
    run = ansible("ansible-inventory", [tmp_path / "slurm.yml", source()], "--list")
    assert (run.returncode != 0, run.stdout) == (True, "")
    assert words in " ".join(run.stderr.split())


def test_ray_on_scheduler_nodes_needs_a_head(source, tmp_path):
    options = ("-e", "gpufleet_runtime=ray", "-e", f"gpufleet_report_dir={tmp_path}")
    run = ansible("ansible-playbook", [source()], "site.yml", *options)
    assert run.returncode == 2
    assert (
        "is to run Ray, and there is no head"
        in json.loads((tmp_path / "site.json").read_text())["checks"][0]["message"]
    )
