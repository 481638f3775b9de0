import { type Budget, mustMove, nameOf, type Pod } from '../../model/cluster.ts';
import type { Policy } from '../../model/policy.ts';
import { counted } from '../../model/wording.ts';

/** Why a pod cannot be evicted, and what a person can do about it. */
export interface Blocker {
  readonly text: string;
  readonly wayOut: string;
}

/** The budget allows nothing even with every pod healthy. */
export function isAirtight({ required, expected }: Budget): boolean {
  return expected > 0 && required >= expected;
}

export function budgetBlocker(pod: Pod, budget: Budget): Blocker {
  const head = `PodDisruptionBudget ${budget.name} allows 0 disruptions of pod ${nameOf(pod)}`;
  if (budget.healthy === 0) {
    return {
      text: `${head}, though it protects nothing running`,
      wayOut: `Delete the pod, or set unhealthyPodEvictionPolicy: AlwaysAllow on ${budget.name}`,
    };
  }
  if (!isAirtight(budget)) {
    return {
      text: `${head} for now (${budget.healthy} of ${budget.expected} pods healthy, ${budget.required} required)`,
      wayOut: `Find out why the pods of ${budget.name} are not Ready`,
    };
  }
  return {
    text: `${head}, and never will (${budget.required} of ${counted(budget.expected, 'pod')} required)`,
    wayOut:
      budget.expected === 1
        ? 'Add a second replica, restart its Deployment while the node is cordoned, or set drain.singleReplica: restart'
        : `Scale the workload up or relax ${budget.name}`,
  };
}

/** What keeps us from even asking for this pod's eviction. Waiting does not mend it. */
export function permanentBlocker(pod: Pod, drain: Policy['drain']): Blocker | undefined {
  const name = nameOf(pod);
  if (pod.doNotDisrupt) {
    return { text: `pod ${name} is marked ${pod.doNotDisrupt}`, wayOut: 'Let it finish, or remove the annotation' };
  }
  if (pod.kind === 'bare' && drain.barePods === 'wait') {
    return { text: `pod ${name} has no controller to recreate it`, wayOut: 'Delete it, or set drain.barePods: evict' };
  }
  if (pod.emptyDir && drain.emptyDir === 'wait') {
    return { text: `pod ${name} keeps data in an emptyDir`, wayOut: 'Delete it, or set drain.emptyDir: evict' };
  }
  if (pod.budgets.length > 1 && pod.phase === 'running') {
    const budgets = pod.budgets.map((budget) => budget.name).join(' and ');
    return {
      text: `pod ${name} is selected by PodDisruptionBudgets ${budgets}, and Kubernetes evicts no such pod`,
      wayOut: 'Delete all but one of those budgets',
    };
  }
  return undefined;
}

/** What would stop a drain at this pod, however long it waits. */
export function foreseenBlocker(pod: Pod, drain: Policy['drain']): Blocker | undefined {
  if (!mustMove(pod) || pod.goneBy !== undefined) return undefined;
  const [budget] = pod.budgets;
  const restarts = drain.singleReplica === 'restart' && budget?.expected === 1;
  return (
    permanentBlocker(pod, drain) ?? (budget && isAirtight(budget) && !restarts ? budgetBlocker(pod, budget) : undefined)
  );
}

/** The labels that a pod needs and that none of `labels` (each `key=value`) gives it. */
export function missingLabels(pod: Pod, has: (label: string) => boolean): string[] {
  return Object.entries(pod.requires)
    .filter(([key, values]) => !values.some((value) => has(`${key}=${value}`)))
    .map(([key, values]) => `${key}=${values.join('|')}`);
}
