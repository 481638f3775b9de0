import type { AssessedNode } from '../../health/assess.ts';
import { roundedUp } from '../../model/amount.ts';
import { counted } from '../../model/wording.ts';
import { countByZone, isFullest, lackingByZone } from '../../model/zones.ts';
import type { Proposal } from '../../state/effects.ts';
import type { Rollout } from '../../state/record.ts';
import { beginDrain } from '../drain/drain.ts';
import { type NodeSets, nodeSetsOf, type PlanInput, type StepLimits, setAside, surplusOf } from '../plan-input.ts';
import { inDrainOrder } from './order.ts';

// Which nodes begin to drain in this step. Rule 1's floor is kept here, and nowhere else.

/** How many serving nodes the pool can give up. A dead node that cannot be removed is a loss, but not by our doing. */
function slackOf(rollout: Rollout, input: PlanInput, sets: NodeSets, window: StepLimits): number {
  const stuckDraining = sets.draining.filter(({ node }) => rollout.drains[node.id]?.blocked);
  const lost = [...sets.aside, ...sets.unchanged, ...stuckDraining].filter(({ down, onTrial }) => down && !onTrial);
  const floor = input.size - Math.max(window.unavailable, lost.length);
  return input.members.filter(({ serving }) => serving).length - floor;
}

function freeDrains(rollout: Rollout, sets: NodeSets, window: StepLimits): number {
  const active = sets.draining.filter(({ node, down }) => {
    const drain = rollout.drains[node.id];
    return drain?.drainedAt === undefined && !(down && drain?.blocked);
  });
  return window.drainsAtOnce - active.length;
}

/** A drain with no cordon in place has cost nothing yet. If the pool cannot spare its node any more, it is called off. */
export function callOffUnsafe(rollout: Rollout, input: PlanInput, window: StepLimits): void {
  const open = input.members.filter(
    ({ node, kube, down }) => node.id in rollout.drains && !kube?.marks.includes('cordon') && !down,
  );
  if (open.length === 0 || slackOf(rollout, input, nodeSetsOf(rollout, input), window) >= 0) return;
  for (const { node } of open) delete rollout.drains[node.id];
}

/** Begins the drains that the window and the limits allow. Says what holds the rest, if that is news to a person. */
export function admitOutdated(
  rollout: Rollout,
  input: PlanInput,
  sets: NodeSets,
  window: StepLimits,
  out: Proposal,
): string | undefined {
  const { members, size, observation } = input;
  const isBadAndIdle = (member: AssessedNode): boolean => member.onTrial && member.down;
  const rejects = sets.waiting.filter(isBadAndIdle);
  for (const member of rejects) beginDrain(rollout, member, member.reading.detail, out);
  if (input.held !== undefined) return input.held;

  const waiting = sets.waiting.filter((member) => !isBadAndIdle(member));
  const healthyFresh = sets.fresh.filter(({ serving }) => serving);
  const ailing = members.filter(({ health }) => health === 'unhealthy' || health === 'suspect').length;
  const tooManyAil = ailing > roundedUp(rollout.policy.maxUnhealthy, size);
  let slack = slackOf(rollout, input, sets, window);
  let free = freeDrains(rollout, sets, window);
  const atBarrier = waiting.length <= window.drainDownTo;
  const surplus = surplusOf(input, sets, window);
  const due = atBarrier ? waiting.filter((member) => surplus.has(member)) : waiting;
  let allowance = atBarrier ? due.length : waiting.length - window.drainDownTo;
  let replacements = waiting.length + sets.aside.length + sets.unchanged.length + healthyFresh.length - size;
  let holdUp: string | undefined;
  if (allowance <= 0 || free <= 0 || (slack < 0 && !due.some(({ down }) => down))) return undefined;

  const { hard } = rollout.leg.survey;
  const undrained = members.filter(({ node }) => !(node.id in rollout.drains));
  const room = countByZone(
    [],
    members.filter(({ serving }) => serving),
  );
  const candidates = due.map((member) => ({
    node: member.node,
    member,
    ailing: member.down || member.health === 'unhealthy',
    difficulty: hard[member.node.id],
  }));
  // A suspect old node is about to be known as dead. The next replacement is kept for it.
  const suspects = waiting.filter(({ serving, health }) => !serving && health === 'suspect').length;

  const { zones } = observation.pool;
  const lacking = rollout.evenZones
    ? lackingByZone(zones, size, [...sets.fresh, ...sets.unchanged, ...sets.draining])
    : new Map<string, number>();
  inDrainOrder(
    candidates,
    { undrained: countByZone(zones, undrained), lacking },
    ({ member, difficulty, ailing: first }) => {
      const { node, serving, down } = member;
      const cost = Number(serving);
      if (allowance <= 0 || free <= 0) return 'enough';
      if (!down && slack - cost < 0) return first || slack === 0 ? 'passed' : 'enough';
      if (!down && !serving && !member.kube?.marks.includes('cordon')) {
        // Nobody knows whether it serves, so it needs a replacement like one that does.
        if (replacements + window.unavailable <= 0 || suspects > 0) return 'passed';
      }
      if (replacements <= 0 && tooManyAil) {
        holdUp = `${counted(ailing, 'node')} of ${size} are unhealthy, more than maxUnhealthy, so each drain needs a healthy replacement first`;
        return 'enough';
      }
      if (difficulty?.zonal && !down && (room.get(node.zone) ?? 0) - cost < 1) {
        holdUp = `${node.id} holds volumes bound to ${node.zone}, where no other node could take them; a maxSurge of ${zones.length} puts a new node in every zone`;
        return 'passed';
      }
      const covered = replacements > 0 ? 'its replacement is healthy' : 'within maxUnavailable';
      const because = atBarrier ? 'a rollback would not need it, and a new node needs its place' : covered;
      beginDrain(rollout, member, first ? member.reading.detail : because, out);
      room.set(node.zone, (room.get(node.zone) ?? 0) - cost);
      slack -= cost;
      free -= 1;
      allowance -= 1;
      replacements -= 1;
      return 'taken';
    },
  );
  return holdUp;
}

/** How many up-to-date nodes are more than the pool needs, and ours to remove: our surge, or a scale-in that we delayed. */
export function excessOf(rollout: Rollout, input: PlanInput, sets: NodeSets): number {
  const over = sets.fresh.length + sets.unchanged.length - input.size;
  const ours = rollout.undo.protectedExcept ? over : rollout.ledger.held - sets.draining.length - sets.waiting.length;
  return Math.max(0, Math.min(over, ours));
}

/** Begins to drain excess nodes. False if there are some, and none of them ever can be. */
export function admitExcess(
  rollout: Rollout,
  input: PlanInput,
  sets: NodeSets,
  window: StepLimits,
  out: Proposal,
): boolean {
  let excess = excessOf(rollout, input, sets);
  if (excess === 0) return true;
  const keepers = [...sets.fresh, ...sets.unchanged];
  const zones = countByZone(input.observation.pool.zones, keepers);
  const emptied = new Set(rollout.leg.emptied);
  const candidates = new Set(
    keepers
      .filter((member) => !setAside(rollout, member, input.observation))
      .sort(
        (a, b) =>
          Number(b.down) - Number(a.down) ||
          Number(emptied.has(b.node.id)) - Number(emptied.has(a.node.id)) ||
          Number(a.serving) - Number(b.serving) ||
          (b.node.launchedAt ?? Number.MAX_VALUE) - (a.node.launchedAt ?? Number.MAX_VALUE),
      ),
  );
  const settling = keepers.some(
    ({ health, kube }) => health === 'booting' || health === 'suspect' || kube?.marks.includes('cordon'),
  );
  let slack = slackOf(rollout, input, sets, { ...window, unavailable: 0 });
  let free = freeDrains(rollout, sets, window);
  const isAffordable = ({ down, serving }: AssessedNode): boolean => down || slack - Number(serving) >= 0;

  for (; excess > 0 && free > 0; excess -= 1) {
    const affordable = [...candidates].filter(isAffordable);
    const evening = rollout.evenZones ? affordable.find(({ node }) => isFullest(zones, node.zone)) : affordable[0];
    // A node that is booting, or about to be uncordoned, may yet make room for a better choice.
    const next = evening ?? (settling ? undefined : affordable[0]);
    if (!next) return settling || Object.keys(rollout.drains).length > 0;
    beginDrain(rollout, next, `the pool has more nodes than its size of ${input.size}`, out);
    candidates.delete(next);
    zones.set(next.node.zone, (zones.get(next.node.zone) ?? 0) - 1);
    slack -= Number(next.serving);
    free -= 1;
  }
  return true;
}
