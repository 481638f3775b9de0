import { MINUTE_MS } from '../../model/policy.ts';
import { counted, listed, withWayOut } from '../../model/wording.ts';
import type { Proposal } from '../../state/effects.ts';
import type { Rollout } from '../../state/record.ts';
import { isPartial, isWrongRevision } from '../../state/roles.ts';
import { type NodeSets, nodeSetsOf, type PlanInput, type StepLimits, setAside, surplusOf } from '../plan-input.ts';
import type { Planner, PlanResult } from '../planner.ts';
import { trimSurge } from './capacity.ts';
import { deleteNodes, markNodes } from './marks.ts';
import { protectAll, undoAll } from './pool-settings.ts';
import { recallOldNodes } from './recall.ts';
import { replaceWithin } from './replacing.ts';
import { nextSoakPoint, pass, soakAt } from './soaks.ts';
import { type Strategy, strategyOf } from './strategies.ts';

/** Long enough for the cloud to try a failed launch once more. */
const LAUNCH_PATIENCE_MS = MINUTE_MS;

const AT_ONCE: PlanResult = { kind: 'working', phase: 'step-batch', hot: true };

/** A repair has no batches or checkpoints, and keeps no second set of nodes. */
function strategyFor(rollout: Rollout, size: number): Strategy {
  return strategyOf(isPartial(rollout) ? { ...rollout.policy, strategy: 'surge' } : rollout.policy, size);
}

function hasBarriers({ leg, cause }: Rollout): boolean {
  return leg.kind === 'forward' && cause !== 'repair';
}

function windowOf(rollout: Rollout, input: PlanInput, sets: NodeSets, strategy: Strategy): StepLimits {
  if (rollout.leg.kind === 'abort') return { ...strategy.open(sets), launchUpTo: 0 };
  if (!hasBarriers(rollout)) return strategy.open(sets);
  return strategy.window(rollout.leg.stage, sets, nextSoakPoint(rollout, input, sets, strategy.batch).upTo);
}

/** `succeeded` is never reported while an outdated node is left. */
function leftBehind(rollout: Rollout, input: PlanInput, sets: NodeSets): PlanResult | undefined {
  const { observation, pool } = input;
  const standby = observation.pool.nodes.filter(
    (node) => node.state === 'standby' && isWrongRevision(rollout, node.revision),
  );
  // Once our protection is lifted, a scale-in that we delayed would take these undrained.
  const owed = input.members.length > rollout.ledger.desired && rollout.leg.kind !== 'abort';
  const stuck = owed ? [...sets.fresh, ...sets.unchanged].filter(({ node }) => node.id in rollout.leg.skipped) : [];
  const left = [
    ...[...sets.aside, ...stuck].map((member) => `${member.node.id}: ${setAside(rollout, member, observation)}`),
    ...standby.map(({ id }) => `${id}: it is in standby`),
  ];
  if (left.length === 0) return undefined;
  const cause = `${counted(left.length, 'node')} could not be taken out. ${listed(left, 3, '; ')}.`;
  return { kind: 'halt', reason: 'drain', text: withWayOut(cause, `Mend that, then run: noderoll resume ${pool}`) };
}

/** Goes on from a barrier or a stage whose work is done. */
function goOn(rollout: Rollout, input: PlanInput, sets: NodeSets, strategy: Strategy, out: Proposal): PlanResult {
  const { leg, policy } = rollout;
  if (hasBarriers(rollout) && (leg.stage === 'replace' || leg.stage === 'soak')) {
    const barrier = nextSoakPoint(rollout, input, sets, strategy.batch);
    const soak = soakAt(rollout, barrier, out);
    if (soak === 'soaking') return { kind: 'working', phase: 'soak', hot: false };
    if (soak === 'needs-approval') {
      const cause = `${barrier.upTo} of ${counted(input.size, 'node')} are replaced and healthy, and this checkpoint needs approval.`;
      return { kind: 'halt', reason: 'approval', text: withWayOut(cause, `Run: noderoll approve ${input.pool}`) };
    }
    pass(rollout, barrier, sets.goal - sets.waiting.length, out.now);
    out.wake(0);
    if (leg.stage === 'replace' && (barrier.upTo < sets.goal || leg.checkpoint < policy.checkpoints.length))
      return AT_ONCE;
  }
  const next = hasBarriers(rollout) ? (strategy.stages[strategy.stages.indexOf(leg.stage) + 1] ?? 'close') : 'close';
  const stop = next === 'close' ? leftBehind(rollout, input, sets) : undefined;
  if (stop) return stop;
  if (next === 'close' && input.members.length > rollout.ledger.desired)
    leg.unshed = input.members.length - rollout.ledger.desired;
  leg.stage = next;
  out.wake(0);
  return AT_ONCE;
}

/** A node must make way for a new one, and cannot be spared while blue is out of service. */
function needsBlue({ leg }: Rollout, input: PlanInput, sets: NodeSets, window: StepLimits): boolean {
  const surplus = surplusOf(input, sets, window);
  return input.steady && leg.stage !== 'green' && sets.waiting.some((member) => surplus.has(member));
}

/** Halts a leg in which nothing is in flight and nothing can begin. */
function stalled(rollout: Rollout, input: PlanInput, holdUp: string | undefined, out: Proposal): PlanResult {
  const { members, observation, pool } = input;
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
    if (input.steady && !ledger.resizing) trimSurge(rollout, input, input.size, out);
    if (ledger.resizing) [rollout.room, rollout.stalledSince] = [1, undefined];
    return { kind: 'working', phase: 'step-batch', waitingFor, hot: true };
  }
  const wayOut = holdUp
    ? `Mend that and run: noderoll resume ${pool}`
    : `Make room and run: noderoll resume ${pool}. To roll without extra nodes: noderoll abort ${pool}, set maxUnavailable above 0, and start again`;
  return { kind: 'halt', reason: 'capacity', text: withWayOut(`Gave up waiting for ${waitingFor}.`, wayOut) };
}

function close(rollout: Rollout, input: PlanInput, out: Proposal): PlanResult {
  const unmarked = markNodes(rollout, input, false, out);
  const deleted = deleteNodes(rollout, input, out);
  const undone = input.steady && trimSurge(rollout, input, input.size, out) && undoAll(rollout, input.observation, out);
  // While our last deletion runs, the pool's size may still count its machines.
  if (unmarked && deleted && undone && input.observation.pool.busy === undefined) return { kind: 'finished' };
  return { kind: 'working', phase: 'clean-up', waitingFor: deleted ? undefined : 'removed machines to end', hot: true };
}

function advance(rollout: Rollout, input: PlanInput, out: Proposal): PlanResult {
  const { leg, ledger, undo } = rollout;
  if (leg.stage === 'close') {
    // Lifting our protection while the pool has more nodes than it wants would cost one undrained.
    const delayed = undo.protectedExcept && input.steady && input.members.length > ledger.desired + (leg.unshed ?? 0);
    const sheddable = input.members.some(
      (member) => member.node.protected && !setAside(rollout, member, input.observation),
    );
    if (!delayed || !sheddable) return close(rollout, input, out);
    leg.stage = 'delete';
  }

  const strategy = strategyFor(rollout, input.size);
  const before = nodeSetsOf(rollout, input);
  const window = windowOf(rollout, input, before, strategy);
  const { reached, holdUp, stop } = replaceWithin(rollout, input, window, out);
  markNodes(rollout, input, window.cordonsAll, out);
  deleteNodes(rollout, input, out);

  const sets = nodeSetsOf(rollout, input);
  const undrained = sets.draining.filter(({ node }) => rollout.drains[node.id]?.drainedAt === undefined);
  const left = sets.waiting.length + sets.aside.length + (window.removes ? sets.draining : undrained).length;
  const total = Math.max(leg.total, left);
  rollout.progress = { ...rollout.progress, done: total - left, total, slots: strategy.slots };

  const [error] = input.members.length < ledger.desired ? input.observation.pool.launchErrors : [];
  if (error && !rollout.launchError) out.say('note', `the cloud cannot launch every node: ${error}`);
  rollout.launchError = error ?? rollout.launchError;

  if (stop) return stop;
  if (leg.replaced > 3 * Math.max(leg.total, input.size) + leg.failures + 20) {
    const cause = `${counted(leg.replaced, 'node')} were replaced, and new ones still come from another revision.`;
    return {
      kind: 'halt',
      reason: 'failed',
      text: withWayOut(cause, `Look at the pool's definition, or run: noderoll abort ${input.pool}`),
    };
  }
  const booting = sets.fresh.some(({ health }) => health !== 'healthy');
  const inFlight = undrained.length > 0 || booting || input.members.some(({ health }) => health === 'suspect');
  const removing = out.actions.some(({ kind }) => kind === 'replace' || kind === 'retire');
  if (reached || inFlight || removing || input.held !== undefined) rollout.stalledSince = undefined;
  if (reached && (input.held === undefined || sets.waiting.length === 0))
    return goOn(rollout, input, sets, strategy, out);
  if (!inFlight && input.held === undefined && needsBlue(rollout, input, sets, window)) {
    recallOldNodes(rollout, input.observation.pool);
    out.say('note', 'the old nodes serve again, so that a new one can be replaced');
    out.wake(0);
    return AT_ONCE;
  }
  if (!inFlight && input.held === undefined) return stalled(rollout, input, holdUp, out);
  const phase = undrained.length > 0 || !booting ? 'step-batch' : 'check-health';
  return { kind: 'working', phase, waitingFor: holdUp ?? error, hot: inFlight };
}

function rest(rollout: Rollout, input: PlanInput, out: Proposal): boolean {
  const sets = nodeSetsOf(rollout, input);
  const { cordonsAll } = windowOf(rollout, input, sets, strategyFor(rollout, input.size));
  const marked = markNodes(rollout, input, cordonsAll && rollout.leg.stage !== 'close', out);
  const deleted = deleteNodes(rollout, input, out);
  if (!input.steady) return false;
  if (rollout.undo.protectedExcept && rollout.leg.stage !== 'close') protectAll(rollout, input.observation, out);
  return trimSurge(rollout, input, input.size, out) && marked && deleted;
}

/** Plans for a pool whose nodes we replace ourselves. */
export const nodePlanner: Planner = { advance, rest };
