import type { AutoScalingGroup } from '@aws-sdk/client-auto-scaling';
import { Failure } from '../../ports/failure.ts';
import type { Account } from './account.ts';
import { type Catalog, SSM_PREFIX } from './catalog.ts';
import { tagsOf } from './conflicts.ts';
import { nodeRolesOf, versionsOf } from './node-roles.ts';

export const GROUP_WRITES = [
  'autoscaling:ResumeProcesses',
  'autoscaling:SetDesiredCapacity',
  'autoscaling:SetInstanceProtection',
  'autoscaling:SuspendProcesses',
  'autoscaling:TerminateInstanceInAutoScalingGroup',
  'autoscaling:UpdateAutoScalingGroup',
];

export const REFRESH_WRITES = [
  'autoscaling:CancelInstanceRefresh',
  'autoscaling:StartInstanceRefresh',
  'autoscaling:UpdateAutoScalingGroup',
];
export const NODE_GROUP_WRITES = ['eks:UpdateNodegroupConfig', 'eks:UpdateNodegroupVersion'];

interface Resource {
  readonly subject: string;
  readonly arn: string;
  readonly tags: Readonly<Record<string, string>>;
}

/** A session's ARN leaves out its role's path, so the role is looked up by name. */
async function principalOf(account: Account, subject: string): Promise<string | undefined> {
  const { Arn } = await account.sts.call('GetCallerIdentity', subject, (sts, sdk) =>
    sts.send(new sdk.GetCallerIdentityCommand({})),
  );
  const RoleName = /:assumed-role\/([^/]+)\//.exec(Arn ?? '')?.[1];
  if (!RoleName) return Arn;
  return (await account.iam.call('GetRole', subject, (iam, sdk) => iam.send(new sdk.GetRoleCommand({ RoleName })))).Role
    ?.Arn;
}

/** Actions on one resource, with the condition keys that the call would have. */
interface Need {
  readonly actions: readonly string[];
  readonly arn: string;
  readonly context: Readonly<Record<string, string>>;
  /** Follows an action in the answer, where the resource is not the pool. */
  readonly on?: string;
}

function needOn({ arn, tags }: Resource, actions: readonly string[]): Need {
  const context = Object.entries(tags).flatMap(([key, value]) =>
    ['aws', 'autoscaling'].map((prefix) => [`${prefix}:ResourceTag/${key}`, value]),
  );
  return { actions, arn, context: Object.fromEntries(context) };
}

/** What IAM's simulator would deny us. Undefined if it may not or cannot be asked. */
async function simulate(
  account: Account,
  { subject, arn }: Resource,
  needs: () => Promise<Need[]>,
): Promise<string[] | undefined> {
  const denied = async (PolicySourceArn: string | undefined, need: Need): Promise<string[]> => {
    const ContextEntries = Object.entries({ ...need.context, 'aws:RequestedRegion': arn.split(':')[3] ?? '' }).map(
      ([name, value]) => ({ ContextKeyName: name, ContextKeyValues: [value], ContextKeyType: 'string' as const }),
    );
    const request = { PolicySourceArn, ActionNames: [...need.actions], ResourceArns: [need.arn], ContextEntries };
    const { EvaluationResults = [] } = await account.iam.call('SimulatePrincipalPolicy', subject, (iam, sdk) =>
      iam.send(new sdk.SimulatePrincipalPolicyCommand(request)),
    );
    const allowed = EvaluationResults.flatMap((result) =>
      result.EvalDecision === 'allowed' ? result.EvalActionName : [],
    );
    return need.actions.filter((action) => !allowed.includes(action)).map((action) => `${action}${need.on ?? ''}`);
  };
  try {
    const principal = await principalOf(account, subject);
    return (await Promise.all((await needs()).map((need) => denied(principal, need)))).flat();
  } catch (error) {
    if (error instanceof Failure && error.kind !== 'credentials') return undefined;
    throw error;
  }
}

export function lackedFor(
  account: Account,
  resource: Resource,
  writes: readonly string[],
): Promise<string[] | undefined> {
  return simulate(account, resource, async () => [needOn(resource, writes)]);
}

/** A rollback points the group at a template, and AWS then checks that we could launch from it. */
async function needsOfRollback(catalog: Catalog, group: AutoScalingGroup): Promise<Need[]> {
  const versions = await versionsOf(catalog, group);
  const [, partition, , region, owner] = (group.AutoScalingGroupARN ?? '').split(':');
  const templates = `arn:${partition}:ec2:${region}:${owner}:launch-template`;
  const on = (action: string, arn: string, context = {}): Need => ({
    actions: [action],
    arn,
    context,
    on: ` on ${arn}`,
  });
  const copies = versions.some(({ data }) => data.ImageId?.startsWith(SSM_PREFIX));
  return [
    ...[...new Set(versions.map(({ id }) => id))].map((id) => on('ec2:RunInstances', `${templates}/${id}`)),
    ...(await nodeRolesOf(catalog, versions)).map((role) =>
      on('iam:PassRole', role, { 'iam:PassedToService': 'ec2.amazonaws.com' }),
    ),
    ...(copies ? [on('ec2:CreateLaunchTemplate', `${templates}/*`, { 'aws:RequestTag/noderoll': 'managed' })] : []),
  ];
}

/** An outdated warm instance is deleted through EC2, which goes by the tags that it got at its launch. */
function needsOfWarmPool({ WarmPoolConfiguration, AutoScalingGroupARN = '', Tags = [] }: AutoScalingGroup): Need[] {
  const [, partition, , region, owner] = AutoScalingGroupARN.split(':');
  const context = Object.fromEntries(
    Tags.flatMap(({ Key, Value = '', PropagateAtLaunch }) =>
      PropagateAtLaunch ? [[`aws:ResourceTag/${Key}`, Value]] : [],
    ),
  );
  const arn = `arn:${partition}:ec2:${region}:${owner}:instance/*`;
  return WarmPoolConfiguration
    ? [{ actions: ['ec2:TerminateInstances'], arn, context, on: ' on its warm instances' }]
    : [];
}

export function lackedForGroup(
  catalog: Catalog,
  group: AutoScalingGroup,
  writes: readonly string[],
): Promise<string[] | undefined> {
  const resource = {
    subject: `Auto Scaling group ${group.AutoScalingGroupName}`,
    arn: group.AutoScalingGroupARN ?? '',
    tags: tagsOf(group),
  };
  return simulate(catalog.account, resource, async () => [
    needOn(resource, writes),
    ...needsOfWarmPool(group),
    ...(await needsOfRollback(catalog, group)),
  ]);
}
