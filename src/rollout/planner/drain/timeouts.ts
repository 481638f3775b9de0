import type { AssessedNode } from '../../health/assess.ts';
import { without } from '../../model/by-id.ts';
import { lasting, thenResume, withWayOut } from '../../model/wording.ts';
import { type Effect, log, wake } from '../../state/effects.ts';
import type { Work } from '../../state/work.ts';
import type { PlanInput } from '../plan-input.ts';
import type { Finding } from '../planner.ts';

export interface TimedOut {
  readonly work: Work;
  readonly effects: readonly Effect[];
  /** Set if the rollout cannot go on. */
  readonly stop?: Finding | undefined;
}

/** Applies `drain.onTimeout`, but for `force`, which is the drain's own. A dead node stops no other, and nothing stops an abort. */
export function applyTimeouts({ rollout, poolName, now }: PlanInput, draining: readonly AssessedNode[]): TimedOut {
  const { direction } = rollout.lifecycle;
  const { timeoutMs, onTimeout } = rollout.policy.drain;
  const effects: Effect[] = [];
  let { work } = rollout;
  for (const { node, kube, down } of onTimeout === 'force' ? [] : draining) {
    const drain = work.drains[node.id];
    if (!drain || drain.drainedAt !== undefined || now - drain.timedFrom <= timeoutMs) continue;
    const cause = `cannot drain ${kube?.name ?? node.id} in ${lasting(timeoutMs)}: ${drain.blocked ? '' : 'waiting for '}${drain.waitingFor}`;
    const failure = rollout.health.failed[node.id];
    // Only a rollback may delete the pods that a failed node has broken.
    if (failure && direction === 'forward') {
      return { work, effects, stop: { kind: 'gate-failed', text: `${node.id} failed (${failure}); ${cause}` } };
    }
    if (onTimeout === 'pause' && !down && direction !== 'abort') {
      const text = withWayOut(`${cause}.`, thenResume(drain.wayOut ?? 'Mend that', poolName));
      return { work, effects, stop: { kind: 'obstacle', cause: 'drain-timeout', text } };
    }
    const skipped = { ...work.skipped, [node.id]: `${cause}. ${drain.wayOut}` };
    work = { ...work, skipped, drains: without(work.drains, [node.id]) };
    effects.push(log('skip', cause, node.id), wake(0));
  }
  return { work, effects };
}
