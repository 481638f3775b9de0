import type { Cluster } from '../ports/cluster.ts';
import type { ClusterNode, Pod, Workload } from '../rollout/model/cluster.ts';
import type { Gateway } from './calls.ts';
import { DEFAULT_GRACE_MS, type Kubernetes, type SimNode, type SimPod, type SimWorkload } from './kubernetes.ts';

const NONE: readonly never[] = [];
const NO_LABELS = {};

function nodeOf({ name, ready, marks, faults, labels, machine }: SimNode): ClusterNode {
  const kubeletVersion = machine.defect === 'kubelet-ahead' ? 'v1.35.0' : 'v1.34.0';
  const cordoned = marks.includes('cordon');
  return {
    name,
    uid: name,
    ready,
    cordoned,
    departing: false,
    marks,
    touched: marks.length > 0,
    faults,
    kubeletVersion,
    labels,
  };
}

function podOf(cluster: Kubernetes, { name, workload, ready, crashing, goneBy }: SimPod): Pod {
  const { requires, kind = 'managed' } = workload;
  return {
    namespace: 'shop',
    name,
    uid: name,
    kind,
    workload: kind === 'bare' ? undefined : workload.name,
    phase: 'running',
    ready,
    crashing: crashing ? 'CrashLoopBackOff' : undefined,
    goneBy,
    graceMs: workload.graceMs ?? DEFAULT_GRACE_MS,
    budgets: workload.budgets ? cluster.budgetsOf(workload) : NONE,
    doNotDisrupt: workload.doNotDisrupt ? 'karpenter.sh/do-not-disrupt' : undefined,
    toleratesCordon: workload.toleratesCordon === true,
    emptyDir: false,
    volumes: workload.detachMs === undefined ? NONE : [`pv-${name}`],
    zonal: workload.zone !== undefined,
    requires: requires ? Object.fromEntries(Object.entries(requires).map(([key, value]) => [key, [value]])) : NO_LABELS,
  };
}

function workloadOf(cluster: Kubernetes, workload: SimWorkload): Workload {
  const daemon = workload.kind === 'daemon';
  return {
    name: `${daemon ? 'DaemonSet' : 'Deployment'} shop/${workload.name}`,
    desired: daemon ? workload.pods.size : workload.replicas,
    ready: cluster.readyPods(workload),
    restartable: !daemon && workload.replicas === 1,
    unschedulable: [...workload.pods].some(({ node }) => !node) ? 'no node fits' : undefined,
  };
}

export function kubernetesPort(cluster: Kubernetes, gateway: Gateway): Cluster {
  const read = <T>(verb: string, perform: () => T): Promise<T> =>
    gateway({ port: 'cluster', verb, writes: false }, perform);
  const write = <S, T>(verb: string, name: string, among: ReadonlyMap<string, S>, perform: (subject: S) => T) =>
    gateway({ port: 'cluster', verb, writes: true, subjects: [name] }, () => {
      const subject = among.get(name);
      return subject && perform(subject);
    });
  const byName = <S, T>(
    names: readonly string[],
    among: ReadonlyMap<string, S>,
    of: (subject: S) => T,
  ): Map<string, T> => {
    const found = new Map<string, T>();
    for (const name of names) {
      const subject = among.get(name);
      if (subject) found.set(name, of(subject));
    }
    return found;
  };

  return {
    nodes: (machines) =>
      read('nodes', () => {
        const nodes = byName(
          machines.map(({ id }) => id),
          cluster.nodes,
          nodeOf,
        );
        const strays = [...cluster.nodes.values()].filter(({ name, marks }) => marks.length > 0 && !nodes.has(name));
        return {
          name: 'the simulated cluster',
          version: 'v1.34.0',
          nodes,
          strays: strays.map(nodeOf),
          foreignLabels: new Set<string>(),
        };
      }),
    pods: (names) =>
      read('pods', () => byName(names, cluster.nodes, ({ pods }) => [...pods].map((pod) => podOf(cluster, pod)))),
    workloads: (keys) =>
      read('workloads', () => byName(keys, cluster.workloads, (workload) => workloadOf(cluster, workload))),
    attachments: (names) => read('attachments', () => byName(names, cluster.nodes, ({ attached }) => [...attached])),
    mark: ({ name }, marks) =>
      write(marks.includes('cordon') ? 'cordon' : marks.length > 0 ? 'mark' : 'unmark', name, cluster.nodes, (node) =>
        cluster.mark(node, marks),
      ),
    async evict({ name }) {
      const words = await write('evict', name, cluster.pods, (pod) => cluster.evict(pod));
      return words === undefined ? { kind: 'evicted' } : { kind: 'later', words };
    },
    deletePod: ({ name }) => write('deletePod', name, cluster.pods, (pod) => cluster.terminate(pod)),
    restart: (key) => write('restart', key, cluster.workloads, (workload) => cluster.restart(workload)),
    deleteNode: ({ name }) => write('deleteNode', name, cluster.nodes, (node) => cluster.deleteNode(node)),
    announce: async () => undefined,
  };
}
