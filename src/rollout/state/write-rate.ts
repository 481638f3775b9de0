import { SECOND_MS } from '../model/policy.ts';
import type { PoolView, Traits } from '../model/pool.ts';
import type { PoolRecord } from './record.ts';
import type { Work } from './work.ts';

// A cloud's limit on writes is a bucket that refills at a steady rate. With a write every 15 s and a burst of 6, six may
// go at once, and the seventh 15 s after the first. A quiet half minute saves up two more.

function refilledAt({ writesRefilledAt, lastWriteAt }: Work, { writeEveryMs }: Traits): number {
  return writesRefilledAt ?? lastWriteAt + writeEveryMs;
}

/** What to note of a write that is sent now. */
export function afterWrite(work: Work, traits: Traits, now: number): Partial<Work> {
  const writesRefilledAt = traits.writeBurst && Math.max(now, refilledAt(work, traits)) + traits.writeEveryMs;
  return { lastWriteAt: now, writesRefilledAt };
}

export interface WriteAllowance {
  /** How many writes the pool takes in this step. */
  readonly writes: number;
  /** When to come back for one that it does not take. */
  readonly retryInMs: number;
}

export function writeAllowanceOf({ rollout }: PoolRecord, { traits, busy }: PoolView, now: number): WriteAllowance {
  const { writeEveryMs, writeBurst = 1, readEveryMs } = traits;
  const rationed = writeEveryMs > 0 && rollout !== undefined;
  const dueInMs = rationed ? refilledAt(rollout.work, traits) - (writeBurst - 1) * writeEveryMs - now : 0;
  const retryIn = (ms: number): number => Math.max(ms, readEveryMs, SECOND_MS);
  if (busy !== undefined || dueInMs > 0) return { writes: 0, retryInMs: retryIn(dueInMs) };
  const nextInMs = writeBurst > 1 ? dueInMs + writeEveryMs : writeEveryMs;
  return { writes: rationed ? 1 : Number.POSITIVE_INFINITY, retryInMs: retryIn(nextInMs) };
}
