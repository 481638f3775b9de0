import type { ById } from '../../model/by-id.ts';
import { lasting, withWayOut } from '../../model/wording.ts';
import { toGiveUp } from '../../state/rollout.ts';
import type { Displaced } from '../../state/work.ts';
import type { PlanInput } from '../plan-input.ts';
import type { Finding } from '../planner.ts';
import { describeLack, lackingOf, takenBy } from './aftermath.ts';

// Pods that we have moved, and that run nowhere yet though their drain is over. No other good node is drained meanwhile.

export interface AwaitedPods {
  readonly displaced: ById<Displaced> | undefined;
  readonly waitingFor?: string | undefined;
  /** They have had a boot and a drain's time. */
  readonly stop?: Finding | undefined;
}

export function awaitedPods(input: PlanInput): AwaitedPods {
  const { rollout, workloads, poolName, now } = input;
  const { policy, work, health } = rollout;
  const [retry] = Object.values(health.retries ?? {});
  const retrying =
    retry && `the pods of ${workloads.get(retry.workload)?.name ?? retry.workload} to start on an old node`;
  const awaited = Object.entries(work.displaced ?? {}).flatMap(([key, entry]) => {
    const workload = workloads.get(key);
    const allowed = entry.lackedBefore + takenBy(input, Object.keys(work.drains), key);
    return workload && lackingOf(workload, entry.had) > allowed
      ? [{ key, entry, ...describeLack(workload, entry.had) }]
      : [];
  });
  const [first] = awaited;
  if (!first) return { displaced: undefined, waitingFor: retrying };

  const displaced = Object.fromEntries(awaited.map(({ key, entry }) => [key, entry]));
  const patienceMs = policy.health.bootTimeoutMs + policy.drain.timeoutMs;
  if (now - first.entry.since <= patienceMs) return { displaced, waitingFor: first.text };
  const cause = `${first.text}, ${lasting(patienceMs)} after their node was emptied.`;
  const orClaim = policy.drain.localVolumes === 'evict' ? ', or delete the claim of a local volume that is gone' : '';
  const wayOut = `${first.wayOut}${orClaim}, then run: noderoll resume ${poolName}. ${toGiveUp(rollout, poolName)}`;
  return {
    displaced,
    waitingFor: first.text,
    stop: { kind: 'obstacle', cause: 'drain-timeout', text: withWayOut(cause, wayOut) },
  };
}
