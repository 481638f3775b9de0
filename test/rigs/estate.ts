import { clearWorkspaces, workspace } from './cli.ts';
import { startKubernetes, until } from './kubernetes/index.ts';
import { isReady, isUp } from './kubernetes/pod-status.ts';
import { moto, startMoto } from './moto/index.ts';
import { programs } from './programs.ts';

/** For `describe.skipIf(!realServers)`. */
export const realServers = moto && programs('kubernetes');

export const QUICK_HEALTH = { interval: '1s', timeout: '1s', healthyAfter: 1, unhealthyAfter: 3 };

const inService = ({ instances }) => instances.filter(({ state }) => state === 'InService');

/** Auto Scaling groups on moto whose instances are the Nodes of one real cluster. */
export async function startEstate(clusterOptions) {
  const [aws, kube] = await Promise.all([startMoto(), startKubernetes(clusterOptions)]);
  let groups = {};
  const [nodes, pods, observers, unjoined] = [new Map(), new Map(), new Set(), new Set()];
  const notify = () => {
    for (const observer of observers) observer();
  };
  const mirror = (objects) => (type, object) => {
    if (type === 'DELETED') objects.delete(object.metadata.uid);
    else objects.set(object.metadata.uid, object);
    notify();
  };
  const watches = [kube.api.watch('/api/v1/nodes', mirror(nodes)), kube.api.watch('/api/v1/pods', mirror(pods))];
  aws.watch((looks) => {
    groups = looks;
    notify();
  });
  /** By image, the arguments of `kube.join` that its Nodes have, or a function of the instance that gives them. */
  const traits = new Map();
  function nodeFor(pool, instance) {
    const ofImage = traits.get(instance.image);
    const own = typeof ofImage === 'function' ? ofImage(instance) : ofImage;
    return { ...instance, ...own, labels: { pool, ...own?.labels } };
  }
  await kube.follow(() =>
    Object.entries(groups).flatMap(([pool, look]) =>
      unjoined.has(pool) ? [] : inService(look).map((instance) => nodeFor(pool, instance)),
    ),
  );
  const nodesOf = (pool) => [...nodes.values()].filter(({ metadata }) => metadata.labels.pool === pool);
  const podsOf = (pool, app) =>
    [...pods.values()].filter(({ metadata }) => metadata.namespace === pool && (!app || metadata.labels?.app === app));

  /** From now on, sees from outside the product every change to a pool, its Nodes and its pods. */
  function observe(pool) {
    const seen = { leastServing: Number.POSITIVE_INFINITY, leastReadyPods: Number.POSITIVE_INFINITY };
    observers.add(() => {
      const running = new Set(inService(groups[pool]).map(({ providerId }) => providerId));
      const serves = (node) => isReady(node) && !node.spec.unschedulable && running.has(node.spec.providerID);
      seen.leastServing = Math.min(seen.leastServing, nodesOf(pool).filter(serves).length);
      seen.leastReadyPods = Math.min(seen.leastReadyPods, podsOf(pool).filter(isUp).length);
    });
    return seen;
  }

  /** Makes a workload on a pool with one of the makers of `kube`, and from then on sees what becomes of it. */
  async function run(pool, maker, { podSpec, ...options }) {
    const nodeSelector = { pool, ...podSpec?.nodeSelector };
    const made = await kube[maker]({ ...options, namespace: pool, podSpec: { ...podSpec, nodeSelector } });
    const app = {
      ...made,
      pods: () => podsOf(pool, options.name),
      ready: () => app.pods().filter(isUp).length,
      uids: () =>
        app
          .pods()
          .map(({ metadata }) => metadata.uid)
          .sort(),
      leastReady: Number.POSITIVE_INFINITY,
    };
    if (options.wait !== false) await until(options.name, () => app.ready() >= made.replicas);
    observers.add(() => {
      app.leastReady = Math.min(app.leastReady, app.ready());
    });
    return app;
  }

  return {
    aws,
    kube,
    env: { ...aws.env, KUBECONFIG: kube.kubeconfig },

    /**
     * A group, a Deployment of `replicas` on it in a namespace of its name, and a config that calls it `workers`.
     * `node`: the traits of its first image. `user`: as whom the CLI reaches the cluster.
     */
    async pool(name, { policy, replicas = 0, budget, joins = true, node, user, ...options } = {}) {
      if (!joins) unjoined.add(name);
      const first = node && (await aws.image(options.behaviour));
      if (first) traits.set(first, node);
      const group = await aws.group({ name, image: first, ...options });
      const before = await group.look();
      if (joins) await until(`the Nodes of ${name}`, () => nodesOf(name).length === before.desired);
      const podSpec = { nodeSelector: { pool: name } };
      if (replicas > 0) await kube.deploy({ name, namespace: name, replicas, budget, podSpec });
      const health = { ...QUICK_HEALTH, ...policy?.health };
      const workers = { aws: { autoScalingGroup: name }, kubernetes: {}, ...policy, health };
      const env = { ...this.env, ...(user && { KUBECONFIG: kube.kubeconfigFor({ token: user }) }) };
      const cli = workspace({ pools: { workers } }, env);
      return {
        ...group,
        before,
        cli,
        /** Rewrites the config with these members of the pool changed. */
        configure: (change) => cli.write('noderoll.yaml', { pools: { workers: { ...workers, ...change } } }),
        /** As the group's, and the new image's Nodes have these traits. */
        async publish(behaviour, nodeTraits = node) {
          const published = await group.publish(behaviour);
          traits.set(published.image, nodeTraits);
          return published;
        },
        run: (maker, workload) => run(name, maker, workload),
        /** The names of the pods that the product has evicted or deleted, in order. */
        evicted: () =>
          kube
            .calls()
            .filter(({ namespace, status }) => namespace === name && status < 300)
            .filter(({ verb, subresource }) => subresource === 'eviction' || verb === 'delete')
            .map((call) => call.name),
        seen: observe(name),
        ids: async () => (await group.instances()).map(({ id }) => id).sort(),
        nodes: () => nodesOf(name),

        /** All that a rollout must leave as it found it. */
        async standing() {
          const { desired, minimum, maximum, suspended, instances } = await group.look();
          const listed = (await kube.nodes()).filter(({ metadata }) => metadata.labels.pool === name);
          const marks = listed.flatMap(({ spec, metadata }) => [
            ...(spec.unschedulable ? ['cordon'] : []),
            // Kubernetes itself puts this on a Node that has just joined, and takes it off in its own time.
            ...(spec.taints ?? []).map(({ key }) => key).filter((key) => key !== 'node.kubernetes.io/not-ready'),
            ...Object.keys(metadata.annotations ?? {}),
            ...Object.keys(metadata.labels).filter((key) => !/hostname|zone|pool/.test(key)),
          ]);
          const guarded = instances.filter((instance) => instance.protected).length;
          return {
            desired,
            minimum,
            maximum,
            suspended,
            guarded,
            marks,
            machines: instances.length,
            nodes: listed.length,
          };
        },
        images: async () => [...new Set((await group.instances()).map(({ image }) => image))],
      };
    },

    async stop() {
      clearWorkspaces();
      observers.clear();
      for (const stop of watches) stop();
      await Promise.all([kube.stop(), aws.stop()]);
    },
  };
}
