import type { AssessedNode } from '../../health/assess.ts';
import type { ClusterNode, Mark } from '../../model/cluster.ts';
import { type Effect, writeCluster } from '../../state/effects.ts';
import { isHalted, isHaltedBy } from '../../state/halts.ts';
import type { PlanInput } from '../plan-input.ts';
import { whySkipped } from './node-sets.ts';

// A Node's marks follow from the state of the rollout, so a step needs no memory of what it has written.

const NODE_WRITES_A_STEP = 200;

function marker(input: PlanInput, cordonsAll: boolean): (one: AssessedNode) => Mark[] {
  const { rollout, nodes, size } = input;
  const { direction, stage } = rollout.lifecycle;
  const { drains } = rollout.work;
  const staying = nodes.filter(({ node, serving }) => serving && !(node.id in drains));
  const upToDate = staying.filter(({ role }) => role !== 'outdated').length;
  // While a pod is tried on an old node, it is the new ones that it is steered away from.
  const retrying = rollout.health.retries !== undefined && !isHalted(rollout);
  const taints = !retrying && !isHalted(rollout) && input.closedBecause === undefined && upToDate > 0;
  // Blue stays cordoned while a green node is replaced, unless there is so much of blue that green has no room.
  const crowded = nodes.filter(({ role, down }) => role === 'outdated' && !down).length > size;
  return (one) => {
    // Under a halt, pods that have found no other room may come back.
    if (isHaltedBy(rollout, 'drain-timeout') && drains[one.node.id]?.lacks === 'room') return [];
    if (one.node.id in drains) {
      // Nothing checks the floor under a halt, so a cordon that a crash has delayed waits until the rollout goes on.
      if (isHalted(rollout) && !one.down && !one.kube?.marks.includes('cordon')) return [];
      // A balancer with no node left drops everything; one with a draining node drops less.
      return staying.length > 0 ? ['cordon', 'exclude', 'keep'] : ['cordon', 'keep'];
    }
    if (stage === 'close' || direction === 'abort' || one.role === 'unchanged') return [];
    if (one.role === 'new') return retrying ? ['taint', 'keep'] : ['keep'];
    if (whySkipped(input, one)) return [];
    if (cordonsAll && (upToDate >= size || (!crowded && one.kube?.marks.includes('cordon')))) return ['cordon', 'keep'];
    return taints ? ['taint'] : [];
  };
}

function differs(kube: ClusterNode, marks: readonly Mark[]): boolean {
  if (marks.length === 0) return kube.touched;
  return marks.length !== kube.marks.length || marks.some((mark) => !kube.marks.includes(mark));
}

/** A node is given back before another is taken, so that the two are never out of service together. */
function urgency({ node, marks }: { node: ClusterNode; marks: Mark[] }): number {
  const [isCordoned, cordons] = [node.marks.includes('cordon'), marks.includes('cordon')];
  if (isCordoned && !cordons) return 3;
  return Number(isCordoned !== cordons) + Number(marks.includes('exclude'));
}

/** The writes that bring our marks on every Node in line: none if they are already. */
export function markNodes(input: PlanInput, cordonsAll: boolean): Effect[] {
  const { rollout, cluster, nodes } = input;
  if (!cluster) return [];
  const { removed } = rollout.work.ledger;
  const marksOf = marker(input, cordonsAll);
  const wanted = new Map<string, { node: ClusterNode; marks: Mark[] }>();
  const deleted = new Set(Object.values(removed).map(({ node }) => node?.uid));
  for (const node of cluster.strays) if (!deleted.has(node.uid)) wanted.set(node.uid, { node, marks: [] });
  if (rollout.lifecycle.stage === 'close') {
    for (const [id, node] of cluster.nodes) if (!(id in removed)) wanted.set(node.uid, { node, marks: [] });
  }
  for (const one of nodes) if (one.kube) wanted.set(one.kube.uid, { node: one.kube, marks: marksOf(one) });

  return [...wanted.values()]
    .filter(({ node, marks }) => differs(node, marks))
    .sort((a, b) => urgency(b) - urgency(a))
    .slice(0, NODE_WRITES_A_STEP)
    .map(({ node, marks }) => writeCluster({ kind: 'mark', node: { name: node.name, uid: node.uid }, marks }));
}
