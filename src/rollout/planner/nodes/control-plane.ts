import type { AssessedNode } from '../../health/assess.ts';
import { isZero } from '../../model/amount.ts';
import { type ClusterView, isControlPlane } from '../../model/cluster.ts';
import type { Policy } from '../../model/policy.ts';
import { listed } from '../../model/wording.ts';
import type { Blocker } from '../drain/blockers.ts';
import type { PlanInput } from '../plan-input.ts';
import type { Admission } from './admission.ts';

// The nodes of a control plane go one at a time, whatever the policy says. Two of three out at once stop the cluster.

export const CONTROL_PLANE_WARNING =
  "These are nodes of the control plane. They go one at a time, and only while the API server and etcd are ready. noderoll does not manage etcd's membership: add and remove members in hooks.afterHealthy and hooks.beforeDrain.";

/** The policy by which the pool is rolled. */
export function guardedPolicy(policy: Policy, cluster: ClusterView | undefined): Policy {
  if (!cluster?.controlPlane) return policy;
  const maxSurge = policy.strategy === 'surge' && isZero(policy.maxSurge) ? 0 : 1;
  return { ...policy, strategy: 'surge', maxSurge, maxUnavailable: 1 - maxSurge, batchSize: 1 };
}

/** Why this node must stay for now. One whose Node is not Ready is out already, and may be why etcd is not ready. */
export function controlPlaneNeeds({ cluster }: PlanInput, { kube }: AssessedNode): Blocker | undefined {
  if (!cluster?.controlPlane || !kube?.ready || !isControlPlane(kube)) return undefined;
  const { out, unready } = cluster.controlPlane;
  const others = out.filter((name) => name !== kube.name);
  if (others.length > 0) {
    const text = `the control plane, whose Node ${listed(others)} is cordoned or not Ready`;
    return { text, wayOut: 'Mend or uncordon it, or delete the Node if its machine is gone' };
  }
  return unready === undefined
    ? undefined
    : { text: `the control plane, which is not ready: ${unready}`, wayOut: 'Mend that' };
}

/** Lets at most one node of the control plane through, and only while no other is being replaced. Bad nodes are no exception. */
export function guardAdmission<T extends Admission>(input: PlanInput, admission: T): T {
  const { cluster, nodes, size, rollout } = input;
  const isMember = ({ kube }: AssessedNode): boolean => kube !== undefined && isControlPlane(kube);
  const members = cluster?.controlPlane ? admission.admitted.filter(({ one }) => isMember(one)) : [];
  const [first] = members.toSorted((a, b) => Number(a.one.kube?.ready) - Number(b.one.kube?.ready));
  if (!first) return admission;
  const isBusy = (one: AssessedNode): boolean =>
    (isMember(one) && one.node.id in rollout.work.drains) || (one.role === 'new' && one.health === 'booting');
  const holdUp = controlPlaneNeeds(input, first.one);
  const goes = !holdUp && nodes.length >= size && !nodes.some(isBusy);
  const admitted = admission.admitted.filter((other) => !members.includes(other) || (goes && other === first));
  return { ...admission, admitted, holdUp: holdUp ?? admission.holdUp };
}
