import { readFileSync } from 'node:fs';
import { runSimulation } from '@cloud-copilot/iam-simulate';
import { isMap, isSeq, parseDocument } from 'yaml';
import { ACCOUNT, REGION } from '../moto/events.ts';

// The shipped roles, and an IAM evaluator that we did not write to judge calls by them.

/** What the policies allow for supervised pools alone. */
export const SUPERVISING = [
  'autoscaling:CancelInstanceRefresh',
  'autoscaling:StartInstanceRefresh',
  'eks:DescribeNodegroup',
  'eks:DescribeUpdate',
  'eks:ListUpdates',
  'eks:UpdateNodegroupConfig',
  'eks:UpdateNodegroupVersion',
];

function longForm(node) {
  const value = isSeq(node)
    ? node.items.map(longForm)
    : isMap(node)
      ? Object.fromEntries(node.items.map((pair) => [pair.key.value, longForm(pair.value)]))
      : node.value;
  if (!node.tag) return value;
  return { [/^!(Ref|Condition)$/.test(node.tag) ? node.tag.slice(1) : `Fn::${node.tag.slice(1)}`]: value };
}

/** A file of infra/aws as a template, with the defaults of its `--param`s. */
export function templateOf(name) {
  const text = readFileSync(new URL(`../../../infra/aws/${name}.yml`, import.meta.url), 'utf8');
  const plain = text.replaceAll('${self:custom.name}', 'noderoll').replace(/\$\{param:\w+, (.*)\}/g, '$1');
  return longForm(parseDocument(plain, { logLevel: 'silent' }).contents);
}

/** The policies of each role in a template, by its logical name, as CloudFormation would resolve them. */
export function rolesIn({ Parameters, Conditions, Resources }, given = {}, partition = 'aws') {
  const names = {
    'AWS::Partition': partition,
    'AWS::Region': REGION,
    'AWS::AccountId': ACCOUNT,
    'StateBucket.Arn': `arn:${partition}:s3:::noderoll-${ACCOUNT}-${REGION}`,
    'DeadLetters.Arn': `arn:${partition}:sqs:${REGION}:${ACCOUNT}:noderoll-dead-letters`,
  };
  for (const [name, { Type, Default = '' }] of Object.entries(Parameters)) {
    names[name] = Type === 'CommaDelimitedList' ? (given[name] ?? Default).split(',') : (given[name] ?? Default);
  }
  const functions = {
    Ref: (name) => names[name],
    'Fn::GetAtt': (name) => names[[name].flat().join('.')],
    'Fn::Sub': (text) => text.replace(/\$\{(.+?)\}/g, (_, name) => names[name]),
    'Fn::Join': ([glue, list]) => resolve(list).join(glue),
    'Fn::Equals': ([a, b]) => resolve(a) === resolve(b),
    'Fn::Not': ([one]) => !resolve(one),
    'Fn::If': ([name, yes, no]) => resolve(resolve(Conditions[name]) ? yes : no),
  };
  function resolve(value) {
    if (Array.isArray(value)) return value.map(resolve).filter((item) => item !== undefined);
    if (!(value instanceof Object)) return value;
    const [[key, argument]] = Object.entries(value);
    return functions[key]
      ? functions[key](argument)
      : Object.fromEntries(Object.entries(value).map(([name, item]) => [name, resolve(item)]));
  }
  const policiesOf = ({ ManagedPolicyArns = [], Policies = [] }) =>
    [...ManagedPolicyArns.map(({ Ref }) => Resources[Ref].Properties), ...Policies].map(
      ({ PolicyDocument }, index) => ({ name: `policy-${index}`, policy: resolve(PolicyDocument) }),
    );
  const roles = Object.entries(Resources).filter(
    ([name, { Type }]) => Type === 'AWS::IAM::Role' && name !== 'RolloutRole',
  );
  return Object.fromEntries(roles.map(([name, { Properties }]) => [name.replace(/Role$/, ''), policiesOf(Properties)]));
}

const verdicts = new WeakMap();

/** Whether these policies allow `{action, resource, context}`. */
export function allows(identityPolicies, { action, resource = '*', context = {} }) {
  const known = verdicts.get(identityPolicies) ?? new Map();
  const key = JSON.stringify([action, resource, context]);
  const judge = async () => {
    const principal = `arn:${resource.split(':')[1] ?? 'aws'}:iam::${ACCOUNT}:role/caller`;
    // The evaluator knows no parameter without an account, as AWS's public ones are. For those, the pattern alone decides.
    const isPublic = /^arn:[\w-]+:ssm:[\w-]+::/.test(resource);
    const owned = (text) => (isPublic ? text.replace(/(:ssm:[\w*-]+:):/g, '$1000000000000:') : text);
    const request = {
      principal,
      action,
      resource: { resource: owned(resource), accountId: ACCOUNT },
      contextVariables: context,
    };
    const policies = JSON.parse(owned(JSON.stringify(identityPolicies)));
    const result = await runSimulation(
      { request, identityPolicies: policies, serviceControlPolicies: [], resourceControlPolicies: [] },
      {},
    );
    if (result.resultType === 'error') throw new Error(`${key}: ${JSON.stringify(result.errors)}`);
    // A role's trust policy and a key's policy are not ours to write.
    return /^(sts|kms):/.test(action)
      ? result.result.analysis.identityAnalysis.result === 'Allowed'
      : result.overallResult === 'Allowed';
  };
  verdicts.set(identityPolicies, known.set(key, known.get(key) ?? judge()));
  return known.get(key);
}

/** The condition keys of a resource's tags. */
export const tagContext = (tags = {}, prefix = 'aws:ResourceTag') =>
  Object.fromEntries(Object.entries(tags).map(([key, value]) => [`${prefix}/${key}`, value]));

export const arnOf = (service, rest, partition = 'aws') =>
  `arn:${partition}:${service}:${service === 'iam' ? '' : REGION}:${ACCOUNT}:${rest}`;
export const groupArn = (name, partition) =>
  arnOf('autoscaling', `autoScalingGroup:1234:autoScalingGroupName/${name}`, partition);
export const parameterArn = (name) =>
  name.startsWith('/aws/')
    ? `arn:aws:ssm:${REGION}::parameter${name}`
    : arnOf('ssm', `parameter/${name.replace(/^\//, '')}`);

/** The shipped roles under their default parameters: `Trigger`, `Sweep`, `Step` and `Pool`. */
export function shippedRoles(partition = 'aws', parameters = {}) {
  const [iam, network] = ['iam', 'network'].map(templateOf);
  const whole = {
    ...iam,
    Parameters: { ...network.Parameters, ...iam.Parameters },
    Conditions: { ...network.Conditions, ...iam.Conditions },
  };
  const pool = rolesIn(templateOf('pool-role'), { NodeRoles: arnOf('iam', 'role/*node*', partition) }, partition);
  return { ...rolesIn(whole, parameters, partition), ...pool };
}
