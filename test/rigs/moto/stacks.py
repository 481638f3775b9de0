"""What moto's CloudFormation lacks for our stacks, and a look at what they made."""

import base64
import json

from moto.awslambda.models import lambda_backends
from moto.cloudformation.models import ChangeSet, Stack
from moto.ec2.models import ec2_backends
from moto.ec2.models.vpcs import VPCEndPoint
from moto.events.models import events_backends
from moto.s3.models import s3_backends
from moto.ssm.models import Parameter, ssm_backends
from moto.stepfunctions.models import StateMachine
from moto.stepfunctions.parser.models import stepfunctions_parser_backends

import scaling

ACCOUNT, REGION = "123456789012", "eu-west-1"


def create_machine(_, _name, resource, account_id, region, **__):
    """moto knows only DefinitionString, and makes the machine where nothing executes it."""
    properties = resource["Properties"]
    text = json.dumps(properties["Definition"])
    for key, value in properties["DefinitionSubstitutions"].items():
        text = text.replace("${%s}" % key, value)
    return stepfunctions_parser_backends[account_id][region].create_state_machine(properties["StateMachineName"], text, properties["RoleArn"])


def with_loops(parse):
    """Fn::ForEach over a list parameter, among the resources."""

    def parse_and_expand(owner):
        parse(owner)
        resources = owner.template_dict["Resources"]
        for key in [key for key in resources if key.startswith("Fn::ForEach::")]:
            variable, collection, body = resources.pop(key)
            for item in owner.parameters[collection["Ref"]].split(","):
                resources.update(json.loads(json.dumps(body).replace("${%s}" % variable, item)))

    return parse_and_expand


def with_tags(create):
    def create_and_tag(_, name, resource, *rest, **more):
        made = create(name, resource, *rest, **more)
        made.add_tags({tag["Key"]: tag["Value"] for tag in resource["Properties"].get("Tags", [])})
        return made

    return classmethod(create_and_tag)


VPCEndPoint.create_from_cloudformation_json = with_tags(VPCEndPoint.create_from_cloudformation_json)
StateMachine.create_from_cloudformation_json = classmethod(create_machine)
Stack._parse_template = with_loops(Stack._parse_template)
ChangeSet._parse_template = with_loops(ChangeSet._parse_template)


def make_default(subnets):
    """moto's default VPC is not on loopback, so these take its place."""
    for zone in ec2_backends[ACCOUNT][REGION].subnets.values():
        for subnet in zone.values():
            subnet.default_for_az = subnet.id in subnets


def public_parameter(name, value):
    parameter = Parameter(ACCOUNT, name, value, "String", None, None, None, 0, 1, "text")
    ssm_backends[ACCOUNT][REGION]._parameters[name].append(parameter)


def deployed_function(name):
    function = lambda_backends[ACCOUNT][REGION].get_function(name)
    archive = s3_backends[ACCOUNT]["aws"].get_object(function.code["S3Bucket"], function.code["S3Key"]).value
    return {"zip": base64.b64encode(archive).decode(), "env": function.environment_vars, "role": function.role}


def targets_of(event):
    rules = events_backends[ACCOUNT][REGION].event_buses["default"].rules.values()
    return [target["Arn"] for rule in rules if rule.event_pattern.get_pattern() and rule.event_pattern.matches_event(event) for target in rule.targets]


scaling.controls.update({control.__name__: control for control in [make_default, public_parameter, deployed_function, targets_of]})
