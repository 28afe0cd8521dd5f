"""A Spark cluster as its user sees it."""

import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from tests.lab import CHECKOUT, run_playbook, write_inventory
from tests.lab.spark import HOME, SparkCluster

ROOT = "/opt/gpufleet/spark"
PLAYBOOK = "playbooks/spark.yml"


@dataclass
class Site:
    spark: SparkCluster
    folder: Path
    variables: dict
    host_variables: dict = field(default_factory=dict)

    @property
    def driver(self):
        return self.spark.master

    @property
    def hosts(self):
        return [self.driver, *self.spark.workers]

    def run(self, *arguments, env=None, **variables):
        groups = {"spark_workers": self.spark.workers, "spark_driver": [self.driver]}
        inventory = write_inventory(self.folder / "hosts.ini", groups, self.host_variables, self.variables)
        # In a file, as -vvv would show the command line.
        (self.folder / "variables.json").write_text(json.dumps(variables))
        return run_playbook(inventory, PLAYBOOK, "-e", f"@{self.folder}/variables.json", *arguments, env=env)

    def applications(self, kind="activeapps"):
        return {application["id"]: application for application in self.spark.page()[kind]}

    def in_ray(self, program, **options):
        return self.driver.run(f"{ROOT}/live/run python -c {shlex.quote(program)}", user="admin", **options)

    def run_notebook(self, notebook, secrets):
        """On a cluster that is set up like one of Databricks, without gpufleet's launcher and its variables."""
        environment = self.driver.run(f"echo {ROOT}/ray/environments/*/bin").stdout.strip()
        files = {
            "/srv/databricks.py": (CHECKOUT / "tests/standins/databricks.py").read_text(),
            "/srv/notebook.py": notebook.read_text(),
            "/srv/secrets.json": json.dumps(secrets),
        }
        for path, text in files.items():
            self.driver.write(path, text)
        conf = {
            "spark.driver.host": self.driver.address,
            "spark.pyspark.python": f"{environment}/python",
            "spark.executorEnv.PATH": f"{environment}:/usr/bin:/bin",
            "spark.cores.max": 2,
            "spark.executor.cores": 1,
            "spark.executor.resource.gpu.amount": 1,
            "spark.task.resource.gpu.amount": 1,
        }
        options = " ".join(f"--conf {key}={value}" for key, value in conf.items())
        submit = f"{HOME}/bin/spark-submit --master {self.spark.url} {options} {' '.join(files)}"
        return self.driver.run(f"PATH={environment}:$PATH {submit}", user="admin", check=False)


def command_lines(host):
    listing = r"for file in /proc/[0-9]*/cmdline; do tr '\0\n' '  ' < $file; echo; done"
    return host.run(listing, check=False).stdout.splitlines()


def findings(run, status="fail"):
    """Of the cluster and of every host."""
    checks = [*run.report["checks"], *(entry for node in run.report["nodes"].values() for entry in node["checks"])]
    return "\n".join(entry["message"] for entry in checks if entry["status"] == status)
