import type { AssessedNode } from '../../health/assess.ts';
import { mustMove, type Pod } from '../../model/cluster.ts';
import { MINUTE_MS, type Policy } from '../../model/policy.ts';
import type { PoolNode } from '../../model/pool.ts';
import type { Rollout } from '../../state/rollout.ts';
import type { Difficulty, PodScan } from '../../state/work.ts';
import type { NodeSets } from '../nodes/node-sets.ts';
import type { PlanInput } from '../plan-input.ts';
import { foreseenBlocker } from './blockers.ts';
import { tiesOf } from './ties.ts';

const SCANNED_A_STEP = 100;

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
export function nextToScan<T extends { readonly node: PoolNode }>({ work }: Rollout, outdated: readonly T[]): T[] {
  return outdated
    .filter(({ node }) => node.id > work.podScan.cursor)
    .sort((a, b) => (a.node.id < b.node.id ? -1 : 1))
    .slice(0, SCANNED_A_STEP);
}

/** The scan, taken as far as this step has read. A tie is also noted when a drain comes upon it. */
export function scanPods({ rollout, cluster }: PlanInput, sets: NodeSets): PodScan {
  const { policy, work } = rollout;
  if (!cluster) return work.podScan;
  const found: Record<string, Difficulty> = {};
  const noteTie = ({ node, pods = [], volumes }: AssessedNode): void => {
    const [tie] = tiesOf(pods, volumes, policy.drain);
    if (tie) found[node.id] = { graceMs: 0, blocked: true, zonal: false, tie };
  };
  let { cursor } = work.podScan;
  for (const one of nextToScan(rollout, sets.waiting)) {
    if (one.kube && !one.pods) break;
    const difficulty = difficultyOf(one.pods ?? [], policy);
    if (difficulty) found[one.node.id] = difficulty;
    noteTie(one);
    cursor = one.node.id;
  }
  for (const one of sets.draining) noteTie(one);
  return { cursor, hard: Object.keys(found).length > 0 ? { ...work.podScan.hard, ...found } : work.podScan.hard };
}
