import type { Action, Report, Result } from '../model/action.ts';
import { withWayOut } from '../model/wording.ts';
import { type Journal, journalOf } from '../state/effects.ts';
import { closeRemoval, closeResize } from '../state/ledger.ts';
import { draftOf, type PoolRecord, type Rollout } from '../state/record.ts';
import { answer } from './requests.ts';
import { halt, newLeg } from './transition.ts';

/** Notes that these actions may land until `time`, so that no read from before then is trusted to show them. */
export function expectLanding(record: PoolRecord, actions: readonly Action[], time: number): void {
  const { rollout, pin } = record;
  const any = (...kinds: Action['kind'][]): boolean => actions.some(({ kind }) => kinds.includes(kind));
  if (pin && any('pin', 'point')) record.pin = { ...pin, changedAt: time };
  if (!rollout) return;
  if (any('resize', 'replace', 'retire', 'begin', 'revert', 'cancel', 'complete')) rollout.ledger.changedAt = time;
  if (any('adjust', 'protect', 'maximum') && rollout.leg.stage !== 'close') rollout.undo.changedAt = time;
}

function book(rollout: Rollout, action: Action, result: Result): void {
  const done = result.kind === 'done';
  const drain = 'drain' in action ? rollout.drains[action.drain] : undefined;
  if (done && result.operation !== undefined) rollout.operations = [...rollout.operations, result.operation];
  if (result.kind === 'no-capacity') rollout.launchError = result.words;
  if (result.kind === 'no-capacity' && action.kind === 'resize') {
    rollout.room = Math.max(1, rollout.ledger.held + Math.floor((action.to - action.from) / 2));
  }

  if (action.kind === 'restart' && drain && (done || result.kind === 'unanswered')) {
    rollout.drains[action.drain] = { ...drain, restarted: [...drain.restarted, action.workload] };
  }
  if (result.kind === 'unanswered') return;
  if (action.kind === 'resize') closeResize(rollout.ledger, done);
  if (action.kind === 'replace' || action.kind === 'retire') {
    for (const { id } of action.nodes) closeRemoval(rollout.ledger, id, done);
  }
  if (action.kind === 'evict' && drain && result.kind === 'later' && result.words !== undefined) {
    rollout.drains[action.drain] = { ...drain, refusals: { ...drain.refusals, [action.pod.uid]: result.words } };
  }
  const { asked } = rollout.leg;
  if ((action.kind === 'begin' || action.kind === 'revert') && asked && !done) {
    rollout.leg.asked = asked.times > 1 ? { ...asked, times: asked.times - 1 } : undefined;
  }
  if (action.kind === 'complete' && done) rollout.leg.approved = false;
}

/** A call that only a person can make work. A rollout that has not touched a node yet just takes itself back. */
function onRejection(record: PoolRecord, words: string, out: Journal): void {
  const { rollout } = record;
  if (!rollout) {
    if (record.told !== words) out.say('refused', words);
    record.told = words;
    for (const request of record.requests) answer(record, request, { outcome: 'refused', reason: words });
    return;
  }
  if (rollout.halt) return;
  const { leg, ledger } = rollout;
  const untouched = ledger.held === 0 && leg.replaced === 0 && !leg.asked && Object.keys(ledger.removed).length === 0;
  if (leg.kind === 'forward' && untouched) {
    rollout.leg = newLeg('abort', 'replace', leg.cutoff, words);
    rollout.drains = {};
  } else halt(rollout, 'failed', withWayOut(words, `Then run: noderoll resume ${record.pool}`), out);
}

/** Books the answers to a step's actions. What got no answer is left for the next read of the pool to decide. */
export function settle(record: PoolRecord, reports: readonly Report[], now: number): PoolRecord {
  const state = draftOf(record);
  const { rollout } = state;
  if (rollout) for (const { action, result } of reports) book(rollout, action, result);
  if (!reports.some(({ result }) => result.kind === 'unanswered')) {
    state.lease = undefined;
    expectLanding(
      state,
      reports.map(({ action }) => action),
      now,
    );
  }
  const [words] = reports.flatMap(({ result }) => (result.kind === 'rejected' ? [result.words] : []));
  if (words !== undefined) onRejection(state, words, journalOf(state, now));
  return state;
}

/** Steps keep failing, and their workflow ends. Nothing goes on until a person has heard of it. */
export function giveUpStepping(record: PoolRecord, error: string, now: number): PoolRecord {
  const state: PoolRecord = { ...draftOf(record), driver: undefined };
  const out = journalOf(state, now);
  const cause = `The step keeps failing: ${error.slice(0, 1000)}`;
  if (!state.rollout) onRejection(state, cause, out);
  else if (!state.rollout.halt) {
    halt(state.rollout, 'blind', withWayOut(cause, `Mend that, then run: noderoll resume ${state.pool}`), out);
    state.rollout.progress = { ...state.rollout.progress, phase: 'halted' };
  }
  return state;
}
