import type { Cluster } from '../ports/cluster.ts';
import type { BlindSpot } from '../rollout/model/blind-spot.ts';
import type { ClusterNode, PodRef } from '../rollout/model/cluster.ts';
import type { Gateway } from './calls.ts';
import type { Forbidden, Kubernetes } from './kubernetes.ts';
import { nodeOf, peersOf, podOf, workloadOf } from './kubernetes-view.ts';
import type { SimNode, SimPod } from './objects.ts';
import { admits } from './scheduler.ts';
import { smokeTestsPort } from './smoke-tests.ts';

const BLIND_SPOTS: Record<Forbidden, BlindSpot> = {
  daemonsets: { what: 'which DaemonSets belong on a new node', grant: 'list on daemonsets.apps' },
  persistentvolumes: { what: 'which volumes live on a machine', grant: 'get and list on persistentvolumes' },
};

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
    of: (subject: S, name: string) => T | undefined,
  ): Map<string, T> => {
    const found = new Map<string, T>();
    for (const name of names) {
      const subject = among.get(name);
      const value = subject && of(subject, name);
      if (value) found.set(name, value);
    }
    return found;
  };
  const ifAllowed = <T>(resource: Forbidden, nodes: readonly ClusterNode[], of: (node: SimNode) => T) => {
    const names = nodes.map(({ name }) => name);
    return cluster.forbidden.has(resource) ? undefined : byName(names, cluster.nodes, of);
  };
  const writePod = <T>(verb: string, { name, uid }: PodRef, perform: (pod: SimPod) => T) =>
    write(verb, name, cluster.pods, (pod) => (pod.uid === uid ? perform(pod) : undefined));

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
          server: 'simulator',
          version: 'v1.34.0',
          nodes,
          strays: strays.map(nodeOf),
          foreignLabels: new Set<string>(),
        };
      }),
    pods: (names) =>
      read('pods', () => byName(names, cluster.nodes, ({ pods }) => [...pods].map((pod) => podOf(cluster, pod)))),
    workloads: (keys) =>
      read('workloads', () => byName(keys, cluster.owners, (workload, key) => workloadOf(cluster, workload, key))),
    peers: (keys) =>
      read('peers', () => byName(keys, cluster.owners, (workload, key) => peersOf(cluster, workload, key))),
    daemonsFor: (nodes) =>
      read('daemonsFor', () =>
        ifAllowed('daemonsets', nodes, (node) =>
          cluster.daemons.filter((daemon) => admits(node, daemon)).map(({ template }) => template.owner),
        ),
      ),
    localVolumes: (nodes) =>
      read('localVolumes', () =>
        ifAllowed('persistentvolumes', nodes, (node) =>
          cluster.localVolumes.filter((volume) => volume.node === node).map(({ name, claim }) => ({ name, claim })),
        ),
      ),
    blindSpots: () => read('blindSpots', () => [...cluster.forbidden].map((resource) => BLIND_SPOTS[resource])),
    attachments: (names) => read('attachments', () => byName(names, cluster.nodes, ({ attached }) => [...attached])),
    mark: ({ name }, marks) =>
      write(marks.includes('cordon') ? 'cordon' : marks.length > 0 ? 'mark' : 'unmark', name, cluster.nodes, (node) =>
        cluster.mark(node, marks),
      ),
    async evict(ref) {
      const words = await writePod('evict', ref, (pod) => cluster.evict(pod));
      return words === undefined ? { kind: 'evicted' } : { kind: 'later', words };
    },
    deletePod: (ref) => writePod('deletePod', ref, (pod) => cluster.terminate(pod)),
    restart: (key) => write('restart', key, cluster.owners, (workload) => cluster.restart(workload)),
    deleteNode: ({ name }) => write('deleteNode', name, cluster.nodes, (node) => cluster.deleteNode(node)),
    smokeTests: smokeTestsPort(cluster, gateway),
    announce: async () => undefined,
  };
}
