import { createHash, createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { EKS } from '@aws-sdk/client-eks';
import { IAM } from '@aws-sdk/client-iam';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { awsCloud } from '../../../src/adapters/aws/cloud.ts';
import { DAY_MS } from '../../../src/rollout/model/policy.ts';
import { attempt } from '../../contracts/node-pool.ts';
import { storeContract } from '../../contracts/store.ts';
import { envelope, eventsOf, parameterChanged, versionCreated } from '../../rigs/moto/events.ts';
import { moto, startMoto } from '../../rigs/moto/index.ts';
import { specOf } from './spec.ts';

const fixture = (name) =>
  JSON.parse(readFileSync(new URL(`../../fixtures/aws-events/aws-${name}.json`, import.meta.url), 'utf8'));

describe.skipIf(!moto)('AWS', () => {
  let aws;
  let cloud;
  let serial = 0;
  beforeAll(async () => {
    aws = await startMoto();
    cloud = awsCloud(aws.options);
    await aws.bucket('state');
  });
  afterAll(() => aws?.stop());

  describe('the s3:// store', () => {
    const open = () => cloud.store(`s3://state/prefix-${++serial}/`);
    storeContract(open);

    it('never repeats a write whose answer was lost', async () => {
      const store = await open();
      aws.fault({ action: 'PutObject', drop: 'answer' });
      await expect(store.write('a', 'once', undefined)).rejects.toMatchObject({ kind: 'unanswered' });
      expect((await store.read('a')).body).toBe('once');
    });

    it('takes a race for a lost write, and a missing bucket for no empty store', async () => {
      aws.fault({ action: 'PutObject', code: 'ConditionalRequestConflict', status: 409 });
      expect(await (await open()).write('a', 'late', undefined)).toBeUndefined();
      await expect((await cloud.store('s3://no-such-bucket')).read('a')).rejects.toMatchObject({ kind: 'missing' });
      await expect(cloud.store('s3://')).rejects.toMatchObject({ kind: 'invalid' });
    });
  });

  describe('an event', () => {
    let floating;
    const pools = [
      specOf('prod-workers', { name: 'workers' }),
      specOf('prod-edge', { name: 'edge', follow: { image: '/images/edge/current', minAgeMs: 0 } }),
      specOf('floating'),
      specOf('deleted'),
      specOf('prod-workers', { name: 'elsewhere', address: { region: 'us-east-2' } }),
    ];
    beforeAll(async () => {
      for (const name of ['prod-workers', 'prod-edge']) await aws.group({ name, size: 0 });
      floating = await aws.group({ name: 'floating', size: 0, parameter: '/images/floating' });
    });
    const ami = (State) => envelope('aws.ec2', 'EC2 AMI State Change', { ImageId: 'ami-1', State });
    const built = (status) =>
      envelope('aws.imagebuilder', 'EC2 Image Builder Image State Change', { state: { status } });
    const rejected = fixture('parameter-change');
    rejected.detail.exception = 'Unable to Describe Resource';

    it.each([
      ['a new version', fixture('template-version'), ['workers']],
      ['a new default', fixture('template-default'), ['workers']],
      ['a group update', fixture('group-update'), ['workers']],
      ['a denied call', fixture('template-version-denied'), []],
      ['a followed parameter', fixture('parameter-change'), ['edge']],
      ['a rejected parameter', rejected, []],
      ["a template's parameter", parameterChanged('/images/floating'), ['floating']],
      ['another parameter', parameterChanged('/images/other'), []],
      ['another template', versionCreated('lt-0123', 2), []],
      ['an available AMI', ami('available'), ['edge']],
      ['a failed AMI', ami('failed'), []],
      ['a built image', built('AVAILABLE'), ['edge']],
      ['a build under way', built('BUILDING'), []],
      ['the schedule', envelope('aws.events', 'Scheduled Event', {}), pools.map(({ name }) => name)],
    ])('of %s concerns the right pools', async (_what, event, names) => {
      expect(await cloud.concerns(event, pools)).toEqual(names);
    });

    it.each([null, 'text', {}, envelope('aws.s3', 'Object Created', {}), { ...fixture('group-update'), detail: {} }])(
      'is invalid if malformed or unknown (%#)',
      (event) => expect(cloud.concerns(event, pools)).rejects.toMatchObject({ kind: 'invalid' }),
    );

    it('of our own pin concerns nobody, and the pinned pool still hears of its parameter', async () => {
      const pool = await cloud.pool(pools[2]);
      const from = aws.calls.length;
      await pool.pin((await pool.head()).target, attempt());
      const [own] = eventsOf(aws.calls.slice(from));
      expect(await cloud.concerns(own, pools)).toEqual([]);
      expect(await cloud.concerns((await floating.publish()).event, pools)).toEqual(['floating']);
    });

    it('fails, to be retried, when AWS cannot be asked', async () => {
      aws.fault({ action: 'DescribeAutoScalingGroups', code: 'AccessDenied', status: 403 });
      await expect(cloud.concerns(fixture('template-version'), pools)).rejects.toMatchObject({ kind: 'denied' });
    });
  });

  describe('the image feed', () => {
    const now = Date.now();
    const aged = (days, more) => aws.image('ok', { name: `base-${days}`, createdAt: now - days * DAY_MS, ...more });
    async function follow(image, options) {
      const group = await aws.group({ name: `follower-${++serial}`, size: 0, image: await aged(30), ...options });
      const spec = specOf(group.name, { follow: { image, minAgeMs: DAY_MS } });
      const pool = await cloud.pool(spec);
      return { group, pool, feed: await cloud.imageFeed(spec, spec.follow), ...(await pool.head()) };
    }

    it('offers the newest image that is old enough, of the owner and of the same architecture', async () => {
      const { feed, target } = await follow({ owner: 'self', name: 'base-*' });
      expect(await feed.newest(now - DAY_MS, target)).toBeUndefined();
      await aged(9);
      const wanted = await aged(5);
      await Promise.all([
        aged(0),
        aged(2, { owner: '999999999999' }),
        aged(3, { architecture: 'arm64' }),
        aged(4, { name: 'other' }),
      ]);
      expect(await feed.newest(now - DAY_MS, target)).toEqual({ id: wanted, createdAt: now - 5 * DAY_MS });
    });

    it('follows a parameter forward only', async () => {
      const { feed, target } = await follow({ parameter: '/images/followed' });
      await expect(feed.newest(now, target)).rejects.toThrow('/images/followed does not exist');
      const offer = async (Value) => {
        await aws.ssm.putParameter({ Name: '/images/followed', Type: 'String', Value, Overwrite: true });
        return (await feed.newest(now, target))?.id === Value;
      };
      expect([await offer(await aged(40)), await offer(await aged(20))]).toEqual([false, true]);
    });

    it.each(['$Latest', '$Default', '1'])(
      'on %s, adds one version that differs in the image alone',
      async (version) => {
        const data = {
          UserData: 'aGk=',
          BlockDeviceMappings: [{ DeviceName: '/dev/xvdb', Ebs: { SnapshotId: 'snap-1' } }],
        };
        const { feed, pool, group, definition } = await follow('/images/any', { version, data });
        const image = { id: await aged(1), createdAt: now };
        const derived = await Promise.all([feed.derive(definition, image), feed.derive(definition, image)]);
        derived.push(await feed.derive(definition, image));
        expect(derived.map(({ template }) => template.version)).toEqual(
          Array(3).fill(version === '$Latest' ? version : '2'),
        );
        expect((await pool.resolve(derived[0])).image).toBe(image.id);
        const versions = await aws.ec2.describeLaunchTemplateVersions({ LaunchTemplateId: group.templateId });
        const [second, first, ...more] = versions.LaunchTemplateVersions.map((one) => one.LaunchTemplateData);
        expect([second, ...more]).toEqual([{ ...first, ImageId: image.id }]);
      },
    );
  });

  it('measures an alarm, and never guesses', async () => {
    const check = async () =>
      (await cloud.check({ kind: 'cloudwatch', name: 'errors', alarm: 'errors' }, { pool: 'workers' })).verdict;
    expect(await check()).toBe('unknown');
    const verdicts = [];
    for (const state of ['OK', 'ALARM', 'INSUFFICIENT_DATA']) {
      await aws.alarm('errors', state);
      verdicts.push(await check());
    }
    aws.fault({ action: 'DescribeAlarms', code: 'AccessDenied', status: 403 });
    expect([...verdicts, await check()]).toEqual(['pass', 'fail', 'unknown', 'unknown']);
  });

  it("reaches another account's pool as its role, assumed once", async () => {
    const pool = await cloud.pool(
      specOf('prod-workers', { address: { roleArn: 'arn:aws:iam::123456789012:role/noderoll-pools' } }),
    );
    const from = aws.calls.length;
    await pool.head();
    await pool.head();
    const [first, ...rest] = aws.calls.slice(from);
    expect(first).toMatchObject({ action: 'AssumeRole', key: 'testing' });
    expect(rest.length).toBeGreaterThan(2);
    expect(rest.filter(({ key }) => key === 'testing')).toEqual([]);
  });

  it("names the writes that a role lacks, by the group's tags, or admits that it cannot tell", async () => {
    const iam = new IAM(aws.direct);
    const { Role } = await iam.createRole({ RoleName: 'operator', Path: '/teams/', AssumeRolePolicyDocument: '{}' });
    const Action = ['autoscaling:Set*', 'autoscaling:*Processes', 'autoscaling:Terminate*'];
    const Condition = { StringEquals: { 'aws:ResourceTag/noderoll': 'managed' } };
    const policy = { Version: '2012-10-17', Statement: [{ Effect: 'Allow', Action, Resource: '*', Condition }] };
    await iam.putRolePolicy({ RoleName: 'operator', PolicyName: 'pools', PolicyDocument: JSON.stringify(policy) });
    await aws.group({ name: 'untagged', size: 0, tags: { noderoll: 'no' } });
    const lacks = async (name, more) =>
      (await cloud.pool(specOf(name, { address: { roleArn: Role.Arn }, ...more }))).lacks();
    expect(await lacks('prod-workers')).toEqual([
      'autoscaling:UpdateAutoScalingGroup',
      expect.stringMatching(/^ec2:RunInstances on arn:aws:ec2:.*launch-template\/lt-/),
    ]);
    expect(await lacks('prod-workers', { policy: { ...specOf().policy, keepFailedMs: 60_000 } })).toContain(
      'autoscaling:EnterStandby',
    );
    expect(await lacks('untagged')).toHaveLength(7);
    aws.fault({ action: 'SimulatePrincipalPolicy', code: 'AccessDenied', status: 403 });
    expect(await lacks('untagged')).toBeUndefined();
  });

  it('signs an EKS token that is bound to the cluster', async () => {
    const roleArn = 'arn:aws:iam::123456789012:role/eks';
    const { cluster } = await new EKS(aws.direct).createCluster({ name: 'shop', roleArn, resourcesVpcConfig: {} });
    const now = Date.parse('2026-03-10T09:00:00Z');
    const access = await awsCloud({ ...aws.options, now: () => now }).clusterAccess('eks', 'shop', specOf('any'));
    expect(access).toMatchObject({ server: cluster.endpoint, caData: cluster.certificateAuthority.data });
    const { value, expiresAt } = await access.token();
    expect(expiresAt - now).toBe(14 * 60_000);
    expect(value).toMatch(/^k8s-aws-v1\.[\w-]+$/);
    const { host, searchParams } = new URL(Buffer.from(value.slice(11), 'base64url').toString());
    expect([host, searchParams.get('Action')]).toEqual(['sts.eu-west-1.amazonaws.com', 'GetCallerIdentity']);

    // Signature Version 4 by hand, as STS checks it once the cluster has added its own name as a header.
    const signature = searchParams.get('X-Amz-Signature');
    searchParams.delete('X-Amz-Signature');
    searchParams.sort();
    const sha256 = (text) => createHash('sha256').update(text).digest('hex');
    const request = [
      'GET',
      '/',
      searchParams,
      `host:${host}\nx-k8s-aws-id:shop\n`,
      'host;x-k8s-aws-id',
      sha256(''),
    ].join('\n');
    const scope = ['20260310', 'eu-west-1', 'sts', 'aws4_request'];
    const signed = [...scope, ['AWS4-HMAC-SHA256', '20260310T090000Z', scope.join('/'), sha256(request)].join('\n')];
    expect(signature).toBe(
      signed.reduce((key, text) => createHmac('sha256', key).update(text).digest(), 'AWS4testing').toString('hex'),
    );
  });

  it('reads a kubeconfig from Secrets Manager', async () => {
    await new SecretsManager(aws.direct).createSecret({ Name: 'clusters/shop', SecretString: 'kind: Config' });
    const access = await cloud.clusterAccess('secret', { id: 'clusters/shop', context: 'prod' }, specOf('any'));
    expect(access).toEqual({ kind: 'text', kubeconfig: 'kind: Config', context: 'prod' });
    await expect(cloud.clusterAccess('secret', 'none', specOf('any'))).rejects.toMatchObject({ kind: 'missing' });
  });
});
