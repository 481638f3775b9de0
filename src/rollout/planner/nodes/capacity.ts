import type { AssessedNode } from '../../health/assess.ts';
import type { PoolNode } from '../../model/pool.ts';
import { counted } from '../../model/wording.ts';
import { countByZone, lackingByZone } from '../../model/zones.ts';
import type { Proposal } from '../../state/effects.ts';
import { reflects } from '../../state/ledger.ts';
import type { Rollout } from '../../state/record.ts';
import { goalOf, isWrongRevision } from '../../state/roles.ts';
import type { NodeSets, PlanInput, StepLimits } from '../plan-input.ts';
import { makeRoom, prepare, protectAll } from './pool-settings.ts';

// Writes to the pool's size. Rule 1's ceiling is kept here, and nowhere else.

const CALLS_A_STEP = 100;

/**
 * The desired size that fits `present` nodes and the launches still to come. At size 10 with 3 surge slots, 13 nodes
 * present and 2 to launch, it is 13. With 10 present it is 12, so the third node to go takes a slot with it.
 */
function fitting(input: PlanInput, window: StepLimits, present: number, toLaunch: number): number {
  const ceiling = Math.min(input.size + window.surge, input.observation.pool.traits.nodeLimit);
  return Math.max(input.size, Math.min(ceiling, present + toLaunch));
}

function send(
  rollout: Rollout,
  kind: 'replace' | 'retire',
  members: readonly AssessedNode[],
  input: PlanInput,
  out: Proposal,
): number {
  const { removeAtOnce } = input.observation.pool.traits;
  const refills = kind === 'replace' && input.members.length <= rollout.ledger.desired;
  let sent = 0;
  for (let call = 0; call < CALLS_A_STEP && sent < members.length; call += 1) {
    const batch = members.slice(sent, sent + removeAtOnce);
    if (!out.write({ kind, nodes: batch.map(({ node }) => node) })) break;
    for (const { node, kube } of batch) {
      rollout.ledger.removed[node.id] = {
        providerId: node.providerId,
        node: kube && { name: kube.name, uid: kube.uid },
        at: out.now,
        lowersSize: kind === 'retire',
        confirmed: false,
      };
      out.say('remove', refills ? 'drained; a new node takes its place' : 'drained', node.id);
    }
    sent += batch.length;
  }
  return sent;
}

/**
 * The cloud launches into any one of the emptiest zones, so a zone that has its share of new nodes must never be among
 * them. A drained node therefore stays while its zone needs no launch, and while its launch would be the zone's last
 * and a fuller zone still has one to come.
 */
function keepingZonesEven(
  rollout: Rollout,
  input: PlanInput,
  sets: NodeSets,
  drained: readonly AssessedNode[],
): readonly AssessedNode[] {
  if (!rollout.evenZones) return drained;
  const { zones } = input.observation.pool;
  const totals = countByZone(zones, input.members);
  const lacking = lackingByZone(zones, input.size, [...sets.fresh, ...sets.unchanged]);
  const lacks = ({ node }: AssessedNode): number => lacking.get(node.zone) ?? 0;
  const total = ({ node }: AssessedNode): number => totals.get(node.zone) ?? 0;
  const coming = sets.draining.filter((member) => lacks(member) > 0 && !rollout.drains[member.node.id]?.blocked);
  if (coming.length === 0) return drained;
  return drained.filter((member) => {
    const isLastOfZone = lacks(member) === 1 && coming.some((other) => total(other) > total(member));
    const goes = member.down || (lacks(member) > 0 && !isLastOfZone);
    if (goes) lacking.set(member.node.zone, lacks(member) - 1);
    return goes;
  });
}

function resize(rollout: Rollout, to: number, because: string, out: Proposal): void {
  const from = rollout.ledger.desired;
  if (!out.write({ kind: 'resize', from, to })) return;
  rollout.ledger.resizing = { from, to };
  out.say(to > from ? 'grow' : 'shrink', `${to > from ? '+' : ''}${to - from} (${because})`);
}

/** Takes back surge that was never filled, and pays back what we owe. True if there is nothing to do. */
export function trimSurge(rollout: Rollout, input: PlanInput, wanted: number, out: Proposal): boolean {
  const { ledger } = rollout;
  const { observation, members, size } = input;
  const to = Math.max(wanted, size, Math.min(members.length, ledger.desired));
  if (to === ledger.desired) return true;
  if (to > ledger.desired) {
    if (makeRoom(rollout, to, observation, out)) resize(rollout, to, 'back to its own size', out);
  } else if (reflects(observation.pool, observation.at, ledger.changedAt) && protectAll(rollout, observation, out)) {
    resize(rollout, to, 'surge that was never filled', out);
  }
  return false;
}

/** Spares made from a wrong revision would come back as new nodes. */
function discardSpares(rollout: Rollout, input: PlanInput, out: Proposal): void {
  const { pool } = input.observation;
  const isStale = (node: PoolNode): boolean =>
    node.state === 'spare' && isWrongRevision(rollout, node.revision) && !(node.id in rollout.ledger.removed);
  for (const node of pool.nodes.filter(isStale).slice(0, CALLS_A_STEP)) {
    if (!out.write({ kind: 'replace', nodes: [node] })) return;
    rollout.ledger.removed[node.id] = { providerId: node.providerId, at: out.now, lowersSize: false, confirmed: false };
    out.say('remove', 'a spare of another revision', node.id);
  }
}

/** Removes drained nodes, and sets the desired size so that every free slot launches a node. */
export function fitCapacity(
  rollout: Rollout,
  input: PlanInput,
  sets: NodeSets,
  window: StepLimits,
  drained: readonly AssessedNode[],
  out: Proposal,
): void {
  const { ledger } = rollout;
  const { observation, members } = input;
  const toLaunch = input.held === undefined ? Math.max(0, window.launchUpTo - sets.fresh.length) : 0;
  const roomy = { ...window, surge: Math.min(window.surge, rollout.room ?? window.surge) };
  const wanted = fitting(input, roomy, members.length, toLaunch);
  const grows = toLaunch > 0 && wanted > ledger.desired;
  const busy = grows || drained.length > 0 || Object.keys(rollout.drains).length > 0;

  if (busy && !prepare(rollout, observation, out)) return;
  const guarded = grows || rollout.undo.protectedExcept ? protectAll(rollout, observation, out) : true;
  discardSpares(rollout, input, out);

  const going = toLaunch > 0 ? keepingZonesEven(rollout, input, sets, drained) : drained;
  // Where one write goes at a time, launching comes first: it is the slow half of a slot.
  const removesFirst = !grows || observation.pool.traits.replaces;
  if (going.length > 0 && removesFirst) {
    const lowerBy = ledger.desired - fitting(input, roomy, members.length - going.length, toLaunch);
    const retiring = observation.pool.traits.replaces ? Math.max(0, lowerBy) : going.length;
    const replacing = going.slice(retiring);
    const sent =
      send(rollout, 'replace', replacing, input, out) + send(rollout, 'retire', going.slice(0, retiring), input, out);
    // A resize names the size that it starts from, so it never shares a step with a removal that changes it.
    if (sent > replacing.length || !grows) return;
  }

  if (!grows) trimSurge(rollout, input, Math.min(wanted, ledger.desired), out);
  else if (guarded && makeRoom(rollout, wanted, observation, out)) {
    const slots = `${wanted - input.size} of ${counted(window.surge, 'surge slot')}`;
    resize(rollout, wanted, `${slots}, for ${goalOf(rollout).label}`, out);
  }
}
