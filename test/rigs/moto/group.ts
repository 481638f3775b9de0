import { claimNetwork } from '../network.ts';
import { groupUpdated, parameterChanged, REGION, versionCreated } from './events.ts';

/** Three subnets on a 127.x network of their own. */
export async function makeNetwork({ ec2 }) {
  const [second, third] = await claimNetwork();
  const { Vpc } = await ec2.createVpc({ CidrBlock: `127.${second}.${third}.0/22` });
  const subnets = [];
  for (const [index, zone] of ['a', 'b', 'c'].entries()) {
    const CidrBlock = `127.${second}.${third + index}.0/24`;
    subnets.push(
      (await ec2.createSubnet({ VpcId: Vpc.VpcId, CidrBlock, AvailabilityZone: REGION + zone })).Subnet.SubnetId,
    );
  }
  return { vpc: Vpc.VpcId, subnets };
}

/** Routes the first subnet through a NAT gateway. */
export async function addNat({ ec2 }, { vpc, subnets: [SubnetId] }) {
  const { NatGateway } = await ec2.createNatGateway({ SubnetId, ConnectivityType: 'private' });
  const {
    RouteTable: { RouteTableId },
  } = await ec2.createRouteTable({ VpcId: vpc });
  await ec2.createRoute({ RouteTableId, DestinationCidrBlock: '0.0.0.0/0', NatGatewayId: NatGateway.NatGatewayId });
  await ec2.associateRouteTable({ RouteTableId, SubnetId });
}

/**
 * A group of `size` nodes on version 1 of a template of its own, on `$Latest` unless `version` says otherwise.
 * With `parameter`, the template's image is that SSM parameter. `source(templateId)` replaces the group's launch fields.
 */
export async function makeGroup(aws, options) {
  const { name, size = 3, minimum = 0, maximum = size, zones = 3, version = '$Latest', parameter, tags = {} } = options;
  const { ec2, autoscaling, ssm } = aws;
  const { vpc, subnets } = options.network ?? (await makeNetwork(aws));
  const image = options.image ?? (await aws.image(options.behaviour ?? 'ok'));
  const putParameter = (Value) => ssm.putParameter({ Name: parameter, Type: 'String', Value, Overwrite: true });
  if (parameter) await putParameter(image);
  const { LaunchTemplate } = await ec2.createLaunchTemplate({
    LaunchTemplateName: `${name}-node`,
    LaunchTemplateData: {
      ImageId: parameter ? `resolve:ssm:${parameter}` : image,
      InstanceType: 'm6i.large',
      ...options.data,
    },
  });
  const LaunchTemplateId = LaunchTemplate.LaunchTemplateId;
  await autoscaling.createAutoScalingGroup({
    AutoScalingGroupName: name,
    MinSize: minimum,
    MaxSize: maximum,
    DesiredCapacity: size,
    VPCZoneIdentifier: subnets.slice(0, zones).join(','),
    Tags: Object.entries({ noderoll: 'managed', ...tags }).map(([Key, Value]) => ({
      Key,
      Value,
      PropagateAtLaunch: true,
    })),
    ...(options.source?.(LaunchTemplateId) ?? { LaunchTemplate: { LaunchTemplateId, Version: version } }),
  });

  const update = async (change) => {
    await autoscaling.updateAutoScalingGroup({ AutoScalingGroupName: name, ...change });
    await aws.sync();
    return groupUpdated(name);
  };
  const group = {
    name,
    vpc,
    image,
    templateId: LaunchTemplateId,
    /** `{desired, minimum, maximum, suspended, mostRunning, instances}` */
    look: async () => (await aws.sync())[name],
    /** Each `{id, name, providerId, address, zone, image, version, state, protected}` */
    instances: async () => (await group.look()).instances,
    describe: async () =>
      (await autoscaling.describeAutoScalingGroups({ AutoScalingGroupNames: [name] })).AutoScalingGroups[0],
    /** Changes the group as its owner would, and gives the event of that. */
    update,
    point: (Version) => update({ LaunchTemplate: { LaunchTemplateId, Version: String(Version) } }),
    /** `quota`: the most instances that can exist. `bootMs`, `terminateMs`: time spent Pending and Terminating. */
    tune: ({ quota, bootMs, terminateMs }) =>
      aws.control('tune', { name, settings: { quota, boot_ms: bootMs, terminate_ms: terminateMs } }),
    async addVersion(LaunchTemplateData) {
      const made = await ec2.createLaunchTemplateVersion({
        LaunchTemplateId,
        SourceVersion: '$Latest',
        LaunchTemplateData,
      });
      const number = made.LaunchTemplateVersion.VersionNumber;
      return { version: number, event: versionCreated(LaunchTemplateId, number) };
    },
    /** A new image that is `ok`, `503`, `refuse` or `hang`, in a new version or the parameter: `{image, version, event}`. */
    async publish(behaviour = 'ok') {
      const next = await aws.image(behaviour);
      if (!parameter) return { image: next, ...(await group.addVersion({ ImageId: next })) };
      await putParameter(next);
      return { image: next, version: 1, event: parameterChanged(parameter) };
    },
  };
  await group.tune(options);
  await aws.sync();
  return group;
}
