"""What moto's CloudFormation lacks for our stacks, and a look at what they made."""

import base64
import json

from moto.awslambda.models import lambda_backends
from moto.ec2.models import ec2_backends
from moto.events.models import events_backends
from moto.s3.models import s3_backends
from moto.ssm.models import ssm_backends

import scaling

ACCOUNT, REGION = "123456789012", "eu-west-1"


def make_default(subnets):
    """moto's default VPC is not on loopback, so these take its place."""
    for zone in ec2_backends[ACCOUNT][REGION].subnets.values():
        for subnet in zone.values():
            subnet.default_for_az = subnet.id in subnets


def public_parameter(name, value):
    ssm = ssm_backends[ACCOUNT][REGION]
    ssm.put_parameter("/stand-in", None, value, "String", None, None, True, None, "text", None, None)
    [parameter] = ssm._parameters.pop("/stand-in")
    parameter.name = name
    ssm._parameters[name] = [parameter]


def deployed_function(name):
    function = lambda_backends[ACCOUNT][REGION].get_function(name)
    archive = s3_backends[ACCOUNT]["aws"].get_object(function.code["S3Bucket"], function.code["S3Key"]).value
    return {"zip": base64.b64encode(archive).decode(), "env": function.environment_vars, "role": function.role}


def targets_of(event):
    rules = events_backends[ACCOUNT][REGION].event_buses["default"].rules.values()
    return [target["Arn"] for rule in rules if rule.event_pattern.get_pattern() and rule.event_pattern.matches_event(event) for target in rule.targets]


scaling.controls.update({control.__name__: control for control in [make_default, public_parameter, deployed_function, targets_of]})
