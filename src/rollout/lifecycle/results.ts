import type { Action, Report, Result } from '../model/action.ts';
import { thenResume, withWayOut } from '../model/wording.ts';
import type { Change } from '../state/effects.ts';
import { isHalted } from '../state/halts.ts';
import { closeRemovals, closeResize } from '../state/ledger.ts';
import type { Pin, PoolRecord } from '../state/record.ts';
import { withJournal } from '../state/recording.ts';
import { withWork } from '../state/rollout.ts';
import type { Drain, Work } from '../state/work.ts';
import { type LifecycleEvent, NO_READ } from './events.ts';
import { failingAfter } from './failing-writes.ts';
import { telling } from './look.ts';
import { answered, refused } from './requests.ts';
import { showing } from './running.ts';
import { afterEvents } from './transition.ts';

// What becomes of the record once a step's calls have been answered, or have not.

/** Notes that these actions may land until `time`, so that no read from before then is trusted to show them. */
export function expectLanding(record: PoolRecord, actions: readonly Action[], time: number): PoolRecord {
  const any = (...kinds: Action['kind'][]): boolean => actions.some(({ kind }) => kinds.includes(kind));
  const pin = record.pin && any('pin', 'point') ? { ...record.pin, changedAt: time } : record.pin;
  if (!record.rollout) return { ...record, pin };
  const { ledger, undo } = record.rollout.work;
  const changesNodes = any('resize', 'replace', 'retire', 'begin', 'revert', 'cancel', 'complete');
  const changesSettings = any('adjust', 'protect', 'maximum', 'release') && record.rollout.lifecycle.stage !== 'close';
  const rollout = withWork(record.rollout, {
    ledger: changesNodes ? { ...ledger, changedAt: time } : ledger,
    undo: changesSettings ? { ...undo, changedAt: time } : undo,
  });
  return { ...record, pin, rollout };
}

function changeDrain(work: Work, id: string, change: (drain: Drain) => Partial<Drain>): Work {
  const drain = work.drains[id];
  return drain ? { ...work, drains: { ...work.drains, [id]: { ...drain, ...change(drain) } } } : work;
}

function bookAction(work: Work, action: Action, result: Result): Work {
  const done = result.kind === 'done';
  if (action.kind === 'restart' && (done || result.kind === 'unanswered')) {
    return changeDrain(work, action.drain, ({ restarted }) => ({ restarted: [...restarted, action.workload] }));
  }
  if (result.kind === 'unanswered') return work;
  switch (action.kind) {
    case 'resize': {
      // Asked for 8 more and turned down whole, we ask for 4 next.
      const halved = Math.max(1, work.ledger.held + Math.floor((action.to - action.from) / 2));
      const surgeLimit = result.kind === 'no-capacity' ? halved : work.surgeLimit;
      return { ...work, surgeLimit, ledger: closeResize(work.ledger, done) };
    }
    case 'replace':
    case 'retire':
      return {
        ...work,
        ledger: closeRemovals(
          work.ledger,
          action.nodes.map(({ id }) => id),
          done,
        ),
      };
    case 'evict': {
      const words = result.kind === 'later' ? result.words : undefined;
      if (words === undefined) return work;
      return changeDrain(work, action.drain, ({ refusals }) => ({
        refusals: { ...refusals, [action.pod.uid]: words },
      }));
    }
    case 'begin':
    case 'revert': {
      const calls = work.providerCalls;
      if (done || !calls) return work;
      return { ...work, providerCalls: calls.times > 1 ? { ...calls, times: calls.times - 1 } : undefined };
    }
    default:
      return work;
  }
}

function book(before: Work, { action, result }: Report): Work {
  const work = bookAction(before, action, result);
  if (result.kind === 'no-capacity') return { ...work, launchError: result.words };
  if (result.kind !== 'done' || result.operation === undefined) return work;
  return { ...work, operations: [...work.operations, result.operation] };
}

function bookPin(pin: Pin | undefined, { action, result }: Report): Pin | undefined {
  if (!pin?.unseen || (action.kind !== 'pin' && action.kind !== 'point')) return pin;
  return { ...pin, unseen: { ...pin.unseen, words: 'words' in result ? result.words : undefined } };
}

function journaled({ record, effects }: Change, now: number): PoolRecord {
  const lines = effects.flatMap((effect) => (effect.kind === 'log' ? [effect.line] : []));
  const rollout =
    record.rollout && isHalted(record.rollout) ? showing(record.rollout, { phase: 'halted' }) : record.rollout;
  return withJournal({ ...record, rollout }, lines, { at: now, rollout: rollout?.id });
}

/** An idle pool tells a person once, and refuses all that was asked of it. */
function refuseRequests(record: PoolRecord, text: string): Change {
  const refusedAll = record.requests.reduce((next, request) => answered(next, request, refused(text)), record);
  return telling({ record: refusedAll, effects: [] }, [{ kind: 'refused', text }], record.notices.slice(-2));
}

/** The words of the first call that only a person can make work. */
export function denialIn(reports: readonly Report[]): string | undefined {
  return reports.flatMap(({ result }) => (result.kind === 'rejected' ? [result.words] : []))[0];
}

/** Books the answers to a step's actions. What got no answer is left for the next read of the pool to decide. */
export function bookResults(stored: PoolRecord, reports: readonly Report[], now: number): PoolRecord {
  const isNotKept = ({ action, result }: Report): boolean =>
    'keeps' in action && action.keeps === true && result.kind !== 'done' && result.kind !== 'unanswered';
  const kept = reports.some(isNotKept) ? undefined : stored.kept;
  const before = { ...stored, kept, pin: reports.reduce(bookPin, stored.pin) };
  const rollout =
    before.rollout &&
    withWork(before.rollout, {
      ...reports.reduce(book, before.rollout.work),
      failingWrites: failingAfter(before.rollout.work, reports, now),
    });
  const allAnswered = reports.every(({ result }) => result.kind !== 'unanswered');
  const actions = reports.map(({ action }) => action);
  const record = allAnswered
    ? expectLanding({ ...before, rollout, lease: undefined }, actions, now)
    : { ...before, rollout };

  const words = denialIn(reports);
  if (!rollout) return words === undefined ? record : journaled(refuseRequests(record, words), now);
  const events: LifecycleEvent[] = [];
  if (reports.some(({ action, result }) => action.kind === 'complete' && result.kind === 'done')) {
    events.push({ kind: 'provider-soak-ended' });
  }
  if (words !== undefined) events.push({ kind: 'write-denied', words });
  return events.length === 0
    ? record
    : journaled(afterEvents({ record, effects: [] }, events, { now, pool: NO_READ }), now);
}

/** Steps keep failing, and their workflow ends. Nothing goes on until a person has heard of it. */
export function giveUpStepping(before: PoolRecord, error: string, now: number): PoolRecord {
  const record = { ...before, driver: undefined };
  const cause = `The step keeps failing: ${error.slice(0, 1000)}`;
  if (!record.rollout) return journaled(refuseRequests(record, cause), now);
  const text = withWayOut(cause, thenResume('Mend that', record.pool));
  const event = { kind: 'obstacle', cause: 'step-failing', text } as const;
  return journaled(afterEvents({ record, effects: [] }, [event], { now, pool: NO_READ }), now);
}

/** Ends the rollout of a pool that no longer exists. Nothing is left there to undo. */
export function endWithoutPool(record: PoolRecord, by: string, now: number): PoolRecord {
  if (!record.rollout) return record;
  const events: LifecycleEvent[] = [
    { kind: 'abort', by: `${by}, since the pool is gone`, withoutCluster: 'keep' },
    { kind: 'finished' },
  ];
  const ended = afterEvents({ record, effects: [] }, events, { now, pool: NO_READ });
  const lines = ended.effects.flatMap((effect) =>
    effect.kind === 'log' && effect.line.kind === 'aborted' ? [effect.line] : [],
  );
  return withJournal({ ...ended.record, requests: [], lease: undefined }, lines, {
    at: now,
    rollout: record.rollout.id,
  });
}
