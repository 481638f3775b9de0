import type { ClusterAction, PoolAction } from '../model/action.ts';
import type { Entry } from './journal.ts';
import type { PoolRecord } from './record.ts';

/** A journal entry before it has its place in the journal. */
export type JournalLine = Pick<Entry, 'kind' | 'text' | 'node'>;

/** Something that a step wants done. Gates, planners and `transition` return these, and do none of it themselves. */
export type Effect =
  | { readonly kind: 'log'; readonly line: JournalLine }
  /** Sent only if the pool's write rate allows it and every write before it. `because` is logged only then. */
  | {
      readonly kind: 'write-pool';
      readonly action: PoolAction;
      readonly because: readonly JournalLine[];
      /** It puts back a change of ours, and so needs no undoing itself. */
      readonly restores?: true;
    }
  | { readonly kind: 'write-cluster'; readonly action: ClusterAction }
  /** The next step is to come within this time. */
  | { readonly kind: 'wake'; readonly inMs: number };

/** A pool's record as it is to be, and what goes with that. */
export interface Change {
  readonly record: PoolRecord;
  readonly effects: readonly Effect[];
}

export function log(kind: Entry['kind'], text: string, node?: string): Effect {
  return { kind: 'log', line: { kind, text, node } };
}

export function writePool(action: PoolAction, ...because: JournalLine[]): Effect {
  return { kind: 'write-pool', action, because };
}

export function restorePool(action: PoolAction): Effect {
  return { kind: 'write-pool', action, because: [], restores: true };
}

export function writeCluster(action: ClusterAction): Effect {
  return { kind: 'write-cluster', action };
}

export function wake(inMs: number): Effect {
  return { kind: 'wake', inMs };
}

/** A `protect` of no nodes only notes that from now on we protect them. It is never sent. */
export function isCall(action: PoolAction): boolean {
  return action.kind !== 'protect' || action.nodes.length > 0;
}

export function poolCallsIn(effects: readonly Effect[]): PoolAction[] {
  return effects.flatMap((effect) => (effect.kind === 'write-pool' && isCall(effect.action) ? [effect.action] : []));
}
