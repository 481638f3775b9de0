import { roundedUp } from '../model/amount.ts';
import { counted, withWayOut } from '../model/wording.ts';
import { type Effect, wake } from '../state/effects.ts';
import type { Soak } from '../state/lifecycle.ts';
import type { Rollout } from '../state/rollout.ts';
import type { PlanInput } from './plan-input.ts';
import type { Finding } from './planner.ts';

/** The end of a batch, a checkpoint, or the end of the pool: the rollout finishes all before it, and then soaks. */
export interface SoakPoint {
  readonly kind: Soak['kind'];
  /** How many nodes are replaced by then. */
  readonly upTo: number;
  readonly soakMs: number;
  readonly approve: boolean;
}

export function endOfPool({ policy }: Rollout, goal: number): SoakPoint {
  return { kind: 'pool', upTo: goal, soakMs: policy.poolSoakMs, approve: false };
}

/** With batches of 4 and a checkpoint at 1, a pool of 10 soaks at 1, 5, 9 and 10 nodes, and then as a whole. */
export function nextSoakPoint({ rollout, size }: PlanInput, goal: number, batch: number): SoakPoint {
  const { stage, soak, nodesPassed, checkpointsPassed } = rollout.lifecycle;
  const { checkpoints, batchSoakMs } = rollout.policy;
  if (stage !== 'replace' && stage !== 'green') return endOfPool(rollout, goal);
  const checkpoint = checkpoints[checkpointsPassed];
  const checkpointAt = checkpoint ? Math.max(1, roundedUp(checkpoint.at, size)) : goal;
  const batchEnd = batchSoakMs > 0 ? nodesPassed + batch : goal;
  // An autoscaler may resize the pool during a soak; the point stays where it was.
  const upTo = Math.min(goal, soak?.upTo ?? Math.min(checkpointAt, batchEnd));
  const atCheckpoint = soak ? soak.kind === 'checkpoint' : upTo === Math.min(checkpointAt, goal);
  if (!checkpoint || !atCheckpoint) return { kind: 'batch', upTo, soakMs: batchSoakMs, approve: false };
  return { kind: 'checkpoint', upTo, soakMs: Math.max(checkpoint.soakMs, batchSoakMs), approve: checkpoint.approve };
}

export interface Soaking {
  readonly state: 'soaking' | 'needs-approval' | 'over';
  readonly findings: readonly Finding[];
  readonly effects: readonly Effect[];
}

/** How the soak stands at a point that has been reached. */
export function soakAt({ rollout: { lifecycle }, now }: PlanInput, point: SoakPoint): Soaking {
  if (lifecycle.approved) return { state: 'over', findings: [], effects: [] };
  const soak = lifecycle.soak ?? { kind: point.kind, upTo: point.upTo, since: now, until: now + point.soakMs };
  const findings: Finding[] = lifecycle.soak ? [] : [{ kind: 'soak-began', soak }];
  if (now < soak.until) return { state: 'soaking', findings, effects: [wake(soak.until - now)] };
  return { state: point.approve ? 'needs-approval' : 'over', findings, effects: [] };
}

/** The halt at a checkpoint that a person must approve. */
export function awaitingApproval({ poolName }: PlanInput, { upTo }: SoakPoint, total: number): Finding {
  const cause = `${upTo} of ${counted(total, 'node')} are replaced and healthy, and this checkpoint needs approval.`;
  return { kind: 'obstacle', cause: 'needs-approval', text: withWayOut(cause, `Run: noderoll approve ${poolName}`) };
}
