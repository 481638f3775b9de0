import { isHalted, type PoolRecord } from '../rollout/index.ts';

/** The pool's rollout or pin, in words. While it has either, a write by another tool may undo our changes. */
export function ourHoldOn({ rollout, pin }: PoolRecord): string | undefined {
  if (rollout) return `rollout ${rollout.id} is ${isHalted(rollout) ? 'halted' : 'under way'}`;
  return pin && `it is pinned to ${pin.label}`;
}
