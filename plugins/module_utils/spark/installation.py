"""The Spark that a driver host already has."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from .. import commands
from ..errors import FleetError
from ..files import read_text
from ..versions import numbers

_USUAL_HOMES = ("/opt/spark", "/usr/lib/spark", "/usr/local/spark")
_STANDALONE = re.compile(r"spark://[\w.-]+:\d{1,5}(,[\w.-]+:\d{1,5})*", re.ASCII)
_MARK = "gpufleet-environment"


class Installation(NamedTuple):
    home: Path
    version: str
    defaults_text: str
    environment: dict[str, str]

    @property
    def defaults(self) -> dict[str, str]:
        return properties(self.defaults_text)


def login_environment() -> dict[str, str]:
    """Sites set SPARK_HOME, JAVA_HOME and HADOOP_CONF_DIR in profiles, which Ansible's shell does not read."""
    listing = commands.attempt(["bash", "-lc", f"echo {_MARK}; exec env -0"]).out.partition(f"{_MARK}\n")[2]
    found = dict(entry.split("=", 1) for entry in listing.split("\0") if "=" in entry)
    return found or dict(os.environ)


def _homes(environment: Mapping[str, str]) -> Iterator[Path]:
    if environment.get("SPARK_HOME"):
        yield Path(environment["SPARK_HOME"])
    if program := shutil.which("spark-submit", path=environment.get("PATH")):
        folder = Path(program).resolve().parents[1]
        yield folder
        # pip puts a copy of the script beside its Python.
        yield from folder.glob("lib/python3*/*-packages/pyspark")
    yield from map(Path, _USUAL_HOMES)


def _version(home: Path) -> str:
    jars = (re.fullmatch(r"spark-core_[\d.]+-(\d+\.\d+\.\d+).*", jar.name) for jar in home.glob("jars/spark-core_*"))
    return next((match[1] for match in jars if match), "") if (home / "bin/spark-submit").is_file() else ""


def properties(text: str) -> dict[str, str]:
    """As in spark-defaults.conf."""
    lines = re.sub(r"\\\r?\n[ \t]*", "", text).splitlines()
    found = (re.fullmatch(r"([^#!\s=:][^\s=:]*)\s*[=:]?\s*(.*)", line.strip()) for line in lines)
    return {match[1]: re.sub(r"\\([:=])", r"\1", match[2]) for match in found if match}


def with_properties(text: str, conf: Mapping[str, str]) -> str:
    """Java takes the last value of a key. The empty line ends one that `text` leaves open."""
    escapes = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r", ":": "\\:"})
    return f"{text}\n\n" + "".join(f"{key}={value}".translate(escapes) + "\n" for key, value in conf.items())


def find(given: str, environment: Mapping[str, str]) -> Installation:
    candidates = [Path(given).expanduser()] if given else list(dict.fromkeys(_homes(environment)))
    home = next((folder for folder in candidates if _version(folder)), None)
    if not home:
        raise FleetError(
            f"No Spark is in {', '.join(map(str, candidates))}. "
            "Set spark_home to the folder on the driver that holds bin/spark-submit and jars."
        )
    settings = Path(environment.get("SPARK_CONF_DIR") or home / "conf") / "spark-defaults.conf"
    return Installation(home, _version(home), read_text(settings), {**environment, "SPARK_HOME": str(home)})


def master_problem(master: str) -> str:
    """Goes on from the value."""
    if master == "yarn" or (_STANDALONE.fullmatch(master) and max(map(int, re.findall(r":(\d+)", master))) < 2**16):
        return ""
    if master.startswith("local"):
        return "That is no cluster. Use spark://HOST:7077 or yarn, or for Ray on one machine, site.yml."
    if master.startswith("k8s:"):
        return "Ray cannot run inside Spark on Kubernetes. Use spark://HOST:7077 or yarn, or kubernetes.yml."
    return "Ray runs on standalone Spark and on YARN. Use spark://HOST:7077 or yarn."


def master_of(spark: Installation, given: str) -> str:
    """The master's URL, if this Spark can run Ray there."""
    master = given or spark.defaults.get("spark.master", "")
    if not master:
        raise FleetError(f"The Spark in {spark.home} names no master. Set spark_master_url: spark://HOST:7077 or yarn.")
    if problem := master_problem(master):
        raise FleetError(f"spark_master_url is not set, and Spark's own spark.master is {master!r}. {problem}")
    # Ray sizes its workers with stage-level scheduling.
    oldest = "3.5.1" if master == "yarn" else "3.4"
    if numbers(spark.version) < numbers(oldest):
        raise FleetError(
            f"Spark {spark.version} in {spark.home} cannot give each Ray worker its own CPUs and GPUs on {master}. "
            f"Use Spark {oldest} or later."
        )
    return master
