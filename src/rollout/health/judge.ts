import { isZero, shareOf } from '../model/amount.ts';
import { type ById, filterValues } from '../model/by-id.ts';
import type { Observation } from '../model/observation.ts';
import type { PoolView } from '../model/pool.ts';
import { counted, lasting, listed } from '../model/wording.ts';
import { type Effect, log, wake, writeCluster } from '../state/effects.ts';
import { isHaltedBy } from '../state/halts.ts';
import type { Durations, HealthState, NodeHistory } from '../state/health.ts';
import { goalOf, isGated, type Rollout, withHealth } from '../state/rollout.ts';
import { type AssessedNode, assess } from './assess.ts';
import { judgeChecks } from './checks-gate.ts';
import { gravest, OPEN, type Verdict } from './verdict.ts';

/** What the gates found in one observation. */
export interface Judgement {
  readonly nodes: readonly AssessedNode[];
  /** What to remember for the next step. */
  readonly health: HealthState;
  readonly verdict: Verdict;
  /** A new node failed in this very step. */
  readonly nodeFailed: boolean;
  readonly effects: readonly Effect[];
}

/** The journal's lines for new nodes that were first seen or became healthy, and the boot times with theirs added. */
function boots(
  { health }: Rollout,
  nodes: readonly AssessedNode[],
  now: number,
): { times: Durations; effects: Effect[] } {
  const effects: Effect[] = [];
  let times = health.boots;
  for (const { node, role, history, health: state } of nodes) {
    if (role !== 'new' || !history) continue;
    const before = health.nodes[node.id];
    if (!before && !history.wasHealthy) effects.push(log('launched', `in ${node.zone}`, node.id));
    if (state !== 'healthy' || before?.wasHealthy) continue;
    effects.push(log('healthy', `after ${lasting(now - history.since)}`, node.id));
    if (before) times = { count: times.count + 1, totalMs: times.totalMs + now - history.since };
  }
  return { times, effects };
}

function whyFailed({ policy }: Rollout, { history, reading }: AssessedNode): string {
  const late = history?.wasHealthy === false && !reading.decisive;
  return `${reading.detail}${late ? ` ${lasting(policy.health.bootTimeoutMs)} after its launch` : ''}`;
}

function announceFailure({ node, kube }: AssessedNode, why: string): Effect[] {
  const event =
    kube && writeCluster({ kind: 'announce', node: kube, reason: 'Unhealthy', message: why, warning: true });
  return [log('unhealthy', why, node.id), ...(event ? [event] : [])];
}

function historiesOf(rollout: Rollout, nodes: readonly AssessedNode[], pool: PoolView, now: number): ById<NodeHistory> {
  // A stale read may leave out a young node; forgetting it would start its boot over.
  const young = filterValues(
    rollout.health.nodes,
    ({ since }, id) => now - since < pool.traits.lagMs && !(id in rollout.work.ledger.removed),
  );
  return {
    ...young,
    ...Object.fromEntries(nodes.flatMap(({ node, history }) => (history ? [[node.id, history]] : []))),
  };
}

/** While a node's streak is being counted, the next probe comes as soon as it would count. */
function nextProbes({ policy }: Rollout, nodes: readonly AssessedNode[], now: number): Effect[] {
  return nodes.flatMap(({ health, history }) => {
    const counting = history && (health === 'suspect' || (health === 'booting' && history.streak > 0));
    return counting ? [wake(Math.max(1, history.countedAt + policy.health.intervalMs - now))] : [];
  });
}

function crashingWorkloads({ health }: Rollout, nodes: readonly AssessedNode[]): HealthState['crashing'] {
  const found = nodes.flatMap(({ reading }) => reading.crashing ?? []);
  return found.length === 0 ? health.crashing : [...new Set([...(health.crashing ?? []), ...found])];
}

function isOutage({ health }: Rollout, nodes: readonly AssessedNode[]): boolean {
  const oldFail = nodes.some(({ onTrial, reading }) => !onTrial && reading.kind === 'fail');
  return (oldFail || health.outage === true) && nodes.every(({ reading }) => reading.kind !== 'pass');
}

/** Asked at each new failure. With 20% and 10 new nodes so far, the third is one too many; with 2 so far, the second. */
function tooManyFailures(rollout: Rollout, nodes: readonly AssessedNode[]): boolean {
  const { lifecycle, policy, health, work } = rollout;
  const oneIsEnough =
    isZero(policy.maxUnhealthyUpgraded) ||
    lifecycle.soak?.kind === 'checkpoint' ||
    // `resume` forgives the failures that the halt names, so it must name this one too.
    isHaltedBy(rollout, 'gate-failed') ||
    nodes.some(({ node, reading }) => reading.decisive && node.id in health.failed);
  if (oneIsEnough) return true;
  const soFar = nodes.filter(({ role }) => role === 'new').length + health.failures;
  const endless = health.failures > 2 * work.ledger.desired;
  return health.failures >= 2 && (health.failures > shareOf(policy.maxUnhealthyUpgraded, soFar) || endless);
}

function failedNodesVerdict(rollout: Rollout): Verdict {
  const { failed, failures } = rollout.health;
  const reasons = listed([...new Set(Object.values(failed))], 2, '; ');
  return { kind: 'failed', text: `${counted(failures, 'node')} of ${goalOf(rollout).label} failed: ${reasons}` };
}

function blindness(
  rollout: Rollout,
  nodes: readonly AssessedNode[],
  clusterError: string | undefined,
): Verdict | undefined {
  const unseen = isGated(rollout)
    ? nodes.find(({ role, health, kube }) => role === 'new' && health === 'unknown' && !kube?.departing)
    : undefined;
  const text = clusterError ?? (unseen && `cannot judge ${unseen.node.id}: ${unseen.reading.detail}`);
  const { intervalMs, unhealthyAfter } = rollout.policy.health;
  return text === undefined ? undefined : { kind: 'blind', text, patienceMs: 4 * unhealthyAfter * intervalMs };
}

/** The health gates: assesses every node, counts the new ones that failed, and says whether the rollout may go on. */
export function judge(before: Rollout, observation: Observation, now: number): Judgement {
  const assessed = assess(before, observation);
  const booted = boots(before, assessed, now);
  const failing = new Set(
    isGated(before) ? assessed.filter(({ role, health }) => role === 'new' && health === 'unhealthy') : [],
  );
  const nodes = assessed.map((one): AssessedNode => (failing.has(one) ? { ...one, role: 'outdated' } : one));

  const rollout = withHealth(before, {
    nodes: historiesOf(before, nodes, observation.pool, now),
    failed: {
      ...before.health.failed,
      ...Object.fromEntries([...failing].map((one) => [one.node.id, whyFailed(before, one)])),
    },
    failures: before.health.failures + failing.size,
    failuresUnweighed: undefined,
    newNodeServed:
      before.health.newNodeServed ||
      assessed.some(({ role, history }) => role === 'new' && history?.wasHealthy !== false),
    crashing: crashingWorkloads(before, assessed),
    outage: isOutage(before, nodes) || undefined,
    boots: booted.times,
  });

  const checks = judgeChecks(rollout, observation);
  const nodeFailed = failing.size > 0 || (before.health.failuresUnweighed === true && isGated(before));
  const verdict =
    nodeFailed && tooManyFailures(rollout, nodes)
      ? failedNodesVerdict(rollout)
      : gravest([blindness(rollout, nodes, observation.clusterError) ?? OPEN, checks.verdict]);
  const blindSince = verdict.kind === 'blind' ? (before.health.blindSince ?? now) : undefined;
  return {
    nodes,
    health: { ...rollout.health, checks: checks.counts, blindSince },
    verdict,
    nodeFailed,
    effects: [
      ...booted.effects,
      ...[...failing].flatMap((one) => announceFailure(one, whyFailed(before, one))),
      ...nextProbes(rollout, nodes, now),
    ],
  };
}
