import type { AssessedNode } from '../../health/assess.ts';
import { without } from '../../model/by-id.ts';
import type { PoolNode } from '../../model/pool.ts';
import { countByZone, isEven, isFullest } from '../../model/zones.ts';
import { type Effect, log, poolCallsIn, wake } from '../../state/effects.ts';
import type { Work } from '../../state/work.ts';
import type { Blocker } from '../drain/blockers.ts';
import { awaitedPods } from '../drain/displaced.ts';
import { advanceDrains, beginDrains } from '../drain/drain.ts';
import { applyTimeouts } from '../drain/timeouts.ts';
import { afterWork, type PlanInput } from '../plan-input.ts';
import type { Finding } from '../planner.ts';
import { type Admission, admitOutdated } from './admission.ts';
import { fitCapacity } from './capacity.ts';
import { controlPlaneNeeds, guardAdmission } from './control-plane.ts';
import { admitExcess, excessOf } from './excess.ts';
import { drainsToCallOff } from './floor.ts';
import { type NodeSets, nodeSetsOf, surplusOf } from './node-sets.ts';
import type { StepLimits } from './strategies.ts';
import { type ZonalSurge, zonalSurgeOf } from './zonal-surge.ts';

/** One step of replacing nodes. */
export interface Replacing {
  readonly work: Work;
  readonly effects: readonly Effect[];
  /** All that the limits allow has been done, and every new node is healthy. */
  readonly reached: boolean;
  readonly holdUp?: Blocker | undefined;
  /** Pods that we have moved run nowhere yet. */
  readonly awaitsPods: boolean;
  /** A drain has timed out, and the rollout cannot go on. */
  readonly stop?: Finding | undefined;
}

/** Begins the drains of outdated nodes, and once none of those waits, of excess ones. */
function admit(
  input: PlanInput,
  limits: StepLimits,
  awaited: string | undefined,
): Admission & { readonly stuck: boolean } {
  if (!input.resizable) return { admitted: [], stuck: false };
  const sets = nodeSetsOf(input);
  const outdated = admitOutdated(input, sets, limits, awaited);
  if (sets.waiting.length > 0 || awaited !== undefined) return { ...outdated, stuck: false };
  return { ...admitExcess(input, sets, limits), holdUp: outdated.holdUp };
}

/** Of the nodes that this step saw empty, those that may go. */
function removable(
  input: PlanInput,
  sets: NodeSets,
  limits: StepLimits,
  empty: readonly AssessedNode[],
): AssessedNode[] {
  // While a new node is in doubt, a drained old one is the quickest way back.
  const inDoubt =
    input.rollout.lifecycle.direction === 'forward' &&
    input.nodes.some(({ onTrial, health }) => onTrial && health === 'suspect');
  const surplus = surplusOf(input, sets, limits);
  const { drains, toReplace, displaced } = input.rollout.work;
  // Pods that had no room may have found some while the removal waited for its turn. They must then start first.
  const haveRoom =
    displaced && Object.keys(displaced).some((key) => input.workloads.get(key)?.unschedulable === undefined);
  const isDue = ({ node, onTrial }: AssessedNode): boolean =>
    drains[node.id]?.makesRoom ? !haveRoom : limits.removes || (onTrial && toReplace.includes(node.id));
  return empty.filter((one) => (one.down && one.onTrial) || surplus.has(one) || (isDue(one) && !inDoubt));
}

function hasReached(input: PlanInput, sets: NodeSets, limits: StepLimits, excessIsStuck: boolean): boolean {
  const { rollout, nodes, size } = input;
  const { drains, ledger } = rollout.work;
  const drainsDone = sets.draining.every(({ node }) => !limits.removes && drains[node.id]?.drainedAt !== undefined);
  const launched = sets.new.length >= limits.launchUpTo && sets.new.every(({ health }) => health === 'healthy');
  // Surge that is filled after the end would stay.
  const unfilled = limits.removes && sets.waiting.length === 0 && ledger.desired > Math.max(size, nodes.length);
  return (
    drainsDone &&
    sets.waiting.length <= limits.drainDownTo &&
    !sets.waiting.some(({ onTrial, down }) => onTrial && down) &&
    (launched || rollout.lifecycle.direction === 'abort') &&
    (sets.waiting.length > 0 || excessOf(input, sets) === 0 || excessIsStuck) &&
    !unfilled
  );
}

/** The node to replace once more if the zones ended uneven: the cloud would otherwise do so, without a drain. */
function nodeToRebalance({ rollout, pool, nodes, size }: PlanInput, sets: NodeSets): PoolNode | undefined {
  const { work, lifecycle, evenZones } = rollout;
  const counts = countByZone(pool.zones, nodes);
  const [youngest] = nodes.map(({ node }) => node).sort((a, b) => (b.launchedAt ?? 0) - (a.launchedAt ?? 0));
  const lastWasInVain = youngest !== undefined && isFullest(counts, youngest.zone);
  const hopeless = work.rebalanced >= Math.max(2 * pool.zones.length, lastWasInVain ? size / 10 : size);
  if (!evenZones || lifecycle.direction === 'abort' || hopeless || sets.skipped.length > 0 || isEven(counts))
    return undefined;
  // A person who names nodes expects the others to stay.
  return [...sets.new, ...(rollout.cause === 'nodes' ? [] : sets.unchanged)]
    .map(({ node }) => node)
    .filter(({ id, zone }) => isFullest(counts, zone) && !work.undo.protectedExcept?.includes(id))
    .sort((a, b) => (b.launchedAt ?? 0) - (a.launchedAt ?? 0))[0];
}

/** Calls off the drains that must not go on. */
function takeStock(start: PlanInput, limits: StepLimits, displaced: Work['displaced']): PlanInput {
  const { drains, podScan } = start.rollout.work;
  const tied = Object.keys(drains).filter((id) => podScan.hard[id]?.tie);
  return afterWork(start, {
    displaced,
    drains: without(drains, [...tied, ...drainsToCallOff(start, limits)]),
  });
}

function replacedAgain(replacing: Replacing, node: PoolNode, because: string, count: Partial<Work>): Replacing {
  const { work, effects } = replacing;
  return {
    ...replacing,
    work: { ...work, ...count, toReplace: [...work.toReplace, node.id] },
    effects: [...effects, log('note', `is replaced again, because ${because}`, node.id), wake(0)],
    reached: false,
  };
}

/** Begins drains, takes them further, removes what is empty, and launches. Each part goes by the work of the last. */
export function replaceWithin(start: PlanInput, limits: StepLimits): Replacing {
  const awaited = awaitedPods(start);
  const stocked = takeStock(start, limits, awaited.displaced);
  const { admitted, holdUp, stuck } = guardAdmission(stocked, admit(stocked, limits, awaited.waitingFor));
  const begun = beginDrains(stocked, admitted);

  const draining = afterWork(stocked, begun.work);
  const sets = nodeSetsOf(draining);
  // Blue is cordoned before its drain begins, and this step has not read what such a drain must wait for.
  const isUnread = ({ node, kube }: AssessedNode): boolean =>
    !(node.id in stocked.rollout.work.drains) && kube?.marks.includes('cordon') === true;
  const advanced = advanceDrains(
    draining,
    sets.draining.filter((one) => !isUnread(one)),
  );
  const timedOut = applyTimeouts(afterWork(draining, advanced.work), sets.draining);

  const input = afterWork(draining, timedOut.work);
  const { work } = input.rollout;
  const comparing = input.compareHold?.waitingFor;
  const awaitsPods = awaited.waitingFor !== undefined || work.displaced !== undefined;
  const mayLaunch = input.resizable && input.closedBecause === undefined;
  const zonal: ZonalSurge = mayLaunch ? zonalSurgeOf(input, sets, limits) : { kind: 'fine' };
  const launching = zonal.kind === 'launch-another' ? zonal.limits : limits;
  const needed = advanced.empty.flatMap((one) => controlPlaneNeeds(input, one) ?? []);
  const empty = advanced.empty.filter((one) => !controlPlaneNeeds(input, one));
  const writes = input.resizable ? fitCapacity(input, sets, launching, removable(input, sets, limits, empty)) : [];
  const resizes = poolCallsIn(writes).some(({ kind }) => kind === 'resize');
  const replacing: Replacing = {
    work,
    effects: [...begun.effects, ...advanced.effects, ...timedOut.effects, ...writes],
    reached: input.resizable && !resizes && !awaitsPods && !comparing && hasReached(input, sets, limits, stuck),
    holdUp: comparing ? { text: comparing, wayOut: 'Wait' } : (needed[0] ?? holdUp),
    awaitsPods,
    stop: timedOut.stop ?? awaited.stop,
  };

  if (zonal.kind === 'replace') {
    const because = `no volume that must move is in zone ${zonal.node.zone}`;
    return replacedAgain(replacing, zonal.node, because, { zoneDraws: (work.zoneDraws ?? 0) + 1 });
  }
  const uneven =
    replacing.reached && limits.removes && sets.waiting.length === 0 ? nodeToRebalance(input, sets) : undefined;
  if (!uneven) return replacing;
  return replacedAgain(replacing, uneven, `zone ${uneven.zone} ended with too many nodes`, {
    rebalanced: work.rebalanced + 1,
  });
}
