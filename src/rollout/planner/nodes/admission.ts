import type { AssessedNode } from '../../health/assess.ts';
import { settleMsOf } from '../../health/pod-trouble.ts';
import { roundedUp } from '../../model/amount.ts';
import { counted } from '../../model/wording.ts';
import { countByZone, isFullest, lackingByZone } from '../../model/zones.ts';
import type { Blocker } from '../drain/blockers.ts';
import type { PlanInput } from '../plan-input.ts';
import { type NodeSets, nodeSetsOf, surplusOf, whySkipped } from './node-sets.ts';
import { inDrainOrder } from './order.ts';
import type { StepLimits } from './strategies.ts';

// Which nodes begin to drain in this step. Rule 1's floor is kept here, and nowhere else.

/** A node whose drain is to begin. */
export interface Admitted {
  readonly one: AssessedNode;
  readonly because: string;
}

/**
 * How many serving nodes the pool can give up. At size 10 with `maxUnavailable: 1` and 11 serving, it is 2. A dead old
 * node lowers the floor, since that loss is not our doing.
 */
function slackOf({ rollout, nodes, size, now }: PlanInput, sets: NodeSets, unavailable: number): number {
  const stuckDraining = sets.draining.filter(({ node }) => rollout.work.drains[node.id]?.blocked);
  // One that the cloud launched just before we began is still booting, and not dead.
  const settled = sets.unchanged.filter(
    ({ node }) => now - (node.launchedAt ?? 0) > rollout.policy.health.bootTimeoutMs,
  );
  const lost = [...sets.skipped, ...settled, ...stuckDraining].filter(
    ({ down, neverJoined, reading, onTrial }) => (down || (neverJoined && reading.kind === 'pass')) && !onTrial,
  );
  const floor = size - Math.max(unavailable, lost.length);
  return nodes.filter(({ serving }) => serving).length - floor;
}

function freeDrains({ rollout }: PlanInput, sets: NodeSets, limits: StepLimits): number {
  const active = sets.draining.filter(({ node, down }) => {
    const drain = rollout.work.drains[node.id];
    return drain?.drainedAt === undefined && !(down && drain?.blocked);
  });
  return limits.drainsAtOnce - active.length;
}

/** A drain with no cordon in place has cost nothing yet. These are the ones whose nodes the pool cannot spare any more. */
export function drainsToCallOff(input: PlanInput, limits: StepLimits): string[] {
  const open = input.nodes.filter(
    ({ node, kube, down }) => node.id in input.rollout.work.drains && !kube?.marks.includes('cordon') && !down,
  );
  if (open.length === 0 || slackOf(input, nodeSetsOf(input), limits.unavailable) >= 0) return [];
  return open.map(({ node }) => node.id);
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

  const unwell = nodes.filter(({ health }) => health === 'unhealthy' || health === 'suspect').length;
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
      const text = `${counted(unwell, 'node')} of ${size} are unhealthy, more than maxUnhealthy, so each drain needs a healthy replacement first`;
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
  const unproven = bad.filter(({ node }) => input.rollout.health.retries?.[node.id]);
  const dead = input.nodes.filter(({ down, onTrial }) => down && !onTrial).length;
  const lacking = unproven.length > 0 ? -slackOf(input, sets, Math.max(limits.unavailable, dead)) : 0;
  const kept = lacking > 0 ? unproven.slice(-lacking) : [];
  return bad.filter((one) => !kept.includes(one)).map((one) => ({ one, because: one.reading.detail }));
}

/**
 * A newer revision may outdate nodes that never got their smoke test, and never will. At size 4 with a surge of 2, three
 * such nodes beside three old ones leave no node to spare and no room to launch. One of them goes, if the rest reach the floor.
 */
function admitUntested({ nodes, size }: PlanInput, sets: NodeSets, limits: StepLimits): Admitted[] {
  const untested = sets.waiting.filter(({ onTrial, serving, health }) => onTrial && !serving && health === 'healthy');
  const isStuck =
    nodes.length >= size + limits.surge && sets.draining.length === 0 && sets.new.every(({ serving }) => serving);
  const working = nodes.filter(({ serving }) => serving).length + untested.length;
  const [one] = untested;
  return one && isStuck && working > size - limits.unavailable
    ? [{ one, because: 'it never served, and a new node needs its place' }]
    : [];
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
  const spare = sets.waiting.filter((one) => surplus.has(one));
  const { admitted, holdUp } =
    beforeSoak > 0
      ? admitInOrder(input, sets, limits, sets.waiting, beforeSoak)
      : admitInOrder(
          input,
          sets,
          limits,
          spare,
          spare.length,
          'a rollback would not need it, and a new node needs its place',
        );
  const begun = [...bad, ...admitted];
  return { admitted: begun.length === 0 && beforeSoak > 0 ? admitUntested(input, sets, limits) : begun, holdUp };
}

/** How many up-to-date nodes are more than the pool needs, and ours to remove: our surge, or a scale-in that we delayed. */
export function excessOf({ rollout: { work }, size }: PlanInput, sets: NodeSets): number {
  const over = sets.new.length + sets.unchanged.length - size;
  const ours = work.undo.protectedExcept ? over : work.ledger.held - sets.draining.length - sets.waiting.length;
  return Math.max(0, Math.min(over, ours));
}

/** The excess nodes that may begin to drain. `stuck`: there are some, and none of them ever can. */
export function admitExcess(
  input: PlanInput,
  sets: NodeSets,
  limits: StepLimits,
): Admission & { readonly stuck: boolean } {
  const { rollout, pool, size } = input;
  const excess = excessOf(input, sets);
  if (excess === 0) return { admitted: [], stuck: false };
  const upToDate = [...sets.new, ...sets.unchanged];
  const zones = countByZone(pool.zones, upToDate);
  const emptied = new Set(rollout.work.emptied);
  const cheapestFirst = (a: AssessedNode, b: AssessedNode): number =>
    Number(b.down) - Number(a.down) ||
    Number(emptied.has(b.node.id)) - Number(emptied.has(a.node.id)) ||
    Number(a.serving) - Number(b.serving) ||
    Number(a.role === 'unchanged') - Number(b.role === 'unchanged') ||
    (b.node.launchedAt ?? Number.MAX_VALUE) - (a.node.launchedAt ?? Number.MAX_VALUE);
  const candidates = new Set(upToDate.filter((one) => !whySkipped(input, one)).sort(cheapestFirst));
  // A node that is booting, or about to be uncordoned, may yet make room for a better choice.
  // One whose time is over gets a moment more after a halt, in which its fault may have been mended.
  const justResumed = input.now - (rollout.health.resumedAt ?? 0) < settleMsOf(rollout.policy);
  const settling = upToDate.some(
    ({ health, history, kube }) =>
      health === 'booting' ||
      health === 'suspect' ||
      kube?.marks.includes('cordon') ||
      (justResumed && history?.wasHealthy === false),
  );
  // The last node of a zone stays while a volume there needs it. Pods that this step has not read may have one.
  const hasZonalPods = ({ node: { zone }, pods, kube, role }: AssessedNode): boolean =>
    (pods?.some(({ zonal }) => zonal) ?? (kube !== undefined && role === 'unchanged')) ||
    sets.draining.some(({ node }) => node.zone === zone && rollout.work.podScan.hard[node.id]?.zonal);
  const most = Math.min(excess, freeDrains(input, sets, limits));
  const admitted: Admitted[] = [];
  let slack = slackOf(input, sets, 0);

  while (admitted.length < most) {
    const spare = [...candidates].filter((one) => one.down || zones.get(one.node.zone) !== 1 || !hasZonalPods(one));
    const affordable = (spare.length > 0 ? spare : [...candidates]).filter(
      ({ down, serving }) => down || slack - Number(serving) >= 0,
    );
    const evening = rollout.evenZones ? affordable.find(({ node }) => isFullest(zones, node.zone)) : affordable[0];
    const next = evening ?? (settling ? undefined : affordable[0]);
    if (!next)
      return { admitted, stuck: !settling && admitted.length === 0 && Object.keys(rollout.work.drains).length === 0 };
    admitted.push({ one: next, because: `the pool has more nodes than its size of ${size}` });
    candidates.delete(next);
    zones.set(next.node.zone, (zones.get(next.node.zone) ?? 0) - 1);
    slack -= Number(next.serving);
  }
  return { admitted, stuck: false };
}
