import type { AutoScalingGroup, InstanceRefresh } from '@aws-sdk/client-auto-scaling';

const LIVE_REFRESH = ['Pending', 'InProgress', 'Baking', 'Cancelling', 'RollbackInProgress'];

export function tagsOf(group: AutoScalingGroup): Record<string, string> {
  return Object.fromEntries((group.Tags ?? []).map(({ Key = '', Value = '' }) => [Key, Value]));
}

export function isSuspended(group: AutoScalingGroup, process: string): boolean {
  return (group.SuspendedProcesses ?? []).some(({ ProcessName }) => ProcessName === process);
}

export function liveRefresh(refreshes: readonly InstanceRefresh[]): InstanceRefresh | undefined {
  return refreshes.find(({ Status = '' }) => LIVE_REFRESH.includes(Status));
}

/** Why the group is not ours to roll, with the way out. */
export function conflictOf(
  group: AutoScalingGroup,
  refreshes: readonly InstanceRefresh[],
  alsoNeeded: readonly string[] = [],
): string | undefined {
  const name = group.AutoScalingGroupName;
  const subject = `Auto Scaling group ${name}`;
  const { 'eks:nodegroup-name': nodeGroup, 'eks:cluster-name': cluster = 'CLUSTER' } = tagsOf(group);
  if (nodeGroup) {
    return `${subject} belongs to the EKS node group ${nodeGroup}, and EKS would undo our changes. Name the node group instead: eks: {cluster: ${cluster}, nodeGroup: ${nodeGroup}}`;
  }
  if (group.Operator?.Principal) {
    return `${subject} takes changes only from ${group.Operator.Principal}. Replace its nodes through that service.`;
  }
  if (group.Status) return `${subject} is being deleted (${group.Status}). Take it out of the config.`;

  const refresh = liveRefresh(refreshes);
  if (refresh) {
    return `${subject} has an instance refresh running (${refresh.InstanceRefreshId}, ${refresh.Status}). Wait for it, or run: aws autoscaling cancel-instance-refresh --auto-scaling-group-name ${name}`;
  }
  if (group.DesiredCapacityType && group.DesiredCapacityType !== 'units') {
    return `${subject} counts its size in ${group.DesiredCapacityType}, not in nodes, so no surge limit could be kept. Set its desired capacity type to units.`;
  }
  const weighted = [...(group.MixedInstancesPolicy?.LaunchTemplate?.Overrides ?? []), ...(group.Instances ?? [])];
  if (weighted.some(({ WeightedCapacity }) => WeightedCapacity && Number(WeightedCapacity) !== 1)) {
    return `${subject} gives its instance types weights, so its size is not a number of nodes. Remove the weights, or use one group for each size.`;
  }
  // A node that is launched while AddToLoadBalancer is suspended is never registered, even after a resume.
  const suspended = ['Launch', 'Terminate', 'AddToLoadBalancer', ...alsoNeeded]
    .filter((process) => isSuspended(group, process))
    .join(' ');
  if (suspended) {
    return `${subject} has suspended processes that a rollout needs (${suspended}). Find out why, then run: aws autoscaling resume-processes --auto-scaling-group-name ${name} --scaling-processes ${suspended}`;
  }
  return undefined;
}
