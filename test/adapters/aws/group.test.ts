import { ElasticLoadBalancingV2 } from '@aws-sdk/client-elastic-load-balancing-v2';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { awsCloud } from '../../../src/adapters/aws/cloud.ts';
import { attempt, nodePoolContract, question } from '../../contracts/node-pool.ts';
import { makeNetwork } from '../../rigs/moto/group.ts';
import { moto, startMoto } from '../../rigs/moto/index.ts';
import { specOf } from './spec.ts';

describe.skipIf(!moto)('an Auto Scaling group', () => {
  let aws;
  let network;
  let serial = 0;
  beforeAll(async () => {
    aws = await startMoto();
    network = await makeNetwork(aws);
  });
  afterAll(() => aws?.stop());

  const connect = (name) => awsCloud(aws.options).pool(specOf(name));
  async function open(options = {}) {
    const group = await aws.group({ name: `group-${++serial}`, size: 2, maximum: 6, network, ...options });
    const pool = await connect(group.name);
    /** Through a new adapter, which remembers nothing. */
    const look = async (revisions) => (await connect(group.name)).observe(question(revisions));
    return { group, pool, look, named: { AutoScalingGroupName: group.name } };
  }
  async function callsOf(work) {
    const from = aws.calls.length;
    await work();
    return aws.calls.slice(from).map(({ action }) => action);
  }
  const mixed = (Overrides) => (LaunchTemplateId) => ({
    MixedInstancesPolicy: {
      LaunchTemplate: { LaunchTemplateSpecification: { LaunchTemplateId, Version: '$Latest' }, Overrides },
      InstancesDistribution: { OnDemandBaseCapacity: 1, OnDemandPercentageAboveBaseCapacity: 25 },
    },
  });

  describe('on $Latest', () =>
    nodePoolContract(async () => {
      const { group, pool } = await open({ size: 3 });
      return { pool, publish: () => group.publish(), republish: () => group.addVersion({ InstanceType: 'm6i.large' }) };
    }));

  it('with a mixed policy and an SSM image, launches a pinned revision until it is pointed back', async () => {
    const source = mixed([{ InstanceType: 'm6i.large' }, { InstanceType: 'm7i.large' }]);
    const { group, pool, look } = await open({ parameter: '/images/mixed', source });
    const good = (await pool.head()).target;
    await group.addVersion({ InstanceType: 'm6i.large' });
    expect((await pool.head()).target.id).toBe(good.id);
    const { image } = await group.publish();
    const { target, definition } = await pool.head();
    expect(target.image).toBe(image);
    await pool.pin(good, attempt());
    await pool.resize({ from: 2, to: 3 }, attempt());
    await pool.point(definition, attempt());
    await pool.resize({ from: 3, to: 4 }, attempt());
    const view = await look();
    expect(view.nodes.map(({ revision }) => revision)).toEqual([good.id, good.id, good.id, target.id]);
    expect(view.definition).toEqual(definition);
  });

  it('on $Default or a number, ignores a new version until it is chosen', async () => {
    const { group, pool } = await open({ version: '$Default' });
    const { image } = await group.publish();
    expect((await pool.head()).target.image).toBe(group.image);
    await aws.ec2.modifyLaunchTemplate({ LaunchTemplateId: group.templateId, DefaultVersion: '2' });
    expect((await pool.head()).target.image).toBe(image);
    await group.point(1);
    expect((await pool.head()).target.image).toBe(group.image);
    for (const reference of ['2', 'v2', '$Latest', `${group.name}-node:2`, `${group.templateId}:2`]) {
      expect((await pool.find(reference)).image).toBe(image);
    }
    await expect(pool.find('9')).rejects.toMatchObject({ kind: 'missing' });
    await expect(pool.find('newest')).rejects.toMatchObject({ kind: 'invalid' });
  });

  it('on a launch configuration, goes forward and back', async () => {
    const [first, second] = [await aws.image(), await aws.image()];
    for (const ImageId of [first, second]) {
      await aws.autoscaling.createLaunchConfiguration({
        LaunchConfigurationName: ImageId,
        ImageId,
        InstanceType: 'm6i.large',
      });
    }
    const { group, pool, look } = await open({ source: () => ({ LaunchConfigurationName: first }) });
    await group.update({ LaunchConfigurationName: second });
    const view = await look();
    expect([view.target.image, view.revisions.map(({ image }) => image)]).toEqual([second, [first]]);
    await pool.pin(view.revisions[0], attempt());
    expect((await group.describe()).LaunchConfigurationName).toBe(first);
    await aws.autoscaling.deleteLaunchConfiguration({ LaunchConfigurationName: second });
    expect(await pool.obstacle(view.target)).toMatch(/launch configuration .* deleted/);
  });

  it('with a template for each override, outdates only the nodes whose template changed, and pins both', async () => {
    const arm = await aws.group({ name: 'arm', size: 0, network });
    const own = { LaunchTemplateId: arm.templateId, Version: '$Latest' };
    const source = mixed([
      { InstanceType: 'm6i.large' },
      { InstanceType: 'm7g.large', LaunchTemplateSpecification: own },
    ]);
    const { group, pool, look } = await open({ size: 4, source });
    const good = (await look()).target;
    await arm.publish();
    const half = await look();
    expect(half.nodes.filter(({ revision }) => revision === half.target.id)).toHaveLength(2);
    await group.publish();
    const view = await look();
    expect(view.revisions.map(({ id }) => id)).toEqual([good.id]);
    await pool.pin(view.revisions[0], attempt());
    expect((await look()).target.id).toBe(good.id);
    expect((await group.describe()).MixedInstancesPolicy).toMatchObject({
      InstancesDistribution: { OnDemandPercentageAboveBaseCapacity: 25 },
      LaunchTemplate: {
        LaunchTemplateSpecification: { LaunchTemplateId: group.templateId, Version: '1' },
        Overrides: [{ InstanceType: 'm6i.large' }, { LaunchTemplateSpecification: { ...own, Version: '1' } }],
      },
    });
  });

  it('pins an SSM image without changing what a group on the same template launches', async () => {
    const data = { UserData: Buffer.from('token=hunter2').toString('base64') };
    const { group, pool } = await open({ parameter: '/images/shared', data });
    const source = () => ({ LaunchTemplate: { LaunchTemplateId: group.templateId, Version: '$Latest' } });
    const neighbour = await open({ size: 0, source });
    const good = (await pool.head()).target;
    expect(JSON.stringify(good)).not.toContain(data.UserData);
    const bad = await group.publish();
    const second = (await pool.head()).target;
    const writes = await callsOf(async () => {
      for (const revision of [good, good, second, good]) await pool.pin(revision, attempt());
    });
    expect(writes.filter((action) => action.startsWith('Create'))).toEqual([
      'CreateLaunchTemplate',
      'CreateLaunchTemplateVersion',
    ]);
    expect((await pool.head()).target.id).toBe(good.id);
    expect((await neighbour.pool.head()).target).toMatchObject({
      image: bad.image,
      label: expect.stringContaining(' v1 '),
    });
  });

  it('takes the order of security groups for no change, and user data for one', async () => {
    const { group, pool } = await open({ size: 0, data: { SecurityGroupIds: ['sg-1', 'sg-2'] } });
    const first = (await pool.head()).target.id;
    await group.addVersion({ SecurityGroupIds: ['sg-2', 'sg-1'] });
    expect((await pool.head()).target.id).toBe(first);
    await group.addVersion({ UserData: 'aGk=' });
    expect((await pool.head()).target.id).not.toBe(first);
  });

  async function deleteFirstVersion({ templateId: LaunchTemplateId }) {
    await aws.ec2.modifyLaunchTemplate({ LaunchTemplateId, DefaultVersion: '2' });
    await aws.ec2.deleteLaunchTemplateVersions({ LaunchTemplateId, Versions: ['1'] });
  }

  it('has no way back to a deleted version, and does not point at it', async () => {
    const { group, pool, look } = await open();
    const good = (await pool.head()).target;
    await group.publish();
    await deleteFirstVersion(group);
    const blind = await look();
    expect(blind.nodes.map(({ revision }) => revision)).not.toContain(blind.target.id);
    expect(await pool.obstacle(blind.revisions[0])).toMatch(/-node v1 .* has been deleted/);
    expect((await look([good])).nodes.map(({ revision }) => revision)).toEqual([good.id, good.id]);
    expect(await pool.obstacle(good)).toMatch(/-node v1 has been deleted/);
    await expect(pool.pin(good, attempt())).rejects.toMatchObject({ kind: 'missing' });
    expect((await group.describe()).LaunchTemplate.Version).toBe('$Latest');
  });

  it('goes back to a copy of a deleted version', async () => {
    const { group, pool } = await open();
    const good = (await pool.head()).target;
    await group.addVersion({ InstanceType: 'm6i.large' });
    await group.publish();
    await deleteFirstVersion(group);
    await pool.pin(good, attempt());
    expect((await group.describe()).LaunchTemplate.Version).toBe('2');
  });

  it('has no way back to a deregistered AMI', async () => {
    const { group, pool } = await open();
    const good = (await pool.head()).target;
    await aws.ec2.deregisterImage({ ImageId: group.image });
    expect(await pool.obstacle(good)).toContain(`AMI ${group.image}`);
    await expect(pool.pin(good, attempt())).rejects.toThrow('deregistered');
  });

  it("reads an image's release tag", async () => {
    const { pool } = await open({ size: 0, image: await aws.image('ok', { tags: { 'noderoll-release': '2026.12' } }) });
    expect((await pool.head()).target.release).toBe('2026.12');
  });

  it('shows warm instances as spare, deletes them through EC2, and spares one that has begun to serve', async () => {
    const { group, pool, look, named } = await open();
    await aws.autoscaling.putWarmPool({ ...named, MinSize: 2 });
    await aws.sync();
    await group.publish();
    const before = await look();
    const spares = before.nodes.filter(({ state }) => state === 'spare');
    expect(spares.map(({ revision }) => revision === before.target.id)).toEqual([false, false]);
    await pool.replace([spares[1]], attempt());
    await pool.resize({ from: 2, to: 3 }, attempt());
    await expect(pool.replace([spares[0]], attempt())).rejects.toMatchObject({ kind: 'conflict' });
    const after = await look();
    expect(after.nodes.find(({ id }) => id === spares[0].id).state).toBe('running');
    expect(after.nodes.map(({ id }) => id)).not.toContain(spares[1].id);
  });

  it('shows standby and lifecycle hooks, and never lowers the size twice for one node', async () => {
    const { pool, look, named } = await open({ size: 3 });
    const [resting, leaving] = (await look()).nodes;
    for (const kind of ['LAUNCHING', 'TERMINATING']) {
      const LifecycleTransition = `autoscaling:EC2_INSTANCE_${kind}`;
      await aws.autoscaling.putLifecycleHook({ ...named, LifecycleHookName: kind, LifecycleTransition });
    }
    await aws.autoscaling.enterStandby({ ...named, InstanceIds: [resting.id], ShouldDecrementDesiredCapacity: false });
    await expect(pool.retire([resting], attempt())).rejects.toMatchObject({ kind: 'conflict' });
    await pool.retire([leaving], attempt());
    await expect(pool.retire([leaving], attempt())).rejects.toMatchObject({ kind: 'missing' });
    await pool.protect((await look()).nodes, true, attempt());
    const view = await look();
    expect(view.desired).toBe(2);
    expect(view.nodes.map((node) => `${node.state} ${node.protected}`)).toEqual([
      'standby true',
      'leaving false',
      'running true',
      'starting false',
    ]);
  });

  it("deletes no other group's node", async () => {
    const [ours, theirs] = [await open({ size: 0 }), await open()];
    await expect(ours.pool.retire((await theirs.look()).nodes, attempt())).rejects.toMatchObject({ kind: 'missing' });
    expect(await theirs.group.instances()).toHaveLength(2);
  });

  it("gives AWS's words for a launch that failed, until one succeeds", async () => {
    const { group, pool, look } = await open({ quota: 3 });
    await pool.resize({ from: 2, to: 5 }, attempt());
    expect((await look()).launchErrors).toEqual([expect.stringContaining('current vCPU limit of 6')]);
    await group.tune({ quota: null });
    expect((await look()).launchErrors).toEqual([]);
  });

  it('keeps its hands off during an instance refresh', async () => {
    const { look, named } = await open({ size: 0 });
    await aws.autoscaling.startInstanceRefresh(named);
    expect((await look()).conflict).toContain('cancel-instance-refresh');
    await aws.autoscaling.cancelInstanceRefresh(named);
    expect((await look()).conflict).toBeUndefined();
  });

  it.each([
    [{ tags: { 'eks:nodegroup-name': 'api', 'eks:cluster-name': 'shop' } }, {}, 'eks: {cluster: shop, nodeGroup: api}'],
    [{ source: mixed([{ InstanceType: 'm6i.xlarge', WeightedCapacity: '2' }]) }, {}, 'weights'],
    [{}, { desired_capacity_type: 'vcpu' }, 'counts its size in vcpu'],
    [{}, { _suspended_processes: ['Launch'] }, '--scaling-processes Launch'],
    [{}, { _suspended_processes: ['Terminate'] }, '--scaling-processes Terminate'],
  ])('refuses a group that is not ours to roll (%#)', async (options, settings, words) => {
    const { group, look } = await open({ size: 0, ...options });
    await aws.control('tune', { name: group.name, settings });
    expect((await look()).conflict).toContain(words);
  });

  it('takes provider health from target groups on the health port alone', async () => {
    const { group, pool, named } = await open();
    const attach = async (HealthCheckPort) => {
      const { TargetGroups } = await new ElasticLoadBalancingV2(aws.direct).createTargetGroup({
        ...{ Name: `port-${HealthCheckPort}`, Protocol: 'HTTP', Port: 80, VpcId: group.vpc, HealthCheckPort },
      });
      await aws.autoscaling.attachLoadBalancerTargetGroups({
        ...named,
        TargetGroupARNs: [TargetGroups[0].TargetGroupArn],
      });
      const view = await pool.observe({ ...question(), providerHealth: true });
      return [view.traits.repairs, ...view.nodes.map(({ providerHealth }) => providerHealth)];
    };
    await group.update({ HealthCheckType: 'ELB' });
    await aws.control('verdicts', { [(await group.instances())[1].id]: 'unhealthy' });
    expect(await attach('8080')).toEqual([false, undefined, undefined]);
    expect(await attach('10256')).toEqual([true, 'healthy', 'unhealthy']);
  });

  it('names the target groups in which each node is healthy, or says that it may not look', async () => {
    const { group, pool, named } = await open();
    const { TargetGroups } = await new ElasticLoadBalancingV2(aws.direct).createTargetGroup({
      ...{ Name: 'ingress', Protocol: 'TCP', Port: 443, VpcId: group.vpc },
    });
    await aws.autoscaling.attachLoadBalancerTargetGroups({
      ...named,
      TargetGroupARNs: [TargetGroups[0].TargetGroupArn],
    });
    await aws.control('verdicts', { [(await group.instances())[1].id]: 'initial' });
    const look = async (balancers) => {
      const { nodes, blindSpots } = await pool.observe({ ...question(), balancers });
      return [nodes.map(({ healthyIn }) => healthyIn), blindSpots];
    };
    expect(await look(false)).toEqual([[undefined, undefined], undefined]);
    expect(await look(true)).toEqual([[['ingress'], []], undefined]);
    aws.fault({ action: 'DescribeTargetHealth', code: 'AccessDenied' });
    expect(await look(true)).toMatchObject([
      [undefined, undefined],
      [{ grant: expect.stringContaining('DescribeTargetHealth') }],
    ]);
  });

  it('asks EC2 afresh about a doubted node, which Spot may have taken while its group still lists it', async () => {
    const { pool } = await open();
    const [taken] = (await pool.observe(question())).nodes;
    await aws.control('reclaim', { id: taken.id });
    const states = async (doubted) => (await pool.observe({ ...question(), doubted })).nodes.map(({ state }) => state);
    expect([await states([]), await states([taken.id]), await states([])]).toEqual([
      ['running', 'running'],
      ['leaving', 'running'],
      ['leaving', 'running'],
    ]);
  });

  it('sends a write once, even when its answer is lost', async () => {
    const { group, pool, look } = await open();
    const [node] = (await look()).nodes;
    aws.fault({ action: 'TerminateInstanceInAutoScalingGroup', drop: 'answer' });
    const calls = await callsOf(() =>
      expect(pool.retire([node], attempt())).rejects.toMatchObject({ kind: 'unanswered' }),
    );
    expect(calls.filter((action) => action.startsWith('Terminate'))).toHaveLength(1);
    expect((await group.look()).desired).toBe(1);
  });

  it('rides out a throttled read', async () => {
    const { pool, group } = await open({ size: 0 });
    aws.fault({ action: 'DescribeAutoScalingGroups', code: 'Throttling' });
    expect((await pool.head()).target.image).toBe(group.image);
  });

  it.each([
    ['Throttling', 400, 'throttled'],
    ['AccessDenied', 403, 'denied'],
    ['ExpiredToken', 403, 'credentials'],
    ['ScalingActivityInProgress', 400, 'conflict'],
    ['ResourceContention', 500, 'unanswered'],
    ['LimitExceeded', 400, 'capacity'],
    ['ValidationError', 400, 'invalid'],
  ])('reports %s as a failure with a way out', async (code, status, kind) => {
    const { pool, group } = await open({ size: 0 });
    aws.fault({ action: 'SetDesiredCapacity', code, status });
    const failure = await pool.resize({ from: 0, to: 1 }, attempt()).catch((error) => error);
    expect(failure).toMatchObject({ kind, message: expect.stringContaining(group.name), wayOut: expect.any(String) });
  });

  it('names the region in which a group is missing', async () => {
    await expect((await connect('nowhere')).head()).rejects.toThrow('nowhere does not exist in eu-west-1');
  });

  it('answers the heads of a whole fleet with a few calls, one missing pool included', async () => {
    const cloud = awsCloud(aws.options);
    const names = [];
    for (const version of Array(5).fill(['$Latest', '$Default', '1']).flat()) {
      names.push((await open({ size: 0, version, parameter: serial % 2 ? '/images/fleet' : undefined })).group.name);
    }
    const pools = await Promise.all([...names, 'nowhere'].map((name) => cloud.pool(specOf(name))));
    let heads;
    const calls = await callsOf(async () => {
      heads = await Promise.allSettled(pools.map((pool) => pool.head()));
    });
    expect(heads.map(({ status }) => status)).toEqual([...Array(15).fill('fulfilled'), 'rejected']);
    expect(calls.length).toBeLessThanOrEqual(5);
  });

  it('is discovered, but not as a plain group if EKS owns it', async () => {
    const { group } = await open({ size: 1, tags: { 'alpha.eksctl.io/cluster-name': 'shop' } });
    const owned = await open({ size: 0, tags: { 'eks:nodegroup-name': 'api' } });
    const found = await awsCloud(aws.options).discover('eu-west-1');
    expect(found.find(({ name }) => name === group.name)).toMatchObject({
      address: { autoScalingGroup: group.name, region: 'eu-west-1' },
      size: 1,
      kubernetes: { eks: 'shop' },
    });
    expect(found.map(({ name }) => name)).not.toContain(owned.group.name);
  });
});
