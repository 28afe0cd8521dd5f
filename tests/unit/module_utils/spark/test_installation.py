import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.spark import installation


def spark_in(home, version="4.0.1", defaults=""):
    files = {"bin/spark-submit": "", f"jars/spark-core_2.13-{version}.jar": "", "conf/spark-defaults.conf": defaults}
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(text)
    (home / "bin/spark-submit").chmod(0o755)
    return installation.find(str(home), {})


def test_spark_is_found_by_its_variable_or_its_program(tmp_path):
    home = spark_in(tmp_path / "my spark", "3.5.1-amzn-0").home
    for environment in ({"SPARK_HOME": str(home), "PATH": ""}, {"PATH": str(home / "bin")}):
        assert installation.find("", environment)[:2] == (home, "3.5.1")
    with pytest.raises(FleetError, match=f"No Spark is in {tmp_path}. Set spark_home"):
        installation.find(str(tmp_path), {"SPARK_HOME": str(home)})


def test_defaults_are_read_as_java_reads_them():
    text = "# a 1\r\n!b 2\nspark.master   spark\\://m:7077 \r\nc=3\nd : 4, \\\n   5\ne\n"
    assert installation.properties(text) == {"spark.master": "spark://m:7077", "c": "3", "d": "4, 5", "e": ""}


def test_our_settings_follow_the_sites_and_a_value_cannot_add_one():
    text = installation.with_properties("a 1\nb open\\", {"a": "2", "c": "x\nd=4\\"})
    assert text == "a 1\nb open\\\n\na=2\nc=x\\nd=4\\\\\n"


@pytest.mark.parametrize(
    ("version", "defaults", "given", "words"),
    [
        ("4.0.1", "", "", "names no master"),
        ("4.0.1", "spark.master local[*]", "", "no cluster"),
        ("4.0.1", "spark.master k8s://https://k:443", "", "kubernetes.yml"),
        ("4.0.1", "spark.master spark://m:70777", "", "spark://HOST:7077 or yarn"),
        ("3.3.4", "", "spark://m:7077", "Spark 3.4 or later"),
        ("3.5.0", "", "yarn", "Spark 3.5.1 or later"),
    ],
)
def test_a_spark_that_cannot_run_ray_is_refused(tmp_path, version, defaults, given, words):
    with pytest.raises(FleetError, match=words):
        installation.master_of(spark_in(tmp_path, version, defaults), given)


def test_a_given_master_wins_over_the_sites(tmp_path):
    spark = spark_in(tmp_path, defaults="spark.master yarn")
    assert installation.master_of(spark, "") == "yarn"
    assert installation.master_of(spark, "spark://a:7077,b:7077") == "spark://a:7077,b:7077"
