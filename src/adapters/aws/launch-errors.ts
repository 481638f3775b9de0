import type { Catalog } from './catalog.ts';

const RECENT_MS = 15 * 60_000;

/**
 * A failed launch never fails the resize; it shows only among the group's activities. Failures from before the newest
 * launch that did not fail are left out.
 */
export async function launchErrorsOf(catalog: Catalog, group: string): Promise<string[]> {
  const { Activities = [] } = await catalog.account.autoscaling.call(
    'DescribeScalingActivities',
    `Auto Scaling group ${group}`,
    (client, sdk) =>
      client.send(new sdk.DescribeScalingActivitiesCommand({ AutoScalingGroupName: group, MaxRecords: 50 })),
  );
  const launches = Activities.filter(({ Description = '' }) => Description.startsWith('Launching')).map(
    ({ StatusCode, StatusMessage, Description = '', StartTime }) => ({
      failed: StatusCode === 'Failed' || StatusCode === 'Cancelled',
      at: StartTime?.getTime() ?? 0,
      words: StatusMessage ?? Description,
    }),
  );
  const since = Math.max(catalog.now() - RECENT_MS, ...launches.map(({ failed, at }) => (failed ? 0 : at)));
  const recent = launches.filter(({ failed, at }) => failed && at >= since).sort((a, b) => b.at - a.at);
  return [...new Set(recent.map(({ words }) => words))].slice(0, 3);
}
