import {
  DescribeRouteTablesCommand,
  DescribeSubnetsCommand,
  DescribeVpcAttributeCommand,
  DescribeVpcEndpointsCommand,
  DescribeVpcsCommand,
  type Route,
  type RouteTable,
  type Subnet,
} from '@aws-sdk/client-ec2';
import type { Account } from '../../adapters/aws/account.ts';
import { allPages } from '../../adapters/aws/paging.ts';
import type { ContextUse } from '../contexts.ts';
import { cannotDeploy, distinct, isProbedDirectly, OWN_DEPLOYMENT, oneNetwork } from '../deployment.ts';
import type { AwsPool } from './pools.ts';

// Where the step and the sweep run. A function in a VPC has no public address, so an internet gateway does not serve it.

export interface Home {
  readonly account: Account;
  readonly accountId: string;
  readonly region: string;
  readonly name: string;
}

export interface Network {
  readonly vpc: string;
  readonly subnets: readonly string[];
  readonly ipv6: boolean;
  /** False where only VPC endpoints lead out. */
  readonly hasNat: boolean;
  /** The parameters of endpoints.yml, where the VPC lacks any. */
  readonly endpoints: Readonly<Record<string, string>> | undefined;
}

const STACK_TAGS = ['noderoll-stack', 'aws:cloudformation:stack-name'];
const ADD_NAT = 'Give a subnet of the VPC a route to a NAT gateway';

const isPrivateOnly = ({ eks }: AwsPool): boolean => eks?.cluster.resourcesVpcConfig?.endpointPublicAccess === false;

/** Within the VPC, the cluster's name leads to its private endpoint. */
export function hasEndpointIn(vpc: string | undefined, { eks }: AwsPool): boolean {
  const config = eks?.cluster.resourcesVpcConfig;
  return config?.endpointPrivateAccess === true && config.vpcId === vpc;
}

function admitsEveryone({ eks }: AwsPool): boolean {
  return eks?.cluster.resourcesVpcConfig?.publicAccessCidrs?.includes('0.0.0.0/0') ?? true;
}

function leadsOut({
  DestinationCidrBlock,
  State,
  NatGatewayId,
  TransitGatewayId,
  NetworkInterfaceId,
  InstanceId,
  CoreNetworkArn,
  GatewayId,
}: Route): boolean {
  const target = NatGatewayId ?? TransitGatewayId ?? NetworkInterfaceId ?? InstanceId ?? CoreNetworkArn;
  return (
    DestinationCidrBlock === '0.0.0.0/0' &&
    State !== 'blackhole' &&
    (target !== undefined || /^(vpce|vgw)-/.test(GatewayId ?? ''))
  );
}

function tableOf(tables: readonly RouteTable[], { SubnetId }: Subnet): RouteTable | undefined {
  return (
    tables.find(({ Associations }) => Associations?.some((one) => one.SubnetId === SubnetId)) ??
    tables.find(({ Associations }) => Associations?.some(({ Main }) => Main))
  );
}

/** An endpoint takes one subnet a zone, and three zones are enough. */
function onePerZone(subnets: readonly Subnet[]): Subnet[] {
  const sorted = subnets.toSorted((a, b) =>
    `${a.AvailabilityZone}${a.SubnetId}`.localeCompare(`${b.AvailabilityZone}${b.SubnetId}`),
  );
  return [...new Map(sorted.map((subnet) => [subnet.AvailabilityZone, subnet])).values()].slice(0, 3);
}

/** The services that the step calls for a pool, by the names of their endpoints. */
function servicesOf(found: AwsPool, contexts: readonly ContextUse[]): string[] {
  const { pool, group, imageParameters, roleArn, eks } = found;
  const needs = {
    autoscaling: group !== undefined,
    ec2: true,
    states: true,
    eks: pool.kind === 'eks' || eks !== undefined,
    elasticloadbalancing: (group?.TargetGroupARNs ?? []).length > 0,
    monitoring: pool.policy.checks.some(({ kind }) => kind === 'cloudwatch'),
    secretsmanager: contexts.length > 0 || (pool.kubernetes !== undefined && !eks),
    ssm: pool.kind === 'eks' || imageParameters.length > 0,
    sts: (roleArn ?? eks?.roleArn) !== undefined,
  };
  return Object.entries(needs).flatMap(([service, isNeeded]) => (isNeeded ? [service] : []));
}

/** VPC endpoints lead only to AWS's APIs of their own region. */
function refuseWhatNeedsNat(home: Home, vpc: string, pools: readonly AwsPool[], contexts: readonly ContextUse[]): void {
  const cause = `no subnet of ${vpc} has a way out`;
  for (const found of pools) {
    const { pool, region, eks, partition } = found;
    if (region !== home.region)
      throw cannotDeploy(
        pool,
        `it is in ${region}, and ${cause} of ${home.region}.`,
        `${ADD_NAT}. Or: ${OWN_DEPLOYMENT}.`,
      );
    if (partition === 'aws-cn')
      throw cannotDeploy(pool, `${cause}, and endpoints.yml does not know the service names of China.`, `${ADD_NAT}.`);
    if (eks && !hasEndpointIn(vpc, found))
      throw cannotDeploy(
        pool,
        `its cluster has only a public endpoint here, and ${cause}.`,
        `${ADD_NAT}, or turn on the cluster's private endpoint.`,
      );
  }
  const outside = contexts.find(({ isPrivate }) => !isPrivate);
  if (!outside) return;
  throw cannotDeploy(
    outside.pool,
    `its API server ${outside.server} is public, and ${cause}.`,
    `${ADD_NAT}. Or set health: {via: apiserver} on every pool, and the functions stay outside the VPC.`,
  );
}

async function lackingEndpoints(
  home: Home,
  { pool, network: vpc }: AwsPool,
  services: readonly string[],
  subnets: readonly Subnet[],
  tables: readonly RouteTable[],
): Promise<Network['endpoints']> {
  const { ec2 } = home.account;
  const Filters = [{ Name: 'vpc-id', Values: [vpc] }];
  const all = await allPages(
    (NextToken) =>
      ec2.call('DescribeVpcEndpoints', vpc, (client) =>
        client.send(new DescribeVpcEndpointsCommand({ Filters, NextToken })),
      ),
    (page) => page.VpcEndpoints,
  );
  // Those of our own stack stay in it.
  const others = all.filter(
    ({ Tags, State }) =>
      /^(available|pending)$/i.test(State ?? '') &&
      !Tags?.some(({ Key, Value }) => STACK_TAGS.includes(Key ?? '') && Value === `${home.name}-endpoints`),
  );
  const serving = (service: string) =>
    others.filter(({ ServiceName }) => ServiceName?.endsWith(`.${home.region}.${service}`));
  const lacking = services.filter((service) => !serving(service).some(({ PrivateDnsEnabled }) => PrivateDnsEnabled));
  const routed = serving('s3').flatMap(({ RouteTableIds = [] }) => RouteTableIds);
  const withoutS3 = distinct(subnets.flatMap((subnet) => tableOf(tables, subnet)?.RouteTableId ?? [])).filter(
    (id) => !routed.includes(id),
  );
  if (lacking.length + withoutS3.length === 0) return undefined;

  const { EnableDnsHostnames } = await ec2.call('DescribeVpcAttribute', vpc, (client) =>
    client.send(new DescribeVpcAttributeCommand({ VpcId: vpc, Attribute: 'enableDnsHostnames' })),
  );
  if (lacking.length > 0 && !EnableDnsHostnames?.Value) {
    throw cannotDeploy(
      pool,
      `no subnet of ${vpc} has a way out, and VPC endpoints need its DNS host names.`,
      `${ADD_NAT}, or run: aws ec2 modify-vpc-attribute --vpc-id ${vpc} --enable-dns-hostnames`,
    );
  }
  const { Vpcs: [described] = [] } = await ec2.call('DescribeVpcs', vpc, (client) =>
    client.send(new DescribeVpcsCommand({ VpcIds: [vpc] })),
  );
  // An endpoint takes over its service's name, so the nodes of every range must still get through.
  const ranges = described?.CidrBlockAssociationSet ?? [];
  return {
    VpcId: vpc,
    VpcCidr: ranges.length > 1 ? '0.0.0.0/0' : (described?.CidrBlock ?? ''),
    SubnetIds: subnets.map(({ SubnetId }) => SubnetId).join(','),
    RouteTableIds: withoutS3.join(','),
    Services: lacking.join(','),
  };
}

/** The pool whose VPC the functions join. Undefined if all that they call is public. */
function hostOf(home: Home, pools: readonly AwsPool[], contexts: readonly ContextUse[]): AwsPool | undefined {
  const needing = pools.filter(
    (found) =>
      isProbedDirectly(found.pool) ||
      isPrivateOnly(found) ||
      !admitsEveryone(found) ||
      contexts.some(({ pool, isPrivate }) => pool === found.pool && isPrivate),
  );
  const away = needing.find(({ region, account }) => region !== home.region || account !== home.accountId);
  if (away) {
    throw cannotDeploy(
      away.pool,
      `it is in ${away.region} of account ${away.account}, where functions in ${home.region} of ${home.accountId} cannot reach into its VPC.`,
      `${OWN_DEPLOYMENT}, or set health: {via: apiserver} if its cluster's API server is public.`,
    );
  }
  const host = oneNetwork(needing);
  const closed = pools.find(
    (found) => (isPrivateOnly(found) || !admitsEveryone(found)) && !hasEndpointIn(host?.network, found),
  );
  if (!closed) return host;
  throw cannotDeploy(
    closed.pool,
    `its cluster is closed to the internet, and has no private endpoint in ${host?.network}.`,
    "Turn on the cluster's private endpoint, or keep runner: local for it.",
  );
}

export async function findNetwork(
  home: Home,
  pools: readonly AwsPool[],
  contexts: readonly ContextUse[],
): Promise<Network | undefined> {
  const host = hostOf(home, pools, contexts);
  if (!host) return undefined;
  const { ec2 } = home.account;
  const vpc = host.network;
  const Filters = [{ Name: 'vpc-id', Values: [vpc] }];
  const [all, tables] = await Promise.all([
    allPages(
      (NextToken) =>
        ec2.call('DescribeSubnets', vpc, (client) => client.send(new DescribeSubnetsCommand({ Filters, NextToken }))),
      (page) => page.Subnets,
    ),
    allPages(
      (NextToken) =>
        ec2.call('DescribeRouteTables', vpc, (client) =>
          client.send(new DescribeRouteTablesCommand({ Filters, NextToken })),
        ),
      (page) => page.RouteTables,
    ),
  ]);
  const theirs = pools.flatMap(({ subnets, network }) => (network === vpc ? subnets : []));
  const ipv6 = theirs.some(({ Ipv6Native }) => Ipv6Native);
  const usable = all.filter((subnet) => !subnet.Ipv6Native && (!ipv6 || subnet.Ipv6CidrBlockAssociationSet?.length));
  if (usable.length === 0)
    throw cannotDeploy(
      host.pool,
      `its nodes have only IPv6, and a function needs a subnet with both kinds of address.`,
      `Add one to ${vpc}.`,
    );

  const withNat = usable.filter((subnet) => tableOf(tables, subnet)?.Routes?.some(leadsOut));
  const hasNat = withNat.length > 0;
  const candidates = hasNat ? withNat : usable;
  const beside = candidates.filter(({ SubnetId }) => theirs.some((subnet) => subnet.SubnetId === SubnetId));
  const subnets = onePerZone(beside.length > 0 ? beside : candidates);
  if (!hasNat) refuseWhatNeedsNat(home, vpc, pools, contexts);
  const services = distinct(pools.flatMap((found) => servicesOf(found, contexts)));
  const endpoints = hasNat ? undefined : await lackingEndpoints(home, host, services, subnets, tables);
  return { vpc, subnets: subnets.flatMap(({ SubnetId }) => SubnetId ?? []), ipv6, hasNat, endpoints };
}
