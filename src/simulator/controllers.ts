import type { Ailment, SimNode, SimPod, SimTemplate, SimWorkload, WorkloadSpec } from './objects.ts';
import { countReady, hasMembers, isDeployment, isTerminating } from './objects.ts';
import { admits } from './scheduler.ts';

/** What a controller does next for its workload. */
export type Move =
  | { readonly kind: 'create'; readonly template: SimTemplate; readonly member?: number; readonly node?: SimNode }
  | { readonly kind: 'delete'; readonly pod: SimPod };

const KINDS = {
  managed: 'Deployment',
  stateful: 'StatefulSet',
  operator: 'Database',
  job: 'Job',
  daemon: 'DaemonSet',
  bare: 'Pod',
};

export function kindOf({ kind = 'managed' }: WorkloadSpec): string {
  return KINDS[kind];
}

export function templateOf(spec: WorkloadSpec, version: number, ailment: Ailment | undefined): SimTemplate {
  const id = `${spec.name}-t${version}`;
  const owner = isDeployment(spec) ? `ReplicaSet/shop/${id}` : `${kindOf(spec)}/shop/${spec.name}`;
  return { id, owner, ailment, desired: version === 1 ? spec.replicas : 0 };
}

function podsOf({ pods }: SimWorkload, template: SimTemplate): SimPod[] {
  return [...pods].filter((pod) => pod.template === template && !isTerminating(pod));
}

/**
 * A rolling update with the default 25% of surge and of unavailability. With 4 replicas and a release that never gets
 * Ready, it comes to rest at 3 old pods and 2 new ones.
 */
function scaleReplicaSets(workload: SimWorkload): void {
  const { templates, template: newest, replicas } = workload;
  const total = (): number => templates.reduce((sum, { desired }) => sum + desired, 0);
  const room = replicas + Math.ceil(replicas / 4) - total();
  newest.desired = Math.min(replicas, newest.desired + Math.max(0, room));
  const readyOf = (template: SimTemplate): number => Math.min(template.desired, countReady(podsOf(workload, template)));
  const floor = replicas - Math.floor(replicas / 4);
  for (const old of templates.slice(0, -1)) {
    const surplus = total() - floor - (newest.desired - readyOf(newest));
    old.desired -= Math.min(old.desired, Math.max(0, surplus));
  }
}

/** A ReplicaSet replaces a pod as soon as it is terminating. */
function replicaMove(workload: SimWorkload): Move | undefined {
  if (workload.templates.length > 1) scaleReplicaSets(workload);
  else workload.template.desired = workload.replicas;
  for (const template of workload.templates) {
    const pods = podsOf(workload, template);
    if (pods.length < template.desired) return { kind: 'create', template };
    const pod = pods.find(({ ready }) => !ready) ?? pods[0];
    if (pod && pods.length > template.desired) return { kind: 'delete', pod };
  }
  return undefined;
}

/** A member is replaced only once it is gone. A release takes the last one first, and waits for each. */
function memberMove(workload: SimWorkload): Move | undefined {
  const pods = [...workload.pods];
  for (let member = 0; member < workload.replicas; member += 1) {
    const pod = pods.find((one) => one.member === member);
    if (!pod) return { kind: 'create', member, template: workload.memberTemplates[member] ?? workload.template };
    if (workload.ordered && (!pod.ready || isTerminating(pod))) return undefined;
  }
  const member = workload.memberTemplates.findLastIndex((template) => template !== workload.template);
  const pod = pods.find((one) => one.member === member);
  if (!pod || countReady(pods) < workload.replicas) return undefined;
  workload.memberTemplates[member] = workload.template;
  return { kind: 'delete', pod };
}

function daemonMove(workload: SimWorkload, nodes: Iterable<SimNode>): Move | undefined {
  const pods = [...workload.pods];
  const served = new Set(pods.map(({ node }) => node));
  for (const node of nodes) {
    if (!served.has(node) && admits(node, workload)) return { kind: 'create', template: workload.template, node };
  }
  const pod = pods.find(({ template }) => template !== workload.template);
  return pod && countReady(pods) === pods.length ? { kind: 'delete', pod } : undefined;
}

export function nextMove(workload: SimWorkload, nodes: ReadonlyMap<string, SimNode>): Move | undefined {
  if (workload.kind === 'bare') return undefined;
  if (workload.kind === 'daemon') return daemonMove(workload, nodes.values());
  return hasMembers(workload) ? memberMove(workload) : replicaMove(workload);
}
