import type { Effect } from '../../state/effects.ts';
import type { Lifecycle } from '../../state/lifecycle.ts';
import type { Rollout } from '../../state/rollout.ts';
import type { PoolNodes } from '../events.ts';

// What all the moves of the state machine are made of. Only `transition` makes a move.

export interface Moment {
  readonly now: number;
  readonly pool: PoolNodes;
}

/** A rollout after an event, and what goes with that. */
export interface Moved {
  readonly rollout: Rollout;
  readonly effects: readonly Effect[];
}

export function set(rollout: Rollout, change: Partial<Lifecycle>): Rollout {
  return { ...rollout, lifecycle: { ...rollout.lifecycle, ...change } };
}

export function moved(rollout: Rollout, ...effects: readonly Effect[]): Moved {
  return { rollout, effects };
}

/** One change, and then another on its result. */
export function andThen(first: Moved, next: (rollout: Rollout) => Moved): Moved {
  const { rollout, effects } = next(first.rollout);
  return { rollout, effects: [...first.effects, ...effects] };
}
