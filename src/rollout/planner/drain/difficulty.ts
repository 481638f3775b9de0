import type { Pod } from '../../model/cluster.ts';
import type { Observation } from '../../model/observation.ts';
import { MINUTE_MS, type Policy } from '../../model/policy.ts';
import type { PoolNode } from '../../model/pool.ts';
import type { Leg, Rollout } from '../../state/record.ts';
import { foreseenBlocker, mustMove } from './blockers.ts';

const SURVEYED_A_STEP = 100;

export type Difficulty = Leg['survey']['hard'][string];

/** What makes a node's drain slow or risky; undefined for an ordinary node. */
export function difficultyOf(pods: readonly Pod[], policy: Policy): Difficulty | undefined {
  const moving = pods.filter(mustMove);
  const graceMs = Math.max(0, ...moving.map((pod) => pod.graceMs));
  const blocked = moving.some((pod) => foreseenBlocker(pod, policy.drain));
  const zonal = moving.some((pod) => pod.zonal);
  const slow = graceMs > MINUTE_MS;
  return slow || blocked || zonal ? { graceMs: slow ? graceMs : 0, blocked, zonal } : undefined;
}

/** The outdated nodes whose pods this step reads. A large pool is read over many steps, while its first nodes boot. */
export function nextToSurvey(rollout: Rollout, outdated: readonly PoolNode[]): PoolNode[] {
  return outdated
    .filter(({ id }) => id > rollout.leg.survey.cursor)
    .sort((a, b) => (a.id < b.id ? -1 : 1))
    .slice(0, SURVEYED_A_STEP);
}

export function survey(rollout: Rollout, outdated: readonly PoolNode[], observation: Observation): void {
  const due = observation.cluster ? nextToSurvey(rollout, outdated) : [];
  if (due.length === 0) return;
  const found = { cursor: rollout.leg.survey.cursor, hard: { ...rollout.leg.survey.hard } };
  for (const { id } of due) {
    const kube = observation.cluster?.nodes.get(id);
    const pods = kube ? observation.pods.get(kube.name) : [];
    if (!pods) break;
    const difficulty = difficultyOf(pods, rollout.policy);
    if (difficulty) found.hard[id] = difficulty;
    found.cursor = id;
  }
  rollout.leg.survey = found;
}
