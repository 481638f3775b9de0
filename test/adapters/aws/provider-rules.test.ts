import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { openAccount } from '../../../src/adapters/aws/account.ts';
import { Catalog } from '../../../src/adapters/aws/catalog.ts';
import { awsCloud } from '../../../src/adapters/aws/cloud.ts';
import { attempt, question } from '../../contracts/node-pool.ts';
import { makeNetwork } from '../../rigs/moto/group.ts';
import { moto, startMoto } from '../../rigs/moto/index.ts';
import { specOf } from './spec.ts';

// Rules from AWS's own guides, and points that they leave open.

describe.skipIf(!moto)('Auto Scaling', () => {
  let aws;
  let network;
  beforeAll(async () => {
    aws = await startMoto();
    network = await makeNetwork(aws);
  });
  afterAll(() => aws?.stop());
  const addGroup = (name, options) => aws.group({ name, size: 1, network, ...options });

  it.each([
    ['AddToLoadBalancer', 'replace', true],
    ['AddToLoadBalancer', 'supervise', true],
    ['InstanceRefresh', 'supervise', true],
    ['InstanceRefresh', 'replace', false],
  ])('with %s suspended, in mode %s, is refused: %s', async (process, mode, isRefused) => {
    const { name } = await addGroup(`${process}-${mode}`);
    await aws.autoscaling.suspendProcesses({ AutoScalingGroupName: name, ScalingProcesses: [process] });
    const pool = await awsCloud(aws.options).pool({ ...specOf(name), mode });
    const { conflict } = await pool.observe(question());
    expect(conflict).toEqual(isRefused ? expect.stringContaining(`--scaling-processes ${process}`) : undefined);
  });

  it('lets a parameter that we may not read fail its own pool alone', async () => {
    await aws.ssm.putParameter({ Name: '/images/open', Type: 'String', Value: await aws.image() });
    const when = ({ params }) => params.Names.includes('/images/closed');
    aws.fault({ action: 'GetParameters', code: 'AccessDeniedException', times: 9, when });
    const catalog = new Catalog(openAccount(aws.options, {}, Date.now), Date.now);
    const results = await Promise.allSettled(['open', 'closed'].map((name) => catalog.parameter(`/images/${name}`)));
    expect(results.map(({ status, reason }) => reason?.kind ?? status)).toEqual(['fulfilled', 'denied']);
  });

  it('tries a pin again whose new template it cannot see yet', async () => {
    const group = await addGroup('late', { parameter: '/images/late' });
    const pool = await awsCloud(aws.options).pool(specOf('late'));
    const { target: good } = await pool.head();
    await group.publish();
    aws.fault({
      action: 'UpdateAutoScalingGroup',
      code: 'AccessDenied',
      status: 403,
      message: 'You are not authorized to use launch template: lt-1',
    });
    await expect(pool.pin(good, attempt())).rejects.toMatchObject({ kind: 'conflict' });
    await pool.pin(good, attempt());
    expect((await pool.head()).target.id).toBe(good.id);
  });
});
