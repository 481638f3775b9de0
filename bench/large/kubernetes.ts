import type { Instance } from './aws.ts';

// As much of an API server as a step calls: a Node for each instance, and 30 pods on each old one, in Deployments of
// ten. The objects are made on demand, at their usual sizes. An evicted pod stays Terminating.

interface Patch {
  readonly metadata: { readonly annotations?: object; readonly labels?: object };
  readonly spec: object;
}

const PODS_A_NODE = 30;
const TIME = '2026-01-05T09:00:00Z';
const filler = (count: number, make: (index: number) => object): object[] =>
  Array.from({ length: count }, (_, index) => make(index));
const IMAGES = filler(25, (index) => ({
  names: [
    `registry.example.com/team/app-${index}@sha256:${'a'.repeat(64)}`,
    `registry.example.com/team/app-${index}:1.2.3`,
  ],
  sizeBytes: 123_456_789,
}));
const MANAGED = filler(3, (index) => ({
  manager: `manager-${index}`,
  operation: 'Update',
  time: TIME,
  fieldsV1: Object.fromEntries(filler(30, () => ({})).map((value, key) => [`f:field-${key}`, value])),
}));
const ENV = filler(15, (index) => ({ name: `SETTING_${index}`, value: `the value of setting ${index}` }));
const ROOM = { cpu: '7910m', memory: '31482216Ki', 'ephemeral-storage': '95491281146', pods: '110' };
const resources = { requests: { cpu: '100m', memory: '256Mi' } };
const condition = (type: string, status: string): object => ({
  type,
  status,
  lastHeartbeatTime: TIME,
  lastTransitionTime: TIME,
  reason: 'AsExpected',
  message: 'all is as expected',
});
const withoutNulls = (fields: object): object =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));

export function apiServer(instances: readonly Instance[]): (method: string, url: URL, body: string) => object {
  const patches = new Map<string, Patch>();
  const evicted = new Set<string>();
  const indexOf = (name: string): number => Number.parseInt(name.slice(2), 16);

  function node({ id, zone }: Instance): object {
    const patch = patches.get(id);
    const labels = withoutNulls({
      'kubernetes.io/hostname': id,
      'topology.kubernetes.io/zone': zone,
      ...patch?.metadata.labels,
    });
    const conditions = [
      condition('Ready', 'True'),
      ...['Memory', 'Disk', 'PID'].map((what) => condition(`${what}Pressure`, 'False')),
    ];
    return {
      metadata: {
        name: id,
        uid: id,
        resourceVersion: '1',
        labels,
        annotations: withoutNulls({ ...patch?.metadata.annotations }),
        managedFields: MANAGED,
      },
      spec: withoutNulls({ providerID: `aws:///${zone}/${id}`, ...patch?.spec }),
      status: { conditions, allocatable: ROOM, images: IMAGES, nodeInfo: { kubeletVersion: 'v1.34.0' } },
    };
  }

  function pod(nodeName: string, slot: number): object {
    const name = `${nodeName}-${slot}`;
    const app = `app-${Math.floor(indexOf(nodeName) / 10)}-${slot}`;
    const deletionTimestamp = evicted.has(name) ? new Date(Date.now() + 30_000).toISOString() : undefined;
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: app, controller: true }];
    return {
      metadata: {
        name,
        namespace: `team-${slot}`,
        uid: name,
        resourceVersion: '1',
        labels: { app },
        ownerReferences,
        deletionTimestamp,
        managedFields: MANAGED,
      },
      spec: { nodeName, containers: [{ name: 'app', image: 'app', env: ENV, resources }] },
      status: {
        phase: 'Running',
        conditions: ['Initialized', 'ContainersReady', 'Ready'].map((type) => condition(type, 'True')),
      },
    };
  }

  function controller(namespace: string, kind: string, name: string): object {
    const ownerReferences =
      kind === 'replicasets' ? [{ apiVersion: 'apps/v1', kind: 'Deployment', name, controller: true }] : [];
    return {
      metadata: { name, namespace, uid: name, resourceVersion: '1', ownerReferences, managedFields: MANAGED },
      spec: {
        replicas: 10,
        selector: { matchLabels: { app: name } },
        template: { spec: { containers: [{ env: ENV }] } },
      },
      status: { readyReplicas: 10 },
    };
  }

  return (method, { pathname, searchParams }, body) => {
    const parts = pathname.split('/');
    const [last = '', beforeLast = ''] = [parts.at(-1), parts.at(-2)];
    if (pathname === '/version') return { gitVersion: 'v1.34.0' };
    if (last === 'eviction') evicted.add(beforeLast);
    if (method === 'PATCH') {
      const [{ metadata, spec }, before]: [Patch, Patch | undefined] = [JSON.parse(body), patches.get(last)];
      const annotations = { ...before?.metadata.annotations, ...metadata.annotations };
      patches.set(last, {
        metadata: { annotations, labels: { ...before?.metadata.labels, ...metadata.labels } },
        spec: { ...before?.spec, ...spec },
      });
    }
    if (method !== 'GET') return {};
    const instance = beforeLast === 'nodes' ? instances[indexOf(last)] : undefined;
    if (instance) return node(instance);
    if (last === 'nodes') {
      const start = Number(searchParams.get('continue'));
      const end = start + Number(searchParams.get('limit'));
      return {
        metadata: { continue: end < instances.length ? String(end) : undefined },
        items: instances.slice(start, end).map(node),
      };
    }
    if (parts[2] === 'apps' && last !== 'daemonsets') return controller(parts[5] ?? '', beforeLast, last);
    if (last !== 'pods') return { metadata: {}, items: [] };
    const app = searchParams.get('labelSelector')?.match(/app-(\d+)-(\d+)/);
    if (app) {
      const [first, slot] = [Number(app[1]) * 10, Number(app[2])];
      return { metadata: {}, items: instances.slice(first, first + 10).map(({ id }) => pod(id, slot)) };
    }
    const nodeName = searchParams.get('fieldSelector')?.split('=')[1];
    if (nodeName === undefined) throw new Error('all pods were listed');
    const count = instances[indexOf(nodeName)]?.version === 1 ? PODS_A_NODE : 0;
    return { metadata: {}, items: filler(count, (slot) => pod(nodeName, slot)) };
  };
}
