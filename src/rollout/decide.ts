import type { AssessedNode } from './health/assess.ts';
import { stepIdle } from './lifecycle/idle.ts';
import { stepRollout } from './lifecycle/running.ts';
import type { Action } from './model/action.ts';
import type { Observation } from './model/observation.ts';
import type { Phase } from './model/phase.ts';
import type { Entry } from './state/journal.ts';
import type { PoolRecord } from './state/record.ts';
import { recordEffects, withJournal } from './state/recording.ts';
import type { Rollout } from './state/rollout.ts';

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

/** For the report's chart of capacity. */
function capacityOf(nodes: readonly AssessedNode[], rollout: Rollout | undefined): Pick<Entry, 'running' | 'serving'> {
  if (nodes.length === 0) return {};
  const open = nodes.filter(({ node, serving }) => serving && !rollout?.work.drains[node.id]);
  return { running: nodes.length, serving: open.length };
}

/** All of noderoll's judgement. It reads no clock, calls nothing, and changes none of its arguments. */
export function decide(before: PoolRecord, observation: Observation, now: number): Decision {
  const step = before.rollout
    ? stepRollout(before, before.rollout, observation, now)
    : { ...stepIdle(before, observation, now), nodes: [], atRest: false };
  const { record, actions, lines, waitMs = 0 } = recordEffects(step, observation, now);
  const { rollout, requests } = record;
  const about = {
    at: now,
    rollout: (rollout ?? before.rollout)?.id,
    ...(lines.length > 0 && capacityOf(step.nodes, rollout)),
  };
  const state = withJournal(record, lines, about);

  if (!rollout && requests.length === 0)
    return { state, actions, next: { kind: 'done', phase: 'clean-up', waitMs: 0 } };
  const kind = step.atRest && actions.length === 0 ? 'rest' : 'step';
  return { state, actions, next: { kind, phase: rollout?.progress.phase ?? 'preflight', waitMs } };
}
