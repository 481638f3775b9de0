import { without } from '../../model/by-id.ts';
import { type Rollout, withWork } from '../../state/rollout.ts';
import type { LifecycleEvent } from '../events.ts';
import { lift } from './halts.ts';

/** `skip` and `force` each answer a drain that is stuck. The other nodes that were skipped stay so. */
export function steerNode(
  before: Rollout,
  { kind, by, node }: Extract<LifecycleEvent, { kind: 'skip' | 'force' }>,
  now: number,
): Rollout {
  const { leftForLater = {}, forced = {} } = before.work;
  const rollout = lift(before, kind === 'skip' ? ['drain-timeout'] : ['drain-timeout', 'nodes-left'], now);
  const { drains, skipped } = rollout.work;
  return withWork(
    rollout,
    kind === 'skip'
      ? {
          leftForLater: { ...leftForLater, [node]: `${by} skipped it` },
          forced: without(forced, [node]),
          drains: without(drains, [node]),
        }
      : {
          leftForLater: without(leftForLater, [node]),
          forced: { ...forced, [node]: by },
          skipped: without(skipped, [node]),
        },
  );
}
