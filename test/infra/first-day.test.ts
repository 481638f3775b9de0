import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ElasticLoadBalancingV2 } from '@aws-sdk/client-elastic-load-balancing-v2';
import { IAM } from '@aws-sdk/client-iam';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { unzipSync } from 'fflate';
import { afterAll, describe, it } from 'vitest';
import { host } from '../functions/aws/deployment.ts';
import { rolesIn } from '../rigs/aws/role.ts';
import { clearWorkspaces, workspace } from '../rigs/cli.ts';
import { blocksOf } from '../rigs/docs.ts';
import { startKubernetes, until } from '../rigs/kubernetes/index.ts';
import { versionCreated } from '../rigs/moto/events.ts';
import { addNat, makeNetwork } from '../rigs/moto/group.ts';
import { guard } from '../rigs/moto/guard.ts';
import { moto, startMoto } from '../rigs/moto/index.ts';
import { programs } from '../rigs/programs.ts';
import { installInto } from '../rigs/tarball.ts';

const [awscli, kubernetes] = ['awscli', 'kubernetes'].map(programs);
const [SIX_COMMANDS, MAKE_GROUP, PUBLISH, REMOVE] = blocksOf('docs/aws.md', 'sh');

afterAll(clearWorkspaces);

/** An empty account, and a person's shell in a folder with the packed package. moto runs no function, so we host them. */
async function firstDay(onTestFinished, more = {}) {
  const aws = await startMoto();
  const place = workspace();
  await installInto(place.folder, ['osls']);
  const PATH = [
    dirname(process.execPath),
    dirname(awscli('aws')),
    dirname(kubernetes('kubectl')),
    process.env.PATH,
  ].join(':');
  const quiet = {
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  };
  const env = { ...aws.env, ...quiet, ...more, PATH, HOME: place.folder, AWS_DEFAULT_REGION: aws.env.AWS_REGION };
  const [hosted, lines] = [new Map(), []];
  onTestFinished(async () => {
    for (const invoke of hosted.values()) (await invoke).stop();
    await aws.stop();
  });

  async function load(name) {
    const { zip, env: variables } = await aws.control('deployed_function', { name: `noderoll-${name}` });
    mkdirSync(place.path(name));
    for (const [file, bytes] of Object.entries(unzipSync(Buffer.from(zip, 'base64'))))
      writeFileSync(place.path(join(name, file)), bytes);
    return host(
      place.path(`${name}/index.mjs`),
      { ...aws.env, ...quiet, ...variables, AWS_ACCESS_KEY_ID: name },
      lines,
    );
  }
  const invoke = async (name, event) => (await hosted.set(name, hosted.get(name) ?? load(name)).get(name))(event);
  aws.lambda.functions.set('noderoll-step', (task) => invoke('step', task));
  const template = () =>
    JSON.parse(readFileSync(place.path('deploy/.serverless/cloudformation-template-update-stack.json')));
  let roles;
  const denied = guard(aws, () => {
    roles ??= rolesIn(template());
    return roles;
  });

  async function shell(script) {
    const child = spawn('bash', ['-euc', script], { cwd: place.folder, env, stdio: ['ignore', 'pipe', 'pipe'] });
    let output = '';
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (text) => {
        output += text;
      });
    if ((await once(child, 'close'))[0] !== 0)
      throw new Error(`${output}\n${aws.complaints().replace(/^.*(No Moto|UserWarning|parse_resource).*\n/gm, '')}`);
    return output;
  }
  /** Hands an event to the targets of the deployed rules that match it, and gives the outcome of the rollout. */
  async function deliver(event) {
    const from = lines.length;
    for (const target of await aws.control('targets_of', { event }))
      await invoke(target.split('noderoll-').at(-1), event);
    const ended = () =>
      lines.slice(from).find(({ kind }) => /^(succeeded|rolled-back|halted|aborted|refused)$/.test(kind));
    const { kind, message } = await until('the rollout to end', ended, 200_000).catch((error) => {
      throw new Error(
        `${error.message}. The functions logged:\n${lines
          .slice(from)
          .map((line) => JSON.stringify(line))
          .join('\n')}`,
      );
    });
    return `${kind}: ${message}`;
  }
  return { aws, place, shell, deliver, denied, template };
}

describe.skipIf(!moto || !awscli).concurrent('docs/aws.md, from the packed package,', { timeout: 480_000 }, () => {
  it('leads from an empty account to a rollout that an event starts', async ({ expect, onTestFinished }) => {
    const { aws, shell, deliver, denied } = await firstDay(onTestFinished);
    const { subnets, vpc } = await makeNetwork(aws);
    await aws.ec2.modifyVpcAttribute({ VpcId: vpc, EnableDnsHostnames: { Value: true } });
    await aws.control('make_default', { subnets });
    await aws.control('public_parameter', {
      name: /resolve:ssm:([^\\]+)/.exec(MAKE_GROUP)[1],
      value: await aws.image(),
    });

    const output = await shell(`${MAKE_GROUP}${SIX_COMMANDS}${PUBLISH}`);
    expect(SIX_COMMANDS.trim().split('\n')).toHaveLength(6);
    expect(output).toMatch(/ok +permissions: .*\n +ok +sight: the deployed function/);
    const { VpcEndpoints } = await aws.ec2.describeVpcEndpoints({});
    expect(VpcEndpoints.map(({ ServiceName }) => ServiceName.split('.').at(-1)).sort()).toEqual([
      'autoscaling',
      'ec2',
      's3',
      'ssm',
      'states',
    ]);

    const {
      LaunchTemplates: [{ LaunchTemplateId }],
    } = await aws.ec2.describeLaunchTemplates({});
    expect(await deliver(versionCreated(LaunchTemplateId, 2))).toMatch(/^succeeded/);
    expect([(await aws.sync()).demo.instances.map(({ version }) => Number(version)), denied]).toEqual([[2, 2], []]);
    expect(await shell('npx noderoll infra aws --out deploy')).toContain('wrote 0 files');
    await shell(REMOVE);
    await expect(aws.control('deployed_function', { name: 'noderoll-step' })).rejects.toThrow();
  });

  it("rolls Typhoon's workers forward and back, with their target groups and their cluster", async ({
    expect,
    onTestFinished,
  }) => {
    const cluster = await startKubernetes();
    onTestFinished(() => cluster.stop());
    const { aws, place, shell, deliver, denied, template } = await firstDay(onTestFinished, {
      KUBECONFIG: cluster.adminKubeconfig,
    });
    const network = await makeNetwork(aws);
    await addNat(aws, network);
    const iam = new IAM(aws.direct);
    await iam.createRole({ RoleName: 'tempest-worker', AssumeRolePolicyDocument: '{}' });
    await iam.createInstanceProfile({ InstanceProfileName: 'tempest-worker' });
    await iam.addRoleToInstanceProfile({ InstanceProfileName: 'tempest-worker', RoleName: 'tempest-worker' });
    const { GroupId } = await aws.ec2.createSecurityGroup({
      GroupName: 'tempest-worker',
      Description: 'workers',
      VpcId: network.vpc,
    });
    const data = {
      IamInstanceProfile: { Name: 'tempest-worker' },
      NetworkInterfaces: [{ DeviceIndex: 0, Groups: [GroupId] }],
    };
    const group = await aws.group({
      name: 'tempest-worker',
      size: 2,
      minimum: 2,
      maximum: 4,
      version: '1',
      network,
      data,
      tags: { noderoll: 'not yet' },
    });
    const balancing = new ElasticLoadBalancingV2(aws.direct);
    for (const Port of [80, 443]) {
      const {
        TargetGroups: [{ TargetGroupArn }],
      } = await balancing.createTargetGroup({
        Name: `workers-${Port}`,
        Protocol: 'TCP',
        Port,
        HealthCheckPort: '10254',
        VpcId: network.vpc,
      });
      await aws.autoscaling.attachLoadBalancerTargetGroups({
        AutoScalingGroupName: group.name,
        TargetGroupARNs: [TargetGroupArn],
      });
    }
    await cluster.follow(group.instances, { everyMs: 400 });
    await cluster.deploy({ name: 'cart', replicas: 2, budget: { minAvailable: 1 } });

    const quickly = 'defaults: {debounce: 0s, maxSurge: 2, health: {interval: 1s, healthyAfter: 1, bootTimeout: 10s}}';
    const edit = `sed -i 's/^defaults:/x-written:/' noderoll.yaml; echo '${quickly}' >> noderoll.yaml`;
    const output = await shell(SIX_COMMANDS.replace('\n', `\n${edit}\n`));
    expect(output).toMatch(/ok +permissions: .*\n +ok +kubernetes: .*\n +ok +sight: the deployed function/);
    expect(template().Parameters.NodeSecurityGroup.Default).toBe(GroupId);
    const { SecretString } = await new SecretsManager(aws.direct).getSecretValue({ SecretId: 'noderoll-kubeconfig' });
    const { token } = JSON.parse(SecretString).users[0].user;
    expect([
      token.length > 100,
      output.includes(token),
      readFileSync(place.path('deploy/cluster.sh'), 'utf8').includes(token),
    ]).toEqual([true, false, false]);

    const good = await group.publish();
    expect(await deliver(await group.point(good.version))).toMatch(/^succeeded/);
    expect(await deliver(await group.point((await group.publish('503')).version))).toMatch(/^rolled-back/);
    expect([(await group.instances()).map(({ image }) => image), denied]).toEqual([[good.image, good.image], []]);
  });
});
