import type { AutoScalingGroup } from '@aws-sdk/client-auto-scaling';
import { DescribeSecurityGroupsCommand, DescribeSubnetsCommand, type Subnet } from '@aws-sdk/client-ec2';
import type { Cluster } from '@aws-sdk/client-eks';
import {
  eksClusterSchema,
  groupAddressSchema,
  imageSchema,
  nodeGroupAddressSchema,
  nodePoolAddressSchema,
  type Place,
  placeSchema,
} from '../../adapters/aws/addresses.ts';
import { type Catalog, type CatalogAt, SSM_PREFIX } from '../../adapters/aws/catalog.ts';
import { NodeGroupApi } from '../../adapters/aws/eks/api.ts';
import { nodeRolesOf, versionsOf } from '../../adapters/aws/node-roles.ts';
import type { PoolConfig } from '../../config/config.ts';
import { cannotDeploy, distinct } from '../deployment.ts';

/** What a deployment must know of one pool. */
export interface AwsPool extends Place {
  readonly pool: PoolConfig;
  /** A NodePool of Karpenter's has none. */
  readonly group: AutoScalingGroup | undefined;
  readonly nodeGroupArn: string | undefined;
  readonly partition: string;
  readonly region: string;
  readonly account: string;
  /** Its VPC. */
  readonly network: string;
  readonly subnets: readonly Subnet[];
  /**
   * One security group of each launch template. That is enough, since a rule in any of a node's groups lets a probe in.
   */
  readonly securityGroups: readonly string[];
  readonly nodeRoles: readonly string[];
  /** The launch templates to which following an image adds versions. */
  readonly followed: readonly string[];
  /** The ARNs of the SSM parameters that it reads. */
  readonly imageParameters: readonly string[];
  readonly eks:
    | { readonly cluster: Cluster; readonly region: string; readonly roleArn: string | undefined }
    | undefined;
}

async function groupOf(catalog: Catalog, pool: PoolConfig) {
  if (pool.kind !== 'eks')
    return { group: await catalog.outline(groupAddressSchema.parse(pool.address).autoScalingGroup) };
  const nodeGroup = await new NodeGroupApi(catalog.account, nodeGroupAddressSchema.parse(pool.address)).describe();
  const name = nodeGroup.resources?.autoScalingGroups?.[0]?.name;
  if (name) return { group: await catalog.outline(name), nodeGroup };
  throw cannotDeploy(pool, 'its node group has no Auto Scaling group yet.', 'Wait until it is active.');
}

async function eksOf(
  catalogAt: CatalogAt,
  { kubernetes }: PoolConfig,
  home: Place & { region: string },
): Promise<AwsPool['eks']> {
  if (!kubernetes || !('cloud' in kubernetes) || kubernetes.kind !== 'eks') return undefined;
  const written = eksClusterSchema.parse(kubernetes.address);
  const {
    name,
    region = home.region,
    roleArn = home.roleArn,
  } = typeof written === 'string' ? { name: written } : written;
  const { cluster } = await catalogAt({ region, roleArn }).account.eks.call(
    'DescribeCluster',
    `EKS cluster ${name}`,
    (eks, sdk) => eks.send(new sdk.DescribeClusterCommand({ name })),
  );
  return cluster && { cluster, region, roleArn };
}

/** A template may name its groups by ID or by name. With none, a node gets the VPC's default group. */
async function firstGroup({ account }: Catalog, vpc: string, written: readonly string[]): Promise<string[]> {
  const [first = 'default'] = distinct(written);
  if (first.startsWith('sg-')) return [first];
  const Filters = [
    { Name: 'vpc-id', Values: [vpc] },
    { Name: 'group-name', Values: [first] },
  ];
  const { SecurityGroups = [] } = await account.ec2.call('DescribeSecurityGroups', `security group ${first}`, (ec2) =>
    ec2.send(new DescribeSecurityGroupsCommand({ Filters })),
  );
  return SecurityGroups.flatMap(({ GroupId }) => GroupId ?? []);
}

function followedParameter({ follow }: PoolConfig): string[] {
  const image = follow && imageSchema.parse(follow.image);
  if (typeof image === 'string') return [image];
  return image && 'parameter' in image ? [image.parameter] : [];
}

/** AWS knows a NodePool only by the tags of its machines, which tell its network. */
async function readNodePool(catalogAt: CatalogAt, pool: PoolConfig): Promise<AwsPool> {
  const { nodePool, ...place } = nodePoolAddressSchema.parse(pool.address);
  const { ec2, sts } = catalogAt(place).account;
  const subject = `NodePool ${nodePool}`;
  const [region, caller] = await sts.call(
    'GetCallerIdentity',
    subject,
    async (client, sdk) =>
      [await client.config.region(), await client.send(new sdk.GetCallerIdentityCommand({}))] as const,
  );
  const eks = await eksOf(catalogAt, pool, { ...place, region });
  const Filters = [
    { Name: 'tag:karpenter.sh/nodepool', Values: [nodePool] },
    { Name: 'instance-state-name', Values: ['running'] },
    ...(eks ? [{ Name: 'tag-key', Values: [`kubernetes.io/cluster/${eks.cluster.name}`] }] : []),
  ];
  const { Reservations = [] } = await ec2.call('DescribeInstances', subject, (client, sdk) =>
    client.send(new sdk.DescribeInstancesCommand({ Filters })),
  );
  const machines = Reservations.flatMap(({ Instances = [] }) => Instances);
  const [network, other] = distinct(machines.flatMap(({ VpcId }) => VpcId ?? []));
  if (!network)
    throw cannotDeploy(
      pool,
      `it has no running machine in ${region} to tell its network by.`,
      'Let it launch one, or give its region.',
    );
  if (other)
    throw cannotDeploy(
      pool,
      'several clusters have a NodePool of its name.',
      'Name its own with kubernetes: {eks: NAME}.',
    );
  const SubnetIds = distinct(machines.flatMap(({ SubnetId }) => SubnetId ?? []));
  const { Subnets: subnets = [] } = await ec2.call('DescribeSubnets', subject, (client) =>
    client.send(new DescribeSubnetsCommand({ SubnetIds })),
  );
  return {
    ...{ pool, region, network, subnets, eks, roleArn: place.roleArn, group: undefined, nodeGroupArn: undefined },
    partition: caller.Arn?.split(':')[1] ?? '',
    account: caller.Account ?? '',
    securityGroups: distinct(
      machines.flatMap(({ SecurityGroups = [] }) =>
        distinct(SecurityGroups.flatMap(({ GroupId }) => GroupId ?? [])).slice(0, 1),
      ),
    ),
    nodeRoles: [],
    followed: [],
    imageParameters: [],
  };
}

export async function readPool(catalogAt: CatalogAt, pool: PoolConfig): Promise<AwsPool> {
  if (pool.kind === 'karpenter') return readNodePool(catalogAt, pool);
  const place = placeSchema.parse(pool.address);
  const catalog = catalogAt(place);
  const { group, nodeGroup } = await groupOf(catalog, pool);
  const [, partition = '', , region = '', account = ''] = (group.AutoScalingGroupARN ?? '').split(':');

  // A group without subnets launches into the default ones of its zones.
  const request = group.VPCZoneIdentifier
    ? { SubnetIds: group.VPCZoneIdentifier.split(',').map((id) => id.trim()) }
    : {
        Filters: [
          { Name: 'default-for-az', Values: ['true'] },
          { Name: 'availability-zone', Values: group.AvailabilityZones },
        ],
      };
  const { Subnets: subnets = [] } = await catalog.account.ec2.call(
    'DescribeSubnets',
    `the subnets of ${pool.name}`,
    (ec2) => ec2.send(new DescribeSubnetsCommand(request)),
  );
  const network = subnets[0]?.VpcId;
  if (!network) throw cannotDeploy(pool, 'its group has no subnet.', 'Give it one.');

  const versions = await versionsOf(catalog, group);
  const configuration = group.LaunchConfigurationName
    ? await catalog.configuration(group.LaunchConfigurationName)
    : undefined;
  const written = [
    ...versions.map(({ data }) => [
      ...(data.SecurityGroupIds ?? []),
      ...(data.SecurityGroups ?? []),
      ...(data.NetworkInterfaces?.[0]?.Groups ?? []),
    ]),
    ...(configuration ? [configuration.SecurityGroups ?? []] : []),
  ];
  const resolved = versions.flatMap(({ data: { ImageId = '' } }) =>
    ImageId.startsWith(SSM_PREFIX) ? ImageId.slice(SSM_PREFIX.length) : [],
  );
  // A name may end in :VERSION or :LABEL, which the ARN in a policy must not have.
  const arnOf = (name: string): string =>
    name.startsWith('arn:')
      ? name.split(':').slice(0, 6).join(':')
      : `arn:${partition}:ssm:${region}:${account}:parameter/${name.replace(/^\/|:.*$/g, '')}`;
  const templates = nodeGroup ? [nodeGroup.launchTemplate?.id ?? []].flat() : versions.map(({ id }) => id);
  return {
    ...{ pool, group, partition, region, account, network, subnets, roleArn: place.roleArn },
    nodeGroupArn: nodeGroup?.nodegroupArn,
    securityGroups: distinct((await Promise.all(written.map((groups) => firstGroup(catalog, network, groups)))).flat()),
    nodeRoles: nodeGroup?.nodeRole ? [nodeGroup.nodeRole] : await nodeRolesOf(catalog, versions),
    followed: pool.follow ? distinct(templates) : [],
    imageParameters: [...resolved, ...followedParameter(pool)].map((name) =>
      name.startsWith('/aws/service/') ? `arn:${partition}:ssm:*::parameter/aws/service/*` : arnOf(name),
    ),
    eks: await eksOf(catalogAt, pool, { ...place, region }),
  };
}
