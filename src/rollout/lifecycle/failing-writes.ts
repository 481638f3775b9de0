import type { Report } from '../model/action.ts';
import { unlessEmpty } from '../model/by-id.ts';
import { MINUTE_MS } from '../model/policy.ts';
import { lasting, withWayOut } from '../model/wording.ts';
import type { PlanInput } from '../planner/plan-input.ts';
import type { Finding } from '../planner/planner.ts';
import { writeInVain } from '../revisions/pin.ts';
import type { Pin } from '../state/record.ts';
import { type Rollout, toGiveUp } from '../state/rollout.ts';
import type { FailingWrite, Work } from '../state/work.ts';

// Rule 14: a write that keeps failing ends in a halt that names it. The pin keeps its own count.

const MOST_FAILURES = 5;
/** Longer than the slowest step and its back-off. A write that was not tried again in this time is no longer needed. */
const RECENT_MS = 3 * MINUTE_MS;
/** "Busy" and "slow down" are answers, and another's operation on the pool may take a while. */
const PATIENCE_MS = { answered: 10 * MINUTE_MS, unanswered: 2 * MINUTE_MS };

/** An admission rule may turn away every cordon, or every taint, while other marks go on or come off. */
function kindOf(action: Report['action']): string {
  if (action.kind !== 'mark') return action.kind;
  return action.marks.includes('cordon') ? 'cordon' : action.marks.length > 0 ? 'mark' : 'unmark';
}

/** The failures in a row of each kind of write, after one more step. One that works ends the row. */
export function failingAfter({ failingWrites }: Work, reports: readonly Report[], now: number): Work['failingWrites'] {
  const rows = { ...failingWrites };
  for (const { action, result } of reports) {
    if ((result.kind !== 'failed' && result.kind !== 'unanswered') || action.kind === 'pin' || action.kind === 'point')
      continue;
    const { since = now, times = 0 } = failingWrites?.[kindOf(action)] ?? {};
    rows[kindOf(action)] = {
      since,
      at: now,
      times: times + 1,
      answered: result.kind === 'failed',
      words: result.words,
    };
  }
  for (const { action, result } of reports) if (result.kind === 'done') delete rows[kindOf(action)];
  return unlessEmpty(rows);
}

function recentOf({ work }: Rollout, now: number): FailingWrite[] {
  return Object.values(work.failingWrites ?? {}).filter(({ at }) => now - at < RECENT_MS);
}

export function haltForWrite(rollout: Rollout, cause: string, poolName: string): Finding {
  const wayOut = `When that is mended, run: noderoll resume ${poolName}. ${toGiveUp(rollout, poolName)}`;
  return { kind: 'obstacle', cause: 'write-failing', text: withWayOut(cause, wayOut) };
}

function haltFor(rollout: Rollout, { times, at, since, words }: FailingWrite, poolName: string): Finding {
  return haltForWrite(rollout, `A write has failed ${times} times in ${lasting(at - since)}: ${words}`, poolName);
}

/** The halt for a write that has had all its tries. */
export function exhaustedWrite(rollout: Rollout, poolName: string, now: number): Finding | undefined {
  const isExhausted = ({ times, at, since, answered }: FailingWrite): boolean =>
    times >= MOST_FAILURES && at - since >= PATIENCE_MS[answered ? 'answered' : 'unanswered'];
  const write = recentOf(rollout, now).find(isExhausted);
  return write && haltFor(rollout, write, poolName);
}

/** A planner that gives up waiting for room or for a drain does not know that our own writes never got through. */
export function namingFailedWrite(
  finding: Finding,
  pin: Pin | undefined,
  { rollout, pool, poolName, now }: PlanInput,
): Finding {
  if (finding.kind !== 'obstacle' || (finding.cause !== 'no-capacity' && finding.cause !== 'drain-timeout'))
    return finding;
  const write = recentOf(rollout, now).find(({ times }) => times > 1);
  if (write) return haltFor(rollout, write, poolName);
  // Nothing is launched while the pin has yet to show.
  const pinning = finding.cause === 'no-capacity' ? writeInVain(pin, pool, now) : undefined;
  return pinning === undefined ? finding : haltForWrite(rollout, pinning, poolName);
}

/** Whether tidying a halted pool is in vain for now. */
export function keepsFailing(rollout: Rollout, now: number): boolean {
  return recentOf(rollout, now).some(({ times }) => times >= MOST_FAILURES);
}
