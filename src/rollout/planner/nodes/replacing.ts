import type { AssessedNode } from '../../health/assess.ts';
import { lasting, withWayOut } from '../../model/wording.ts';
import { countByZone, isEven, isFullest } from '../../model/zones.ts';
import type { Proposal } from '../../state/effects.ts';
import type { Rollout } from '../../state/record.ts';
import { survey } from '../drain/difficulty.ts';
import { advanceDrain } from '../drain/drain.ts';
import { moverFor } from '../drain/eviction.ts';
import { type NodeSets, nodeSetsOf, type PlanInput, type StepLimits, surplusOf } from '../plan-input.ts';
import type { PlanResult } from '../planner.ts';
import { admitExcess, admitOutdated, callOffUnsafe, excessOf } from './admission.ts';
import { fitCapacity } from './capacity.ts';

export interface Replacing {
  /** All that the window allows has been done, and every new node is healthy. */
  readonly reached: boolean;
  readonly holdUp?: string | undefined;
  readonly stop?: PlanResult | undefined;
}

/** Applies `drain.onTimeout`. A dead node never stops the others, and an abort is never stopped. */
function onTimeouts(
  rollout: Rollout,
  input: PlanInput,
  draining: readonly AssessedNode[],
  out: Proposal,
): PlanResult | undefined {
  const { leg, policy } = rollout;
  for (const { node, kube, down } of draining) {
    const drain = rollout.drains[node.id];
    if (!drain || drain.drainedAt !== undefined || policy.drain.onTimeout === 'force') continue;
    if (out.now - drain.timedFrom <= policy.drain.timeoutMs) continue;
    const cause = `cannot drain ${kube?.name ?? node.id} in ${lasting(policy.drain.timeoutMs)}: ${drain.blocked ? '' : 'waiting for '}${drain.waitingFor}`;
    const failure = leg.failed[node.id];
    // Only a rollback may delete the pods that a failed node has broken.
    if (failure && leg.kind === 'forward') return { kind: 'failed', text: `${node.id} failed (${failure}); ${cause}` };
    if (policy.drain.onTimeout === 'pause' && !down && leg.kind !== 'abort') {
      return {
        kind: 'halt',
        reason: 'drain',
        text: withWayOut(`${cause}.`, `${drain.wayOut}, then run: noderoll resume ${input.pool}`),
      };
    }
    leg.skipped[node.id] = `${cause}. ${drain.wayOut}`;
    delete rollout.drains[node.id];
    out.say('skip', cause, node.id);
    out.wake(0);
  }
  return undefined;
}

/** Replaces one more node if the zones ended uneven: the cloud would otherwise do so, without a drain. */
function evenOut(rollout: Rollout, input: PlanInput, sets: NodeSets, out: Proposal): boolean {
  const { leg } = rollout;
  const { zones } = input.observation.pool;
  const counts = countByZone(zones, input.members);
  const hopeless = leg.rebalanced >= Math.max(2 * zones.length, input.size / 10);
  if (!rollout.evenZones || leg.kind === 'abort' || hopeless || sets.aside.length > 0 || isEven(counts)) return true;
  const [youngest] = [...sets.fresh, ...sets.unchanged]
    .filter(({ node }) => isFullest(counts, node.zone) && !rollout.undo.protectedExcept?.includes(node.id))
    .sort((a, b) => (b.node.launchedAt ?? 0) - (a.node.launchedAt ?? 0));
  if (!youngest) return true;
  leg.condemned = [...leg.condemned, youngest.node.id];
  leg.rebalanced += 1;
  out.say('note', `is replaced again, because zone ${youngest.node.zone} ended with too many nodes`, youngest.node.id);
  out.wake(0);
  return false;
}

/** One step of replacing nodes within a window: begin drains, take them further, remove, and launch. */
export function replaceWithin(rollout: Rollout, input: PlanInput, window: StepLimits, out: Proposal): Replacing {
  const { observation, steady } = input;
  callOffUnsafe(rollout, input, window);
  const before = nodeSetsOf(rollout, input);
  survey(
    rollout,
    before.waiting.map(({ node }) => node),
    observation,
  );
  const holdUp = steady ? admitOutdated(rollout, input, before, window, out) : undefined;
  const canShed = !steady || before.waiting.length > 0 || admitExcess(rollout, input, before, window, out);

  const sets = nodeSetsOf(rollout, input);
  const move = moverFor(rollout, input);
  const empty = sets.draining.filter((member) => advanceDrain(rollout, member, input, move, out));
  const stop = onTimeouts(rollout, input, sets.draining, out);
  if (!steady) return { reached: false, stop };

  // While a new node is in doubt, a drained old one is the quickest way back.
  const inDoubt =
    rollout.leg.kind === 'forward' && input.members.some(({ onTrial, health }) => onTrial && health === 'suspect');
  const surplus = surplusOf(input, sets, window);
  const removable = empty.filter(
    (member) => (member.down && member.onTrial) || surplus.has(member) || (window.removes && !inDoubt),
  );
  fitCapacity(rollout, input, sets, window, removable, out);

  const drainsDone = sets.draining.every(
    ({ node }) => !window.removes && rollout.drains[node.id]?.drainedAt !== undefined,
  );
  const launched = sets.fresh.length >= window.launchUpTo && sets.fresh.every(({ health }) => health === 'healthy');
  const reached =
    drainsDone &&
    sets.waiting.length <= window.drainDownTo &&
    !sets.waiting.some(({ onTrial, down }) => onTrial && down) &&
    (launched || rollout.leg.kind === 'abort') &&
    (sets.waiting.length > 0 || excessOf(rollout, input, sets) === 0 || !canShed) &&
    !rollout.ledger.resizing;
  const isLast = window.removes && sets.waiting.length === 0;
  // Surge that is filled after the end would stay.
  const unfilled = rollout.ledger.desired > Math.max(input.size, input.members.length);
  return { reached: reached && (!isLast || (!unfilled && evenOut(rollout, input, sets, out))), holdUp, stop };
}
