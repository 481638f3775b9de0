import { troubleOnNode } from '../health/pod-gate.ts';
import { settleMsOf, stuckMsOf } from '../health/pod-trouble.ts';
import { historyReader, isOverdue } from '../health/streaks.ts';
import {
  type ClusterNode,
  type ClusterView,
  isSystemWorkload,
  mustMove,
  type Pod,
  type WorkloadKey,
} from '../model/cluster.ts';
import { MINUTE_MS, SECOND_MS } from '../model/policy.ts';
import type { PoolNode, PoolView } from '../model/pool.ts';
import type { Question } from '../model/question.ts';
import { isHalted } from '../state/halts.ts';
import { sizeOf } from '../state/ledger.ts';
import { isOnTrial, isWrongRevision, presentNodes, rolesOf } from '../state/roles.ts';
import { isGated, isTrial, type Rollout } from '../state/rollout.ts';
import { isBlueGreen } from '../state/stages.ts';
import { nextToScan } from './drain/pod-scan.ts';

// What a step reads beyond the lists of nodes. It grows with the nodes in flight, never with the pool.

const MOST_IN_DOUBT = 500;
const MOST_DRAINED = 200;
const HEALTHY_A_STEP = 20;
const IN_BASELINE = 100;

/** Tells the nodes that are Ready and past booting, and did not fail their last probe. None is, before a rollout. */
export function settledNodes(
  rollout: Rollout | undefined,
  cluster: ClusterView | undefined,
  now: number,
): (node: PoolNode) => boolean {
  if (!rollout || !cluster) return () => false;
  const roleOf = rolesOf(rollout);
  const historyOf = historyReader(rollout, now);
  return (node) => cluster.nodes.get(node.id)?.ready === true && historyOf(node, roleOf(node)) === undefined;
}

/** What to ask the cloud beyond the list of nodes. */
export function poolQuestionOf(
  { health, policy }: Rollout,
  now: number,
): Pick<Question, 'balancers' | 'booting' | 'doubted'> {
  const { baseline } = health;
  const isLearning = !baseline || baseline.provisional || baseline.balancersMayGrow;
  const histories = Object.entries(health.nodes);
  const booting = histories.flatMap(([id, { wasHealthy }]) => (wasHealthy ? [] : [id]));
  const failing = histories.flatMap(([id, history]) =>
    history.streak < 0 || isOverdue(history, policy.health, now) ? [id] : [],
  );
  return {
    balancers: isLearning || (booting.length > 0 && baseline.balancers.length > 0),
    booting,
    doubted: [...failing, ...Object.keys(health.reclaimed ?? {})],
  };
}

/**
 * How lately the Nodes of other pools must have been read. They say where a pod can go, and hide a Node of ours that has
 * an unexpected name or a leftover mark. A rollout that only waits for a boot or a soak needs none of that.
 */
export function othersNeededSince(rollout: Rollout | undefined, now: number): number | undefined {
  if (!rollout) return undefined;
  const { health, lifecycle, policy, work } = rollout;
  const drains = Object.values(work.drains).filter(({ drainedAt }) => drainedAt === undefined);
  const needsAll =
    !health.baseline ||
    lifecycle.stage === 'close' ||
    drains.some(({ blocked }) => blocked) ||
    Object.values(health.nodes).some((history) => isOverdue(history, policy.health, now));
  if (needsAll) return now - 10 * SECOND_MS;
  return Math.max(health.resumedAt ?? rollout.startedAt - MINUTE_MS, drains.length > 0 ? now - 15 * MINUTE_MS : 0);
}

/** The Nodes that a step looks at more closely. */
export interface NodesToInspect {
  readonly pods: readonly string[];
  readonly daemonsFor: readonly ClusterNode[];
  readonly localVolumesOf: readonly ClusterNode[];
}

/** Under a provider no scan or drain reads the old nodes again, so pods that were only starting are watched until they settle. */
function needsBaseline({ health: { baseline }, policy, startedAt }: Rollout, pool: PoolView, now: number): boolean {
  if (!baseline || baseline.provisional) return true;
  const wereStarting = (baseline.starting?.length ?? 0) > 0;
  return pool.upgrade !== undefined && wereStarting && now - startedAt < 2 * settleMsOf(policy);
}

/**
 * Rule 10. The old nodes are gone, no workload's pod has been seen Ready on the revision, and the next decision may call it
 * good. With one such pod among 100 nodes, a sample of 20 would most likely miss the only evidence there is.
 */
function mayEndUnproved(rollout: Rollout, oldNodesLeft: number): boolean {
  const { lifecycle, health } = rollout;
  const mayEnd = oldNodesLeft === 0 && lifecycle.direction === 'forward' && !lifecycle.soak && !isHalted(rollout);
  return mayEnd && isTrial(rollout) && (health.started ?? []).every(isSystemWorkload);
}

export function nodesToInspect(rollout: Rollout, pool: PoolView, cluster: ClusterView, now: number): NodesToInspect {
  const { direction, stage } = rollout.lifecycle;
  const { drains, ledger } = rollout.work;
  if (stage === 'close' && !isGated(rollout)) return { pods: [], daemonsFor: [], localVolumesOf: [] };
  const historyOf = historyReader(rollout, now);
  const roleOf = rolesOf(rollout);
  const nodes = presentNodes(rollout, pool.nodes);
  const keepsDrained = isBlueGreen(rollout) && direction === 'forward' && stage !== 'delete';

  const draining: PoolNode[] = [];
  const drained: PoolNode[] = [];
  const kept: PoolNode[] = [];
  const inDoubt: PoolNode[] = [];
  const healthy: PoolNode[] = [];
  const outdated: PoolNode[] = [];
  const booting: PoolNode[] = [];
  for (const node of nodes) {
    const role = roleOf(node);
    const drain = drains[node.id];
    const history = historyOf(node, role);
    if (drain && drain.drainedAt === undefined) draining.push(node);
    else if (drain)
      (keepsDrained && !drain.makesRoom && !history && !isOnTrial(rollout, node) ? kept : drained).push(node);
    if (role === 'outdated' && !drain) outdated.push(node);
    if (drain || !cluster.nodes.get(node.id)?.ready) continue;
    // A provider replaces no failed node, so its pods go on being evidence.
    const isStillAsked =
      rollout.health.watched?.includes(node.id) ||
      rollout.health.retries?.[node.id] !== undefined ||
      (pool.upgrade && node.id in rollout.health.failed);
    if (isStillAsked || (history && (!history.wasHealthy || history.streak < 0))) inDoubt.push(node);
    else if (role === 'new') healthy.push(node);
    if (history?.wasHealthy === false) booting.push(node);
  }

  // Only a node that this step sees empty may be removed, and blue beyond the pool's size is not kept.
  const surplus = outdated.length + Object.keys(drains).length - sizeOf(ledger);
  drained.push(...kept.slice(0, Math.max(0, surplus)));

  // Healthy new nodes take turns, by the clock, so that this needs no stored cursor.
  const turn = Math.floor(now / 1000) * HEALTHY_A_STEP;
  const oldNodesLeft = nodes.filter(({ revision }) => isWrongRevision(rollout, revision)).length;
  const sampleSize = mayEndUnproved(rollout, oldNodesLeft) ? MOST_IN_DOUBT : HEALTHY_A_STEP;
  const sampled = healthy.filter((_, index) => (index + turn) % healthy.length < sampleSize);
  const unscanned = pool.upgrade ? [] : outdated.map((node) => ({ node }));
  const scanned = nextToScan(rollout, unscanned).map(({ node }) => node);
  const old = needsBaseline(rollout, pool, now)
    ? nodes.filter((node) => roleOf(node) !== 'new' && !isOnTrial(rollout, node))
    : [];
  const baseline = old.sort((a, b) => (a.id < b.id ? -1 : 1)).slice(0, IN_BASELINE);
  const aboutToEvict = draining.filter(({ id }) => drains[id]?.cordonedAt === undefined);

  const nodesOf = (...lists: PoolNode[][]): ClusterNode[] =>
    [...new Set(lists.flat())].flatMap(({ id }) => cluster.nodes.get(id) ?? []);
  return {
    pods: nodesOf(
      draining,
      drained.slice(0, MOST_DRAINED),
      inDoubt.slice(0, MOST_IN_DOUBT),
      sampled,
      scanned,
      baseline,
    ).map(({ name }) => name),
    daemonsFor: nodesOf(booting, baseline),
    localVolumesOf: rollout.policy.drain.localVolumes === 'evict' ? [] : nodesOf(scanned, aboutToEvict),
  };
}

/** The workloads whose pods fail on a node on trial, or did: those are compared across the cluster. */
function troubledWorkloads(
  rollout: Rollout,
  pool: PoolView,
  cluster: ClusterView,
  pods: ReadonlyMap<string, readonly Pod[]>,
  now: number,
): WorkloadKey[] {
  const { health, policy } = rollout;
  const roleOf = rolesOf(rollout);
  const keys = new Set(
    [...Object.values(health.retries ?? {}), ...Object.values(health.doubts ?? {})].map(({ workload }) => workload),
  );
  for (const node of pool.nodes) {
    const kube = cluster.nodes.get(node.id);
    const onNode = kube && pods.get(kube.name);
    if (!onNode || !(roleOf(node) === 'new' || isOnTrial(rollout, node))) continue;
    for (const pod of onNode) {
      const trouble = troubleOnNode(policy, pod, { kube, before: health.nodes[node.id] }, now);
      if (pod.workload && trouble && trouble !== 'starting') keys.add(pod.workload);
    }
  }
  return [...keys];
}

/** What this step must read next, given those pods. */
export function followUps(
  rollout: Rollout,
  pool: PoolView,
  cluster: ClusterView,
  pods: ReadonlyMap<string, readonly Pod[]>,
  now: number,
): { workloads: WorkloadKey[]; peers: WorkloadKey[]; volumesOf: string[] } {
  const peers = troubledWorkloads(rollout, pool, cluster, pods, now);
  const workloads = new Set<WorkloadKey | undefined>([...peers, ...Object.keys(rollout.work.displaced ?? {})]);
  const volumesOf: string[] = [];
  for (const [id, drain] of Object.entries(rollout.work.drains)) {
    const name = cluster.nodes.get(id)?.name;
    const moving = name === undefined ? undefined : pods.get(name)?.filter(mustMove);
    if (name === undefined || !moving) continue;
    // Its successors say whether it may run past its time-out, which can fall between this read and the decision.
    if (drain.drainedAt === undefined && now - drain.timedFrom > stuckMsOf(rollout.policy))
      peers.push(...Object.keys(drain.workloads));
    const unevicted = moving.filter((pod) => drain.cordonedAt === undefined || pod.goneBy === undefined);
    for (const pod of unevicted) workloads.add(pod.workload);
    // Only a drain that may end in this step asks whether its workloads are back.
    if (moving.some((pod) => !pod.toleratesCordon && (pod.goneBy ?? now) >= now)) continue;
    for (const key of Object.keys(drain.workloads)) workloads.add(key);
    if (drain.volumes.length > 0 || moving.some((pod) => pod.volumes.length > 0)) volumesOf.push(name);
  }
  return { workloads: [...workloads].filter((key) => key !== undefined), peers, volumesOf };
}
