import ast
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.files import Changes
from ansible_collections.gpufleet.cluster.plugins.plugin_utils import variables
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.spark import description, notebook

ROOT = Path(__file__).parents[4]
SECRET = "hidden-value-0123456789"


def parse(**given):
    return description.parse({f"spark_{name}": value for name, value in given.items()})


def load(path):
    return yaml.safe_load((ROOT / path).read_text())


def test_the_roles_defaults_are_the_codes():
    assert description.parse(load("roles/spark/defaults/main.yml")) == parse()


def test_the_examples_are_valid():
    for given in (load("examples/spark/hosts.yml")["all"]["vars"], load("examples/spark/databricks.yml")):
        assert description.parse(given).request.gpus == 1
        assert list(description.ignored(given, variables.known_names())) == []


@pytest.mark.parametrize(
    ("given", "bounds"),
    [
        ({"ray_workers": "3"}, (3, 3)),
        ({"ray_max_workers": 4}, (4, 4)),
        ({"ray_min_workers": 0, "ray_max_workers": "4"}, (0, 4)),
        ({"ray_min_workers": 2}, (2, None)),
    ],
)
def test_the_number_of_workers(given, bounds):
    request = parse(**given).request
    assert (request.min_workers, request.max_workers) == bounds


def test_values_may_be_text_as_from_a_survey():
    wanted = parse(ray_keep="no", timeout="2m", app_conf='{"spark.ui.enabled": false}', ray_worker_gpus="0")
    assert (wanted.keep, wanted.request.timeout, wanted.request.gpus) == (False, 120, 0)
    assert wanted.request.conf == {"spark.ui.enabled": "false"}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"action": "down"}, "Use one of: start, status, stop"),
        ({"action": "restart", "ray_keep": False}, "A restart keeps"),
        ({"master_url": "local[4]"}, "no cluster"),
        ({"master_url": "master:7077"}, "spark://HOST:7077 or yarn"),
        ({"master_ui_url": f"http://me:{SECRET}@master:8080"}, "with no login"),
        ({"ray_token": 12345678901234567890}, "Put it in quotes"),
        ({"ray_workers": 2, "ray_max_workers": 3}, "fixes the size"),
        ({"ray_min_workers": 3, "ray_max_workers": 2}, "which is 2"),
        ({"ray_workers": 0}, "1 or more"),
        ({"ray_worker_gpus": 0.25}, "whole number"),
        ({"ray_log_dir": "logs"}, "full path"),
        ({"ray_temp_dir": "/" + "x" * 40}, "sockets"),
        ({"ray_version": "2.9"}, "spark_ray_version"),
        ({"ray_python_version": "3.9"}, "wheels for 3.11"),
        ({"ray_pip_packages": ["--index-url=x"]}, "gpufleet_pip_index_url"),
        ({"ray_env": {"CUDA_VISIBLE_DEVICES": SECRET}}, "cannot set CUDA_VISIBLE_DEVICES"),
        ({"ray_token": f"{SECRET} with spaces"}, "spark_ray_token"),
        ({"ray_token": SECRET, "ray_version": "2.35.0"}, "2.52 or later"),
        ({"app_conf": {"spark.executor.cores": 4}}, "cannot set spark.executor.cores"),
        ({"app_conf": {"executor.memory": SECRET}}, "look like spark.executor.memory"),
        ({"ray_options": {"num_worker_nodes": 2}}, "Set spark_ray_workers"),
        ({"ray_options": {"strict": True}}, "Did you mean strict_mode"),
        ({"ray_options": {"memory_worker_node": "8g"}}, "whole number"),
        ({"ray_options": {"autoscale_upscaling_speed": "nan"}}, "1 or more"),
        ({"ray_options": {"worker_node_options": {"num_gpus": 1}}}, "Ray on Spark decides"),
        ({"ray_options": {"head_node_options": {"--dashboard-port": 1}}}, "as foo_bar"),
        ({"action": "notebook", "ray_token": SECRET}, "spark_notebook_secret"),
        ({"action": "notebook", "ray_worker_gpus": 1}, "set both"),
        ({"action": "notebook", "ray_min_workers": 1}, "spark_ray_max_workers"),
        ({"action": "notebook", "ray_pip_packages": [f"https://me:{SECRET}@host/a.whl"]}, "with a login"),
    ],
)
def test_bad_input_gives_the_fix_and_no_secret(given, words):
    with pytest.raises(FleetError, match=words) as error:
        parse(**given)
    assert SECRET not in str(error.value)


def ignored(*names, **options):
    return "\n".join(description.ignored(names, variables.known_names(), **options))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("spark_ray_worker_gpu", "Did you mean spark_ray_worker_gpus?"),
        ("spark_max_workers", "Did you mean spark_ray_max_workers?"),
        ("spark_aciton", "Did you mean spark_action?"),
        ("spark_master_uri", "Did you mean spark_master_url?"),
        ("gpufleat_scope", "Did you mean gpufleet_scope?"),
        ("spark_ray_gpus", "There are: spark_ray_env, "),
        ("ray_version", "Set spark_ray_version."),
        ("ray_auth_token", "Set spark_ray_token."),
    ],
)
def test_slips_get_a_warning(name, advice):
    assert advice in ignored(name)


def test_other_peoples_variables_get_no_warning():
    theirs = "version java_version python_version log_dir temp_dir options master_ui_port master_user master_dir user"
    assert ignored(*(f"spark_{name}" for name in theirs.split()), "pyspark_home", "spark_ray_workers") == ""
    assert ignored("ray_version", "ray_auth_token", has_head=True) == ""


def test_the_roles_own_variables_get_no_warning():
    assert ignored(*load("roles/gpufleet/vars/main.yml"), *load("roles/spark/vars/main.yml")) == ""


def cells(**given):
    return notebook.render(parse(action="notebook", **given)).split("\n# COMMAND ----------\n")


def test_text_stays_text_in_a_notebook():
    awkward = '/it\'s "a"\n# COMMAND ----------\n\\'
    rendered = cells(ray_log_dir=awkward, ray_pip_packages=["torch>=2, <3"])
    assert len(rendered) == len(cells())
    assert rendered[1].strip() == "# MAGIC %pip install 'ray[default]==2.61.0' 'torch>=2, <3'"
    arguments = next(node.value for node in ast.parse(rendered[3]).body if isinstance(node, ast.Assign))
    assert ast.literal_eval(arguments) == {"max_worker_nodes": -1, "collect_log_to_path": awkward}


def test_a_notebook_holds_no_token_and_shuts_down_only_if_asked():
    rendered = cells(ray_token=SECRET, notebook_secret="ray/token")
    assert SECRET not in "".join(rendered)
    assert "dbutils.secrets.get('ray', 'token')" in "".join(rendered)
    assert "has not been run on Databricks" in rendered[0]
    assert "AUTOSHUTDOWN_MINUTES` (30 unless set)" in rendered[0]
    assert ["shutdown_ray_cluster()" in cells(ray_keep=keep)[-1] for keep in (True, False)] == [False, True]


def test_a_notebook_replaces_only_its_own_file(tmp_path):
    wanted, path = parse(action="notebook"), tmp_path / "ray_on_spark.py"
    for check_mode, actions in ((True, 1), (False, 1), (False, 0)):
        notebook.write(wanted, str(tmp_path), changes := Changes(check_mode))
        assert (len(changes.actions), path.exists()) == (actions, not check_mode)
    path.write_text("mine")
    with pytest.raises(FleetError, match="not a notebook of gpufleet's"):
        notebook.write(wanted, str(tmp_path), Changes(False))
    assert path.read_text() == "mine"
