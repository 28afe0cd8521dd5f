from __future__ import annotations

import os
from typing import ClassVar

from ..module_utils.errors import FleetError
from ..plugin_utils import described, packing
from ..plugin_utils.actions import Values
from ..plugin_utils.aws.action import AwsAction
from ..plugin_utils.aws.cloud import connect
from ..plugin_utils.aws.cluster import description, down, key_pair, up
from ..plugin_utils.aws.outcome import Outcome
from ..plugin_utils.ray_yaml.software import too_old

_REGION = f"{description.PREFIX}region"


class ActionModule(AwsAction):
    OPTIONS: ClassVar[Values] = {
        **AwsAction.OPTIONS,
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    }
    PREFIXES = (*described.PREFIXES, "ray_docker_image")

    def playbook(self, arguments: Values) -> str:
        return "ec2_up" if arguments["state"] == "present" else "ec2_down"

    def work(self, arguments: Values, values: Values, outcome: Outcome) -> None:
        cluster, is_up = described.read(values), arguments["state"] == "present"
        outcome.checks += cluster.checks if is_up else []
        if cluster.local_hosts:
            advice = f"Give the same file to {'site' if is_up else 'down'}.yml."
            outcome.note("instances", "skip", f"The file's provider is local, so EC2 has no part in it. {advice}")
        elif is_up:
            wanted = description.parse(cluster.values)
            if "AWX_HOST" in os.environ:
                key_pair.refuse_to_make(wanted)
            # site.yml would find these only when the instances are being billed.
            for variables in wanted.host_vars.values():
                if not values.get("ray_docker_image") and (refusal := too_old(variables)):
                    raise FleetError(refusal)
                packing.numbered(variables.get("ray_files", {}), variables.get("ray_files_exclude", []))
            up.bring_up(connect(wanted.identity.region, _REGION), wanted, outcome)
        else:
            identity = description.identity(cluster.values)
            down.take_down(connect(identity.region, _REGION), identity, outcome)
