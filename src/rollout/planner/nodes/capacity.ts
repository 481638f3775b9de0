import type { AssessedNode } from '../../health/assess.ts';
import { isControlPlane } from '../../model/cluster.ts';
import type { PoolNode } from '../../model/pool.ts';
import { counted, lasting } from '../../model/wording.ts';
import { countByZone, lackingByZone } from '../../model/zones.ts';
import { type Effect, type JournalLine, writePool } from '../../state/effects.ts';
import { reflects } from '../../state/ledger.ts';
import { isWrongRevision } from '../../state/roles.ts';
import { goalOf } from '../../state/rollout.ts';
import { isLongHandOver } from '../hooks.ts';
import type { PlanInput } from '../plan-input.ts';
import type { NodeSets } from './node-sets.ts';
import { adjustSettings, type Protection, protectAll, raiseMaximum } from './pool-settings.ts';
import type { StepLimits } from './strategies.ts';

// Writes to the pool's size. Rule 1's ceiling is kept here, and nowhere else.

const CALLS_A_STEP = 100;

/**
 * The desired size that fits `present` nodes and the launches still to come. At size 10 with 3 surge slots, 13 nodes
 * present and 2 to launch, it is 13. With 10 present it is 12, so the third node to go takes a slot with it.
 */
function fitting({ rollout, size, pool }: PlanInput, limits: StepLimits, present: number, toLaunch: number): number {
  const surge = Math.min(limits.surge, rollout.work.surgeLimit ?? limits.surge);
  const ceiling = Math.min(size + surge, pool.traits.nodeLimit);
  return Math.max(size, Math.min(ceiling, present + toLaunch));
}

/** The failed machine to keep, if one is among these. A member of a control plane would go on taking part in it. */
function toKeep({ rollout, keepsOne }: PlanInput, going: readonly AssessedNode[]): AssessedNode | undefined {
  const { policy, work, health, exhibits = [] } = rollout;
  if (!policy.keepFailedMs || keepsOne || work.hasKept) return undefined;
  const hasFailed = ({ id }: PoolNode): boolean => id in health.failed || exhibits.some(({ node }) => node.id === id);
  return going.find(({ node, kube }) => hasFailed(node) && node.state === 'running' && !(kube && isControlPlane(kube)));
}

function removals(
  input: PlanInput,
  kind: 'replace' | 'retire',
  all: readonly AssessedNode[],
  kept: AssessedNode | undefined,
): Effect[] {
  const going = all.filter((one) => one !== kept);
  const { removeAtOnce } = input.pool.traits;
  const refills = kind === 'replace' && input.nodes.length <= input.rollout.work.ledger.desired;
  const undrainedSince = input.undrainable
    ? 'the cluster is out of reach and --force was given'
    : 'no kubernetes is set';
  const state = input.cluster ? 'drained' : `not drained, since ${undrainedSince}`;
  const text = refills ? `${state}; a new node takes its place` : state;
  const deleting = Array.from({ length: Math.min(CALLS_A_STEP, Math.ceil(going.length / removeAtOnce)) }, (_, call) => {
    const nodes = going.slice(call * removeAtOnce, (call + 1) * removeAtOnce).map(({ node }) => node);
    return writePool({ kind, nodes }, ...nodes.map(({ id }) => ({ kind: 'remove' as const, text, node: id })));
  });
  if (!kept || !all.includes(kept)) return deleting;
  const keeping = `${text}; it is kept outside the pool for ${lasting(input.rollout.policy.keepFailedMs ?? 0)}`;
  return [
    writePool({ kind, nodes: [kept.node], keeps: true }, { kind: 'remove', text: keeping, node: kept.node.id }),
    ...deleting,
  ];
}

/**
 * The cloud launches into any one of the emptiest zones, so a zone that has its share of new nodes must never be among
 * them. A drained node therefore stays while its zone needs no launch, and while its launch would be the zone's last
 * and a fuller zone still has one to come.
 */
function keepingZonesEven(input: PlanInput, sets: NodeSets, drained: readonly AssessedNode[]): readonly AssessedNode[] {
  const { rollout, pool, nodes, size } = input;
  if (!rollout.evenZones) return drained;
  const totals = countByZone(pool.zones, nodes);
  const lacking = lackingByZone(pool.zones, size, [...sets.new, ...sets.unchanged]);
  const lacks = ({ node }: AssessedNode): number => lacking.get(node.zone) ?? 0;
  const total = ({ node }: AssessedNode): number => totals.get(node.zone) ?? 0;
  const isHeldUp = ({ node }: AssessedNode): boolean =>
    rollout.work.drains[node.id]?.blocked || isLongHandOver(rollout, node.id);
  const coming = sets.draining.filter((one) => lacks(one) > 0 && !isHeldUp(one));
  if (coming.length === 0) return drained;
  return drained.filter((one) => {
    const isLastOfZone = lacks(one) === 1 && coming.some((other) => total(other) > total(one));
    const isInWrongZone = one.onTrial && rollout.work.toReplace.includes(one.node.id);
    const goes = one.down || isInWrongZone || (lacks(one) > 0 && !isLastOfZone);
    if (goes) lacking.set(one.node.zone, lacks(one) - 1);
    return goes;
  });
}

function resize({ rollout }: PlanInput, to: number, because: string): Effect {
  const from = rollout.work.ledger.desired;
  const line: JournalLine =
    to > from
      ? { kind: 'grow', text: `+${to - from} (${because})` }
      : { kind: 'shrink', text: `${to - from} (${because})` };
  return writePool({ kind: 'resize', from, to }, line);
}

/**
 * Takes back surge that was never filled, down to `wanted`, and pays back a node that we owe. `planned` is the
 * protection that this step sends already, if it does.
 */
export function trimSurge(
  input: PlanInput,
  wanted: number,
  planned?: Protection,
): { effects: Effect[]; done: boolean } {
  const { rollout, pool, readAt, nodes, size } = input;
  const { desired, changedAt } = rollout.work.ledger;
  const to = Math.max(wanted, size, Math.min(nodes.length, desired));
  if (to === desired) return { effects: [], done: true };
  if (to > desired)
    return { effects: [...raiseMaximum(input, to), resize(input, to, 'back to its own size')], done: false };
  if (!reflects(pool, readAt, changedAt)) return { effects: [], done: false };
  const protection = planned ?? protectAll(input);
  const shrink = protection.complete ? [resize(input, to, 'surge that was never filled')] : [];
  return { effects: [...(planned ? [] : protection.effects), ...shrink], done: false };
}

/** Spares made from a wrong revision would come back as new nodes. */
function discardSpares({ rollout, pool }: PlanInput): Effect[] {
  const isStale = ({ id, state, revision }: PoolNode): boolean =>
    state === 'spare' && isWrongRevision(rollout, revision) && !(id in rollout.work.ledger.removed);
  const text = 'a spare of another revision';
  return pool.nodes
    .filter(isStale)
    .slice(0, CALLS_A_STEP)
    .map((node) => writePool({ kind: 'replace', nodes: [node] }, { kind: 'remove', text, node: node.id }));
}

/** The writes, in order, that remove drained nodes and set the desired size so that every free slot launches a node. */
export function fitCapacity(
  input: PlanInput,
  sets: NodeSets,
  limits: StepLimits,
  drained: readonly AssessedNode[],
): Effect[] {
  const { rollout, pool, nodes, size } = input;
  const { ledger, undo, drains } = rollout.work;
  const toLaunch = input.closedBecause === undefined ? Math.max(0, limits.launchUpTo - sets.new.length) : 0;
  const wanted = fitting(input, limits, nodes.length, toLaunch);
  const grows = toLaunch > 0 && wanted > ledger.desired;

  const protection = grows || undo.protectedExcept ? protectAll(input) : undefined;
  const writes = [
    ...(grows || Object.keys(drains).length > 0 ? adjustSettings(input) : []),
    ...(protection?.effects ?? []),
    ...discardSpares(input),
  ];

  const going = toLaunch > 0 ? keepingZonesEven(input, sets, drained) : drained;
  // Where one write goes at a time, launching comes first: it is the slow half of a slot.
  if (going.length > 0 && (!grows || pool.traits.replaces)) {
    const lowerBy = ledger.desired - fitting(input, limits, nodes.length - going.length, toLaunch);
    const retiring = pool.traits.replaces ? Math.max(0, lowerBy) : going.length;
    writes.push(
      ...removals(input, 'replace', going.slice(retiring), toKeep(input, going)),
      ...removals(input, 'retire', going.slice(0, retiring), toKeep(input, going)),
    );
    // A resize names the size that it starts from, so it never shares a step with a removal that changes it.
    if (retiring > 0 || !grows) return writes;
  }

  if (!grows) return [...writes, ...trimSurge(input, Math.min(wanted, ledger.desired), protection).effects];
  if (!protection?.complete) return writes;
  const because = `${wanted - size} of ${counted(limits.surge, 'surge slot')}, for ${goalOf(rollout).label}`;
  return [...writes, ...raiseMaximum(input, wanted), resize(input, wanted, because)];
}
