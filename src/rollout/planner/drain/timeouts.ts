import type { AssessedNode } from '../../health/assess.ts';
import { isUnready, settleMsOf, stuckMsOf } from '../../health/pod-trouble.ts';
import { isCleared } from '../../health/retries.ts';
import { without } from '../../model/by-id.ts';
import { mustMove, type Peer } from '../../model/cluster.ts';
import { lasting, thenResume, withWayOut } from '../../model/wording.ts';
import { type Effect, log, wake } from '../../state/effects.ts';
import { toGiveUp } from '../../state/rollout.ts';
import type { Drain, Work } from '../../state/work.ts';
import type { PlanInput } from '../plan-input.ts';
import type { Finding } from '../planner.ts';

export interface TimedOut {
  readonly work: Work;
  readonly effects: readonly Effect[];
  /** Set if the rollout cannot go on. */
  readonly stop?: Finding | undefined;
}

/**
 * A pod that was evicted late in a drain, and does not start on a new node, still gets the time that makes it evidence.
 * A halt before then would leave a bad image standing, and the pods down. One more `drain.timeout` is the most.
 */
function awaitsVerdict({ rollout, nodes, peers, now }: PlanInput, drain: Drain): boolean {
  const { policy, lifecycle } = rollout;
  const overMs = now - drain.timedFrom - policy.drain.timeoutMs;
  if (lifecycle.direction !== 'forward' || overMs > policy.drain.timeoutMs) return false;
  const isOnTrial = ({ nodeName, unreadySince = 0 }: Peer): boolean => {
    const host = nodes.find(({ kube, onTrial }) => onTrial && kube && kube.name === nodeName);
    return (
      host !== undefined && (host.health === 'suspect' || now - unreadySince <= stuckMsOf(policy) + settleMsOf(policy))
    );
  };
  return Object.keys(drain.workloads).some((key) => peers.get(key)?.some((pod) => isUnready(pod) && isOnTrial(pod)));
}

/** Applies `drain.onTimeout`, but for `force`, which is the drain's own. A dead node stops no other, and nothing stops an abort. */
export function applyTimeouts(input: PlanInput, draining: readonly AssessedNode[]): TimedOut {
  const { rollout, poolName, now } = input;
  const { direction } = rollout.lifecycle;
  const { timeoutMs, onTimeout } = rollout.policy.drain;
  const effects: Effect[] = [];
  let { work } = rollout;
  for (const { node, kube, pods, down } of onTimeout === 'force' ? [] : draining) {
    const drain = work.drains[node.id];
    if (!drain || drain.drainedAt !== undefined || now - drain.timedFrom <= timeoutMs) continue;
    if (!(node.id in rollout.health.failed) && awaitsVerdict(input, drain)) continue;
    const cause = `cannot drain ${kube?.name ?? node.id} in ${lasting(timeoutMs)}: ${drain.blocked ? '' : 'waiting for '}${drain.waitingFor}`;
    const failure = isCleared(rollout, node.id) ? undefined : rollout.health.failed[node.id];
    // No budget holds a pod that has not started. If it is still there, our own writes have failed.
    const hasPendingPod = pods?.some((pod) => mustMove(pod) && pod.phase === 'pending' && pod.goneBy === undefined);
    // Only a rollback may delete the pods that a failed node has broken.
    if (failure && direction === 'forward' && !hasPendingPod) {
      return { work, effects, stop: { kind: 'gate-failed', text: `${node.id} failed (${failure}); ${cause}` } };
    }
    if (onTimeout === 'pause' && !down && direction !== 'abort') {
      const text = withWayOut(
        `${cause}.`,
        `${thenResume(drain.wayOut ?? 'Mend that', poolName)}. ${toGiveUp(rollout, poolName)}`,
      );
      return { work, effects, stop: { kind: 'obstacle', cause: 'drain-timeout', text } };
    }
    const skipped = { ...work.skipped, [node.id]: `${cause}. ${drain.wayOut}` };
    work = { ...work, skipped, drains: without(work.drains, [node.id]) };
    effects.push(log('skip', cause, node.id), wake(0));
  }
  return { work, effects };
}
