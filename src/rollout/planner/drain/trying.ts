import { SECOND_MS } from '../../model/policy.ts';
import type { Drain } from '../../state/work.ts';

// Rule 14: only time in which we were trying counts towards `drain.timeout`.

/** Noting every step would cost a write of the record each. */
const NOTED_EVERY_MS = 5 * SECOND_MS;
const MOST_BETWEEN_STEPS_MS = 15 * SECOND_MS;

/** The drain as a step that works on it finds it. After 42 s with no such step, 15 s count and 27 s do not. */
export function triedAt(drain: Drain, now: number): Drain {
  const gapMs = now - Math.max(drain.triedAt ?? 0, drain.timedFrom);
  if (gapMs < NOTED_EVERY_MS || drain.drainedAt !== undefined) return drain;
  return { ...drain, triedAt: now, timedFrom: drain.timedFrom + Math.max(0, gapMs - MOST_BETWEEN_STEPS_MS) };
}
