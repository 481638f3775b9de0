import type { AssessedNode } from '../../health/assess.ts';
import { roundedUp } from '../../model/amount.ts';
import { countByZone, lackingByZone } from '../../model/zones.ts';
import type { Blocker } from '../drain/blockers.ts';
import type { PlanInput } from '../plan-input.ts';
import { freeDrains, slackOf } from './floor.ts';
import { type NodeSets, nodeSetsOf, surplusOf } from './node-sets.ts';
import { inDrainOrder } from './order.ts';
import type { StepLimits } from './strategies.ts';

// Which outdated nodes begin to drain in this step.

/** A node whose drain is to begin. */
export interface Admitted {
  readonly one: AssessedNode;
  readonly because: string;
}

/** The cloud launches into any of its emptiest zones. With 1, 4 and 2 nodes, it may take 3 + 2 + 3 launches to reach the second. */
function surgeToReach({ pool, nodes, size }: PlanInput, zone: string): number {
  const counts = countByZone(pool.zones, nodes);
  const level = (counts.get(zone) ?? 0) + 1;
  return [...counts.values()].reduce(
    (sum, count) => sum + Math.max(0, level - count),
    Math.max(0, nodes.length - size),
  );
}

/**
 * The nodes that count against `maxUnhealthy`. What an abort has left of a bad revision fails by itself, so it does not
 * count while every node of last known good is well.
 */
function unwellCount({ rollout: { from, to }, nodes }: PlanInput): number {
  const unwell = nodes.filter(({ health }) => health === 'unhealthy' || health === 'suspect');
  const isGood = ({ node }: AssessedNode): boolean => node.revision === from?.id;
  const goodAreWell = nodes.some(isGood) && !unwell.some(isGood);
  return (goodAreWell ? unwell.filter(({ node, onTrial }) => onTrial || node.revision === to.id) : unwell).length;
}

export interface Admission {
  readonly admitted: readonly Admitted[];
  /** What keeps the other nodes waiting, if that is news to a person. */
  readonly holdUp?: Blocker | undefined;
}

/** Takes `due` nodes in drain order, while `most`, the free drains and the floor allow. */
function admitInOrder(
  input: PlanInput,
  sets: NodeSets,
  limits: StepLimits,
  due: readonly AssessedNode[],
  most: number,
  because?: string,
): Admission {
  const { rollout, nodes, size, pool } = input;
  let slack = slackOf(input, sets, limits.unavailable);
  const room = Math.min(most, freeDrains(input, sets, limits));
  if (room <= 0 || (slack < 0 && !due.some(({ down }) => down))) return { admitted: [] };

  const unwell = unwellCount(input);
  const tooManyUnwell = unwell > roundedUp(rollout.policy.maxUnhealthy, size);
  // A suspect old node is about to be known as dead. The next replacement is kept for it.
  const anySuspect = sets.waiting.some(({ serving, health }) => !serving && health === 'suspect');
  const healthyNew = sets.new.filter(({ serving }) => serving).length;
  // Healthy new nodes that no drain has been set against yet.
  let replacements = sets.waiting.length + sets.skipped.length + sets.unchanged.length + healthyNew - size;
  const servingByZone = countByZone(
    [],
    nodes.filter(({ serving }) => serving),
  );
  const admitted: Admitted[] = [];
  let holdUp: Blocker | undefined;

  const candidates = due.map((one) => ({
    node: one.node,
    one,
    unhealthy: one.down || one.health === 'unhealthy',
    difficulty: rollout.work.podScan.hard[one.node.id],
  }));
  const zones = {
    undrained: countByZone(pool.zones, [...sets.new, ...sets.unchanged, ...sets.waiting, ...sets.skipped]),
    lacking: rollout.evenZones
      ? lackingByZone(pool.zones, size, [...sets.new, ...sets.unchanged, ...sets.draining])
      : new Map<string, number>(),
  };
  inDrainOrder(candidates, zones, ({ one, difficulty, unhealthy }) => {
    const { node, serving, down } = one;
    const cost = Number(serving);
    if (admitted.length >= room) return 'enough';
    if (!down && slack - cost < 0) return unhealthy || slack === 0 ? 'passed' : 'enough';
    // Nobody knows whether such a node serves, so it needs a replacement like one that does.
    const inDoubt = !down && !serving && !one.kube?.marks.includes('cordon');
    if (inDoubt && (replacements + limits.unavailable <= 0 || anySuspect)) return 'passed';
    if (replacements <= 0 && tooManyUnwell) {
      const text = `a healthy replacement, which each drain needs while more nodes are unhealthy than maxUnhealthy allows (${unwell} of ${size})`;
      holdUp = { text, wayOut: 'Mend them' };
      return 'enough';
    }
    // With `maxUnavailable` its pods may wait for its replacement, unless a node is on its way to their zone already.
    const mayWait = limits.unavailable > 0 && !sets.new.some((other) => other.node.zone === node.zone);
    if (difficulty?.zonal && !down && !mayWait && (servingByZone.get(node.zone) ?? 0) - cost < 1) {
      const text = `a second node in ${node.zone}, to which volumes of ${node.id} are bound`;
      holdUp = { text, wayOut: `Set maxSurge: ${surgeToReach(input, node.zone)}, which puts a new node in that zone` };
      return 'passed';
    }
    const covered = replacements > 0 ? 'its replacement is healthy' : 'within maxUnavailable';
    admitted.push({ one, because: unhealthy ? one.reading.detail : (because ?? covered) });
    servingByZone.set(node.zone, (servingByZone.get(node.zone) ?? 0) - cost);
    slack -= cost;
    replacements -= 1;
    return 'taken';
  });
  return { admitted, holdUp };
}

function isBadAndDown({ onTrial, down }: AssessedNode): boolean {
  return onTrial && down;
}

/**
 * A bad node that serves nothing goes whatever the limits and the schedule. But one whose pod is yet to be tried on an
 * old node may be sound, so the floor holds for it.
 */
function admitBad(input: PlanInput, sets: NodeSets, limits: StepLimits): Admitted[] {
  const bad = sets.waiting.filter(isBadAndDown);
  const awaitingRetry = bad.filter(({ node }) => input.rollout.health.retries?.[node.id]);
  const dead = input.nodes.filter(({ down, onTrial }) => down && !onTrial).length;
  const lacking = awaitingRetry.length > 0 ? -slackOf(input, sets, Math.max(limits.unavailable, dead)) : 0;
  const kept = lacking > 0 ? awaitingRetry.slice(-lacking) : [];
  return bad.filter((one) => !kept.includes(one)).map((one) => ({ one, because: one.reading.detail }));
}

/**
 * A newer revision may outdate nodes that never got their smoke test, and never will. At size 4 with a surge of 2, three
 * such nodes beside three old ones leave no node to spare and no room to launch. Only then are they taken to serve, and
 * one of them goes under the usual limits.
 */
function admitUntested(
  input: PlanInput,
  sets: NodeSets,
  limits: StepLimits,
  due: readonly AssessedNode[],
): readonly Admitted[] {
  const isFull = input.nodes.length >= input.size + limits.surge;
  const isStuck = isFull && sets.draining.length === 0 && sets.new.every(({ serving }) => serving);
  if (!isStuck || !due.some((one) => one.untested)) return [];
  const trust = (one: AssessedNode): AssessedNode =>
    one.untested && sets.waiting.includes(one) ? { ...one, serving: true } : one;
  const trusting = { ...input, nodes: input.nodes.map(trust) };
  const untested = due.filter((one) => one.untested).map(trust);
  const because = 'it never served, and a new node needs its place';
  return admitInOrder(trusting, nodeSetsOf(trusting), limits, untested, 1, because).admitted;
}

/** The outdated nodes that may begin to drain. */
export function admitOutdated(
  input: PlanInput,
  all: NodeSets,
  limits: StepLimits,
  awaited: string | undefined,
): Admission {
  const bad = admitBad(input, all, limits);
  const notNow = input.closedBecause ?? awaited;
  if (notNow !== undefined) return { admitted: bad, holdUp: { text: notNow, wayOut: 'Wait' } };

  const sets = { ...all, waiting: all.waiting.filter((one) => !isBadAndDown(one)) };
  const beforeSoak = Math.min(
    sets.waiting.length - limits.drainDownTo,
    input.compareHold?.drains ?? Number.POSITIVE_INFINITY,
  );
  const surplus = surplusOf(input, all, limits);
  const due = beforeSoak > 0 ? sets.waiting : sets.waiting.filter((one) => surplus.has(one));
  const { admitted, holdUp } =
    beforeSoak > 0
      ? admitInOrder(input, sets, limits, due, beforeSoak)
      : admitInOrder(
          input,
          sets,
          limits,
          due,
          due.length,
          'a rollback would not need it, and a new node needs its place',
        );
  const begun = [...bad, ...admitted];
  return { admitted: begun.length > 0 ? begun : admitUntested(input, sets, limits, due), holdUp };
}
