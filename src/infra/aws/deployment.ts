import pMap from 'p-map';
import { parseDocument } from 'yaml';
import { deploymentSchema, placeSchema } from '../../adapters/aws/addresses.ts';
import { type CatalogAt, catalogsFor } from '../../adapters/aws/catalog.ts';
import { digest } from '../../adapters/digest.ts';
import { contextsOf } from '../contexts.ts';
import {
  type Deployment,
  distinct,
  isProbedDirectly,
  type Order,
  type Parameters,
  variablesOf,
  withOverrides,
} from '../deployment.ts';
import { shippedFor } from '../shipped.ts';
import { findNetwork, type Home, hasEndpointIn, type Network } from './network.ts';
import { type AwsPool, readPool } from './pools.ts';
import { accountScript, awsClusterScript, deployScript } from './scripts.ts';

const SHIPPED = [
  'serverless.yml',
  'workflows/aws/rollout.asl.json',
  ...['trigger', 'step', 'sweep'].map((name) => `build/aws-${name}.zip`),
];

/** A security group that must let the functions in. */
interface Opening {
  readonly group: string;
  readonly port: number;
}

/** A role's name or path may hold a comma, or `${…}`. In a policy, `?` stands for any one character. */
const listOf = (arns: readonly string[]): string =>
  distinct(arns.map((arn) => arn.replace(/[^\w+=.@:/*-]/g, '?'))).join(',');

async function homeOf({ config, pools, overrides }: Order, catalogAt: CatalogAt): Promise<Home> {
  const { stateMachine = 'noderoll', region: written } = deploymentSchema.parse(config.deployment.aws ?? {});
  const arn = stateMachine.split(':');
  const { account } = catalogAt({ region: arn[3] ?? written ?? placeSchema.parse(pools[0]?.address).region });
  return account.sts.call('GetCallerIdentity', 'the deployment', async (sts, sdk) => {
    const { Account: accountId = '' } = await sts.send(new sdk.GetCallerIdentityCommand({}));
    return { account, accountId, region: await sts.config.region(), name: String(overrides.name ?? arn.at(-1)) };
  });
}

/** What earlier versions of a template named stays allowed, since a rollback goes back to those. */
function grantsFor(pools: readonly AwsPool[], previous: Parameters): Record<string, string> {
  const found = {
    nodeRoles: pools.flatMap(({ nodeRoles }) => nodeRoles),
    imageParameters: pools.flatMap(({ pool, partition, imageParameters }) => [
      ...imageParameters,
      ...(pool.kind === 'eks' ? [`arn:${partition}:ssm:*::parameter/aws/service/*`] : []),
    ]),
  };
  const lists = Object.entries(found).map(([key, arns]) => [
    key,
    listOf([
      ...arns,
      ...String(previous[key] ?? '')
        .split(',')
        .filter(Boolean),
    ]),
  ]);
  return Object.fromEntries(lists.filter(([, list]) => list !== ''));
}

function openingsOf(pools: readonly AwsPool[], network: Network | undefined) {
  const nodes = pools
    .filter(({ pool }) => isProbedDirectly(pool))
    .flatMap(({ pool, securityGroups }) => securityGroups.map((group) => ({ group, port: pool.policy.health.port })));
  const clusters = pools.flatMap((found): Opening[] => {
    const group = found.eks?.cluster.resourcesVpcConfig?.clusterSecurityGroupId;
    return group && hasEndpointIn(network?.vpc, found) ? [{ group, port: 443 }] : [];
  });
  return { nodes, clusters };
}

/** The shipped file, with its parameters, the config's variables, and a rule for each opening that no parameter makes. */
function serverlessFile(
  shipped: string,
  home: Home,
  parameters: Parameters,
  variables: readonly string[],
  openings: readonly Opening[],
): string {
  const document = parseDocument(shipped);
  document.setIn(['provider', 'region'], home.region);
  document.set('params', document.createNode({ default: parameters }));
  for (const name of variables) document.setIn(['provider', 'environment', name], `\${env:${name}}`);
  const made = [`${parameters.nodeSecurityGroup}:${parameters.healthPort}`, `${parameters.clusterSecurityGroup}:443`];
  const rules = openings
    .filter(({ group, port }) => !made.includes(`${group}:${port}`))
    .map(({ group, port }) => {
      const Properties = {
        Description: 'The functions of noderoll',
        GroupId: group,
        SourceSecurityGroupId: { Ref: 'FunctionSecurityGroup' },
        IpProtocol: 'tcp',
        FromPort: port,
        ToPort: port,
      };
      return [`Ingress${digest([group, port], 12)}`, { Type: 'AWS::EC2::SecurityGroupIngress', Properties }];
    });
  if (rules.length > 0) document.addIn(['resources'], document.createNode({ Resources: Object.fromEntries(rules) }));
  return document.toString({ lineWidth: 0 });
}

function notesOn({ config, pools: specs }: Order, pools: readonly AwsPool[], network: Network | undefined): string[] {
  const services = network?.endpoints?.Services?.split(',').filter(Boolean) ?? [];
  const callsOut =
    config.notify.length > 0 ||
    specs.some(({ policy }) => policy.hooks || policy.checks.some(({ kind }) => kind !== 'cloudwatch'));
  const legacy = distinct(
    pools.flatMap(
      ({ eks }) => (eks?.cluster.accessConfig?.authenticationMode === 'CONFIG_MAP' && eks.cluster.name) || [],
    ),
  );
  return [
    'deploy.sh tags the pools noderoll=managed. If Terraform manages them, add that tag there too, or its next apply takes it off.',
    services.length > 0 &&
      `${network?.vpc} has no NAT gateway, so deploy.sh adds VPC endpoints for ${services.join(', ')}. They serve the whole VPC, and each costs about $7 a month for each zone.`,
    services.includes('eks') && "An eks endpoint hides the cluster's OIDC issuer from the whole VPC.",
    network?.hasNat === false &&
      callsOut &&
      'Without a NAT gateway, Slack, webhooks and checks are reached only inside the VPC.',
    network?.hasNat === false &&
      'Without a NAT gateway the function cannot ask IAM, so doctor will not know its permissions.',
    legacy.length > 0 &&
      `cluster.sh turns on access entries for ${legacy.join(', ')}, beside aws-auth. AWS cannot undo that.`,
  ].filter((note) => note !== false);
}

export async function awsDeployment(order: Order): Promise<Deployment> {
  const catalogAt = catalogsFor({}, Date.now);
  const home = await homeOf(order, catalogAt);
  const pools = await pMap(order.pools, (pool) => readPool(catalogAt, pool), { concurrency: 8 });
  const contexts = await contextsOf(order);
  const network = await findNetwork(home, pools, contexts);
  const shipped = await shippedFor('aws', SHIPPED);

  // The parameters make one rule for the nodes and one for the cluster, and each further rule is a resource of its own.
  // No rule may change from one form to the other between runs: CloudFormation would make the new one before it deletes
  // the old, and EC2 refuses a duplicate.
  const { previous } = order;
  const { nodes, clusters } = openingsOf(pools, network);
  const node =
    nodes.find(({ group, port }) => group === previous.nodeSecurityGroup && port === previous.healthPort) ??
    ('vpc' in previous ? undefined : nodes[0]);
  const cluster =
    clusters.find(({ group }) => group === previous.clusterSecurityGroup) ??
    ('vpc' in previous ? undefined : clusters[0]);
  const roleArns = distinct(
    JSON.stringify(order.pools.map(({ address, kubernetes }) => [address, kubernetes])).match(
      /(?<="roleArn":")[^"]+/g,
    ) ?? [],
  );
  const found = {
    name: home.name,
    ...(network && { vpc: network.vpc, subnets: network.subnets.join(','), ipv6: String(network.ipv6) }),
    ...(node && { nodeSecurityGroup: node.group, healthPort: node.port }),
    ...(cluster && { clusterSecurityGroup: cluster.group }),
    ...grantsFor(
      pools.filter(({ roleArn }) => !roleArn),
      previous,
    ),
    ...(roleArns.length > 0 && { poolRoles: listOf(roleArns) }),
  };
  const templates = Object.entries(shipped).flatMap(([path, content]) =>
    path.endsWith('.yml') ? String(content) : [],
  );
  const parameters = withOverrides(found, order, templates.join('').matchAll(/\$\{param:(\w+)/g));

  const others = distinct(pools.map(({ account }) => account)).filter((account) => account !== home.accountId);
  const forAccount = (account: string): [string, string] => {
    const there = pools.filter((pool) => pool.account === account);
    const { nodeRoles = `arn:${there[0]?.partition}:iam::${account}:role/*node*`, imageParameters = '' } = grantsFor(
      there,
      {},
    );
    const trusted = { DeploymentAccount: home.accountId, DeploymentRegion: home.region, DeploymentName: home.name };
    return [
      `account-${account}.sh`,
      accountScript(home, account, there, { ...trusted, NodeRoles: nodeRoles, ImageParameters: imageParameters }),
    ];
  };
  const variables = variablesOf(order);
  const { stateMachine = home.name, kubeconfig = `${home.name}-kubeconfig` } = deploymentSchema.parse(
    order.config.deployment.aws ?? {},
  );
  return {
    state: `s3://${home.name}-${home.accountId}-${home.region}`,
    address: {
      stateMachine: stateMachine.endsWith(`:${home.name}`) ? stateMachine : home.name,
      region: home.region,
      ...(contexts.length > 0 && { kubeconfig }),
    },
    parameters,
    files: {
      ...shipped,
      'serverless.yml': serverlessFile(String(shipped['serverless.yml']), home, parameters, variables, [
        ...nodes,
        ...clusters,
      ]),
      '.gitignore': '.serverless\n',
      'deploy.sh': deployScript(home, pools, network, variables),
      'cluster.sh': awsClusterScript(home, pools, contexts, kubeconfig),
      ...Object.fromEntries(others.map(forAccount)),
    },
    notes: [
      ...notesOn(order, pools, network),
      ...others.map(
        (account) =>
          `Account ${account} needs the role noderoll-pools, and its pools that roleArn. Signed in there, run account-${account}.sh after deploy.sh.`,
      ),
    ],
  };
}
