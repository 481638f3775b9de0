import { serveIdle } from './lifecycle/idle.ts';
import { continueRollout } from './lifecycle/running.ts';
import type { Action } from './model/action.ts';
import type { Observation } from './model/observation.ts';
import type { Phase } from './model/phase.ts';
import { proposalFor } from './state/effects.ts';
import { draftOf, type PoolRecord } from './state/record.ts';

export interface Next {
  /** `rest`: halted, and safe to leave for a person. `done`: idle, with nothing asked. */
  readonly kind: 'step' | 'rest' | 'done';
  readonly phase: Phase;
  readonly waitMs: number;
}

export interface Decision {
  readonly state: PoolRecord;
  /** To be sent only by the step whose write of `state` wins. Each has its reason in the state's journal. */
  readonly actions: readonly Action[];
  readonly next: Next;
}

/** All of noderoll's judgement. It reads no clock, calls nothing, and changes none of its arguments. */
export function decide(record: PoolRecord, observation: Observation, now: number): Decision {
  const state = draftOf(record);
  const out = proposalFor(state, observation.pool, now);
  const step = state.rollout && continueRollout(state, state.rollout, observation, out);
  if (!step) serveIdle(state, observation, out);

  if (step && step.members.length > 0 && state.entries > record.entries) {
    const open = step.members.filter(({ node, serving }) => serving && !state.rollout?.drains[node.id]);
    const counts = { running: step.members.length, serving: open.length };
    state.journal = state.journal.map((entry) => (entry.seq > record.entries ? { ...entry, ...counts } : entry));
  }
  const { actions } = out;
  const phase = state.rollout?.progress.phase ?? (state.requests.length > 0 ? 'preflight' : 'clean-up');
  if (!state.rollout && state.requests.length === 0)
    return { state, actions, next: { kind: 'done', phase, waitMs: 0 } };
  const kind = step?.atRest && actions.length === 0 ? 'rest' : 'step';
  return { state, actions, next: { kind, phase, waitMs: Number.isFinite(out.waitMs()) ? out.waitMs() : 0 } };
}
