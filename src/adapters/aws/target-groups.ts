import type { AutoScalingGroup } from '@aws-sdk/client-auto-scaling';
import { unless } from '../../ports/failure.ts';
import type { BlindSpot } from '../../rollout/model/blind-spot.ts';
import type { Account } from './account.ts';
import { chunks } from './paging.ts';

function targetGroupsOf(group: AutoScalingGroup): string[] {
  const sources = (group.TrafficSources ?? []).flatMap(({ Identifier = '', Type }) =>
    Type === 'elbv2' ? Identifier : [],
  );
  return [...new Set([...(group.TargetGroupARNs ?? []), ...sources])];
}

async function targetsOf(
  account: Account,
  TargetGroupArn: string,
): Promise<{ id: string; state: string | undefined }[]> {
  const { TargetHealthDescriptions = [] } = await account.elb.call(
    'DescribeTargetHealth',
    `target group ${TargetGroupArn}`,
    (elb, sdk) => elb.send(new sdk.DescribeTargetHealthCommand({ TargetGroupArn })),
  );
  return TargetHealthDescriptions.flatMap(({ Target, TargetHealth }) =>
    Target?.Id ? [{ id: Target.Id, state: TargetHealth?.State }] : [],
  );
}

/** The group's target groups whose own health check asks this port. */
export async function watchersOf(account: Account, group: AutoScalingGroup, port: number): Promise<string[]> {
  const pages = await Promise.all(
    chunks(targetGroupsOf(group), 20).map((TargetGroupArns) =>
      account.elb.call('DescribeTargetGroups', `Auto Scaling group ${group.AutoScalingGroupName}`, (elb, sdk) =>
        elb.send(new sdk.DescribeTargetGroupsCommand({ TargetGroupArns })),
      ),
    ),
  );
  return pages
    .flatMap(({ TargetGroups = [] }) => TargetGroups)
    .filter(
      ({ HealthCheckPort, Port }) => (HealthCheckPort === 'traffic-port' ? Port : Number(HealthCheckPort)) === port,
    )
    .flatMap(({ TargetGroupArn }) => TargetGroupArn ?? []);
}

/** By instance. One that is still being registered, is draining or is unused is left out. */
export async function providerHealthOf(
  account: Account,
  watchers: string[],
): Promise<Map<string, 'healthy' | 'unhealthy'>> {
  const targets = await Promise.all(watchers.map((arn) => targetsOf(account, arn)));
  const health = new Map<string, 'healthy' | 'unhealthy'>();
  for (const { id, state } of targets.flat()) {
    if (health.get(id) !== 'unhealthy' && (state === 'healthy' || state === 'unhealthy')) health.set(id, state);
  }
  return health;
}

/** For each instance, the names of the group's target groups in which it is healthy. `InService` says only that it is registered. */
export async function balancerHealthOf(
  account: Account,
  group: AutoScalingGroup,
): Promise<{ healthyIn?: (instance: string) => string[]; blindSpots?: BlindSpot[] }> {
  const read = async (arn: string) => {
    const healthy = (await targetsOf(account, arn)).flatMap(({ id, state }) => (state === 'healthy' ? [id] : []));
    return { name: arn.split('/')[1] ?? arn, healthy: new Set(healthy) };
  };
  // A function in a private subnet may have no way to this API, and nothing else in a rollout needs one.
  const balancers = await Promise.all(targetGroupsOf(group).map(read)).catch(unless('denied', 'unanswered'));
  if (balancers)
    return { healthyIn: (id) => balancers.flatMap(({ name, healthy }) => (healthy.has(id) ? [name] : [])) };
  const grant = 'elasticloadbalancing:DescribeTargetHealth, and a route or VPC endpoint to that API';
  return { blindSpots: [{ what: 'whether new nodes are healthy in their target groups', grant }] };
}
