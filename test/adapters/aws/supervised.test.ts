import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';
import { awsCloud } from '../../../src/adapters/aws/cloud.ts';
import { importEstate } from '../../../src/import/estate.ts';
import { attempt, question } from '../../contracts/node-pool.ts';
import { configOf, engineOn } from '../../rigs/aws/engine.ts';
import { startAws } from '../../rigs/aws/index.ts';
import { SUPERVISING } from '../../rigs/aws/role.ts';
import { envelope } from '../../rigs/moto/events.ts';

const QUICK = { debounce: '0s', health: { interval: '8s', healthyAfter: 1, unhealthyAfter: 1, bootTimeout: '12s' } };
const GROUP = { aws: { autoScalingGroup: 'web' }, mode: 'supervise' };
const NODE_GROUP = { eks: { cluster: 'shop', nodeGroup: 'api', region: 'eu-west-1' } };
const calledByStep = new Set();

async function stage(add, written) {
  const aws = await startAws();
  onTestFinished(() => {
    for (const { who, service, action } of aws.calls) if (who === 'Step') calledByStep.add(`${service}:${action}`);
    aws.stop();
  });
  const pool = add(aws);
  const engine = await engineOn(aws, { ...QUICK, ...written });
  const writes = () =>
    aws.calls
      .filter(({ action }) => !/^(Describe|List|Get)/.test(action))
      .map(({ action, params: { AutoScalingGroupName: _, nodegroupName: __, ...params } }) => ({ [action]: params }));
  return { aws, pool, engine, writes, admin: await engine.pool() };
}
const shown = async (admin) => (await admin.differences()).map((one) => Object.values(one));

describe('an instance refresh', () => {
  const open = (options, policy) => stage((aws) => aws.addGroup(options), { ...GROUP, ...policy });

  it('takes exactly the policy, from apply and at its start, and succeeds', async () => {
    const checkpoints = [{ at: '25%', soak: '20s' }];
    const policy = { maxSurge: '25%', maxUnavailable: '10%', batchSoak: '10s', checkpoints };
    const { pool, engine, admin, writes } = await open({ size: 4 }, policy);
    pool.publish();
    expect(await shown(admin)).toEqual([
      ['InstanceMaintenancePolicy.MinHealthyPercentage', 'none', '90'],
      ['InstanceMaintenancePolicy.MaxHealthyPercentage', 'none', '125'],
    ]);
    await admin.configure(attempt());
    expect([await shown(admin), pool.refreshes]).toEqual([[], []]);
    expect(await engine.look()).toMatchObject({ outcome: 'succeeded' });
    const range = { MinHealthyPercentage: '90', MaxHealthyPercentage: '125' };
    const pauses = { InstanceWarmup: '10', CheckpointPercentages: ['25', '100'], CheckpointDelay: '20' };
    expect(writes()).toEqual([
      { UpdateAutoScalingGroup: { InstanceMaintenancePolicy: range } },
      { StartInstanceRefresh: { Strategy: 'Rolling', Preferences: { ...range, ...pauses, SkipMatching: 'true' } } },
    ]);
    expect(pool.images()).toEqual(Array(4).fill('ami-2'));
  });

  it('of an image that AWS would have accepted is cancelled and reverted, and the group floats again later', async () => {
    const { pool, engine, writes } = await open({ size: 5 }, { maxSurge: 1 });
    pool.publish('answers-503');
    expect(await engine.look()).toMatchObject({ outcome: 'rolled-back', reason: expect.stringContaining('10256') });
    const Preferences = { MinHealthyPercentage: '100', MaxHealthyPercentage: '100', SkipMatching: 'true' };
    const start = { StartInstanceRefresh: { Strategy: 'Rolling', Preferences } };
    const pin = { UpdateAutoScalingGroup: { LaunchTemplate: { LaunchTemplateId: 'lt-1', Version: '1' } } };
    expect(writes()).toEqual([start, { CancelInstanceRefresh: {} }, pin, start]);
    expect(pool.images()).toEqual(Array(5).fill('ami-1'));
    expect(pool.sim.machines.has('old-5')).toBe(true);
    expect(await engine.look()).toMatchObject({ outcome: 'ignored' });

    // The next `terraform apply`.
    pool.pointer = { LaunchTemplateId: 'lt-1', Version: '$Latest' };
    await engine.look();
    expect(writes().slice(4)).toEqual([pin]);

    pool.publish();
    expect(await engine.look()).toMatchObject({ outcome: 'succeeded' });
    expect([pool.images(), pool.pointer.Version]).toEqual([Array(5).fill('ami-3'), '$Latest']);
    expect((await engine.record()).pin).toBeUndefined();
  });

  it('skips nothing with an SSM image, and goes back by a copy that spells the good one out', async () => {
    const { pool, engine, writes } = await open({ parameter: '/images/web' }, { maxUnhealthyUpgraded: 0 });
    pool.publish('refuses');
    expect(await engine.look()).toMatchObject({ outcome: 'rolled-back' });
    expect(writes()[0].StartInstanceRefresh.Preferences).toEqual({ SkipMatching: 'false' });
    expect([pool.images(), pool.pointer]).toEqual([Array(3).fill('ami-1'), { LaunchTemplateId: 'lt-2', Version: '1' }]);
  });

  it.each([
    [undefined, 'succeeded', 'ami-2'],
    ['answers-503', 'rolled-back', 'ami-1'],
  ])('that Terraform began with a desired configuration is supervised (%s)', async (defect, outcome, image) => {
    const { pool, engine, writes } = await open({ size: 4 });
    pool.pointer.Version = '1';
    const LaunchTemplate = { LaunchTemplateId: 'lt-1', Version: String(pool.publish(defect)) };
    pool.StartInstanceRefresh({ DesiredConfiguration: { LaunchTemplate } });
    expect(await engine.look()).toMatchObject({ outcome });
    expect([pool.images(), writes().length]).toEqual([Array(4).fill(image), defect ? 2 : 0]);
  });

  it('is not begun over that of someone else, nor twice when its answer is lost', async () => {
    const { aws, pool, engine, admin, writes } = await open({ size: 2 });
    const { target } = await admin.head();
    pool.StartInstanceRefresh({});
    await expect(
      admin.begin(target, (await configOf({ pools: { web: GROUP } })).pools[0].policy, attempt()),
    ).rejects.toThrow('refresh-1');
    await aws.clock.sleep(600_000);
    await admin.cancel(attempt());
    pool.publish();
    aws.faults.push({ action: 'StartInstanceRefresh', drop: true });
    expect(await engine.look()).toMatchObject({ outcome: 'succeeded' });
    expect(writes().filter((write) => write.StartInstanceRefresh)).toHaveLength(1);
  });

  it("that failed halts in AWS's words, and begins again on resume", async () => {
    const { aws, pool, engine } = await open({ size: 2 });
    pool.sim.live()[0].protected = true;
    pool.publish();
    const ending = await engine.look(() => void aws.clock.sleep(900_000));
    expect(ending).toMatchObject({ outcome: 'halted', reason: expect.stringContaining('protected from scale in') });
    pool.sim.live()[0].protected = false;
    expect(await engine.run('resume')).toMatchObject({ outcome: 'succeeded' });
  });
});

describe('an EKS node group', () => {
  const open = (options, policy) => stage((aws) => aws.addNodeGroup(options), { ...NODE_GROUP, ...policy });
  const clientRequestToken = expect.stringMatching(/^\w{64}$/);
  const toTemplate = (version) => ({
    UpdateNodegroupVersion: { launchTemplate: { id: 'lt-1', version }, force: false, clientRequestToken },
  });

  it('shows and writes exactly the policy, and only while no update runs', async () => {
    const { aws, admin, writes } = await open({}, { maxSurge: 0, maxUnavailable: '30%' });
    expect(await shown(admin)).toEqual([
      ['updateConfig.maxUnavailable', '1', '30%'],
      ['updateConfig.updateStrategy', 'DEFAULT', 'MINIMAL'],
    ]);
    await admin.configure(attempt());
    await expect(admin.configure(attempt())).rejects.toThrow('has an update running (update-1');
    await aws.clock.sleep(60_000);
    const updateConfig = { maxUnavailablePercentage: 30, updateStrategy: 'MINIMAL' };
    expect([writes(), await shown(admin)]).toEqual([
      [{ UpdateNodegroupConfig: { updateConfig, clientRequestToken } }],
      [],
    ]);
  });

  it('takes limits that were never applied, and then the newest release of its own Kubernetes version', async () => {
    const { pool, engine, writes } = await open(
      { template: 'plain' },
      { maxUnavailable: 2, drain: { onTimeout: 'force' } },
    );
    pool.release('1.31.2-20260102');
    pool.release('1.32.0-20260102');
    expect(await engine.run('start', { to: 'latest' })).toMatchObject({ outcome: 'succeeded' });
    const versions = { version: '1.31', releaseVersion: '1.31.2-20260102', force: true };
    expect(writes()).toEqual([
      { UpdateNodegroupConfig: { updateConfig: { maxUnavailable: 2 }, clientRequestToken } },
      { UpdateNodegroupVersion: { ...toTemplate('1').UpdateNodegroupVersion, ...versions } },
    ]);
    expect(pool.group.images()).toEqual(Array(3).fill('ami-2'));
    expect([(await engine.look()).outcome, (await engine.record()).pin]).toEqual(['ignored', undefined]);
  });

  it.each([false, true])(
    'alerts at once for an image that EKS accepts, and goes back when the update ends (early: %s)',
    async (early) => {
      const { pool, engine, writes } = await open({ template: 'custom', size: 4, early });
      pool.publish('answers-503');
      expect(await engine.run('start', { to: '2' })).toMatchObject({ outcome: 'rolled-back' });
      expect(writes()).toEqual([toTemplate('2'), toTemplate('1')]);
      expect(pool.updates.map(({ status }) => status)).toEqual(['Successful', 'Successful']);
      const alert = engine.lines.find(({ kind }) => kind === 'rolling-back');
      expect(alert.at).toBeLessThan(pool.updates[1].createdAt * 1000 - 20_000);
      expect(pool.group.images()).toEqual(Array(4).fill('ami-1'));
      expect(await engine.run('start', { to: '2' })).toMatchObject({ outcome: 'refused' });
      expect([(await engine.look()).outcome, (await engine.record()).pin]).toEqual(['ignored', undefined]);
    },
  );

  it.each([undefined, 'plain'])(
    'halts for a bad AMI release, which has no way back (template: %s)',
    async (template) => {
      const { pool, engine, writes } = await open({ template });
      const to = pool.release('1.31.2-20260102', 'answers-503');
      const reason = expect.stringMatching(/10256.*no way back: EKS cannot go back to an earlier/);
      expect(await engine.run('start', { to })).toMatchObject({ outcome: 'halted', reason });
      expect(writes()).toHaveLength(1);
    },
  );

  it('supervises an update that Terraform began, and reverts it', async () => {
    const { pool, engine, writes } = await open({ template: 'custom' });
    pool.UpdateNodegroupVersion({ launchTemplate: { id: 'lt-1', version: String(pool.publish('refuses')) } });
    expect(await engine.look()).toMatchObject({ outcome: 'rolled-back' });
    expect([writes(), pool.group.images()]).toEqual([[toTemplate('1')], Array(3).fill('ami-1')]);
    expect(await engine.look()).toMatchObject({ outcome: 'ignored' });
  });

  it("halts in EKS's words at a budget, tells old nodes from new on one AMI, and goes on at resume", async () => {
    const { pool, engine, writes } = await open({ template: 'plain' });
    pool.release('1.31.2-20260102');
    pool.publish();
    pool.stuckAt = 1;
    const reason = expect.stringMatching(/2 nodes to go.*PodEvictionFailure/);
    expect(await engine.run('start', { to: '$Latest' })).toMatchObject({ outcome: 'halted', reason });
    pool.stuckAt = undefined;
    expect(await engine.run('resume')).toMatchObject({ outcome: 'succeeded' });
    const kept = { launchTemplate: { version: '2' }, version: '1.31', releaseVersion: '1.31.1-20260101' };
    expect(writes()).toMatchObject(Array(2).fill({ UpdateNodegroupVersion: kept }));
  });

  it('knows a node from after an update that EKS undid for an old one', async () => {
    const { aws, pool, admin } = await open({ template: 'custom', size: 2 });
    const before = (await admin.head()).target.id;
    pool.UpdateNodegroupVersion({ launchTemplate: { id: 'lt-1', version: String(pool.publish('never-joins')) } });
    await aws.clock.sleep(60_000);
    pool.group.sim.resize(3);
    const { nodes, upgrade } = await admin.observe(question());
    expect(nodes.map(({ revision }) => revision)).toEqual(Array(3).fill(before));
    expect(upgrade).toMatchObject({ state: 'stopped', detail: expect.stringContaining('NodeCreationFailure') });
  });

  it('follows an AMI through its launch template', async () => {
    const { aws, pool, engine } = await open({ template: 'custom', size: 2 }, { follow: { image: '/images/api' } });
    aws.ec2.parameters.set('/images/api', aws.ec2.bake());
    expect(await engine.look()).toMatchObject({ outcome: 'succeeded' });
    expect([pool.group.images(), (await engine.record()).pin]).toEqual([['ami-2', 'ami-2'], undefined]);
  });

  it('cannot be changed without the tag, and names what --to takes', async () => {
    const { pool, engine, admin } = await open({ template: 'custom', tags: {} });
    pool.publish();
    const reason = expect.stringContaining('eks:UpdateNodegroupVersion');
    expect([await engine.run('start', { to: '2' }), pool.updates]).toMatchObject([{ outcome: 'aborted', reason }, []]);
    await expect(admin.find('latest')).rejects.toMatchObject({ wayOut: expect.stringContaining('such as 7') });
    await expect(admin.find('9')).rejects.toThrow('has no version 9');
  });

  it.each(['replace', 'supervise'])('is refused as a plain group (%s), with the config to use', async (mode) => {
    const { aws, engine, writes } = await stage((aws) => aws.addNodeGroup(), {
      aws: { autoScalingGroup: 'eks-api' },
      mode,
    });
    aws.ec2.addVersion('lt-1', { imageId: aws.ec2.bake() });
    expect(await engine.run('start', { to: '2' })).toEqual({
      outcome: 'refused',
      reason: expect.stringContaining('eks: {cluster: shop, nodeGroup: api}'),
    });
    expect(writes()).toEqual([]);
  });

  it('is discovered, and found by its events', async () => {
    const { aws } = await open();
    aws.addGroup();
    const cloud = awsCloud(aws.options());
    expect(await cloud.discover('eu-west-1')).toMatchObject([
      {
        name: 'api',
        kind: 'eks',
        address: NODE_GROUP.eks,
        size: 3,
        tags: { noderoll: 'managed' },
        kubernetes: { eks: 'shop' },
      },
      { name: 'web', kind: 'aws' },
    ]);
    const { pools } = await configOf({ pools: { api: NODE_GROUP, web: GROUP } });
    const updated = (name, nodegroupName) =>
      envelope('aws.eks', 'AWS API Call via CloudTrail', {
        eventName: 'UpdateNodegroupVersion',
        requestParameters: { launchTemplate: { name: 'other' }, name, nodegroupName },
      });
    const started = envelope('aws.autoscaling', 'EC2 Auto Scaling Instance Refresh Started', {
      AutoScalingGroupName: 'web',
    });
    const events = [updated('shop', 'api'), updated('lab', 'api'), updated('shop', 'web'), started];
    expect(await Promise.all(events.map((event) => cloud.concerns(event, pools)))).toEqual([['api'], [], [], ['web']]);
  });

  it('is imported as a config that validates', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'noderoll-import-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(
      join(folder, 'main.tf'),
      `provider "aws" { region = "eu-west-1" }
      resource "aws_eks_node_group" "api" {
        cluster_name         = "shop"
        node_group_name      = "api"
        force_update_version = true
        update_config {
          max_unavailable_percentage = 25
          update_strategy            = "MINIMAL"
        }
      }`,
    );
    const described = fileURLToPath(new URL('../../fixtures/import/eks-describe-nodegroup.json', import.meta.url));
    const poolsOf = async (path) => (await configOf((await importEstate(path)).yaml)).pools;
    const address = { cluster: 'godwit', nodeGroup: 'checkout', region: 'ap-southeast-2' };
    expect(await poolsOf(described)).toMatchObject([
      { kind: 'eks', mode: 'supervise', address, policy: { maxUnavailable: 2 } },
    ]);
    const policy = { maxSurge: 0, maxUnavailable: '25%', drain: { onTimeout: 'force' } };
    expect(await poolsOf(folder)).toMatchObject([{ kind: 'eks', address: NODE_GROUP.eks, policy }]);
  });
});

it('has made each call that the policies allow for supervised pools', () => {
  expect(SUPERVISING.filter((action) => !calledByStep.has(action))).toEqual([]);
});

const soaking = (...checkpoints) => ({ checkpoints: checkpoints.map(([at, soak = '1m']) => ({ at, soak })) });
it.each([
  [GROUP, { strategy: 'blue-green' }, /strategy: .*only the surge/],
  [GROUP, { maxSurge: 2 }, /maxSurge: .*whole percentage/],
  [GROUP, { maxSurge: 1, maxUnavailable: '10%' }, /maxSurge: .*1 with maxUnavailable: 0/],
  [GROUP, { maxSurge: '60%', maxUnavailable: '50%' }, /maxSurge: .*100% .* together/],
  [GROUP, { maxUnavailable: 1 }, /maxUnavailable: .*no count/],
  [GROUP, { maxUnavailable: '2.5%' }, /maxUnavailable: .*whole percentage/],
  [GROUP, { batchSoak: '1500ms' }, /batchSoak: .*whole seconds/],
  [GROUP, soaking([1]), /checkpoints: .*no counts/],
  [GROUP, soaking(['10%'], ['50%', '2m']), /checkpoints: .*one soak/],
  [GROUP, soaking(['10%', '3d']), /checkpoints: .*48h/],
  [GROUP, { checkpoints: [{ at: '10%', approve: true }] }, /checkpoints: .*approval/],
  [GROUP, { drain: { timeout: '1m' } }, /drain\.timeout: .*drains nothing/],
  [GROUP, { repair: true }, /repair: /],
  [NODE_GROUP, { strategy: 'blue-green' }, /strategy: .*only the surge/],
  [NODE_GROUP, { maxSurge: 1 }, /maxSurge: .*twice the zones/],
  [NODE_GROUP, { maxUnavailable: 0 }, /maxUnavailable: .*1 to 100/],
  [NODE_GROUP, { maxUnavailable: 101 }, /maxUnavailable: .*1 to 100/],
  [NODE_GROUP, { maxUnavailable: '2.5%' }, /maxUnavailable: .*whole percentage/],
  [NODE_GROUP, soaking(['10%']), /checkpoints: /],
  [NODE_GROUP, { drain: { timeout: '20m' } }, /drain\.timeout: .*15m/],
  [NODE_GROUP, { drain: { onTimeout: 'skip' } }, /drain\.onTimeout: /],
  [NODE_GROUP, { drain: { singleReplica: 'restart' } }, /drain\.singleReplica: /],
  [NODE_GROUP, { repair: { gracePeriod: '1m' } }, /repair: /],
])('refuses in the config (%#)', async (pool, policy, words) => {
  await expect(configOf({ pools: { web: { ...pool, ...policy } } })).rejects.toThrow(words);
  await expect(configOf({ pools: { web: { aws: GROUP.aws, ...policy } } })).resolves.toBeDefined();
});
