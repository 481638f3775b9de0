import type { AssessedNode } from '../../health/assess.ts';
import type { Pod } from '../../model/cluster.ts';
import { MINUTE_MS, type Policy } from '../../model/policy.ts';
import type { PoolNode } from '../../model/pool.ts';
import type { Rollout } from '../../state/rollout.ts';
import type { Difficulty, PodScan } from '../../state/work.ts';
import type { PlanInput } from '../plan-input.ts';
import { foreseenBlocker, mustMove } from './blockers.ts';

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

/** The scan, taken as far as this step has read. */
export function scanPods({ rollout, cluster }: PlanInput, outdated: readonly AssessedNode[]): PodScan {
  const { podScan } = rollout.work;
  const due = cluster ? nextToScan(rollout, outdated) : [];
  if (due.length === 0) return podScan;
  const hard = { ...podScan.hard };
  let { cursor } = podScan;
  for (const { node, kube, pods } of due) {
    if (kube && !pods) break;
    const difficulty = difficultyOf(pods ?? [], rollout.policy);
    if (difficulty) hard[node.id] = difficulty;
    cursor = node.id;
  }
  return { cursor, hard };
}
