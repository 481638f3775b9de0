import { isZero, shareOf } from '../model/amount.ts';
import { unlessEmpty } from '../model/by-id.ts';
import type { Observation } from '../model/observation.ts';
import { counted, lasting, listed } from '../model/wording.ts';
import { type Effect, log, writeCluster } from '../state/effects.ts';
import { isHaltedBy } from '../state/halts.ts';
import type { HealthState, Retry } from '../state/health.ts';
import { isEvidence } from '../state/roles.ts';
import { goalOf, isGated, type Rollout, withHealth } from '../state/rollout.ts';
import { acceptanceOf } from './acceptance.ts';
import { type AssessedNode, assess } from './assess.ts';
import { startedTemplates } from './blame.ts';
import { bootsOf, memoryOfNodes, nextProbes } from './boots.ts';
import { judgeChecks } from './checks-gate.ts';
import { type CompareHold, judgeComparisons } from './compare-gate.ts';
import { settleMsOf, stuckMsOf } from './pod-trouble.ts';
import { reclaimedAfter, reclaimedVerdict } from './reclaimed.ts';
import { canRetry, judgeRetries } from './retries.ts';
import { gravest, OPEN, type Verdict } from './verdict.ts';

/** What the gates found in one observation. */
export interface Judgement {
  readonly nodes: readonly AssessedNode[];
  /** What to remember for the next step. */
  readonly health: HealthState;
  readonly verdict: Verdict;
  readonly compareHold: CompareHold | undefined;
  /** A new node's failure was counted in this very step. */
  readonly nodeFailed: boolean;
  /** One has failed by a pod, which is now to be tried on an old node. */
  readonly retrying: boolean;
  readonly effects: readonly Effect[];
}

function whyFailed({ policy }: Rollout, { history, reading }: AssessedNode): string {
  const late = history?.wasHealthy === false && !reading.decisive && !reading.certain;
  return `${reading.detail}${late ? ` ${lasting(history.allowedMs ?? policy.health.bootTimeoutMs)} after its launch` : ''}`;
}

function announceFailure({ node, kube }: AssessedNode, why: string): Effect[] {
  const event =
    kube && writeCluster({ kind: 'announce', node: kube, reason: 'Unhealthy', message: why, warning: true });
  return [log('unhealthy', why, node.id), ...(event ? [event] : [])];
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

/** Rule 10: a cluster that shows none of our Nodes is not one in which nothing is left to drain. */
function lostCluster(nodes: readonly AssessedNode[], { cluster }: Observation): string | undefined {
  const isUpWithNoNode = ({ onTrial, reading }: AssessedNode): boolean => !onTrial && reading.kind === 'pass';
  return cluster?.nodes.size === 0 && nodes.some(isUpWithNoNode)
    ? `none of the pool's nodes is a Node of ${cluster.name}`
    : undefined;
}

function blindness(rollout: Rollout, nodes: readonly AssessedNode[], observation: Observation): Verdict {
  const unseen = isGated(rollout)
    ? nodes.find(({ role, health, kube }) => role === 'new' && health === 'unknown' && !kube?.departing)
    : undefined;
  const text =
    observation.clusterError ??
    lostCluster(nodes, observation) ??
    (unseen && `cannot judge ${unseen.node.id}: ${unseen.reading.detail}`);
  return text === undefined ? OPEN : { kind: 'blind', text, patienceMs: settleMsOf(rollout.policy) };
}

/** Going forward, pods that fail with no control hold the rollout before more of them are moved. */
function podsVerdict({ lifecycle, health, policy }: Rollout, early: string | undefined): Verdict {
  if (lifecycle.direction !== 'forward') return OPEN;
  const doubt = Object.values(health.doubts ?? {}).find(({ accepted }) => !accepted);
  const patienceMs = Math.min(policy.health.bootTimeoutMs, policy.drain.timeoutMs - stuckMsOf(policy));
  if (doubt) return { kind: 'blind', text: doubt.text, patienceMs };
  return early === undefined ? OPEN : { kind: 'suspect', text: early };
}

/** A new node that is to go again takes pods all the same, until its cordon is in place. */
function hasServed(rollout: Rollout, { node, kube, role, history }: AssessedNode): boolean {
  return isEvidence(rollout, node, role) && history?.wasHealthy !== false && (role === 'new' || !kube?.cordoned);
}

/** A template that its retry has shown to fail on an old node too can no longer be said to have done well there. */
function blamedTemplates(
  { health }: Rollout,
  nodes: readonly AssessedNode[],
  failOnOld: readonly string[],
): HealthState['blamed'] {
  const found = nodes.flatMap(({ reading }) => reading.failedPod?.template ?? []);
  const blamed = [...new Set([...(health.blamed ?? []), ...found])].filter((template) => !failOnOld.includes(template));
  return blamed.length > 0 ? blamed : undefined;
}

/** The health gates: assesses every node, counts the new ones that failed, and says whether the rollout may go on. */
export function judge(before: Rollout, observation: Observation, now: number): Judgement {
  const { nodes: assessed, baseline, doubts, early, watched, outage } = assess(before, observation);
  const boots = bootsOf(before, assessed, now);
  const acceptance = acceptanceOf(before, assessed, observation, now);
  const failing = isGated(before)
    ? acceptance.nodes.filter(({ node, role, health }) => health === 'unhealthy' && isEvidence(before, node, role))
    : [];
  const nodes = acceptance.nodes.map(
    (one): AssessedNode => (failing.includes(one) ? { ...one, role: 'outdated' } : one),
  );

  const retries = judgeRetries(before, nodes, observation);
  const toRetry = failing.flatMap(({ node, reading }): [string, Retry][] => {
    if (!reading.failedPod || !canRetry(before, reading, nodes, observation)) return [];
    const { moves: _moves, ...pod } = reading.failedPod;
    const inCheckpoint = before.lifecycle.soak?.kind === 'checkpoint' || undefined;
    return [[node.id, { ...pod, inCheckpoint, since: now }]];
  });
  const newFailures = failing.length - toRetry.length + retries.confirmed.length;

  const { health } = before;
  const unconfirmed = [...(health.unconfirmed ?? []), ...toRetry.map(([id]) => id)].filter(
    (id) => !retries.confirmed.includes(id),
  );
  const rollout = withHealth(before, {
    ...memoryOfNodes(before, assessed, observation.pool, now),
    ...acceptance.health,
    baseline,
    failed: { ...health.failed, ...Object.fromEntries(failing.map((one) => [one.node.id, whyFailed(before, one)])) },
    failures: health.failures + newFailures,
    failuresUnweighed: undefined,
    newNodeServed: health.newNodeServed || assessed.some((one) => hasServed(before, one)),
    blamed: blamedTemplates(before, assessed, retries.failOnOld),
    started: startedTemplates(before, assessed),
    watched: watched.length > 0 ? watched : undefined,
    retries: unlessEmpty({ ...retries.open, ...Object.fromEntries(toRetry) }),
    unconfirmed: unconfirmed.length > 0 ? unconfirmed : undefined,
    doubts: unlessEmpty({ ...doubts, ...retries.doubts }),
    reclaimed: unlessEmpty(reclaimedAfter(before, observation.pool, now)),
    outage: outage || undefined,
    boots: boots.times,
    bootsMs: boots.latestMs,
  });

  const checks = judgeChecks(rollout, observation);
  const compared = judgeComparisons(rollout, nodes, observation);
  const nodeFailed = isGated(before) && (newFailures > 0 || health.failuresUnweighed === true);
  const verdict =
    nodeFailed && (retries.decisive || tooManyFailures(rollout, nodes))
      ? failedNodesVerdict(rollout)
      : gravest([
          blindness(rollout, nodes, observation),
          podsVerdict(rollout, early),
          acceptance.verdict,
          checks.verdict,
          compared.verdict,
          reclaimedVerdict(rollout, now),
        ]);
  const blindSince = verdict.kind === 'blind' ? (health.blindSince ?? now) : undefined;
  return {
    nodes,
    health: withHealth(rollout, { checks: checks.counts, comparisons: compared.comparisons, blindSince }).health,
    compareHold: compared.hold,
    verdict,
    nodeFailed,
    retrying: toRetry.length > 0,
    effects: [
      ...boots.effects,
      ...failing.flatMap((one) => announceFailure(one, whyFailed(before, one))),
      ...retries.effects,
      ...acceptance.effects,
      ...compared.effects,
      ...nextProbes(rollout, nodes, observation.pool, now),
    ],
  };
}
