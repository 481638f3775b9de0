import { existsSync, readFileSync } from 'node:fs';
import { IAM } from '@aws-sdk/client-iam';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { parse } from 'yaml';
import { clearWorkspaces, workspace } from '../rigs/cli.ts';
import { ACCOUNT } from '../rigs/moto/events.ts';
import { addNat, makeNetwork } from '../rigs/moto/group.ts';
import { moto, startMoto } from '../rigs/moto/index.ts';
import { callsOf, linesOf } from './scripts.ts';

describe.skipIf(!moto).concurrent('noderoll infra aws', () => {
  let aws;
  let serial = 0;
  const clusters = new Map();
  beforeAll(async () => {
    aws = await startMoto();
    aws.intercept(({ service, params }) =>
      service === 'eks' ? { body: JSON.stringify({ cluster: clusters.get(params.name) }) } : undefined,
    );
  });
  afterAll(() => {
    clearWorkspaces();
    return aws?.stop();
  });
  const answers = `*get-caller-identity*) echo ${ACCOUNT};; *describe-cluster*) echo CONFIG_MAP;;`;

  async function network({ nat = true, names = true } = {}) {
    const made = await makeNetwork(aws);
    if (nat) await addNat(aws, made);
    await aws.ec2.modifyVpcAttribute({ VpcId: made.vpc, EnableDnsHostnames: { Value: names } });
    return made;
  }
  async function pool(where, config = {}, options = {}) {
    serial += 1;
    const GroupName = `nodes-${serial}`;
    const { GroupId } = await aws.ec2.createSecurityGroup({ GroupName, Description: 'nodes', VpcId: where.vpc });
    const { name } = await aws.group({
      name: GroupName,
      size: 0,
      network: where,
      ...options,
      data: { SecurityGroupIds: [GroupId], ...options.data },
    });
    return { ...config, aws: { autoScalingGroup: name, ...config.aws } };
  }
  /** moto's clusters have no VPC and no authentication mode. */
  function eks(where, access) {
    const name = `cluster-${++serial}`;
    clusters.set(name, {
      name,
      accessConfig: { authenticationMode: 'CONFIG_MAP' },
      resourcesVpcConfig: { vpcId: where.vpc, ...access },
    });
    return { kubernetes: { eks: name } };
  }
  async function infra(config) {
    const cli = workspace(config, aws.env);
    const run = () => cli('infra', 'aws', '--out', 'deploy', '--json');
    const serverless = () => parse(readFileSync(cli.path('deploy/serverless.yml'), 'utf8'), { logLevel: 'silent' });
    return { cli, run, serverless, ...(await run()) };
  }

  it('opens each group, and after a new pool changes only what names it', async ({ expect }) => {
    const net = await network();
    const pools = { a: await pool(net, { follow: { image: '/golden/node' } }, { parameter: '/base/node' }) };
    const notify = [{ slack: { urlEnv: 'SLACK_URL' } }];
    const { cli, run, json, serverless } = await infra({ notify, pools });
    const parameter = (name) => `arn:aws:ssm:eu-west-1:${ACCOUNT}:parameter/${name}/node`;
    expect(json.parameters).toMatchObject({
      vpc: net.vpc,
      subnets: net.subnets[0],
      imageParameters: `${parameter('base')},${parameter('golden')}`,
    });
    expect(serverless().provider.environment.SLACK_URL).toBe('${env:SLACK_URL}');
    await expect(callsOf(cli, 'deploy/deploy.sh', { answers })).rejects.toThrow('Set SLACK_URL');
    await expect(callsOf(cli, 'deploy/deploy.sh')).rejects.toThrow(`Sign in to account ${ACCOUNT}`);

    cli.write('noderoll.yaml', { notify, pools: { b: await pool(net, { health: { port: 8080 } }), ...pools } });
    cli.write('deploy/overrides.json', '{"email": "ops@example.com"}');
    const again = (await run()).json;
    expect([again.written, again.parameters]).toEqual([
      ['serverless.yml', 'deploy.sh'],
      { ...json.parameters, email: 'ops@example.com' },
    ]);
    expect(Object.values(serverless().resources.at(-1).Resources)).toMatchObject([{ Properties: { FromPort: 8080 } }]);
    cli.write('deploy/overrides.json', '{"emial": ""}');
    expect(await run()).toMatchObject({ code: 2, stderr: expect.stringContaining('no parameter "emial"') });
  });

  it("finds a NodePool's network by its machines, and binds its role", async ({ expect }) => {
    const net = await network();
    const cluster = eks(net, { endpointPrivateAccess: true, clusterSecurityGroupId: 'sg-1' });
    const { cli, run, code, stderr } = await infra({
      pools: { a: { karpenter: { nodePool: 'general' }, ...cluster } },
    });
    expect([code > 0, stderr]).toEqual([true, expect.stringContaining('no running machine')]);

    const { GroupId } = await aws.ec2.createSecurityGroup({ GroupName: 'claims', Description: 'x', VpcId: net.vpc });
    const Tags = [
      { Key: 'karpenter.sh/nodepool', Value: 'general' },
      { Key: `kubernetes.io/cluster/${cluster.kubernetes.eks}`, Value: 'owned' },
    ];
    await aws.ec2.runInstances({
      ImageId: await aws.image(),
      MinCount: 1,
      MaxCount: 1,
      SubnetId: net.subnets[0],
      SecurityGroupIds: [GroupId],
      TagSpecifications: [{ ResourceType: 'instance', Tags }],
    });
    expect((await run()).json.parameters).toMatchObject({ vpc: net.vpc, subnets: net.subnets[0] });
    expect(readFileSync(cli.path('deploy/cluster.sh'), 'utf8')).toContain('noderoll-karpenter');
    expect(linesOf(await callsOf(cli, 'deploy/deploy.sh', { answers }))).not.toContain('autoscaling');
  });

  it("keeps a group's and a role's names as text", async ({ expect }) => {
    const iam = new IAM(aws.direct);
    await iam.createRole({ RoleName: 'a,b', Path: '/${env:HOME}/', AssumeRolePolicyDocument: '{}' });
    await iam.createInstanceProfile({ InstanceProfileName: 'odd' });
    await iam.addRoleToInstanceProfile({ InstanceProfileName: 'odd', RoleName: 'a,b' });
    const name = "it's $(touch made) `x`,Key=y";
    const { cli, json } = await infra({
      pools: { a: await pool(await network(), {}, { name, data: { IamInstanceProfile: { Name: 'odd' } } }) },
    });
    expect(json.parameters.nodeRoles).toBe(`arn:aws:iam::${ACCOUNT}:role/??env:HOME?/a?b`);
    const tagging = (await callsOf(cli, 'deploy/deploy.sh', { answers })).find((call) =>
      call.includes('create-or-update-tags'),
    );
    expect([JSON.parse(tagging.at(-1))[0].ResourceId, existsSync(cli.path('deploy/made'))]).toEqual([name, false]);
  });

  it('without NAT adds the endpoints that the pools need and the VPC lacks, and warns', async ({ expect }) => {
    const net = await network({ nat: false });
    await aws.ec2.createVpcEndpoint({
      VpcId: net.vpc,
      VpcEndpointType: 'Interface',
      ServiceName: 'com.amazonaws.eu-west-1.ec2',
      PrivateDnsEnabled: true,
    });
    const cluster = eks(net, {
      endpointPrivateAccess: true,
      endpointPublicAccess: false,
      clusterSecurityGroupId: 'sg-1',
    });
    const { cli, json } = await infra({
      notify: [{ slack: { urlEnv: 'SLACK_URL' } }],
      pools: { a: await pool(net, cluster, { parameter: '/images/private' }) },
    });
    expect(linesOf(await callsOf(cli, 'deploy/deploy.sh', { answers, env: { SLACK_URL: 'x' } }))).toContain(
      'Services=autoscaling,eks,ssm,states',
    );
    expect(json.notes.join('\n')).toMatch(/OIDC issuer.*Slack.*access entries/s);
    expect(linesOf(await callsOf(cli, 'deploy/cluster.sh', { answers }))).toMatch(
      /API_AND_CONFIG_MAP.*create-access-entry .*noderoll-step-eu-west-1 --kubernetes-groups noderoll.*role.yaml/s,
    );
  });

  it('stays outside any VPC for pools that are probed through a public API server', async ({ expect }) => {
    const [one, other] = [await network(), await network()];
    const through = async (net) =>
      pool(net, { health: { via: 'apiserver' }, ...eks(net, { endpointPublicAccess: true }) });
    const { cli, json } = await infra({ pools: { a: await through(one), b: await through(other) } });
    expect(json.parameters).toEqual({ name: 'noderoll' });
    expect(
      linesOf(await callsOf(cli, 'deploy/cluster.sh', { answers })).match(/--clusterrole noderoll-node-proxy/g),
    ).toHaveLength(2);
  });

  it('lets the functions use IPv6 where the nodes have nothing else', async ({ expect }) => {
    const net = await network();
    const {
      Ipv6CidrBlockAssociation: { Ipv6CidrBlock },
    } = await aws.ec2.associateVpcCidrBlock({ VpcId: net.vpc, AmazonProvidedIpv6CidrBlock: true });
    const block = (index) => Ipv6CidrBlock.replace(/.::\/56$/, `${index}::/64`);
    await aws.ec2.associateSubnetCidrBlock({ SubnetId: net.subnets[0], Ipv6CidrBlock: block(1) });
    const { Subnet } = await aws.ec2.createSubnet({
      VpcId: net.vpc,
      Ipv6Native: true,
      Ipv6CidrBlock: block(2),
      AvailabilityZone: 'eu-west-1a',
    });
    const { json } = await infra({ pools: { a: await pool({ ...net, subnets: [Subnet.SubnetId] }) } });
    expect(json.parameters).toMatchObject({ ipv6: 'true', subnets: net.subnets[0] });
  });

  it.for([
    [
      'two networks',
      async () => ({ a: await pool(await network()), odd: await pool(await network()) }),
      /only one network.*via: apiserver/s,
    ],
    [
      'no way out and no DNS',
      async () => ({ odd: await pool(await network({ nat: false, names: false })) }),
      /has a way out.*NAT gateway/s,
    ],
    [
      'no way to a public cluster',
      async () => {
        const net = await network({ nat: false });
        return { odd: await pool(net, eks(net, { endpointPublicAccess: true })) };
      },
      /only a public endpoint/,
    ],
    [
      'a private cluster elsewhere',
      async () => ({
        odd: await pool(
          await network(),
          eks(await network(), { endpointPrivateAccess: true, endpointPublicAccess: false }),
        ),
      }),
      /closed to the internet/,
    ],
    ['the current context', async () => ({ odd: await pool(await network(), { kubernetes: {} }) }), /Name its context/],
  ])('refuses %s by the name of the pool, and writes nothing', async ([, pools, words], { expect }) => {
    const { cli, code, stderr } = await infra({ pools: await pools() });
    expect([code, stderr, existsSync(cli.path('deploy'))]).toEqual([4, expect.stringMatching(words), false]);
    expect([stderr.includes('odd: '), readFileSync(cli.path('noderoll.yaml'), 'utf8').includes('runner')]).toEqual([
      true,
      false,
    ]);
  });

  it('refuses to probe into another region', async ({ expect }) => {
    const { code, stderr } = await infra({
      deployment: { aws: { region: 'us-east-1' } },
      pools: { odd: await pool(await network()) },
    });
    expect([code, stderr]).toEqual([4, expect.stringMatching(/odd: it is in eu-west-1.*deployment of its own/s)]);
  });

  it('refuses to move the state of a pool that is pinned', async ({ expect }) => {
    const group = await aws.group({ name: 'pinned', size: 1, network: await network() });
    const cli = workspace(
      {
        pools: {
          a: {
            aws: { autoScalingGroup: 'pinned' },
            health: { interval: '1s', bootTimeout: '3s' },
            maxUnhealthyUpgraded: 0,
          },
        },
      },
      aws.env,
    );
    await cli('apply');
    await group.publish('503');
    expect((await cli('start', 'a')).code).toBe(3);
    expect(await cli('infra', 'aws')).toMatchObject({
      code: 4,
      stderr: expect.stringMatching(/it is pinned.*release a/s),
    });
  });
});
