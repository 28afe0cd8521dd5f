from __future__ import annotations

from ..plugin_utils.actions import Values
from ..plugin_utils.aws.action import AwsAction
from ..plugin_utils.aws.cloud import connect
from ..plugin_utils.aws.job import bundles, description, submit
from ..plugin_utils.aws.job.description import PREFIX
from ..plugin_utils.aws.outcome import Outcome
from ..plugin_utils.fields import under


class ActionModule(AwsAction):
    PREFIXES = (PREFIX, "gpufleet_ec2_metadata_url", *bundles.FORWARDED)

    def playbook(self, arguments: Values) -> str:
        return "ec2_job"

    def work(self, arguments: Values, values: Values, outcome: Outcome) -> None:
        own = under(PREFIX, values)
        wanted = description.parse(own)
        submit.act(connect(wanted.region, f"{PREFIX}region"), wanted, values, outcome)
