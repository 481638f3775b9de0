import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { raced } from './client.ts';
import { startControlPlane, until } from './control-plane.ts';
import { startFront } from './front.ts';
import { playKubelets } from './kubelet.ts';
import { grantRoles } from './roles.ts';
import { volumeMakers } from './volumes.ts';
import { mirrorPod, workloadMakers } from './workloads.ts';

export { until };

function readyCondition(status) {
  const now = new Date().toISOString();
  return { type: 'Ready', status, lastHeartbeatTime: now, lastTransitionTime: now };
}

/**
 * A real control plane whose kubelets are played. Use it under `describe.skipIf(!programs('kubernetes'))`.
 * `controllers: false` leaves out the controller manager and the scheduler.
 */
export async function startKubernetes({ controllers = true, collects = false, ...options } = {}) {
  const plane = await startControlPlane({ controllers, collects });
  const { api } = plane;
  const behaviour = { readyDelayMs: 0, stopDelayMs: 0, crashes: () => false, ...options };
  const fates = new Map();
  const stops = [playKubelets(api, behaviour, fates)];
  const { gitVersion } = await api.get('/version');
  await grantRoles(api);

  const rig = {
    ...plane,
    ...workloadMakers(api, stops),
    ...volumeMakers(api),
    /** For the product: the user `noderoll`. */
    kubeconfig: plane.kubeconfigFor({ token: 'noderoll' }),
    /** `readyDelayMs`, `stopDelayMs` and `crashes(pod, node)`, which may be changed at any time. */
    behaviour,
    nodes: () => api.list('/api/v1/nodes'),
    pods: (namespace = 'default') => api.list(`/api/v1/namespaces/${namespace}/pods`),

    /**
     * `fate` is that of its pods (see `kubelet.ts`), or a function of the pod that may give one. `offers` adds to its
     * allocatable. With `later: {afterMs, offers, labels}` it then gains those, and loses its `taints` and cordon.
     * `staticPod` is the `{namespace, image}` of a pod that its kubelet runs from a file.
     */
    async join({ name, providerId, address, zone, labels, ready = true, kubeletVersion = gitVersion, ...traits }) {
      const { pods = 110, fate, taints, cordoned, offers, conditions = [], later, staticPod } = traits;
      const room = { cpu: '64', memory: '256Gi', pods: String(pods), ...offers };
      fates.set(name, typeof fate === 'function' ? fate : () => fate);
      const node = await api.post('/api/v1/nodes', {
        metadata: { name, labels: { 'kubernetes.io/hostname': name, 'topology.kubernetes.io/zone': zone, ...labels } },
        spec: { providerID: providerId, taints, unschedulable: cordoned },
        status: {
          capacity: room,
          allocatable: room,
          conditions: [readyCondition(ready ? 'True' : 'False'), ...conditions],
          addresses: address ? [{ type: 'InternalIP', address }] : [],
          nodeInfo: { kubeletVersion },
        },
      });
      if (staticPod) await mirrorPod(api, node, staticPod);
      if (later) {
        const timer = setTimeout(() => rig.settle(name, { taints, cordoned, ...later }), later.afterMs);
        stops.push(() => clearTimeout(timer));
      }
      return node;
    },
    /** Takes these `taints` and the cordon off a Node, and adds `offers` and `labels`, as its agents do once they run. */
    settle: (name, { taints = [], cordoned, offers, labels }) =>
      rig.amend(name, { status: { capacity: offers, allocatable: offers } }, (spec) => ({
        metadata: { labels },
        spec: {
          taints: (spec.taints ?? []).filter(({ key }) => !taints.some((taint) => taint.key === key)),
          ...(cordoned && { unschedulable: null }),
        },
      })),
    /** Patches a Node's status, and then the Node with `change(spec)`, losing nobody else's taint. */
    amend: (name, statusPatch, change) =>
      until(`the Node ${name}`, async () => {
        const path = `/api/v1/nodes/${name}`;
        try {
          const {
            metadata: { resourceVersion },
            spec,
          } = await api.patch(`${path}/status`, statusPatch);
          const patch = change(spec);
          return await api.patch(path, { ...patch, metadata: { ...patch.metadata, resourceVersion } });
        } catch (error) {
          raced(error);
          return error.status === 404;
        }
      }),
    remove: (name) => api.delete(`/api/v1/nodes/${name}`).catch(raced),

    /** `True`, `False` or `Unknown`, with the taint that the node controller would add. */
    setReady: (name, status) =>
      rig.amend(name, { status: { conditions: [readyCondition(status)] } }, (spec) => {
        const key = 'node.kubernetes.io/not-ready';
        const taints = (spec.taints ?? []).filter((taint) => taint.key !== key);
        return { spec: { taints: status === 'True' ? taints : [...taints, { key, effect: 'NoSchedule' }] } };
      }),
    /** Its kubelet dies: its pods turn unready, and those that are deleted stay Terminating. */
    kill: (name) => rig.setReady(name, 'Unknown'),

    /**
     * Keeps a Node for each of `await machines()`, which are arguments of `join`. The Node of a machine that is gone
     * dies and stays, or with `deletesNodes` is deleted, as a cloud controller would. Gives a function that stops it.
     */
    async follow(machines, { everyMs = 200, deletesNodes = false } = {}) {
      const joined = new Map();
      async function sync() {
        const now = new Map((await machines()).map((machine) => [machine.providerId ?? machine.name, machine]));
        for (const [id, { name }] of joined) {
          if (!now.has(id) && joined.delete(id)) await (deletesNodes ? rig.remove(name) : rig.kill(name));
        }
        for (const [id, machine] of now) {
          if (!joined.has(id) && (await rig.join(machine).catch(raced))) joined.set(id, machine);
        }
      }
      await sync();
      let following = true;
      const loop = (async () => {
        while (following) await sync().then(() => sleep(everyMs));
      })();
      const stop = () => {
        following = false;
        return loop;
      };
      stops.push(stop);
      return stop;
    },

    /** Every call of the product's users so far, from the server's audit log. */
    calls() {
      const lines = readFileSync(plane.file('audit.log'), 'utf8').split('\n').slice(0, -1);
      return lines.map((line) => {
        const { verb, requestURI, objectRef, responseStatus, requestObject, stageTimestamp } = JSON.parse(line);
        const at = Date.parse(stageTimestamp);
        return { ...objectRef, verb, uri: requestURI, status: responseStatus?.code, body: requestObject, at };
      });
    },

    /** For `via: apiserver` and for faults: `{kubeconfig, intercept, connections}`. */
    async front() {
      const front = await startFront(plane);
      stops.push(front.stop);
      return front;
    },

    async stop() {
      await Promise.allSettled(stops.map(async (stop) => stop()));
      await plane.stop();
    },
  };
  return rig;
}
