import { IAM } from '@aws-sdk/client-iam';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { allows, arnOf, parameterArn, tagContext } from '../aws/role.ts';
import { toXml } from '../aws/wire.ts';
import { ACCOUNT, REGION } from './events.ts';

// Holds the functions' calls to their roles, as IAM would. Which resource and condition keys a call has is from AWS's
// Service Authorization Reference; what a launch template adds is from the Auto Scaling guide's page on permissions.

const tagsOf = (tags = []) => tagContext(Object.fromEntries(tags.map(({ Key, Value }) => [Key, Value])));
const valuesOf = (params, pattern) =>
  Object.entries(params).flatMap(([key, value]) => (pattern.test(key) ? [value] : []));

function requestedTags(params) {
  const keys = Object.keys(params).filter((key) => /^TagSpecification\.1\.Tag\.\d+\.Key$/.test(key));
  return tagContext(
    Object.fromEntries(keys.map((key) => [params[key], params[key.replace(/Key$/, 'Value')]])),
    'aws:RequestTag',
  );
}

/** All that IAM is asked for one call: `{action, resource, context}` each. */
async function requestsOf(aws, { service, action: name, params }) {
  const action = `${service}:${name}`;
  const on = (resource, context) => ({ action, resource, context });
  const ec2Tags = async (id) =>
    tagsOf((await aws.ec2.describeTags({ Filters: [{ Name: 'resource-id', Values: [id] }] })).Tags);

  async function onGroup(AutoScalingGroupName) {
    const {
      AutoScalingGroups: [group],
    } = await aws.autoscaling.describeAutoScalingGroups({ AutoScalingGroupNames: [AutoScalingGroupName] });
    return on(group.AutoScalingGroupARN, tagsOf(group.Tags));
  }
  async function toLaunch(LaunchTemplateId) {
    const Versions = valuesOf(params, /Template(Specification)?\.Version$/).slice(0, 1);
    const {
      LaunchTemplateVersions: [version],
    } = await aws.ec2.describeLaunchTemplateVersions({ LaunchTemplateId, Versions });
    const profile = version.LaunchTemplateData.IamInstanceProfile;
    const { InstanceProfile } = profile
      ? await new IAM(aws.direct).getInstanceProfile({
          InstanceProfileName: profile.Name ?? profile.Arn.split('/').at(-1),
        })
      : {};
    return [
      { action: 'ec2:RunInstances', resource: arnOf('ec2', `launch-template/${LaunchTemplateId}`) },
      ...(InstanceProfile?.Roles ?? []).map(({ Arn }) => ({
        action: 'iam:PassRole',
        resource: Arn,
        context: { 'iam:PassedToService': 'ec2.amazonaws.com' },
      })),
    ];
  }

  switch (action) {
    case 'sts:GetCallerIdentity':
      return [];
    case 'sts:AssumeRole':
      return [on(params.RoleArn)];
    case 's3:ListBucket':
      return [on(`arn:aws:s3:::${params.path.split('/')[1]}`)];
    case 'ssm:GetParameters':
      return params.Names.map((one) => on(parameterArn(one)));
    case 'states:StartExecution':
      return [on(params.stateMachineArn)];
    case 'states:DescribeExecution':
      return [on(params.executionArn)];
    case 'eks:DescribeCluster':
      return [on(arnOf('eks', `cluster/${params.name}`))];
    case 'iam:GetRole':
      return [on(arnOf('iam', `role/${params.RoleName}`))];
    case 'iam:GetInstanceProfile':
      return [on(arnOf('iam', `instance-profile/${params.InstanceProfileName}`))];
    case 'iam:SimulatePrincipalPolicy':
      return [on(params.PolicySourceArn)];
    case 'secretsmanager:GetSecretValue': {
      const { ARN, Tags } = await new SecretsManager(aws.direct).describeSecret({ SecretId: params.SecretId });
      return [on(ARN, tagsOf(Tags))];
    }
    case 'ec2:CreateLaunchTemplate': {
      const resource = arnOf('ec2', 'launch-template/lt-new');
      return [
        on(resource, requestedTags(params)),
        { action: 'ec2:CreateTags', resource, context: { 'ec2:CreateAction': name } },
      ];
    }
    case 'ec2:CreateLaunchTemplateVersion': {
      const id =
        params.LaunchTemplateId ??
        (await aws.ec2.describeLaunchTemplates({ LaunchTemplateNames: [params.LaunchTemplateName] })).LaunchTemplates[0]
          .LaunchTemplateId;
      return [on(arnOf('ec2', `launch-template/${id}`), await ec2Tags(id))];
    }
    case 'ec2:GetConsoleOutput':
      return [on(arnOf('ec2', `instance/${params.InstanceId}`), await ec2Tags(params.InstanceId))];
    case 'ec2:TerminateInstances':
      return [on(arnOf('ec2', `instance/${params['InstanceId.1']}`), await ec2Tags(params['InstanceId.1']))];
    case 'autoscaling:TerminateInstanceInAutoScalingGroup': {
      const {
        AutoScalingInstances: [instance],
      } = await aws.autoscaling.describeAutoScalingInstances({ InstanceIds: [params.InstanceId] });
      return instance ? [await onGroup(instance.AutoScalingGroupName)] : [];
    }
    default:
      if (service === 's3') return [on(`arn:aws:s3:::${params.path.slice(1)}`)];
      if (name.startsWith('Describe')) return [on('*')];
      return [
        await onGroup(params.AutoScalingGroupName),
        ...(await Promise.all(valuesOf(params, /LaunchTemplateId$/).map(toLaunch))).flat(),
      ];
  }
}

/** What moto cannot answer for a caller that it does not know. */
async function answerFor(roleName, policies, { action, params }) {
  if (action === 'GetCallerIdentity')
    return { Account: ACCOUNT, Arn: `arn:aws:sts::${ACCOUNT}:assumed-role/${roleName}/session` };
  if (action === 'GetRole') return { Role: { Arn: arnOf('iam', `role/${roleName}`) } };
  if (action !== 'SimulatePrincipalPolicy') return undefined;
  const values = valuesOf(params, /ContextKeyValues/);
  const context = Object.fromEntries(valuesOf(params, /ContextKeyName$/).map((key, index) => [key, values[index]]));
  const judged = valuesOf(params, /^ActionNames/).map(async (one) => ({
    EvalActionName: one,
    EvalDecision: (await allows(policies, { action: one, resource: params['ResourceArns.member.1'], context }))
      ? 'allowed'
      : 'implicitDeny',
  }));
  return { EvaluationResults: await Promise.all(judged) };
}

/**
 * A function signs with its own name as the key. Any other key but the tests' is a session of the pools' role. Gives
 * the list of what was denied. `roles` is read at each call.
 */
export function guard(aws, roles) {
  const denied = [];
  aws.intercept(async (call) => {
    if (call.key === 'testing') return undefined;
    const role = { trigger: 'Trigger', step: 'Step', sweep: 'Sweep' }[call.key] ?? 'Pool';
    const policies = roles()[role];
    for (const request of await requestsOf(aws, call)) {
      if (await allows(policies, request)) continue;
      denied.push(`${role} ${request.action} ${request.resource}`);
      return { status: 403, code: 'AccessDenied', message: `${role} is not authorized to perform ${request.action}` };
    }
    const answer = await answerFor(
      role === 'Pool' ? 'noderoll-pools' : `noderoll-${call.key}-${REGION}`,
      policies,
      call,
    );
    return answer && { body: toXml({ [`${call.action}Response`]: { [`${call.action}Result`]: answer } }, 'member') };
  });
  return denied;
}
