import { without } from '../../model/by-id.ts';
import { type Effect, writeCluster } from '../../state/effects.ts';
import { type Ledger, type Removal, reflects } from '../../state/ledger.ts';
import type { Work } from '../../state/work.ts';
import type { PlanInput } from '../plan-input.ts';

// What is left to do about machines that have gone, or are going.

/** Drops what the rollout noted about nodes that have left the pool. */
export function forgetDeparted({ rollout: { work }, nodes }: PlanInput): Partial<Work> {
  const { drains, podScan, toReplace, ledger } = work;
  const present = new Set(nodes.map(({ node }) => node.id));
  const drained = Object.keys(drains).filter((id) => !present.has(id) && ledger.removed[id]?.confirmed !== false);
  return {
    drains: without(drains, drained),
    podScan: { ...podScan, hard: without(podScan.hard, drained) },
    toReplace: toReplace.filter((id) => present.has(id) || id in ledger.removed),
  };
}

export interface NodeDeletions {
  readonly ledger: Ledger;
  readonly effects: readonly Effect[];
  /** No machine that we removed, and no Node of one, is left to wait for. */
  readonly done: boolean;
}

/** Deletes the Node of each machine that we removed, once the machine is gone: a running kubelet would register again. */
export function deleteNodes({ rollout, cluster, pool, readAt, now }: PlanInput): NodeDeletions {
  const { ledger } = rollout.work;
  const listed = new Set(pool.nodes.map(({ id }) => id));
  const removed: Record<string, Removal> = {};
  const effects: Effect[] = [];
  let done = true;
  for (const [id, removal] of Object.entries(ledger.removed)) {
    const kube = cluster?.nodes.get(id) ?? cluster?.strays.find(({ uid }) => uid === removal.node?.uid);
    const node = kube && { name: kube.name, uid: kube.uid };
    // A lifecycle hook can hold a terminating machine for ever.
    const lingers = listed.has(id) && now - removal.at < rollout.policy.drain.timeoutMs;
    if (!removal.confirmed || (lingers && cluster) || node) done = false;
    const ended = removal.confirmed && !lingers;
    if (ended && node) effects.push(writeCluster({ kind: 'delete-node', node }));
    const forgotten = ended && !node && !listed.has(id) && reflects(pool, readAt, removal.at);
    if (!forgotten) removed[id] = { ...removal, node: removal.node ?? node };
  }
  return { ledger: { ...ledger, removed }, effects, done };
}
