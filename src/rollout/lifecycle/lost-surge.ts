import { withWayOut } from '../model/wording.ts';
import type { Reconciled } from '../state/ledger.ts';
import { type Rollout, toGiveUp } from '../state/rollout.ts';
import type { Work } from '../state/work.ts';
import type { LifecycleEvent } from './events.ts';

// Something that holds the pool at its size deletes each surge node, and we would launch another for ever.

const MOST_TIMES = 3;

/** Counts a resize by someone else that took surge. A replaced node starts the count again. */
export function surgeTakenAfter({ work, progress }: Rollout, { ledger, resized }: Reconciled): Work['surgeTaken'] {
  const earlier = work.surgeTaken?.done === progress.done ? work.surgeTaken : undefined;
  const tookSurge = resized !== undefined && resized.to < resized.from && ledger.held < work.ledger.held;
  return tookSurge ? { times: (earlier?.times ?? 0) + 1, done: progress.done } : earlier;
}

export function lostSurge(rollout: Rollout, pool: string): LifecycleEvent | undefined {
  const times = rollout.work.surgeTaken?.times ?? 0;
  if (times < MOST_TIMES) return undefined;
  const text = withWayOut(
    `Someone else has taken our surge away ${times} times, and no node was replaced in between.`,
    `Stop what resets the pool's size, such as an autoscaler at its maximum, and run: noderoll resume ${pool}. ${toGiveUp(rollout, pool)}`,
  );
  return { kind: 'obstacle', cause: 'conflict', text };
}
