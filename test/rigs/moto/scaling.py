"""How an Auto Scaling group behaves, after its user guide and API reference.

A group converges before every request: it launches into its emptiest zone, scales in past protected instances, draws
on its warm pool, waits for lifecycle hooks, and records launches that fail. It does not rebalance zones.
"""

import copy
import time
import uuid
from datetime import datetime, timezone

from moto.autoscaling import models
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult, EmptyResult
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models.amis import Ami
from moto.ec2.utils import random_ami_id
from moto.elbv2.models import FakeHealthStatus, FakeTargetGroup
from moto.ssm.models import ssm_backends

Group, Backend, Invalid = models.FakeAutoScalingGroup, models.AutoScalingBackend, models.ValidationError
groups = []


class Member:
    def __init__(self, group, instance, template, configuration):
        self.instance, self.instance_id, self.instance_type = instance, instance.id, instance.instance_type
        self.auto_scaling_group_name, self.availability_zone = group.name, str(instance.placement)
        self.launch_template, self.launch_configuration_name = template, configuration
        self.health_status, self.protected_from_scale_in = "Healthy", False
        self.address, self.image_id = instance.private_ip, None
        instance.autoscaling_group = group
        self.enter("Warmed:Stopped")

    def enter(self, state):
        self.lifecycle_state, self.since = state, time.monotonic()


def counted(group):
    return [one for one in group.instance_states if one.lifecycle_state.startswith(("Pending", "InService"))]


def suspended(group, process):
    return process in group._suspended_processes


def hooked(group, transition):
    return any(hook.lifecycle_transition.endswith(transition) for hook in group.autoscaling_backend.describe_lifecycle_hooks(group.name))


def record(group, description, failure=None):
    activity = {
        "ActivityId": str(uuid.uuid4()),
        "AutoScalingGroupName": group.name,
        "Description": description,
        "Cause": "A difference between desired and actual capacity",
        "StartTime": datetime.now(timezone.utc),
        "StatusCode": "Failed" if failure else "Successful",
        "StatusMessage": failure,
    }
    repeated = failure and group.activities and group.activities[0]["StatusMessage"] == failure
    group.activities[: 1 if repeated else 0] = [activity]
    return activity


def template_of(group, spec):
    ec2 = group.ec2_backend
    try:
        name = spec.get("LaunchTemplateName")
        template = ec2.get_launch_template(spec["LaunchTemplateId"]) if spec.get("LaunchTemplateId") else ec2.get_launch_template_by_name(name)
        return template.get_version(spec.get("Version") or "$Default")
    except EC2ClientError as error:
        raise Invalid(f"You must use a valid fully-formed launch template. {error.message}")


def spelled(version, number):
    return {"LaunchTemplateId": version.template.id, "LaunchTemplateName": version.template.name, "Version": number}


def make(group):
    """Raises Invalid with AWS's words if nothing can be launched. Overrides take turns."""
    peers = counted(group)
    if group.quota is not None and len([one for one in group.instance_states if not one.lifecycle_state.startswith("Terminating")]) >= group.quota:
        raise Invalid(f"You have requested more vCPU capacity than your current vCPU limit of {2 * group.quota} allows for the instance bucket that the specified instance type belongs to.")
    tags = group.get_propagated_tags() | {"aws:autoscaling:groupName": group.name}
    if group.launch_config:
        template, image, size = None, group.launch_config.image_id, group.launch_config.instance_type
    else:
        mixed = (group.mixed_instances_policy or {}).get("LaunchTemplate", {})
        overrides = mixed.get("Overrides") or [{}]
        override = min(overrides, key=lambda one: sum(peer.instance_type == one.get("InstanceType") for peer in peers))
        version = template_of(group, override.get("LaunchTemplateSpecification") or mixed.get("LaunchTemplateSpecification") or group.spec)
        template = spelled(version, str(version.number))
        image, size = override.get("ImageId") or version.image_id, override.get("InstanceType") or version.instance_type
        tags |= {"aws:ec2launchtemplate:id": version.template.id, "aws:ec2launchtemplate:version": str(version.number)}
    if image.startswith("resolve:ssm:"):
        parameter = ssm_backends[group.account_id][group.region].get_parameter(image[12:])
        image = parameter.value if parameter else image
    if image not in group.ec2_backend.amis:
        raise Invalid(f"The image id '[{image}]' does not exist.")
    subnets = group.ec2_backend.describe_subnets(subnet_ids=group.vpc_zone_identifier.split(","))
    subnet = min(subnets, key=lambda one: (sum(peer.availability_zone == one.availability_zone for peer in peers), one.availability_zone))
    reservation = group.ec2_backend.run_instances(
        image, 1, None, [], instance_type=size, is_instance_type_default=True, subnet_id=subnet.id, tags={"instance": tags}, region_name=group.region
    )
    return Member(group, reservation.instances[0], template, group.launch_config and group.launch_config.name)


def end(group, member):
    member.enter("Terminating:Wait" if hooked(group, "TERMINATING") else "Terminating")
    return record(group, f"Terminating EC2 instance: {member.instance_id}")


unnoticed_until = {}


def advance(group):
    for member in list(group.instance_states):
        waited_ms = 1000 * (time.monotonic() - member.since)
        if member.lifecycle_state == "Pending" and waited_ms >= group.boot_ms:
            member.enter("InService")
        # Auto Scaling learns that Spot has taken an instance only at its next health check.
        if member.instance.state == "terminated" and time.monotonic() >= unnoticed_until.get(member.instance_id, 0):
            group.instance_states.remove(member)
        elif member.lifecycle_state == "Terminating" and waited_ms >= group.terminate_ms:
            group.instance_states.remove(member)
            member.instance.terminate()
    group.warm = [member for member in group.warm if member.instance.state != "terminated"]


def settle(group):
    advance(group)
    try:
        while len(counted(group)) < group.desired_capacity and not suspended(group, "Launch"):
            member = group.warm.pop(0) if group.warm else make(group)
            member.protected_from_scale_in = bool(group.new_instances_protected_from_scale_in)
            member.enter("Pending:Wait" if hooked(group, "LAUNCHING") else "Pending")
            group.instance_states.append(member)
            record(group, f"Launching a new EC2 instance: {member.instance_id}")
            if group.name in group.autoscaling_backend.autoscaling_groups:
                group.autoscaling_backend.update_attached_target_groups(group.name)
        while group.warm_pool and len(group.warm) < group.warm_pool.min_size:
            group.warm.append(make(group))
    except Invalid as error:
        words = f"{error.message} Launching EC2 instance failed."
        record(group, f"Launching a new EC2 instance.  Status Reason: {words}", words)
    while len(counted(group)) > group.desired_capacity and not suspended(group, "Terminate"):
        peers = counted(group)
        free = [one for one in peers if not one.protected_from_scale_in]
        if not free:
            break
        # The fullest zone, and there the oldest.
        end(group, max(free, key=lambda one: sum(peer.availability_zone == one.availability_zone for peer in peers)))
    advance(group)
    group.most = max(group.most, len(counted(group)))


def settle_all():
    for group in groups:
        settle(group)


def check_bounds(desired, low, high):
    if not low <= desired <= high:
        raise Invalid(f"Desired capacity:{desired} must be between the specified min size:{low} and max size:{high}")


def set_desired_capacity(group, desired):
    desired = group.min_size if desired is None else desired
    check_bounds(desired, group.min_size, group.max_size)
    if group not in groups:
        group.activities, group.refreshes, group.warm, group.warm_pool = [], [], [], None
        group.quota, group.boot_ms, group.terminate_ms, group.most = None, 0, 0, 0
        groups.append(group)
    group.desired_capacity = desired
    settle(group)


def set_launch_source(group, configuration, template, mixed_instances_policy):
    """One of the three replaces the others; an update that names none keeps what there is."""
    mixed = copy.deepcopy(mixed_instances_policy)
    given = [one for one in (configuration, template, mixed) if one]
    if len(given) > 1:
        raise Invalid("Valid requests must contain either LaunchTemplate, LaunchConfigurationName or MixedInstancesPolicy parameter.")
    if not given:
        return

    def checked(spec):
        return spelled(template_of(group, spec), spec.get("Version"))

    if configuration and configuration not in group.autoscaling_backend.launch_configurations:
        raise Invalid(f"Launch configuration name not found - Launch configuration {configuration} not found")
    for holder in [mixed["LaunchTemplate"], *mixed["LaunchTemplate"].get("Overrides", [])] if mixed else []:
        if holder.get("LaunchTemplateSpecification"):
            holder["LaunchTemplateSpecification"] = checked(holder["LaunchTemplateSpecification"])
    group.spec = checked(template) if template else None
    group.mixed_instances_policy, group.launch_configuration_name = mixed or None, configuration or None
    group.launch_config = group.autoscaling_backend.launch_configurations.get(configuration)
    # As users report of AWS: once the group goes over to a template, its members no longer name their launch configuration.
    for member in [] if configuration else getattr(group, "instance_states", []):
        member.launch_configuration_name = None


def update(group, *, desired_capacity, min_size, max_size, launch_config_name, launch_template, mixed_instances_policy, **rest):
    low, high = group.min_size if min_size is None else min_size, group.max_size if max_size is None else max_size
    # New bounds silently move the desired capacity.
    desired = min(max(group.desired_capacity, low), high) if desired_capacity is None else desired_capacity
    check_bounds(desired, low, high)
    set_launch_source(group, launch_config_name, launch_template, mixed_instances_policy)
    group.min_size, group.max_size = low, high
    for key in ("health_check_type", "new_instances_protected_from_scale_in"):
        if rest[key] is not None:
            setattr(group, key, rest[key])
    set_desired_capacity(group, desired)


Group.set_desired_capacity, Group._set_launch_configuration, Group.update = set_desired_capacity, set_launch_source, update
Group.launch_template = property(lambda group: group.spec)
Backend.notify_terminate_instances = lambda *_: None


def group_of(request):
    group = request.autoscaling_backend.autoscaling_groups.get(request._get_param("AutoScalingGroupName"))
    if not group:
        raise Invalid("AutoScalingGroup name not found - null")
    return group


def terminate_instance_in_auto_scaling_group(request):
    wanted, shrink = request._get_param("InstanceId"), request._get_bool_param("ShouldDecrementDesiredCapacity")
    for group in request.autoscaling_backend.autoscaling_groups.values():
        for member in [one for one in group.instance_states if one.instance_id == wanted]:
            if shrink and group.desired_capacity == group.min_size:
                raise Invalid(f"Currently, desiredSize equals minSize ({group.min_size}). Terminating instance without replacement will violate group's min size constraint.")
            # AWS does not say whether a repeat decrements again. Here it does, which is the worse of the two.
            group.desired_capacity -= 1 if shrink else 0
            activity = end(group, member)
            settle(group)
            return ActionResult({"Activity": activity})
    raise Invalid(f"Instance Id not found - No managed instance found for instance ID: {wanted}")


def enter_standby(request):
    group, ids = group_of(request), request._get_param("InstanceIds", [])
    members = [one for one in group.instance_states if one.instance_id in ids and one.lifecycle_state == "InService"]
    if len(members) < len(ids):
        raise Invalid(f"The instance {ids[0]} is not in InService.")
    shrink = len(ids) if request._get_bool_param("ShouldDecrementDesiredCapacity") else 0
    if group.desired_capacity - shrink < group.min_size:
        raise Invalid(f"AutoScalingGroup {group.name} has min-size={group.min_size}. Placing instances in standby would violate it.")
    group.desired_capacity -= shrink
    for member in members:
        member.enter("Standby")
    settle(group)
    return ActionResult({"Activities": [record(group, f"Moving EC2 instance to Standby: {one}") for one in ids]})


def set_instance_protection(request):
    group, ids = group_of(request), request._get_param("InstanceIds", [])
    members = {member.instance_id: member for member in group.instance_states}
    if len(ids) > 50:
        raise Invalid("The number of instance IDs must be at most 50")
    for one in ids:
        if one not in members:
            raise Invalid(f"The instance {one} is not part of Auto Scaling group {group.name}.")
        if members[one].lifecycle_state not in ("InService", "Standby"):
            raise Invalid(f"The instance {one} is not in InService or EnteringStandby or Standby.")
    for one in ids:
        members[one].protected_from_scale_in = request._get_bool_param("ProtectedFromScaleIn")
    return EmptyResult()


def complete_lifecycle_action(request):
    for member in group_of(request).instance_states:
        if member.instance_id == request._get_param("InstanceId"):
            member.enter(member.lifecycle_state.removesuffix(":Wait"))
    return EmptyResult()


def describe_auto_scaling_instances(request):
    everyone = [one for group in request.autoscaling_backend.autoscaling_groups.values() for one in group.instance_states + group.warm]
    return ActionResult({"AutoScalingInstances": [one for one in everyone if one.instance_id in request._get_param("InstanceIds", [])]})


def describe_warm_pool(request):
    return ActionResult({"WarmPoolConfiguration": group_of(request).warm_pool, "Instances": group_of(request).warm})


def describe_scaling_activities(request):
    return ActionResult({"Activities": group_of(request).activities[: request._get_int_param("MaxRecords", 100)]})


def start_instance_refresh(request):
    """Only the record: no instance is replaced."""
    group = group_of(request)
    group.refreshes.insert(0, {"InstanceRefreshId": str(uuid.uuid4()), "AutoScalingGroupName": group.name, "Status": "InProgress"})
    return ActionResult(group.refreshes[0])


def cancel_instance_refresh(request):
    group_of(request).refreshes[0]["Status"] = "Cancelled"
    return ActionResult(group_of(request).refreshes[0])


def describe_instance_refreshes(request):
    return ActionResult({"InstanceRefreshes": group_of(request).refreshes})


for call in (
    terminate_instance_in_auto_scaling_group,
    enter_standby,
    set_instance_protection,
    complete_lifecycle_action,
    describe_auto_scaling_instances,
    describe_warm_pool,
    describe_scaling_activities,
    start_instance_refresh,
    cancel_instance_refresh,
    describe_instance_refreshes,
):
    setattr(AutoScalingResponse, call.__name__, call)

verdicts = {}
FakeTargetGroup.health_for = lambda watcher, target, _: FakeHealthStatus(
    target["Id"], watcher.port, watcher.health_check_port, verdicts.get(target["Id"], "healthy")
)


def by_name(name):
    return next(group for group in groups if group.name == name)


def look():
    """Every group, far faster than through the APIs."""
    return {
        group.name: {
            "desired": group.desired_capacity,
            "minimum": group.min_size,
            "maximum": group.max_size,
            "suspended": sorted(group._suspended_processes),
            "mostRunning": group.most,
            "instances": [
                {
                    "id": one.instance_id,
                    "name": f"ip-{one.address.replace('.', '-')}.{group.region}.compute.internal",
                    "providerId": f"aws:///{one.availability_zone}/{one.instance_id}",
                    "address": one.address,
                    "zone": one.availability_zone,
                    "image": one.instance.image_id,
                    "version": one.launch_template and int(one.launch_template["Version"]),
                    "state": one.lifecycle_state,
                    "protected": one.protected_from_scale_in,
                }
                for one in group.instance_states
            ],
        }
        for group in groups
    }


def tune(name, settings):
    vars(by_name(name)).update(settings)


def reclaim(id, unnoticed_seconds=60):
    unnoticed_until[id] = time.monotonic() + unnoticed_seconds
    next(one for group in groups for one in group.instance_states if one.instance_id == id).instance.terminate()


def register_image(account, region, **fields):
    ec2 = models.ec2_backends[account][region]
    image = Ami(ec2, random_ami_id(), region_name=f"{region}a", **fields)
    ec2.amis[image.id] = image
    return image.id


controls = {"look": look, "tune": tune, "reclaim": reclaim, "image": register_image, "verdicts": lambda **given: verdicts.update(given)}
