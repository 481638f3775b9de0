import { nextBarrier, pass, soakAt } from './barriers.ts';
import { trimSurge } from './capacity.ts';
import { deleteNodes, markNodes } from './marks.ts';
import type { Planner, Standing } from './planner.ts';
import { MINUTE_MS } from './policy.ts';
import type { Proposal } from './proposal.ts';
import { replaceWithin } from './replacing.ts';
import { isPartial, isWrongRevision } from './roles.ts';
import { type Census, censusOf, type Scene, setAside, surplusOf, type Window } from './scene.ts';
import type { Rollout } from './state.ts';
import { type Strategy, strategyOf } from './strategies.ts';
import { recallOldNodes } from './transitions.ts';
import { protectAll, undoAll } from './undo.ts';
import { counted, listed, withWayOut } from './wording.ts';

/** Long enough for the cloud to try a failed launch once more. */
const LAUNCH_PATIENCE_MS = MINUTE_MS;

const AT_ONCE: Standing = { kind: 'working', phase: 'step-batch', hot: true };

/** A repair has no batches or checkpoints, and keeps no second set of nodes. */
function strategyFor(rollout: Rollout, size: number): Strategy {
  return strategyOf(isPartial(rollout) ? { ...rollout.policy, strategy: 'surge' } : rollout.policy, size);
}

function hasBarriers({ leg, cause }: Rollout): boolean {
  return leg.kind === 'forward' && cause !== 'repair';
}

function windowOf(rollout: Rollout, scene: Scene, census: Census, strategy: Strategy): Window {
  if (rollout.leg.kind === 'abort') return { ...strategy.open(census), launchUpTo: 0 };
  if (!hasBarriers(rollout)) return strategy.open(census);
  return strategy.window(rollout.leg.stage, census, nextBarrier(rollout, scene, census, strategy.batch).upTo);
}

/** `succeeded` is never reported while an outdated node is left. */
function leftBehind(rollout: Rollout, scene: Scene, census: Census): Standing | undefined {
  const { observation, pool } = scene;
  const standby = observation.pool.nodes.filter(
    (node) => node.state === 'standby' && isWrongRevision(rollout, node.revision),
  );
  // Once our protection is lifted, a scale-in that we delayed would take these undrained.
  const owed = scene.members.length > rollout.ledger.desired && rollout.leg.kind !== 'abort';
  const stuck = owed ? [...census.fresh, ...census.veterans].filter(({ node }) => node.id in rollout.leg.skipped) : [];
  const left = [
    ...[...census.aside, ...stuck].map((member) => `${member.node.id}: ${setAside(rollout, member, observation)}`),
    ...standby.map(({ id }) => `${id}: it is in standby`),
  ];
  if (left.length === 0) return undefined;
  const cause = `${counted(left.length, 'node')} could not be taken out. ${listed(left, 3, '; ')}.`;
  return { kind: 'halt', reason: 'drain', text: withWayOut(cause, `Mend that, then run: noderoll resume ${pool}`) };
}

/** Goes on from a barrier or a stage whose work is done. */
function goOn(rollout: Rollout, scene: Scene, census: Census, strategy: Strategy, out: Proposal): Standing {
  const { leg, policy } = rollout;
  if (hasBarriers(rollout) && (leg.stage === 'replace' || leg.stage === 'soak')) {
    const barrier = nextBarrier(rollout, scene, census, strategy.batch);
    const soak = soakAt(rollout, barrier, out);
    if (soak === 'soaking') return { kind: 'working', phase: 'soak', hot: false };
    if (soak === 'needs-approval') {
      const cause = `${barrier.upTo} of ${counted(scene.size, 'node')} are replaced and healthy, and this checkpoint needs approval.`;
      return { kind: 'halt', reason: 'approval', text: withWayOut(cause, `Run: noderoll approve ${scene.pool}`) };
    }
    pass(rollout, barrier, census.goal - census.waiting.length, out.now);
    out.wake(0);
    if (leg.stage === 'replace' && (barrier.upTo < census.goal || leg.checkpoint < policy.checkpoints.length))
      return AT_ONCE;
  }
  const next = hasBarriers(rollout) ? (strategy.stages[strategy.stages.indexOf(leg.stage) + 1] ?? 'close') : 'close';
  const stop = next === 'close' ? leftBehind(rollout, scene, census) : undefined;
  if (stop) return stop;
  if (next === 'close' && scene.members.length > rollout.ledger.desired)
    leg.unshed = scene.members.length - rollout.ledger.desired;
  leg.stage = next;
  out.wake(0);
  return AT_ONCE;
}

/** A node must make way for a new one, and cannot be spared while blue is out of service. */
function needsBlue({ leg }: Rollout, scene: Scene, census: Census, window: Window): boolean {
  const surplus = surplusOf(scene, census, window);
  return scene.steady && leg.stage !== 'green' && census.waiting.some((member) => surplus.has(member));
}

/** Halts a leg in which nothing is in flight and nothing can begin. */
function stalled(rollout: Rollout, scene: Scene, holdUp: string | undefined, out: Proposal): Standing {
  const { members, observation, pool } = scene;
  const short = rollout.ledger.desired - members.length;
  const [error = rollout.launchError] = observation.pool.launchErrors;
  const lacking =
    short > 0 ? `${counted(short, 'node')} that the cloud has not launched${error ? `: ${error}` : ''}` : error;
  const waitingFor = holdUp ?? observation.pool.busy ?? lacking ?? 'enough healthy nodes to drain another';
  rollout.stalledSince ??= out.now;
  const { bootTimeoutMs } = rollout.policy.health;
  const patienceMs = (error && !holdUp ? Math.min : Math.max)(LAUNCH_PATIENCE_MS, bootTimeoutMs);
  if (out.now - rollout.stalledSince <= patienceMs)
    return { kind: 'working', phase: 'step-batch', waitingFor, hot: true };
  // Some clouds never retry a launch that failed. Where others did succeed, we give those places back and ask for one.
  const { ledger, leg } = rollout;
  const mayNarrow = error && short > 0 && ledger.held > 0 && leg.replaced > 0 && rollout.room !== 1;
  if (mayNarrow && out.now - rollout.stalledSince <= 2 * patienceMs) {
    if (scene.steady && !ledger.resizing) trimSurge(rollout, scene, scene.size, out);
    if (ledger.resizing) [rollout.room, rollout.stalledSince] = [1, undefined];
    return { kind: 'working', phase: 'step-batch', waitingFor, hot: true };
  }
  const wayOut = holdUp
    ? `Mend that and run: noderoll resume ${pool}`
    : `Make room and run: noderoll resume ${pool}. To roll without extra nodes: noderoll abort ${pool}, set maxUnavailable above 0, and start again`;
  return { kind: 'halt', reason: 'capacity', text: withWayOut(`Gave up waiting for ${waitingFor}.`, wayOut) };
}

function close(rollout: Rollout, scene: Scene, out: Proposal): Standing {
  const unmarked = markNodes(rollout, scene, false, out);
  const deleted = deleteNodes(rollout, scene, out);
  const undone = scene.steady && trimSurge(rollout, scene, scene.size, out) && undoAll(rollout, scene.observation, out);
  // While our last deletion runs, the pool's size may still count its machines.
  if (unmarked && deleted && undone && scene.observation.pool.busy === undefined) return { kind: 'finished' };
  return { kind: 'working', phase: 'clean-up', waitingFor: deleted ? undefined : 'removed machines to end', hot: true };
}

function advance(rollout: Rollout, scene: Scene, out: Proposal): Standing {
  const { leg, ledger, undo } = rollout;
  if (leg.stage === 'close') {
    // Lifting our protection while the pool has more nodes than it wants would cost one undrained.
    const delayed = undo.protectedExcept && scene.steady && scene.members.length > ledger.desired + (leg.unshed ?? 0);
    const sheddable = scene.members.some(
      (member) => member.node.protected && !setAside(rollout, member, scene.observation),
    );
    if (!delayed || !sheddable) return close(rollout, scene, out);
    leg.stage = 'delete';
  }

  const strategy = strategyFor(rollout, scene.size);
  const before = censusOf(rollout, scene);
  const window = windowOf(rollout, scene, before, strategy);
  const { reached, holdUp, stop } = replaceWithin(rollout, scene, window, out);
  markNodes(rollout, scene, window.cordonsAll, out);
  deleteNodes(rollout, scene, out);

  const census = censusOf(rollout, scene);
  const undrained = census.draining.filter(({ node }) => rollout.drains[node.id]?.drainedAt === undefined);
  const left = census.waiting.length + census.aside.length + (window.removes ? census.draining : undrained).length;
  const total = Math.max(leg.total, left);
  rollout.progress = { ...rollout.progress, done: total - left, total, slots: strategy.slots };

  const [error] = scene.members.length < ledger.desired ? scene.observation.pool.launchErrors : [];
  if (error && !rollout.launchError) out.say('note', `the cloud cannot launch every node: ${error}`);
  rollout.launchError = error ?? rollout.launchError;

  if (stop) return stop;
  if (leg.replaced > 3 * Math.max(leg.total, scene.size) + leg.failures + 20) {
    const cause = `${counted(leg.replaced, 'node')} were replaced, and new ones still come from another revision.`;
    return {
      kind: 'halt',
      reason: 'failed',
      text: withWayOut(cause, `Look at the pool's definition, or run: noderoll abort ${scene.pool}`),
    };
  }
  const booting = census.fresh.some(({ health }) => health !== 'healthy');
  const inFlight = undrained.length > 0 || booting || scene.members.some(({ health }) => health === 'suspect');
  const removing = out.actions.some(({ kind }) => kind === 'replace' || kind === 'retire');
  if (reached || inFlight || removing || scene.held !== undefined) rollout.stalledSince = undefined;
  if (reached && (scene.held === undefined || census.waiting.length === 0))
    return goOn(rollout, scene, census, strategy, out);
  if (!inFlight && scene.held === undefined && needsBlue(rollout, scene, census, window)) {
    recallOldNodes(rollout, scene.observation.pool);
    out.say('note', 'the old nodes serve again, so that a new one can be replaced');
    out.wake(0);
    return AT_ONCE;
  }
  if (!inFlight && scene.held === undefined) return stalled(rollout, scene, holdUp, out);
  const phase = undrained.length > 0 || !booting ? 'step-batch' : 'check-health';
  return { kind: 'working', phase, waitingFor: holdUp ?? error, hot: inFlight };
}

function rest(rollout: Rollout, scene: Scene, out: Proposal): boolean {
  const census = censusOf(rollout, scene);
  const { cordonsAll } = windowOf(rollout, scene, census, strategyFor(rollout, scene.size));
  const marked = markNodes(rollout, scene, cordonsAll && rollout.leg.stage !== 'close', out);
  const deleted = deleteNodes(rollout, scene, out);
  if (!scene.steady) return false;
  if (rollout.undo.protectedExcept && rollout.leg.stage !== 'close') protectAll(rollout, scene.observation, out);
  return trimSurge(rollout, scene, scene.size, out) && marked && deleted;
}

/** Plans for a pool whose nodes we replace ourselves. */
export const nodePlanner: Planner = { advance, rest };
