import { historyBefore } from '../health/streaks.ts';
import type { ClusterView, Pod, WorkloadKey } from '../model/cluster.ts';
import type { PoolNode, PoolView } from '../model/pool.ts';
import { sizeOf } from '../state/ledger.ts';
import { isOnTrial, presentNodes, rolesOf } from '../state/roles.ts';
import { isGated, type Rollout } from '../state/rollout.ts';
import { isBlueGreen } from '../state/stages.ts';
import { mustMove } from './drain/blockers.ts';
import { nextToScan } from './drain/pod-scan.ts';

// What a step reads beyond the lists of nodes. It grows with the nodes in flight, never with the pool.

const MOST_IN_DOUBT = 500;
const MOST_DRAINED = 200;
const HEALTHY_A_STEP = 20;

/** Tells the nodes that are Ready and past booting, and did not fail their last probe. None is, before a rollout. */
export function settledNodes(
  rollout: Rollout | undefined,
  cluster: ClusterView | undefined,
  now: number,
): (node: PoolNode) => boolean {
  if (!rollout || !cluster) return () => false;
  const roleOf = rolesOf(rollout);
  return (node) => {
    const history = historyBefore(rollout, node, roleOf(node), now);
    return cluster.nodes.get(node.id)?.ready === true && (!history || (history.wasHealthy && history.streak >= 0));
  };
}

/** The Nodes whose pods this step must read. */
export function nodesToInspect(rollout: Rollout, pool: PoolView, cluster: ClusterView, now: number): string[] {
  const { direction, stage } = rollout.lifecycle;
  const { drains, ledger } = rollout.work;
  if (stage === 'close' && !isGated(rollout)) return [];
  const roleOf = rolesOf(rollout);
  const nodes = presentNodes(rollout, pool.nodes);
  const keepsDrained = isBlueGreen(rollout) && direction === 'forward' && stage !== 'delete';

  const draining: PoolNode[] = [];
  const drained: PoolNode[] = [];
  const kept: PoolNode[] = [];
  const inDoubt: PoolNode[] = [];
  const healthy: PoolNode[] = [];
  const outdated: PoolNode[] = [];
  for (const node of nodes) {
    const role = roleOf(node);
    const drain = drains[node.id];
    const history = historyBefore(rollout, node, role, now);
    if (drain && drain.drainedAt === undefined) draining.push(node);
    else if (drain) (keepsDrained && !history && !isOnTrial(rollout, node) ? kept : drained).push(node);
    if (role === 'outdated' && !drain) outdated.push(node);
    if (drain || !cluster.nodes.get(node.id)?.ready) continue;
    if (history && (!history.wasHealthy || history.streak < 0)) inDoubt.push(node);
    else if (role === 'new') healthy.push(node);
  }

  // Only a node that this step sees empty may be removed, and blue beyond the pool's size is not kept.
  const surplus = outdated.length + Object.keys(drains).length - sizeOf(ledger);
  drained.push(...kept.slice(0, Math.max(0, surplus)));

  // Healthy new nodes take turns, by the clock, so that this needs no stored cursor.
  const turn = Math.floor(now / 1000) * HEALTHY_A_STEP;
  const sampled = healthy.filter((_, index) => (index + turn) % healthy.length < HEALTHY_A_STEP);
  const chosen = [
    ...draining,
    ...drained.slice(0, MOST_DRAINED),
    ...inDoubt.slice(0, MOST_IN_DOUBT),
    ...sampled,
    ...(pool.upgrade
      ? []
      : nextToScan(
          rollout,
          outdated.map((node) => ({ node })),
        ).map(({ node }) => node)),
  ];
  return [...new Set(chosen.flatMap(({ id }) => cluster.nodes.get(id)?.name ?? []))];
}

/** The workloads and the Nodes' volumes that this step must read, given those pods. */
export function followUps(
  rollout: Rollout,
  cluster: ClusterView,
  pods: ReadonlyMap<string, readonly Pod[]>,
  now: number,
): { workloads: WorkloadKey[]; volumesOf: string[] } {
  const workloads = new Set<WorkloadKey | undefined>();
  const volumesOf: string[] = [];
  for (const [id, drain] of Object.entries(rollout.work.drains)) {
    const name = cluster.nodes.get(id)?.name;
    const moving = name === undefined ? undefined : pods.get(name)?.filter(mustMove);
    if (name === undefined || !moving) continue;
    const unevicted = moving.filter((pod) => drain.cordonedAt === undefined || pod.goneBy === undefined);
    for (const pod of unevicted) workloads.add(pod.workload);
    // Only a drain that may end in this step asks whether its workloads are back.
    if (moving.some((pod) => !pod.toleratesCordon && (pod.goneBy ?? now) >= now)) continue;
    for (const key of Object.keys(drain.workloads)) workloads.add(key);
    if (drain.volumes.length > 0 || moving.some((pod) => pod.volumes.length > 0)) volumesOf.push(name);
  }
  for (const onNode of pods.values()) {
    for (const pod of onNode) if (pod.crashing || (pod.kind === 'daemon' && !pod.ready)) workloads.add(pod.workload);
  }
  return { workloads: [...workloads].filter((key) => key !== undefined), volumesOf };
}
