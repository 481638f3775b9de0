import { admitExcess, admitOutdated, callOffUnsafe, excessOf } from './admission.ts';
import { fitCapacity } from './capacity.ts';
import { advanceDrain } from './drain.ts';
import { moverFor } from './eviction.ts';
import type { Member } from './health.ts';
import type { Standing } from './planner.ts';
import type { Proposal } from './proposal.ts';
import { type Census, censusOf, type Scene, surplusOf, type Window } from './scene.ts';
import type { Rollout } from './state.ts';
import { survey } from './survey.ts';
import { lasting, withWayOut } from './wording.ts';
import { countByZone, isEven, isFullest } from './zones.ts';

export interface Replacing {
  /** All that the window allows has been done, and every new node is healthy. */
  readonly reached: boolean;
  readonly holdUp?: string | undefined;
  readonly stop?: Standing | undefined;
}

/** Applies `drain.onTimeout`. A dead node never stops the others, and an abort is never stopped. */
function onTimeouts(rollout: Rollout, scene: Scene, draining: readonly Member[], out: Proposal): Standing | undefined {
  const { leg, policy } = rollout;
  for (const { node, kube, expendable } of draining) {
    const drain = rollout.drains[node.id];
    if (!drain || drain.drainedAt !== undefined || policy.drain.onTimeout === 'force') continue;
    if (out.now - drain.timedFrom <= policy.drain.timeoutMs) continue;
    const cause = `cannot drain ${kube?.name ?? node.id} in ${lasting(policy.drain.timeoutMs)}: ${drain.blocked ? '' : 'waiting for '}${drain.waitingFor}`;
    const failure = leg.failed[node.id];
    // Only a rollback may delete the pods that a failed node has broken.
    if (failure && leg.kind === 'forward') return { kind: 'failed', text: `${node.id} failed (${failure}); ${cause}` };
    if (policy.drain.onTimeout === 'pause' && !expendable && leg.kind !== 'abort') {
      return {
        kind: 'halt',
        reason: 'drain',
        text: withWayOut(`${cause}.`, `${drain.wayOut}, then run: noderoll resume ${scene.pool}`),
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
function evenOut(rollout: Rollout, scene: Scene, census: Census, out: Proposal): boolean {
  const { leg } = rollout;
  const { zones } = scene.observation.pool;
  const counts = countByZone(zones, scene.members);
  const hopeless = leg.rebalanced >= Math.max(2 * zones.length, scene.size / 10);
  if (!rollout.evenZones || leg.kind === 'abort' || hopeless || census.aside.length > 0 || isEven(counts)) return true;
  const [youngest] = [...census.fresh, ...census.veterans]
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
export function replaceWithin(rollout: Rollout, scene: Scene, window: Window, out: Proposal): Replacing {
  const { observation, steady } = scene;
  callOffUnsafe(rollout, scene, window);
  const before = censusOf(rollout, scene);
  survey(
    rollout,
    before.waiting.map(({ node }) => node),
    observation,
  );
  const holdUp = steady ? admitOutdated(rollout, scene, before, window, out) : undefined;
  const canShed = !steady || before.waiting.length > 0 || admitExcess(rollout, scene, before, window, out);

  const census = censusOf(rollout, scene);
  const move = moverFor(rollout, scene);
  const empty = census.draining.filter((member) => advanceDrain(rollout, member, scene, move, out));
  const stop = onTimeouts(rollout, scene, census.draining, out);
  if (!steady) return { reached: false, stop };

  // While a new node is in doubt, a drained old one is the quickest way back.
  const inDoubt =
    rollout.leg.kind === 'forward' && scene.members.some(({ onTrial, health }) => onTrial && health === 'suspect');
  const surplus = surplusOf(scene, census, window);
  const removable = empty.filter(
    (member) => (member.expendable && member.onTrial) || surplus.has(member) || (window.removes && !inDoubt),
  );
  fitCapacity(rollout, scene, census, window, removable, out);

  const drainsDone = census.draining.every(
    ({ node }) => !window.removes && rollout.drains[node.id]?.drainedAt !== undefined,
  );
  const launched = census.fresh.length >= window.launchUpTo && census.fresh.every(({ health }) => health === 'healthy');
  const reached =
    drainsDone &&
    census.waiting.length <= window.drainDownTo &&
    !census.waiting.some(({ onTrial, expendable }) => onTrial && expendable) &&
    (launched || rollout.leg.kind === 'abort') &&
    (census.waiting.length > 0 || excessOf(rollout, scene, census) === 0 || !canShed) &&
    !rollout.ledger.resizing;
  const isLast = window.removes && census.waiting.length === 0;
  // Surge that is filled after the end would stay.
  const unfilled = rollout.ledger.desired > Math.max(scene.size, scene.members.length);
  return { reached: reached && (!isLast || (!unfilled && evenOut(rollout, scene, census, out))), holdUp, stop };
}
