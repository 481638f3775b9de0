import { secretClusterSchema } from '../../adapters/aws/addresses.ts';
import { clusterScript, type ManagedUse } from '../cluster-script.ts';
import { type ContextUse, rolesOf } from '../contexts.ts';
import { requiring, script, sh } from '../shell.ts';
import type { Home, Network } from './network.ts';
import type { AwsPool } from './pools.ts';

const TAG = 'Key=noderoll,Value=managed';

function signedInTo(account: string): string {
  return sh`[ "$(aws sts get-caller-identity --query Account --output text)" = ${account} ] || { echo ${`Sign in to account ${account}.`} >&2; exit 2; }`;
}

function taggingGroup({ group, nodeGroupArn, followed, region }: AwsPool): string[] {
  if (!group) return [];
  const aws = sh`aws --region ${region}`;
  const name = group.AutoScalingGroupName ?? '';
  const tags = [
    {
      ResourceId: name,
      ResourceType: 'auto-scaling-group',
      Key: 'noderoll',
      Value: 'managed',
      PropagateAtLaunch: true,
    },
  ];
  const lines = [
    nodeGroupArn
      ? sh`eks tag-resource --resource-arn ${nodeGroupArn} --tags noderoll=managed`
      : sh`autoscaling create-or-update-tags --tags ${JSON.stringify(tags)}`,
    ...(followed.length > 0 ? [sh`ec2 create-tags --resources ${followed} --tags ${TAG}`] : []),
  ].map((line) => `${aws} ${line}`);
  if (group.WarmPoolConfiguration) {
    const warm = `${aws} ${sh`autoscaling describe-warm-pool ${`--auto-scaling-group-name=${name}`} --query 'Instances[].InstanceId' --output text`}`;
    lines.push(`for id in $(${warm}); do ${aws} ec2 create-tags --resources "$id" --tags ${TAG}; done`);
  }
  return lines;
}

/** The roles can change, and read secrets, only where this tag is. */
function tagging(found: AwsPool, home: Home): string[] {
  const { kubernetes } = found.pool;
  const lines = taggingGroup(found);
  if (kubernetes && 'cloud' in kubernetes && kubernetes.kind === 'secret') {
    const written = secretClusterSchema.parse(kubernetes.address);
    const { id, region: at, roleArn } = typeof written === 'string' ? { id: written } : written;
    const where = at ?? (id.startsWith('arn:') ? id.split(':')[3] : undefined) ?? home.region;
    if (!roleArn)
      lines.push(sh`aws --region ${where} secretsmanager tag-resource ${`--secret-id=${id}`} --tags ${TAG}`);
  }
  return lines;
}

export function deployScript(
  home: Home,
  pools: readonly AwsPool[],
  network: Network | undefined,
  variables: readonly string[],
): string {
  const overrides = Object.entries(network?.endpoints ?? {}).map(([key, value]) => `${key}=${value}`);
  const stack = `${home.name}-endpoints`;
  return script('Tags the pools, and deploys the functions. Its arguments go to osls deploy.', [
    sh`export AWS_REGION=${home.region} AWS_DEFAULT_REGION=${home.region} AWS_PAGER=`,
    signedInTo(home.accountId),
    ...requiring(variables),
    '',
    ...new Set(pools.filter(({ account }) => account === home.accountId).flatMap((pool) => tagging(pool, home))),
    ...(overrides.length > 0
      ? [
          sh`aws cloudformation deploy --stack-name ${stack} --template-file infra/aws/endpoints.yml --capabilities CAPABILITY_AUTO_EXPAND --no-fail-on-empty-changeset --parameter-overrides ${overrides}`,
        ]
      : []),
    'npx --yes osls@4 deploy "$@"',
  ]);
}

/** For an account other than the deployment's. `parameters` are those of pool-role.yml. */
export function accountScript(
  home: Home,
  account: string,
  pools: readonly AwsPool[],
  parameters: Readonly<Record<string, string>>,
): string {
  const overrides = Object.entries(parameters).map(([key, value]) => `${key}=${value}`);
  return script("Lets the functions roll this account's pools. Run it after deploy.sh.", [
    sh`export AWS_DEFAULT_REGION=${home.region} AWS_PAGER=`,
    signedInTo(account),
    '',
    ...new Set(pools.flatMap((pool) => tagging(pool, home))),
    sh`aws cloudformation deploy --stack-name noderoll-pools --template-file infra/aws/pool-role.yml --capabilities CAPABILITY_NAMED_IAM --no-fail-on-empty-changeset --parameter-overrides ${overrides}`,
  ]);
}

function eksUse({ pool, eks, partition }: AwsPool, home: Home): ManagedUse[] {
  if (!eks) return [];
  const { cluster, region, roleArn } = eks;
  const name = cluster.name ?? '';
  const aws = sh`aws --region ${region} eks`;
  const principals = roleArn
    ? [roleArn]
    : ['step', 'sweep'].map((one) => `arn:${partition}:iam::${home.accountId}:role/${home.name}-${one}-${home.region}`);
  // The API's default knows no access entries. The change keeps aws-auth working, and cannot be undone.
  const allowEntries = [
    `if [ "$(${aws} ${sh`describe-cluster --name ${name}`} --query cluster.accessConfig.authenticationMode --output text)" = CONFIG_MAP ]; then`,
    `  ${aws} ${sh`update-cluster-config --name ${name}`} --access-config authenticationMode=API_AND_CONFIG_MAP >/dev/null`,
    `  for _ in $(seq 60); do ${aws} ${sh`list-access-entries --cluster-name ${name}`} >/dev/null 2>&1 && break; sleep 10; done`,
    'fi',
  ];
  const admit = (principal: string): string => {
    const entry = sh`--cluster-name ${name} --principal-arn ${principal}`;
    return `${aws} describe-access-entry ${entry} >/dev/null 2>&1 ||\n  ${aws} create-access-entry ${entry} --kubernetes-groups noderoll >/dev/null`;
  };
  const connect = [
    ...allowEntries,
    ...principals.map(admit),
    `${aws} ${sh`update-kubeconfig --name ${name}`} --kubeconfig "$admin"`,
  ];
  return [{ key: `${region} ${name} ${roleArn}`, connect, subject: '--group noderoll', roles: rolesOf(pool) }];
}

export function awsClusterScript(
  home: Home,
  pools: readonly AwsPool[],
  contexts: readonly ContextUse[],
  secret: string,
): string {
  const aws = sh`aws --region ${home.region} secretsmanager`;
  const store = [
    `if ${aws} ${sh`describe-secret --secret-id ${secret}`} >/dev/null 2>&1; then`,
    `  ${aws} ${sh`put-secret-value --secret-id ${secret}`} --secret-string "file://$stored" >/dev/null`,
    'else',
    `  ${aws} ${sh`create-secret --name ${secret} --tags ${TAG}`} --secret-string "file://$stored" >/dev/null`,
    'fi',
  ];
  return clusterScript({ cloud: 'aws', managed: pools.flatMap((pool) => eksUse(pool, home)), contexts, store });
}
