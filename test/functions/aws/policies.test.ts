import { describe, expect, it } from 'vitest';
import { allows, arnOf, groupArn, shippedRoles, tagContext } from '../../rigs/aws/role.ts';
import { ACCOUNT, REGION } from '../../rigs/moto/events.ts';

// deployment.test.ts holds each call of real rollouts to the roles. These are the calls that no rollout makes.

const OURS = tagContext({ noderoll: 'managed' });

describe.each(['aws', 'aws-us-gov', 'aws-cn'])('in the partition %s', (partition) => {
  const roles = shippedRoles(partition);
  const arn = (service, rest) => arnOf(service, rest, partition);
  const group = groupArn('workers', partition);
  const bucket = `arn:${partition}:s3:::noderoll-${ACCOUNT}-${REGION}`;
  const toEc2 = { 'iam:PassedToService': partition === 'aws-cn' ? 'ec2.amazonaws.com.cn' : 'ec2.amazonaws.com' };

  it('no policy names another', () => {
    expect(new Set(JSON.stringify(roles).match(/(?<=arn:)[^:]+/g))).toEqual(new Set([partition]));
  });

  it.each([
    ['autoscaling:SetDesiredCapacity', group, OURS, 'Step Pool'],
    ['autoscaling:SetDesiredCapacity', group, {}, ''],
    ['autoscaling:TerminateInstanceInAutoScalingGroup', group, tagContext({ noderoll: 'no' }), ''],
    ['autoscaling:TerminateInstanceInAutoScalingGroup', group, OURS, 'Sweep Step Pool'],
    ['autoscaling:UpdateAutoScalingGroup', group, {}, ''],
    ['autoscaling:StartInstanceRefresh', group, {}, ''],
    ['autoscaling:CreateOrUpdateTags', group, OURS, ''],
    ['autoscaling:DeleteAutoScalingGroup', group, OURS, ''],
    ['eks:UpdateNodegroupVersion', arn('eks', 'nodegroup/shop/api/1'), OURS, 'Step Pool'],
    ['eks:UpdateNodegroupVersion', arn('eks', 'nodegroup/shop/api/1'), {}, ''],
    ['ec2:TerminateInstances', arn('ec2', 'instance/i-1'), {}, ''],
    ['ec2:CreateTags', arn('ec2', 'instance/i-1'), {}, ''],
    ['ec2:CreateLaunchTemplateVersion', arn('ec2', 'launch-template/lt-1'), {}, ''],
    ['iam:PassRole', arn('iam', 'role/eks-nodes'), toEc2, 'Step Pool'],
    ['iam:PassRole', arn('iam', 'role/eks-nodes'), { 'iam:PassedToService': 'lambda.amazonaws.com' }, ''],
    ['iam:PassRole', arn('iam', 'role/admin'), toEc2, ''],
    ['iam:SimulatePrincipalPolicy', arn('iam', 'role/admin'), {}, ''],
    ['sts:AssumeRole', arn('iam', 'role/noderoll-pools'), {}, 'Trigger Sweep Step'],
    ['sts:AssumeRole', arn('iam', 'role/admin'), {}, ''],
    [
      'ssm:GetParameters',
      `arn:${partition}:ssm:${REGION}::parameter/aws/service/eks/ami`,
      {},
      'Trigger Sweep Step Pool',
    ],
    ['ssm:GetParameters', arn('ssm', 'parameter/database/password'), {}, ''],
    ['secretsmanager:GetSecretValue', arn('secretsmanager', 'secret:edge-AbCdEf'), OURS, 'Sweep Step Pool'],
    ['secretsmanager:GetSecretValue', arn('secretsmanager', 'secret:database-AbCdEf'), {}, ''],
    ['s3:PutObject', `${bucket}/pools/workers.json`, {}, 'Trigger Sweep Step'],
    ['s3:PutObject', `${bucket}/config.json`, {}, ''],
    ['s3:GetObject', `arn:${partition}:s3:::other/key`, {}, ''],
  ])('%s on %s with %j is allowed to: %s', async (action, resource, context, holders) => {
    const verdicts = await Promise.all(
      Object.values(roles).map((policies) => allows(policies, { action, resource, context })),
    );
    expect(
      Object.keys(roles)
        .filter((_, index) => verdicts[index])
        .join(' '),
    ).toBe(holders);
  });

  it("a customer's key decrypts only through Secrets Manager", async () => {
    const via = (service) => ({
      action: 'kms:Decrypt',
      resource: arn('kms', 'key/1'),
      context: { 'kms:ViaService': `${service}.${REGION}.amazonaws.com` },
    });
    expect([await allows(roles.Pool, via('secretsmanager')), await allows(roles.Pool, via('s3'))]).toEqual([
      true,
      false,
    ]);
  });
});
