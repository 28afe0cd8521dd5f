from __future__ import annotations

DOCUMENTATION = r"""
module: spark_driver
short_description: Start, check or stop Ray on Spark, from the host that runs the Spark driver
version_added: 0.1.0
author: The gpufleet maintainers
extends_documentation_fragment:
  - gpufleet.cluster.common
  - gpufleet.cluster.common.changing
description:
  - Runs as the user who submits to Spark, on a host that M(gpufleet.cluster.spark_host) has prepared.
options:
  step: {description: What to do., type: str, choices: [look, start, status, stop], required: true}
  request: {description: JSON of the settings. When absent the variables of the role C(spark) give it., type: str}
  follows: {description: For check mode. The opposite step has come before this one., type: bool, default: false}
  reached_at: {description: The address at which Ansible reaches this host., type: str, default: ""}
"""

EXAMPLES = r"""
- name: Ask after the cluster
  gpufleet.cluster.spark_driver:
    step: status
"""

RETURN = r"""
run: {description: The last start and its C(phase)., returned: success, type: dict}
cluster: {description: Ray's addresses and resources., returned: while it runs, type: dict}
checks: {description: What was found., returned: success, type: list, elements: dict}
"""

from ..module_utils.adapter import LOCATION_OPTIONS, Arguments, run_module
from ..module_utils.spark import driver
from ..module_utils.spark.places import Places
from ..module_utils.spark.request import Request

OPTIONS = {
    **LOCATION_OPTIONS,
    "step": {"type": "str", "choices": ["look", "start", "status", "stop"], "required": True},
    "request": {"type": "str", "no_log": True},
    "follows": {"type": "bool", "default": False},
    "reached_at": {"type": "str", "default": ""},
}


def work(arguments: Arguments, check_mode: bool) -> Arguments:
    places, step, request = Places.of(arguments), arguments["step"], Request.from_json(arguments["request"])
    if step == "look":
        return driver.observe(places, request, arguments["reached_at"])
    if step == "status":
        return driver.status(places)
    if check_mode:
        return driver.rehearse(places, step, arguments["follows"])
    return driver.start(places, request, arguments["reached_at"]) if step == "start" else driver.stop(places)


def main() -> None:
    run_module(OPTIONS, work, check="spark")


if __name__ == "__main__":
    main()
