import { raced } from './client.ts';
import { isState, statusOf } from './pod-status.ts';

const TICK_MS = 50;
const REJECT_MS = 1000;
const pathOf = ({ metadata }) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;

/**
 * Plays every kubelet, and the controllers that look after the pods of dead and deleted Nodes.
 *
 * A pod's fate is a state of `pod-status.ts`, such as `crash`, or `slow:MS` for one that needs that long to be Ready.
 * It comes from its Node (`fates`, by Node name: a function of the pod), else from the name of its first image.
 * `behaviour` may be changed at any time: `readyDelayMs`, `stopDelayMs`, `crashes(pod, node)`.
 */
export function playKubelets(api, behaviour, fates) {
  const nodes = new Map();
  const deleted = new Set();
  const pods = new Map();
  const watches = [
    api.watch('/api/v1/nodes', (type, node) => {
      const { name } = node.metadata;
      if (type === 'DELETED') deleted.add(name) && nodes.delete(name);
      else nodes.set(name, node) && deleted.delete(name);
    }),
    api.watch('/api/v1/pods', (type, pod) => {
      if (type === 'DELETED') pods.delete(pod.metadata.uid);
      else pods.set(pod.metadata.uid, Object.assign(pods.get(pod.metadata.uid) ?? {}, { pod }));
    }),
  ];

  function wanted(entry) {
    const { pod } = entry;
    const node = nodes.get(pod.spec.nodeName);
    if (!node) return deleted.has(pod.spec.nodeName) ? 'gone' : entry.state;
    entry.boundAt ??= Date.now();
    if (node.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'Unknown'))
      return 'node-lost';
    if (pod.metadata.deletionTimestamp) {
      entry.stoppingAt ??= Date.now();
      return Date.now() - entry.stoppingAt >= behaviour.stopDelayMs ? 'gone' : entry.state;
    }
    if (['Succeeded', 'Failed'].includes(pod.status.phase)) return entry.state;
    const fate = behaviour.crashes(pod, node)
      ? 'crash'
      : (fates.get(node.metadata.name)?.(pod) ?? pod.spec.containers[0].image);
    // A ReplicaSet replaces a rejected pod at once. The delay keeps that loop from taking both cores.
    if (fate === 'rejected') return Date.now() - entry.boundAt >= REJECT_MS ? fate : entry.state;
    if (!entry.state) return 'creating';
    if (isState(fate)) return fate;
    const delayMs = Number(/^slow:(\d+)$/.exec(fate)?.[1] ?? behaviour.readyDelayMs);
    return entry.state === 'ready' || Date.now() - entry.boundAt >= delayMs ? 'ready' : 'never-ready';
  }

  let stopped = false;
  const timer = setInterval(() => {
    for (const entry of pods.values()) {
      const state = entry.busy ? entry.state : wanted(entry);
      if (state === entry.state) continue;
      const { pod } = entry;
      const { uid } = pod.metadata;
      Object.assign(entry, { state, busy: true });
      const write =
        state === 'gone'
          ? api.delete(pathOf(pod), { gracePeriodSeconds: 0, preconditions: { uid } })
          : api
              .patch(`${pathOf(pod)}/status`, {
                metadata: { uid },
                status: statusOf(entry.written ?? pod, state, Date.now()),
              })
              // The watch may lag behind our own write.
              .then((written) => Object.assign(entry, { written }));
      write
        // 422: a pod of the same name has taken this one's place.
        .catch((error) => stopped || error.status === 422 || raced(error))
        .finally(() => Object.assign(entry, { busy: false }));
    }
  }, TICK_MS);

  return () => {
    stopped = true;
    clearInterval(timer);
    for (const stop of watches) stop();
  };
}
