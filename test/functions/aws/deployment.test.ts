import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ElasticLoadBalancingV2 } from '@aws-sdk/client-elastic-load-balancing-v2';
import { IAM } from '@aws-sdk/client-iam';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { rolesIn, SUPERVISING } from '../../rigs/aws/role.ts';
import { startKubernetes, until } from '../../rigs/kubernetes/index.ts';
import { ACCOUNT, envelope, eventsOf, groupUpdated, parameterChanged } from '../../rigs/moto/events.ts';
import { moto, startMoto } from '../../rigs/moto/index.ts';
import { programs } from '../../rigs/programs.ts';
import { deploy } from './deployment.ts';
import { root } from './package.ts';

const MANAGED = [{ Key: 'noderoll', Value: 'managed' }];

/** Allowed although no function calls them. */
const IMPLICIT = {
  'ec2:RunInstances': 'Auto Scaling checks it when a group is pointed at a launch template',
  'iam:PassRole': "likewise, for the template's instance profile",
  'ec2:CreateTags': 'likewise, for its tags; and EC2 checks it for the tags of a pin template',
  's3:ListBucket': 'without it, S3 answers 403 for an object that does not exist',
  'kms:Decrypt': "Secrets Manager uses a customer's key as the caller",
  'sqs:SendMessage': 'Lambda sends a failed event to the dead-letter queue as the function',
  'logs:CreateLogStream': "Lambda writes the function's output",
  'logs:PutLogEvents': "Lambda writes the function's output",
  'ec2:AssignPrivateIpAddresses': 'Lambda joins the VPC',
  'ec2:CreateNetworkInterface': 'Lambda joins the VPC',
  'ec2:DeleteNetworkInterface': 'Lambda joins the VPC',
  'ec2:DescribeNetworkInterfaces': 'Lambda joins the VPC',
  'ec2:DescribeSubnets': 'Lambda joins the VPC',
  'ec2:UnassignPrivateIpAddresses': 'Lambda joins the VPC',
};

// One story: the last tests judge the calls that the earlier ones made.
describe.skipIf(!moto || !programs('kubernetes'))('the AWS deployment', () => {
  let aws;
  let cluster;
  let deployment;
  let workers;
  const pools = {};
  const imagesOf = async (group) => [...new Set((await group.instances()).map(({ image }) => image))];
  async function addPool(name, options = {}, config = {}) {
    const group = await aws.group({ name, size: 2, ...options });
    pools[name] = { ...config, aws: { autoScalingGroup: name, ...config.aws } };
    return group;
  }

  beforeAll(async () => {
    [aws, cluster] = await Promise.all([startMoto(), startKubernetes()]);
    deployment = await deploy(aws);
    await new SecretsManager(aws.direct).createSecret({
      Name: 'kubeconfig',
      Tags: MANAGED,
      SecretString: readFileSync(cluster.kubeconfig, 'utf8'),
    });
    workers = await addPool('workers', { size: 4 }, { kubernetes: { secret: 'kubeconfig' } });
    await cluster.follow(workers.instances, { everyMs: 400 });
    await cluster.deploy({ name: 'cart', replicas: 4, budget: { minAvailable: 3 } });

    const { api } = cluster;
    const volume = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
    const bound = { 'pv.kubernetes.io/bind-completed': 'yes' };
    await api.post('/api/v1/persistentvolumes', {
      metadata: { name: 'disk' },
      spec: { ...volume, capacity: { storage: '1Gi' }, csi: { driver: 'ebs.csi.aws.com', volumeHandle: 'disk' } },
    });
    await api.post('/api/v1/namespaces/default/persistentvolumeclaims', {
      metadata: { name: 'data', annotations: bound },
      spec: { ...volume, volumeName: 'disk', resources: { requests: { storage: '1Gi' } } },
    });
    const labels = { app: 'db' };
    const spec = {
      containers: [{ name: 'db', image: 'db' }],
      volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
    };
    await api.post('/apis/apps/v1/namespaces/default/statefulsets', {
      metadata: { name: 'db' },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    });
    await until(
      'the database',
      async () => (await api.get('/apis/apps/v1/namespaces/default/statefulsets/db')).status.readyReplicas,
    );
  });
  beforeEach(({ onTestFailed }) => {
    const from = deployment.lines.length;
    const story = () => deployment.lines.slice(from).filter(({ kind }) => kind !== 'ignored');
    onTestFailed(() =>
      console.error(
        story()
          .map((line) => `${line.time} ${line.pool} ${line.kind} ${line.message}`)
          .join('\n'),
      ),
    );
  });
  afterAll(async () => {
    deployment?.stop();
    await cluster?.stop();
    await aws?.stop();
  });

  it('packages into small bundles, of one cloud, and templates that cfn-lint accepts', async () => {
    for (const { zippedBytes, inputs } of deployment.bundles) {
      expect(zippedBytes).toBeLessThan(2e6);
      // The config knows every cloud's manifest and limits, but nothing that calls it.
      const foreign = /@azure|@google|google-auth|adapters\/(azure|gcp)\/(cloud|api|arm)\.ts/;
      expect(inputs.filter((path) => foreign.test(path))).toEqual([]);
    }
    const templates = [
      deployment.templatePath,
      ...['pool-role', 'endpoints'].map((name) => join(root, `infra/aws/${name}.yml`)),
    ];
    const lint = ['-c', 'import sys; from cfnlint.runner import main; sys.exit(main())', ...templates];
    const { stdout, code } = await promisify(execFile)(moto('python'), lint).catch((error) => error);
    expect({ stdout, code }).toEqual({ stdout: '', code: undefined });
  });

  it('before any config, drops events and fails the sweep', async () => {
    expect(await deployment.trigger(groupUpdated('workers'))).toEqual([]);
    await expect(deployment.sweep()).rejects.toThrow('No config has been published');
  });

  it('starts nothing on a pool that was outdated when it was applied', async () => {
    const stale = await addPool('stale');
    const { event } = await stale.publish();
    await deployment.apply(pools);
    expect(await deployment.trigger(event)).toEqual([{ pool: 'stale', result: 'ignored' }]);
    expect(await deployment.sweep()).toEqual({ pools: 2, dispatched: 0 });
    expect(await deployment.machine.executions()).toEqual([]);
  });

  it('rolls that pool when an execution is started by hand', async () => {
    await deployment.machine.sfn.startExecution({
      stateMachineArn: deployment.machine.arn,
      name: 'by-hand',
      input: '{"pool": "stale"}',
    });
    await deployment.quiet();
    expect(await deployment.outcomes('stale')).toEqual(['succeeded']);
  });

  it('is steered from the CLI, which keeps the published config when a new one is bad', async () => {
    deployment.write({ stale: { aws: { autoScalingGroup: 'typo' } } });
    expect((await deployment.cli('apply')).code).toBeGreaterThan(0);
    expect(await deployment.sweep()).toEqual({ pools: 2, dispatched: 0 });

    deployment.write(pools);
    expect((await deployment.cli('apply')).code).toBe(0);
    const { step } = deployment;
    let status;
    deployment.step = async (task) => {
      status ??= await deployment.cli('status', 'stale');
      return step(task);
    };
    const started = await deployment.cli('start', 'stale', '--refresh', '--wait', '--json');
    deployment.step = step;
    expect([started.code, JSON.parse(started.stdout).outcome]).toEqual([0, 'succeeded']);
    expect(status.stdout).toContain('console.aws.amazon.com/states/');
    await deployment.quiet();
    expect(await deployment.outcomes('stale')).toEqual(['succeeded', 'succeeded']);
  });

  it('drops a malformed or unknown event, and fails one that could not be handled', async () => {
    const from = deployment.lines.length;
    for (const event of ['text', {}, envelope('aws.s3', 'Object Created', {})])
      expect(await deployment.trigger(event)).toEqual([]);
    await expect.poll(() => deployment.lines.slice(from).map(({ kind }) => kind)).toEqual(Array(3).fill('dropped'));
    aws.fault({ action: 'DescribeAutoScalingGroups', code: 'AccessDenied', status: 403 });
    await expect(deployment.trigger(groupUpdated('workers'))).rejects.toThrow('autoscaling:DescribeAutoScalingGroups');
  });

  it('makes one rollout of a burst of changes and of an event delivered 50 times', async () => {
    const first = await workers.publish();
    const deliveries = Array.from({ length: 50 }, () => deployment.trigger(first.event));
    const { image, event } = await workers.publish();
    await Promise.all([...deliveries, deployment.trigger(event)]);
    await deployment.quiet();

    expect(await deployment.outcomes('workers')).toEqual(['succeeded']);
    expect((await deployment.executions('workers')).map(({ status }) => status)).toEqual(['SUCCEEDED']);
    expect(await imagesOf(workers)).toEqual([image]);
    const look = await workers.look();
    expect(look).toMatchObject({ desired: 4, maximum: 4, suspended: [], mostRunning: 6 });
    const nodes = await cluster.nodes();
    expect(nodes.map(({ spec }) => spec).sort((a, b) => a.providerID.localeCompare(b.providerID))).toEqual(
      look.instances
        .map(({ providerId }) => providerId)
        .sort((a, b) => a.localeCompare(b))
        .map((providerID) => ({ providerID })),
    );
  });

  it('rolls a bad image back, starts nothing on its own events, and pins again', async () => {
    const [good] = await imagesOf(workers);
    const before = (await workers.instances()).map(({ id }) => id);
    const from = aws.calls.length;
    const bad = await workers.publish('503');
    await deployment.trigger(bad.event);
    // A pod that lands on a bad node and crashes there, under a budget that would keep it for ever.
    const doomed = await until('a new Node', async () =>
      (await cluster.nodes()).find(({ spec }) => !before.some((id) => spec.providerID.endsWith(id))),
    );
    cluster.behaviour.crashes = (pod) => pod.metadata.labels.app === 'stuck';
    await cluster.api.patch(`/api/v1/nodes/${doomed.metadata.name}`, { metadata: { labels: { doomed: 'yes' } } });
    await cluster.deploy({
      name: 'stuck',
      budget: { minAvailable: 1 },
      podSpec: { nodeSelector: { doomed: 'yes' } },
      wait: false,
    });
    await deployment.quiet();

    expect(await deployment.outcomes('workers')).toEqual(['rolled-back', 'succeeded']);
    expect((await workers.instances()).map(({ id }) => id)).toEqual(before);
    const launches = async () => (await workers.describe()).LaunchTemplate.Version;
    expect(await launches()).toBe(String(bad.version - 1));

    const own = eventsOf(aws.calls.slice(from));
    expect(own.length).toBeGreaterThan(0);
    // Also as if they came from someone else: the pool itself must show that there is nothing to do.
    for (const event of [...own, groupUpdated('workers'), bad.event]) await deployment.trigger(event);
    await deployment.sweep();
    expect(await deployment.executions('workers')).toHaveLength(2);

    await deployment.trigger(await workers.point('$Latest'));
    await deployment.quiet();
    expect(await launches()).toBe(String(bad.version - 1));
    expect(await imagesOf(workers)).toEqual([good]);
    expect(await deployment.outcomes('workers')).toHaveLength(2);
  });

  it('starts a rollout whose event was lost, and finishes one whose execution was stopped', async () => {
    const group = await addPool('swept', { size: 3, zones: 1, bootMs: 1200 }, { maxSurge: 1 });
    await deployment.apply(pools);
    const { image } = await group.publish();
    const { step } = deployment;
    let halfWay;
    // Once old and new nodes run side by side, the execution only idles until it is stopped.
    deployment.step = async (task) => {
      const turn = halfWay ?? (await step(task));
      if ((await imagesOf(group)).length === 2) halfWay = { ...turn, waitSeconds: 1 };
      return turn;
    };
    expect(await deployment.sweep()).toMatchObject({ dispatched: 1 });
    await until('half a rollout', () => halfWay);
    const [{ executionArn }] = await deployment.executions('swept');
    await deployment.machine.sfn.stopExecution({ executionArn });
    await deployment.quiet();
    deployment.step = step;
    expect((await deployment.record('swept')).rollout).toBeDefined();

    expect(await deployment.sweep()).toMatchObject({ dispatched: 1 });
    await deployment.quiet();
    expect((await deployment.executions('swept')).map(({ status }) => status === 'SUCCEEDED').sort()).toEqual([
      false,
      true,
    ]);
    expect(await deployment.outcomes('swept')).toEqual(['succeeded']);
    expect(await group.look()).toMatchObject({ desired: 3, maximum: 3, mostRunning: 4 });
    expect(await imagesOf(group)).toEqual([image]);
  });

  it('follows an image, rolls back an SSM image, replaces warm nodes, and works as another role', async () => {
    const follower = await addPool(
      'follower',
      { version: '1', quota: 3 },
      { follow: { image: '/images/followed' }, health: { bootTimeout: '1m' } },
    );
    await aws.ec2.createTags({ Resources: [follower.templateId], Tags: MANAGED });
    const floating = await addPool('floating', { parameter: '/images/floating' });
    const warm = await addPool(
      'warm',
      {},
      { health: { via: 'provider' }, checks: [{ cloudwatch: { alarm: 'errors' } }] },
    );
    const configure = async (ImageId) => {
      await aws.autoscaling.createLaunchConfiguration({
        LaunchConfigurationName: ImageId,
        ImageId,
        InstanceType: 'm6i.large',
      });
      return { LaunchConfigurationName: ImageId };
    };
    const source = await configure(await aws.image());
    const roleArn = `arn:aws:iam::${ACCOUNT}:role/noderoll-pools`;
    const remote = await addPool('remote', { source: () => source }, { aws: { roleArn } });
    await aws.alarm('errors', 'OK');
    await aws.autoscaling.putWarmPool({ AutoScalingGroupName: 'warm', MinSize: 1 });
    const target = { Name: 'nodes', Protocol: 'HTTP', Port: 10256, HealthCheckPort: '10256', VpcId: warm.vpc };
    const { TargetGroups } = await new ElasticLoadBalancingV2(aws.direct).createTargetGroup(target);
    await aws.autoscaling.attachLoadBalancerTargetGroups({
      AutoScalingGroupName: 'warm',
      TargetGroupARNs: [TargetGroups[0].TargetGroupArn],
    });
    await deployment.apply(pools);

    const followed = await aws.image();
    await aws.ssm.putParameter({ Name: '/images/followed', Type: 'String', Value: followed });
    const warmed = await warm.publish();
    const configured = await configure(await aws.image());
    const events = [
      parameterChanged('/images/followed'),
      (await floating.publish('503')).event,
      warmed.event,
      await remote.update(configured),
    ];
    await Promise.all(events.map(deployment.trigger));
    await deployment.quiet();

    const outcomes = await Promise.all(['follower', 'floating', 'warm', 'remote'].map(deployment.outcomes));
    expect(outcomes).toEqual([['succeeded'], ['rolled-back'], ['succeeded'], ['succeeded']]);
    const images = await Promise.all([follower, floating, warm, remote].map(imagesOf));
    expect(images).toEqual([[followed], [floating.image], [warmed.image], [configured.LaunchConfigurationName]]);
    expect((await floating.describe()).LaunchTemplate.LaunchTemplateName).toMatch(/^noderoll-pin-floating-/);
  });

  it('checks its own permissions for doctor, those of a rollback included, and changes nothing', async () => {
    const iam = new IAM(aws.direct);
    const { Role } = await iam.createRole({ RoleName: 'workhorse', AssumeRolePolicyDocument: '{}' });
    await iam.createInstanceProfile({ InstanceProfileName: 'workhorse' });
    await iam.addRoleToInstanceProfile({ InstanceProfileName: 'workhorse', RoleName: 'workhorse' });
    await addPool('passing', { data: { IamInstanceProfile: { Name: 'workhorse' } } });
    await addPool('unreachable', {}, { kubernetes: { context: 'laptop' } });
    await deployment.apply(pools);
    const from = aws.calls.length;
    const findings = async (pool) => {
      const [{ findings: all }] = JSON.parse((await deployment.cli('doctor', pool, '--json')).stdout).pools;
      return Object.fromEntries(all.map(({ check, result, text }) => [check, `${result}: ${text}`]));
    };
    const [sound, passing, unreachable] = await Promise.all(['workers', 'passing', 'unreachable'].map(findings));
    expect(sound).toMatchObject({
      permissions: expect.stringMatching(/^ok/),
      kubernetes: expect.stringMatching(/^ok/),
      sight: expect.stringMatching(/^ok: the deployed function/),
    });
    expect(passing.permissions).toContain(`failed: Not allowed: iam:PassRole on ${Role.Arn}.\n  Run noderoll infra`);
    expect(unreachable.sight).toMatch(/^failed: Cannot read the kubeconfig/);
    const writes = aws.calls
      .slice(from)
      .filter(({ service, action }) => !['s3', 'states'].includes(service) && !/^(Describe|Get|Simulate)/.test(action));
    expect(writes).toEqual([]);
    delete pools.unreachable;
    await deployment.quiet();
  });

  it('keeps a failed machine in standby, until the sweep deletes it', async () => {
    const kept = await addPool('kept', { size: 1 }, { keepFailed: '1s', maxUnhealthyUpgraded: 0 });
    await deployment.apply(pools);
    await deployment.trigger((await kept.publish('503')).event);
    await deployment.quiet();
    const inStandby = async () => (await kept.look()).instances.filter(({ state }) => state === 'Standby').length;
    expect([await deployment.outcomes('kept'), await inStandby()]).toEqual([['rolled-back'], 1]);
    await deployment.sweep();
    await until('it to go', async () => (await inStandby()) === 0);
  });

  it('lets the sweep begin a repair, and names an EKS cluster that is not there', async () => {
    const ailing = await addPool('ailing', { size: 6 }, { repair: { gracePeriod: '1ms' } });
    await addPool('lost', { size: 1 }, { repair: {}, kubernetes: { eks: 'gone' } });
    await deployment.apply(pools);
    const [{ id }] = await ailing.instances();
    await aws.behave(id, '503');
    await until('a repair', async () => {
      await expect(deployment.sweep()).rejects.toThrow(/failed for 1 of \d+ pools. lost: .*EKS cluster gone/);
      return (await deployment.executions('ailing')).length > 0;
    });
    await deployment.quiet();
    expect((await ailing.instances()).map((instance) => instance.id)).not.toContain(id);
  });

  it('logs JSON with pool and rollout, and the metrics that its alarms watch', () => {
    const { lines, template } = deployment;
    expect(lines.filter((line) => !('pool' in line && 'rollout' in line))).toEqual([]);
    const { Namespace, MetricName, Dimensions } = template.Resources.RollbackAlarm.Properties;
    const counted = lines.filter((line) => line[MetricName] === 1);
    expect(counted.map(({ pool, rollout }) => [pool, typeof rollout])).toEqual([
      ['workers', 'string'],
      ['floating', 'string'],
      ['kept', 'string'],
    ]);
    expect(counted[0]).toMatchObject({
      [Dimensions[0].Name]: Dimensions[0].Value,
      _aws: { CloudWatchMetrics: [{ Namespace, Dimensions: [[Dimensions[0].Name]], Metrics: [{ Name: MetricName }] }] },
    });
  });

  it('has IAM policies that allow each call of these runs, and nothing else', () => {
    const actionsOf = (policies) =>
      policies
        .flatMap(({ policy }) => policy.Statement)
        .flatMap(({ Effect, Action }) => (Effect === 'Allow' ? Action : []));
    const roles = { ...deployment.roles, ...rolesIn(deployment.template, { VpcId: 'vpc-1' }) };
    const used = new Set(
      aws.calls.flatMap(({ key, service, action }) => (key === 'testing' ? [] : `${service}:${action}`)),
    );
    const unused = new Set(
      Object.values(roles)
        .flatMap(actionsOf)
        .filter((action) => !used.has(action)),
    );
    expect(deployment.denied).toEqual([]);
    // test/adapters/aws/supervised.test.ts makes the calls of supervised pools, under the step's role.
    expect([...unused].sort()).toEqual([...Object.keys(IMPLICIT), ...SUPERVISING].sort());
    const ownAccount = /^(s3|states|logs|sts):|NetworkInterface|PrivateIp|Subnets/;
    expect(actionsOf(roles.Pool).sort()).toEqual(
      actionsOf(roles.Step)
        .filter((action) => !ownAccount.test(action))
        .sort(),
    );
  });

  it('has RBAC that allows each call of these runs, and nothing else', () => {
    const [{ rules }] = parseAllDocuments(readFileSync(join(root, 'infra/kubernetes/role.yaml'), 'utf8')).map((one) =>
      one.toJS(),
    );
    const allowed = rules.flatMap(({ apiGroups, resources, verbs }) =>
      resources.flatMap((resource) => verbs.map((verb) => `${verb} ${apiGroups[0]}/${resource}`)),
    );
    const used = cluster
      .calls()
      // Every user may ask what it is allowed.
      .filter(({ resource }) => resource && resource !== 'selfsubjectaccessreviews')
      .map(
        ({ verb, apiGroup = '', resource, subresource }) =>
          `${verb} ${apiGroup}/${resource}${subresource ? `/${subresource}` : ''}`,
      );
    // Only a DaemonSet whose pod is missing or failing is read by itself, as in test/cli/clusters-nodes.test.ts.
    expect([...new Set([...used, 'get apps/daemonsets'])].sort()).toEqual(allowed.sort());
  });
});
