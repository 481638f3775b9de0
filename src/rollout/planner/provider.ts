import type { UpgradeView } from '../model/pool.ts';
import { counted, listed, withWayOut } from '../model/wording.ts';
import type { Proposal } from '../state/effects.ts';
import { reflects } from '../state/ledger.ts';
import type { Rollout } from '../state/record.ts';
import { goalOf, isWrongRevision } from '../state/roles.ts';
import { soakAt } from './nodes/soaks.ts';
import type { PlanInput } from './plan-input.ts';
import type { Planner, PlanResult } from './planner.ts';

const MOST_ASKS = 3;

function isActive({ state }: UpgradeView): boolean {
  return state === 'running' || state === 'soaking' || state === 'stopping';
}

/** Stops the provider where it can be stopped. True if it is not working, or nothing more can be done about it. */
function stop(rollout: Rollout, upgrade: UpgradeView, { observation }: PlanInput, out: Proposal): boolean {
  if (!reflects(observation.pool, observation.at, rollout.ledger.changedAt)) return false;
  if (!isActive(upgrade) || !upgrade.cancels) return true;
  if (upgrade.state !== 'stopping' && out.write({ kind: 'cancel' })) out.say('provider', 'asked to cancel');
  return false;
}

function ask(rollout: Rollout, upgrade: UpgradeView, input: PlanInput, left: number, out: Proposal): PlanResult {
  const { leg, policy } = rollout;
  const times = leg.asked?.times ?? 0;
  // A pool of several parts takes one ask for each, so only those that brought nothing count towards the limit.
  const inVain = left < (leg.asked?.left ?? 0) ? 0 : times;
  if ((times > 0 && upgrade.state === 'stopped') || inVain >= MOST_ASKS) {
    const cause = `The provider stopped with ${counted(left, 'node')} to go: ${upgrade.detail}.`;
    const wayOut = `Mend that and run: noderoll resume ${input.pool}, or run: noderoll rollback ${input.pool}`;
    return { kind: 'halt', reason: 'failed', text: withWayOut(cause, wayOut) };
  }
  const revision = goalOf(rollout);
  if (input.held === undefined && out.write({ kind: leg.kind === 'back' ? 'revert' : 'begin', revision, policy })) {
    leg.asked = { at: out.now, times: inVain + 1, left };
    out.say('provider', `asked to ${leg.kind === 'back' ? 'go back' : 'upgrade'} to ${revision.label}`);
  }
  return { kind: 'working', phase: 'step-batch', waitingFor: input.held ?? input.observation.pool.busy, hot: false };
}

function advance(rollout: Rollout, upgrade: UpgradeView, input: PlanInput, out: Proposal): PlanResult {
  const { leg } = rollout;
  const { members, observation } = input;
  const waiting = (waitingFor: string): PlanResult => ({
    kind: 'working',
    phase: 'step-batch',
    waitingFor,
    hot: false,
  });
  const left = members.filter(({ node }) => isWrongRevision(rollout, node.revision)).length;
  const total = Math.max(leg.total, left);
  rollout.progress = { ...rollout.progress, done: total - left, total };

  if (leg.kind === 'abort')
    return stop(rollout, upgrade, input, out) ? { kind: 'finished' } : waiting('the provider to stop');
  if (isActive(upgrade)) {
    if (leg.kind === 'back' && !leg.asked) {
      stop(rollout, upgrade, input, out);
      return waiting(
        upgrade.cancels ? 'the provider to stop' : 'the end of an upgrade that the provider cannot cancel',
      );
    }
    // An upgrade that the provider began by itself is supervised like one of ours.
    leg.asked ??= { at: out.now, times: 1 };
    if (upgrade.state !== 'soaking') return waiting(upgrade.detail);
    leg.stage = 'delete';
    if (leg.approved && out.write({ kind: 'complete' })) out.say('provider', 'asked to end its soak');
    return { kind: 'working', phase: 'soak', waitingFor: upgrade.detail, hot: false };
  }

  if (!reflects(observation.pool, observation.at, rollout.ledger.changedAt)) return waiting('the provider to begin');
  const unproven = members.some(({ role, health }) => role === 'fresh' && health !== 'healthy');
  // In a pool of several parts, the next is begun only once the last has passed the gates.
  const betweenParts = leg.kind === 'forward' && leg.asked !== undefined && upgrade.state === 'idle';
  if ((left > 0 || observation.pool.target.id !== goalOf(rollout).id) && !(unproven && betweenParts))
    return ask(rollout, upgrade, input, left, out);
  if (unproven) return { kind: 'working', phase: 'check-health', hot: false };
  // The provider replaces no failed node, so in a pool of one the second failure would never come.
  const failures = members.map(({ node, reading }) => (reading.kind === 'pass' ? undefined : leg.failed[node.id]));
  if (failures.length > 0 && failures.every((why) => why !== undefined))
    return { kind: 'failed', text: `every node of ${goalOf(rollout).label} failed: ${failures[0]}` };
  const sick = members.filter(({ node, reading }) => node.id in leg.failed && reading.kind === 'fail');
  if (sick.length > 0) {
    const cause = `The provider is done, and left ${listed(sick.map(({ node, reading }) => `${node.id} (${reading.detail})`))} failing.`;
    const wayOut = `Replace or mend what fails and run: noderoll resume ${input.pool}`;
    return { kind: 'halt', reason: 'failed', text: withWayOut(cause, wayOut) };
  }
  // The provider's own soak, where it had one, was the pool's soak.
  if (leg.kind === 'back' || leg.stage === 'delete') return { kind: 'finished' };
  const barrier = { kind: 'pool', upTo: total, soakMs: rollout.policy.poolSoakMs, approve: false } as const;
  return soakAt(rollout, barrier, out) === 'over'
    ? { kind: 'finished' }
    : { kind: 'working', phase: 'soak', hot: false };
}

/** Plans for a pool whose provider replaces the nodes. A halt cancels its upgrade, and `resume` begins it again. */
export function providerPlanner(upgrade: UpgradeView): Planner {
  return {
    advance: (rollout, input, out) => advance(rollout, upgrade, input, out),
    rest: (rollout, input, out) =>
      rollout.leg.kind === 'back' && rollout.leg.asked ? true : stop(rollout, upgrade, input, out),
  };
}
