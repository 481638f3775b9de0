import type { Action, ClusterAction, PoolAction } from '../model/action.ts';
import type { PoolView } from '../model/pool.ts';
import type { Entry } from './journal.ts';
import type { PoolRecord } from './record.ts';

/** Writes to a journal. */
export interface Journal {
  readonly now: number;
  say(kind: Entry['kind'], text: string, node?: string): void;
}

/** Collects what a step will do, and keeps it within the pool's write rate. */
export interface Proposal extends Journal {
  readonly actions: readonly Action[];
  /** False if the pool takes no write now. Then nothing was proposed, and nothing may be recorded as sent. */
  write(action: PoolAction): boolean;
  act(action: ClusterAction): void;
  /** Asks for the next step within this time. */
  wake(inMs: number): void;
  waitMs(): number;
}

export function journalOf(draft: PoolRecord, now: number): Journal {
  return {
    now,
    say(kind, text, node) {
      draft.entries += 1;
      draft.journal.push({ seq: draft.entries, at: now, rollout: draft.rollout?.id, kind, node, text });
    },
  };
}

export function proposalFor(draft: PoolRecord, pool: PoolView, now: number): Proposal {
  const actions: Action[] = [];
  let waitMs = Number.POSITIVE_INFINITY;
  const wake = (inMs: number): void => {
    waitMs = Math.min(waitMs, Math.max(0, inMs));
  };
  return {
    ...journalOf(draft, now),
    actions,
    wake,
    waitMs: () => waitMs,
    act: (action) => void actions.push(action),
    write(action) {
      const { writeEveryMs, readEveryMs } = pool.traits;
      const dueInMs = writeEveryMs > 0 && draft.rollout ? draft.rollout.lastWriteAt + writeEveryMs - now : 0;
      if (pool.busy !== undefined || dueInMs > 0) {
        wake(Math.max(dueInMs, readEveryMs, 1000));
        return false;
      }
      if (draft.rollout) draft.rollout.lastWriteAt = now;
      actions.push(action);
      return true;
    },
  };
}
