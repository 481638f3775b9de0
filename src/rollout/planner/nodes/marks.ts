import type { AssessedNode } from '../../health/assess.ts';
import type { ClusterNode, Mark } from '../../model/cluster.ts';
import type { Proposal } from '../../state/effects.ts';
import { reflects } from '../../state/ledger.ts';
import type { Rollout } from '../../state/record.ts';
import { type PlanInput, setAside } from '../plan-input.ts';

// A Node's marks follow from the state of the rollout, so a step needs no memory of what it has written.

const NODE_WRITES_A_STEP = 200;

function marker(rollout: Rollout, input: PlanInput, cordonsAll: boolean): (member: AssessedNode) => Mark[] {
  const { leg, drains, halt } = rollout;
  const staying = input.members.filter(({ node, serving }) => serving && !(node.id in drains));
  const taints = !halt && input.held === undefined && staying.some(({ role }) => role !== 'outdated');
  const covered = staying.filter(({ role }) => role !== 'outdated').length >= input.size;
  // Blue stays cordoned while a green node is replaced, unless there is so much of blue that green has no room.
  const crowded = input.members.filter(({ role, down }) => role === 'outdated' && !down).length > input.size;
  return (member) => {
    if (member.node.id in drains) {
      // A balancer with no node left drops everything; one with a draining node drops less.
      return staying.length > 0 ? ['cordon', 'exclude', 'keep'] : ['cordon', 'keep'];
    }
    if (leg.stage === 'close' || leg.kind === 'abort' || member.role === 'unchanged') return [];
    if (member.role === 'fresh') return ['keep'];
    if (setAside(rollout, member, input.observation)) return [];
    if (cordonsAll && (covered || (!crowded && member.kube?.marks.includes('cordon')))) return ['cordon', 'keep'];
    return taints ? ['taint'] : [];
  };
}

function differs(kube: ClusterNode, marks: readonly Mark[]): boolean {
  if (marks.length === 0) return kube.touched;
  return marks.length !== kube.marks.length || marks.some((mark) => !kube.marks.includes(mark));
}

/** Brings our marks on every Node in line. True if they are already. */
export function markNodes(rollout: Rollout, input: PlanInput, cordonsAll: boolean, out: Proposal): boolean {
  const { cluster } = input.observation;
  if (!cluster) return true;
  const marksOf = marker(rollout, input, cordonsAll);
  const wanted = new Map<string, { node: ClusterNode; marks: Mark[] }>();
  const deleted = new Set(Object.values(rollout.ledger.removed).map(({ node }) => node?.uid));
  for (const node of cluster.strays) if (!deleted.has(node.uid)) wanted.set(node.uid, { node, marks: [] });
  if (rollout.leg.stage === 'close') {
    for (const [id, node] of cluster.nodes)
      if (!(id in rollout.ledger.removed)) wanted.set(node.uid, { node, marks: [] });
  }
  for (const member of input.members) {
    if (member.kube) wanted.set(member.kube.uid, { node: member.kube, marks: marksOf(member) });
  }

  const urgency = ({ node, marks }: { node: ClusterNode; marks: Mark[] }): number =>
    Number(node.marks.includes('cordon') !== marks.includes('cordon')) + Number(marks.includes('exclude'));
  const changes = [...wanted.values()].filter(({ node, marks }) => differs(node, marks));
  for (const { node, marks } of changes.sort((a, b) => urgency(b) - urgency(a)).slice(0, NODE_WRITES_A_STEP)) {
    out.act({ kind: 'mark', node: { name: node.name, uid: node.uid }, marks });
  }
  return changes.length === 0;
}

/**
 * Deletes the Node of each machine that we removed, once the machine is gone: a running kubelet would register again.
 * True when none is left.
 */
export function deleteNodes(rollout: Rollout, { observation }: PlanInput, out: Proposal): boolean {
  const { cluster, pool, at } = observation;
  const { removed } = rollout.ledger;
  const listed = new Set(pool.nodes.map(({ id }) => id));
  let clean = true;
  for (const [id, removal] of Object.entries(removed)) {
    const kube = cluster?.nodes.get(id) ?? cluster?.strays.find(({ uid }) => uid === removal.node?.uid);
    if (kube && !removal.node) removed[id] = { ...removal, node: { name: kube.name, uid: kube.uid } };
    // A lifecycle hook can hold a terminating machine for ever.
    const lingers = listed.has(id) && out.now - removal.at < rollout.policy.drain.timeoutMs;
    if (!removal.confirmed || (lingers && cluster) || kube) clean = false;
    if (!removal.confirmed || lingers) continue;
    if (kube) out.act({ kind: 'delete-node', node: { name: kube.name, uid: kube.uid } });
    else if (!listed.has(id) && reflects(pool, at, removal.at)) delete removed[id];
  }
  return clean;
}
