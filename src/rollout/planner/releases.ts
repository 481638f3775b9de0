import type { AssessedNode } from '../health/assess.ts';
import { filterValues, mapValues } from '../model/by-id.ts';
import { SECOND_MS } from '../model/policy.ts';
import type { ReleaseView } from '../model/pool.ts';
import { lasting, thenResume, withWayOut } from '../model/wording.ts';
import { type Effect, wake, writePool } from '../state/effects.ts';
import { awaitsEvidence } from '../state/evidence.ts';
import { reflects } from '../state/ledger.ts';
import { isWrongRevision } from '../state/roles.ts';
import { goalOf, toGiveUp } from '../state/rollout.ts';
import type { Work } from '../state/work.ts';
import { beginDrains, newDrain } from './drain/drain.ts';
import { handOverOf, openHooks } from './hooks.ts';
import { strategyOf } from './nodes/strategies.ts';
import { haltForNodesLeft } from './nodes-left.ts';
import { afterWork, type PlanInput } from './plan-input.ts';
import type { Finding, Planner, PlanResult } from './planner.ts';
import { found, waiting, whenDone } from './provider.ts';
import { awaitingApproval, nextSoakPoint, type SoakPoint, soakAt } from './soaks.ts';

// Plans for a pool whose provider launches and drains, and replaces only the nodes that we release to it. Each released
// node has an entry among the drains until it is gone. The pool has no size: a node that goes need not bring another.

const SHUT = writePool({ kind: 'shut' });

const isOutdated = ({ rollout }: PlanInput, { node }: AssessedNode): boolean => isWrongRevision(rollout, node.revision);

function whyLeft({ rollout: { work } }: PlanInput, { node }: AssessedNode): string | undefined {
  return work.leftForLater?.[node.id] ?? (node.protected ? 'its owner keeps it from disruption' : undefined);
}

/** The drains of the nodes that are still there, with what each waits for. */
function drainsOf(input: PlanInput, { going }: ReleaseView): Work['drains'] {
  const { rollout, nodes, pool, now } = input;
  // A failed node is released like an outdated one. One that has since become right is taken back.
  const isDue = (id: string): boolean =>
    nodes.some((one) => one.node.id === id && (isOutdated(input, one) || isStillborn(one)));
  // An outdated node that the provider drains unasked may get stuck too, and the rollout has not succeeded while it runs.
  const lingering = pool.nodes.filter(({ id, revision }) => going.includes(id) && isWrongRevision(rollout, revision));
  const drains = {
    ...Object.fromEntries(lingering.map(({ id }) => [id, newDrain(now)])),
    ...filterValues(rollout.work.drains, (_, id) => going.includes(id) || isDue(id)),
  };
  // The provider's own budget may be lower than ours. A node that waits its turn is not stuck while others go.
  const isQueueMoving = Object.keys(rollout.work.drains).some((id) => !(id in drains));
  return mapValues(drains, (drain, id) => {
    const ours = going.includes(id)
      ? undefined
      : awaitsEvidence(rollout, now, id)
        ? 'its evidence to be taken'
        : handOverOf(rollout, id, drain);
    const waitingFor = ours ?? `the provider to ${going.includes(id) ? 'drain it' : 'take it'}`;
    const isExcused = ours !== undefined || (isQueueMoving && !going.includes(id));
    return { ...drain, waitingFor, timedFrom: isExcused ? now : drain.timedFrom };
  });
}

/** It has failed, and takes no pods. The provider does not replace such a node by itself. */
function isStillborn({ onTrial, health, kube }: AssessedNode): boolean {
  return onTrial && health === 'unhealthy' && !kube?.ready;
}

/** Brings the provider in line with the drains. */
function releasing(input: PlanInput, { released }: ReleaseView): Effect[] {
  const { rollout, nodes, now } = input;
  const free = nodes.filter(({ node: { id } }) => {
    const drain = rollout.work.drains[id];
    return drain && !awaitsEvidence(rollout, now, id) && !handOverOf(rollout, id, drain);
  });
  const isInLine = (released?.length ?? 0) === free.length && free.every(({ node }) => released?.includes(node.id));
  return isInLine ? [] : [writePool({ kind: 'release', nodes: free.map(({ node }) => node) }), wake(SECOND_MS)];
}

/** The provider launches a node and drains another within one drain of ours, so that has the time of both. */
function overdue({ rollout, poolName, now }: PlanInput, { delay }: ReleaseView): Finding | undefined {
  const { drain, health } = rollout.policy;
  const mostMs = health.bootTimeoutMs + drain.timeoutMs + delay.ms;
  const [id, late] = Object.entries(rollout.work.drains).find(([, { timedFrom }]) => now - timedFrom > mostMs) ?? [];
  if (!late) return undefined;
  const cause = `cannot drain ${id} in ${lasting(mostMs)}: waiting for ${late.waitingFor}. ${delay.text}`;
  const wayOut = `${thenResume('Mend that', poolName)}. ${toGiveUp(rollout, poolName)}`;
  return { kind: 'obstacle', cause: 'drain-timeout', text: withWayOut(cause, wayOut) };
}

/** Before the first checkpoint one failure is enough: a second could come only from a node beyond the canary. */
function failedCanary({ rollout }: PlanInput): Finding | undefined {
  const { lifecycle, policy, health } = rollout;
  const isCanary =
    lifecycle.direction === 'forward' && policy.checkpoints.length > 0 && lifecycle.checkpointsPassed === 0;
  const [why] = Object.values(health.failed);
  return isCanary && health.failures > 0
    ? { kind: 'gate-failed', text: `the canary of ${goalOf(rollout).label} failed: ${why}` }
    : undefined;
}

function atSoakPoint(input: PlanInput, point: SoakPoint, total: number): PlanResult {
  const { state, findings, effects } = soakAt(input, point);
  if (state === 'soaking') return { ...waiting(input, undefined, 'soak'), findings, effects };
  const next: Finding =
    state === 'over'
      ? { kind: 'soak-passed', nodes: point.upTo, checkpoint: point.kind === 'checkpoint' }
      : awaitingApproval(input, point, total);
  return { ...waiting(input, undefined), findings: [...findings, next], effects: [wake(0)] };
}

function atEnd(input: PlanInput, outdated: readonly AssessedNode[], total: number): PlanResult {
  const { rollout, compareHold, hasSmokeRuns } = input;
  if (outdated.length > 0) {
    const left = outdated.map((one) => `${one.node.id}: ${whyLeft(input, one)}`);
    return found(input, haltForNodesLeft(input, left));
  }
  const awaitsApplication = compareHold?.waitingFor || hasSmokeRuns || openHooks(rollout, 'afterRemove').length > 0;
  return awaitsApplication ? waiting(input, compareHold?.waitingFor, 'check-health') : whenDone(input, total);
}

function advance(given: PlanInput, view: ReleaseView, outdated: readonly AssessedNode[], total: number): PlanResult {
  const input = afterWork(given, { drains: drainsOf(given, view) });
  const { rollout, nodes, size, compareHold, closedBecause } = input;
  const { lifecycle, policy, work } = rollout;
  const shutting = { ...waiting(input, undefined, 'clean-up'), effects: [SHUT, wake(SECOND_MS)] };
  if (lifecycle.direction === 'abort')
    return view.atRest && !input.hasSmokeRuns ? found(input, { kind: 'finished' }) : shutting;
  const stop = failedCanary(input) ?? overdue(input, view);
  if (stop) return found(input, stop);

  const isForward = lifecycle.direction === 'forward';
  const { slots, batch } = strategyOf(policy, size);
  const point = nextSoakPoint(input, total, batch);
  const due = outdated.filter((one) => !(one.node.id in work.drains) && !whyLeft(input, one));
  const draining = Object.keys(work.drains).length;
  const unproven = nodes.filter(({ role, health }) => role === 'new' && health !== 'healthy').length;
  // The nodes so far may have been empty, and have brought no new one. A stage that proves nothing takes one more.
  const hasNewNode = nodes.some((one) => !isOutdated(input, one) && one.role === 'new') || rollout.health.newNodeServed;
  const staying = outdated.filter(({ node }) => !(node.id in work.drains)).length;
  const inStage = isForward
    ? Math.max(staying - (total - point.upTo), Number(!hasNewNode && draining === 0))
    : due.length;
  // A released node and the one that boots for it are one slot.
  const room = Math.min(inStage, slots - Math.max(draining, unproven), compareHold?.drains ?? due.length);
  const oldestFirst = (a: AssessedNode, b: AssessedNode): number =>
    Number(b.down) - Number(a.down) || (a.node.launchedAt ?? 0) - (b.node.launchedAt ?? 0);
  const next =
    closedBecause === undefined && input.resizable ? due.toSorted(oldestFirst).slice(0, Math.max(0, room)) : [];
  const stillborn = nodes.filter((one) => isStillborn(one) && !(one.node.id in work.drains) && !next.includes(one));
  const begun = beginDrains(
    input,
    [...next, ...stillborn].map((one) => ({ one, because: 'it is released to the provider' })),
  );

  const isUnderWay = Object.keys(begun.work.drains).length > 0 || unproven > 0;
  const isHeld = !input.resizable || (due.length > 0 && inStage > 0);
  if (isUnderWay || isHeld) {
    const isIdle = !isUnderWay && closedBecause !== undefined;
    const writes = isIdle ? (view.atRest ? [] : [SHUT]) : releasing(afterWork(input, begun.work), view);
    const waitingFor = closedBecause ?? compareHold?.waitingFor;
    return {
      work: begun.work,
      effects: [...begun.effects, ...writes],
      findings: [],
      activity: { phase: 'step-batch', waitingFor, busy: !isIdle },
    };
  }
  // A soak may last days, and the provider is to consolidate meanwhile.
  const isPointAhead = isForward && lifecycle.soak?.kind !== 'pool' && (due.length > 0 || point.kind === 'checkpoint');
  const isQuick = isPointAhead && point.soakMs === 0 && !point.approve;
  if (!view.atRest && !isQuick) return shutting;
  return isPointAhead ? atSoakPoint(input, point, total) : atEnd(input, outdated, total);
}

/** A read from before our last release shows the provider at rest, though it no longer is. */
function asItMayBe(view: ReleaseView, { pool, readAt, rollout }: PlanInput): ReleaseView {
  return { ...view, atRest: view.atRest && reflects(pool, readAt, rollout.work.undo.changedAt) };
}

export function releasePlanner(view: ReleaseView): Planner {
  return {
    advance(input) {
      const outdated = input.nodes.filter((one) => isOutdated(input, one));
      const total = Math.max(input.rollout.lifecycle.total, outdated.length);
      return {
        ...advance(input, asItMayBe(view, input), outdated, total),
        counts: { done: total - outdated.length, total },
      };
    },
    hold(input) {
      const { atRest } = asItMayBe(view, input);
      return { work: input.rollout.work, effects: atRest ? [] : [SHUT], settled: atRest };
    },
  };
}
