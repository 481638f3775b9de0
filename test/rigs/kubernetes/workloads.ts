import { randomUUID } from 'node:crypto';
import { raced } from './client.ts';
import { until } from './control-plane.ts';

const selectorOf = (name) => ({ matchLabels: { app: name } });
const containersOf = (image, container) => [{ name: 'app', image, ...container }];

/** Parts of a pod spec for the app `name`. `topologyKey` is the host unless given. */
export const apart = (name, topologyKey = 'kubernetes.io/hostname') => ({
  affinity: {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey, labelSelector: selectorOf(name) }],
    },
  },
});
export const spread = (name, topologyKey = 'kubernetes.io/hostname') => ({
  topologySpreadConstraints: [
    { maxSkew: 1, topologyKey, whenUnsatisfiable: 'DoNotSchedule', labelSelector: selectorOf(name) },
  ],
});

/** What a kubelet shows of a static pod. */
export async function mirrorPod(api, { metadata: { name, uid } }, { namespace, image }) {
  await api.post('/api/v1/namespaces', { metadata: { name: namespace } }).catch(raced);
  await api.post(`/api/v1/namespaces/${namespace}/pods`, {
    metadata: {
      name: `static-${name}`,
      annotations: { 'kubernetes.io/config.mirror': uid },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid, controller: true }],
    },
    spec: { nodeName: name, containers: containersOf(image) },
  });
}

/**
 * Each maker takes `name`, `namespace`, `replicas`, `budget` (such as `{minAvailable: 2}`), `annotations`, `podSpec`,
 * `container`, the controller's own `spec`, and `image`, which may name a fate. It labels the pods `app: NAME`, and
 * waits until they are Ready unless `wait` is false. It gives `{replicas, path, release(image)}`.
 */
export function workloadMakers(api, stops) {
  function maker(create) {
    return async ({ name, namespace = 'default', replicas = 1, image = 'app', budget, wait = true, ...more }) => {
      await api.post('/api/v1/namespaces', { metadata: { name: namespace } }).catch(raced);
      const selector = selectorOf(name);
      const template = {
        metadata: { labels: { app: name }, annotations: more.annotations },
        spec: { containers: containersOf(image, more.container), ...more.podSpec },
      };
      const { path, isReady } = await create({ ...more, name, namespace, replicas, selector, template });
      const budgets = `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`;
      if (budget) await api.post(budgets, { metadata: { name }, spec: { selector, ...budget } });
      if (wait) await until(name, isReady);
      if (wait && budget) {
        await until(name, async () => (await api.get(`${budgets}/${name}`)).status.currentHealthy === replicas);
      }
      const release = (next) =>
        api.patch(path, { spec: { template: { spec: { containers: containersOf(next, more.container) } } } });
      return { replicas, path, release };
    };
  }

  const isScaled = (status, replicas) => (status.readyReplicas ?? 0) === replicas;
  const controller = (group, resource, specOf, isDone = isScaled) =>
    maker(async (options) => {
      const { name, namespace, replicas, template, spec } = options;
      const collection = `${group}/namespaces/${namespace}/${resource}`;
      await api.post(collection, { metadata: { name }, spec: { template, ...specOf(options), ...spec } });
      const path = `${collection}/${name}`;
      return { path, isReady: async () => isDone((await api.get(path)).status, replicas) };
    });

  /** Plays an operator, which keeps the pods `NAME-0`, `NAME-1`, … for an object of its own kind. */
  async function operate({ name, namespace, replicas, template, memberSpec, owner }) {
    const pods = `/api/v1/namespaces/${namespace}/pods`;
    const ownerReferences = [
      { apiVersion: 'db.example.com/v1', kind: 'Database', name, uid: randomUUID(), controller: true, ...owner },
    ];
    const names = Array.from({ length: replicas }, (_, index) => `${name}-${index}`);
    const create = (index) =>
      api.post(pods, {
        metadata: { ...template.metadata, name: names[index], ownerReferences },
        spec: { ...template.spec, ...memberSpec?.(index) },
      });
    const members = new Map();
    await Promise.all(names.map((_, index) => create(index)));
    stops.push(
      api.watch(pods, (type, { metadata, status }) => {
        if (!names.includes(metadata.name)) return;
        members.set(
          metadata.name,
          status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'),
        );
        // An error with a code is of the connection: the server has been stopped.
        if (type === 'DELETED') create(names.indexOf(metadata.name)).catch((error) => error.code || raced(error));
      }),
    );
    return { isReady: () => names.every((member) => members.get(member)) };
  }

  const APPS = '/apis/apps/v1';
  const claimTemplate = {
    metadata: { name: 'data' },
    spec: { accessModes: ['ReadWriteOnce'], storageClassName: '', resources: { requests: { storage: '1Gi' } } },
  };
  return {
    deploy: controller(APPS, 'deployments', ({ replicas, selector }) => ({ replicas, selector })),
    /** With `claims`, its pods mount `data-NAME-0`, `data-NAME-1`, … */
    statefulSet: controller(APPS, 'statefulsets', ({ replicas, selector, claims }) => ({
      replicas,
      selector,
      podManagementPolicy: 'Parallel',
      volumeClaimTemplates: claims ? [claimTemplate] : [],
    })),
    /** `replicas` is the number of Ready pods to wait for. */
    daemonSet: controller(
      APPS,
      'daemonsets',
      ({ selector }) => ({ selector }),
      (status, replicas) => status.numberReady >= replicas,
    ),
    replicationController: controller('/api/v1', 'replicationcontrollers', ({ replicas }) => ({ replicas })),
    job: controller(
      '/apis/batch/v1',
      'jobs',
      ({ replicas, template }) => ({
        parallelism: replicas,
        template: { ...template, spec: { ...template.spec, restartPolicy: 'Never' } },
      }),
      (status, replicas) => status.ready === replicas,
    ),
    /** Also takes `memberSpec(index)`, and `owner` for another `apiVersion` or `kind`. */
    operator: maker(operate),
    /** A pod that nothing owns. */
    pod: maker(async ({ name, namespace, template }) => {
      const pods = `/api/v1/namespaces/${namespace}/pods`;
      await api.post(pods, { ...template, metadata: { ...template.metadata, name } });
      const path = `${pods}/${name}`;
      return { path, isReady: async () => (await api.get(path)).status.containerStatuses?.[0].ready };
    }),
  };
}
