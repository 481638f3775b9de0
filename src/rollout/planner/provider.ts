import type { AssessedNode } from '../health/assess.ts';
import type { Phase } from '../model/phase.ts';
import type { UpgradeView } from '../model/pool.ts';
import { counted, listed, withWayOut } from '../model/wording.ts';
import { type Effect, writePool } from '../state/effects.ts';
import { reflects } from '../state/ledger.ts';
import { isWrongRevision } from '../state/roles.ts';
import { giveUpCommand, goalOf, toGiveUp } from '../state/rollout.ts';
import { afterWork, type PlanInput } from './plan-input.ts';
import type { Finding, Planner, PlanResult } from './planner.ts';
import { endOfPool, soakAt } from './soaks.ts';

// Plans for a pool whose provider replaces the nodes. A halt cancels its upgrade, and the halt's end begins it again.

const MOST_CALLS_IN_VAIN = 3;

function isActive({ state }: UpgradeView): boolean {
  return state === 'running' || state === 'soaking' || state === 'stopping';
}

type PoolInput = Pick<PlanInput, 'rollout' | 'pool' | 'readAt'>;

function showsLastCall({ rollout, pool, readAt }: PoolInput): boolean {
  return reflects(pool, readAt, rollout.work.ledger.changedAt);
}

export function waiting(
  { rollout }: PlanInput,
  waitingFor: string | undefined,
  phase: Phase = 'step-batch',
): PlanResult {
  return { work: rollout.work, effects: [], findings: [], activity: { phase, waitingFor, busy: false } };
}

export function found(input: PlanInput, finding: Finding): PlanResult {
  return { ...waiting(input, undefined), findings: [finding] };
}

/** Stops the provider where it can be stopped. `settled` if it is not working, or nothing more can be done about it. */
function stop(input: PoolInput, upgrade: UpgradeView): { effects: Effect[]; settled: boolean } {
  if (!showsLastCall(input)) return { effects: [], settled: false };
  if (!isActive(upgrade) || !upgrade.cancels) return { effects: [], settled: true };
  const cancel = writePool({ kind: 'cancel' }, { kind: 'provider', text: 'asked to cancel' });
  return { effects: upgrade.state === 'stopping' ? [] : [cancel], settled: false };
}

/** Rule 13: an upgrade to a revision that has failed is stopped on a read of the pool alone. */
export function stopFailedUpgrade(input: PoolInput): Effect[] {
  const { pool, rollout } = input;
  if (pool.upgrade?.releases) return pool.upgrade.releases.released ? [writePool({ kind: 'shut' })] : [];
  return pool.upgrade && !rollout.work.providerCalls ? stop(input, pool.upgrade).effects : [];
}

/** Has the provider begin, or go back, with `left` nodes to go. */
function call(input: PlanInput, upgrade: UpgradeView, left: number): PlanResult {
  const { rollout, poolName, pool, closedBecause, now } = input;
  const { times = 0, left: leftBefore = 0 } = rollout.work.providerCalls ?? {};
  // A pool of several parts takes one call for each, so only those that brought nothing count towards the limit.
  const inVain = left < leftBefore ? 0 : times;
  if ((times > 0 && upgrade.state === 'stopped') || inVain >= MOST_CALLS_IN_VAIN) {
    const cause = `The provider stopped with ${counted(left, 'node')} to go: ${upgrade.detail}.`;
    const wayOut = `Mend that and run: noderoll resume ${poolName}, or run: noderoll ${giveUpCommand(rollout)} ${poolName}`;
    return found(input, { kind: 'obstacle', cause: 'provider-stopped', text: withWayOut(cause, wayOut) });
  }
  const result = waiting(input, closedBecause ?? pool.busy);
  if (closedBecause !== undefined || input.writesAllowed === 0) return result;
  const back = rollout.lifecycle.direction === 'back';
  const revision = goalOf(rollout);
  const text = `asked to ${back ? 'go back' : 'upgrade'} to ${revision.label}`;
  return {
    ...result,
    work: { ...rollout.work, providerCalls: { at: now, times: inVain + 1, left } },
    effects: [
      writePool({ kind: back ? 'revert' : 'begin', revision, policy: rollout.policy }, { kind: 'provider', text }),
    ],
  };
}

function whileActive(input: PlanInput, upgrade: UpgradeView): PlanResult {
  const { lifecycle, work } = input.rollout;
  if (lifecycle.direction === 'back' && !work.providerCalls) {
    const end = upgrade.cancels ? 'the provider to stop' : 'the end of an upgrade that the provider cannot cancel';
    return { ...waiting(input, end), effects: stop(input, upgrade).effects };
  }
  // An upgrade that the provider began by itself is supervised like one of ours.
  const supervising = afterWork(input, { providerCalls: work.providerCalls ?? { at: input.now, times: 1 } });
  if (upgrade.state !== 'soaking') return waiting(supervising, upgrade.detail);
  return {
    ...waiting(supervising, upgrade.detail, 'soak'),
    findings: lifecycle.stage === 'replace' ? [{ kind: 'provider-soaks' }] : [],
    effects: lifecycle.approved
      ? [writePool({ kind: 'complete' }, { kind: 'provider', text: 'asked to end its soak' })]
      : [],
  };
}

/** Every node has the revision, and every new one is healthy or has failed. */
export function whenDone(input: PlanInput, total: number): PlanResult {
  const { rollout, nodes, poolName } = input;
  const { failed } = rollout.health;
  // The provider replaces no failed node, so in a pool of one the second failure would never come.
  const failures = nodes.map(({ node, reading }) => (reading.kind === 'pass' ? undefined : failed[node.id]));
  if (failures.length > 0 && failures.every((why) => why !== undefined)) {
    return found(input, { kind: 'gate-failed', text: `every node of ${goalOf(rollout).label} failed: ${failures[0]}` });
  }
  const failing = nodes.filter(({ node, reading }) => node.id in failed && reading.kind === 'fail');
  if (failing.length > 0) {
    const cause = `The provider is done, and left ${listed(failing.map(({ node, reading }) => `${node.id} (${reading.detail})`))} failing.`;
    const wayOut = `Replace or mend what fails and run: noderoll resume ${poolName}. ${toGiveUp(rollout, poolName)}`;
    return found(input, { kind: 'obstacle', cause: 'provider-left-failing', text: withWayOut(cause, wayOut) });
  }
  const isRecovering = ({ node, reading, health }: AssessedNode): boolean =>
    node.id in failed && reading.kind === 'pass' && health === 'booting';
  if (nodes.some(isRecovering)) return waiting(input, undefined, 'check-health');
  // The provider's own soak, where it had one, was the pool's soak.
  if (rollout.lifecycle.direction === 'back' || rollout.lifecycle.stage !== 'replace')
    return found(input, { kind: 'finished' });
  const { state, findings, effects } = soakAt(input, endOfPool(rollout, total));
  return state === 'over'
    ? found(input, { kind: 'finished' })
    : { ...waiting(input, undefined, 'soak'), findings, effects };
}

function advance(input: PlanInput, upgrade: UpgradeView, left: number, total: number): PlanResult {
  const { rollout, nodes, pool } = input;
  const { direction } = rollout.lifecycle;
  if (direction === 'abort') {
    const { effects, settled } = stop(input, upgrade);
    return settled && !input.hasSmokeRuns
      ? found(input, { kind: 'finished' })
      : { ...waiting(input, 'the provider to stop'), effects };
  }
  if (isActive(upgrade)) return whileActive(input, upgrade);
  if (!showsLastCall(input)) return waiting(input, 'the provider to begin');

  const awaitsHealth = nodes.some(({ role, health }) => role === 'new' && health !== 'healthy');
  // In a pool of several parts, the next is begun only once the last has passed the gates.
  const betweenParts = direction === 'forward' && rollout.work.providerCalls !== undefined && upgrade.state === 'idle';
  const unfinished = left > 0 || pool.target.id !== goalOf(rollout).id;
  if (unfinished && !(awaitsHealth && betweenParts)) return call(input, upgrade, left);
  const comparing = input.compareHold?.waitingFor;
  return awaitsHealth || comparing || input.hasSmokeRuns
    ? waiting(input, comparing, 'check-health')
    : whenDone(input, total);
}

export function providerPlanner(upgrade: UpgradeView): Planner {
  return {
    advance(input) {
      const left = input.nodes.filter(({ node }) => isWrongRevision(input.rollout, node.revision)).length;
      const total = Math.max(input.rollout.lifecycle.total, left);
      return { ...advance(input, upgrade, left, total), counts: { done: total - left, total } };
    },
    hold(input) {
      const { lifecycle, work } = input.rollout;
      const goesBack = lifecycle.direction === 'back' && work.providerCalls !== undefined;
      return { work, ...(goesBack ? { effects: [], settled: true } : stop(input, upgrade)) };
    },
  };
}
