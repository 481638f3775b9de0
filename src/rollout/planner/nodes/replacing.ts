import type { AssessedNode } from '../../health/assess.ts';
import { without } from '../../model/by-id.ts';
import type { PoolNode } from '../../model/pool.ts';
import { countByZone, isEven, isFullest } from '../../model/zones.ts';
import { type Effect, log, poolCallsIn, wake } from '../../state/effects.ts';
import type { Work } from '../../state/work.ts';
import { advanceDrains, beginDrains } from '../drain/drain.ts';
import { scanPods } from '../drain/pod-scan.ts';
import { applyTimeouts } from '../drain/timeouts.ts';
import { afterWork, type PlanInput } from '../plan-input.ts';
import type { Finding } from '../planner.ts';
import { type Admission, admitExcess, admitOutdated, drainsToCallOff, excessOf } from './admission.ts';
import { fitCapacity } from './capacity.ts';
import { type NodeSets, nodeSetsOf, surplusOf } from './node-sets.ts';
import type { StepLimits } from './strategies.ts';

/** One step of replacing nodes. */
export interface Replacing {
  readonly work: Work;
  readonly effects: readonly Effect[];
  /** All that the limits allow has been done, and every new node is healthy. */
  readonly reached: boolean;
  readonly holdUp?: string | undefined;
  /** A drain has timed out, and the rollout cannot go on. */
  readonly stop?: Finding | undefined;
}

/** Begins the drains of outdated nodes, and once none of those waits, of excess ones. */
function admit(input: PlanInput, limits: StepLimits): Admission & { readonly stuck: boolean } {
  if (!input.resizable) return { admitted: [], stuck: false };
  const sets = nodeSetsOf(input);
  const outdated = admitOutdated(input, sets, limits);
  if (sets.waiting.length > 0) return { ...outdated, stuck: false };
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
  return empty.filter((one) => (one.down && one.onTrial) || surplus.has(one) || (limits.removes && !inDoubt));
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
  const hopeless = work.rebalanced >= Math.max(2 * pool.zones.length, size / 10);
  if (!evenZones || lifecycle.direction === 'abort' || hopeless || sets.skipped.length > 0 || isEven(counts))
    return undefined;
  return [...sets.new, ...sets.unchanged]
    .map(({ node }) => node)
    .filter(({ id, zone }) => isFullest(counts, zone) && !work.undo.protectedExcept?.includes(id))
    .sort((a, b) => (b.launchedAt ?? 0) - (a.launchedAt ?? 0))[0];
}

/** Begins drains, takes them further, removes what is empty, and launches. Each part goes by the work of the last. */
export function replaceWithin(start: PlanInput, limits: StepLimits): Replacing {
  const calledOff = afterWork(start, { drains: without(start.rollout.work.drains, drainsToCallOff(start, limits)) });
  const scanned = afterWork(calledOff, { podScan: scanPods(calledOff, nodeSetsOf(calledOff).waiting) });
  const { admitted, holdUp, stuck } = admit(scanned, limits);
  const begun = beginDrains(scanned, admitted);

  const draining = afterWork(scanned, begun.work);
  const sets = nodeSetsOf(draining);
  const advanced = advanceDrains(draining, sets.draining);
  const timedOut = applyTimeouts(afterWork(draining, advanced.work), sets.draining);

  const input = afterWork(draining, timedOut.work);
  const { work } = input.rollout;
  const writes = input.resizable
    ? fitCapacity(input, sets, limits, removable(input, sets, limits, advanced.empty))
    : [];
  const effects = [...begun.effects, ...advanced.effects, ...timedOut.effects, ...writes];
  const resizes = poolCallsIn(writes).some(({ kind }) => kind === 'resize');
  const reached = input.resizable && !resizes && hasReached(input, sets, limits, stuck);

  const uneven = reached && limits.removes && sets.waiting.length === 0 ? nodeToRebalance(input, sets) : undefined;
  if (!uneven) return { work, effects, reached, holdUp, stop: timedOut.stop };
  const note = log('note', `is replaced again, because zone ${uneven.zone} ended with too many nodes`, uneven.id);
  return {
    work: { ...work, toReplace: [...work.toReplace, uneven.id], rebalanced: work.rebalanced + 1 },
    effects: [...effects, note, wake(0)],
    reached: false,
  };
}
