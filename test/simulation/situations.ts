import { GPU } from '../../src/simulator/kubelets.ts';

const SECOND = 1000;

/**
 * What a real cluster holds beside a plain Deployment. Each is given a `deploy` and the size of the pool, and gives
 * `mayHalt` if a rollout of a good image may rightly stop for it.
 */
const SITUATIONS = {
  'attached volume': ({ deploy }) => deploy({ name: 'db', replicas: 1, detachMs: 5 * SECOND }),
  'airtight budget': ({ deploy }) => deploy({ name: 'stubborn', replicas: 1, budgets: [1] }, { mayHalt: true }),
  'local volumes': ({ deploy, random, size }) =>
    deploy(
      { name: 'disk', kind: random.pick(['operator', 'stateful']), replicas: Math.min(size, 2), volumes: 'local' },
      { mayHalt: true },
    ),
  'zonal volumes': ({ deploy, size, surgeReachesZones }) =>
    deploy(
      { name: 'zonal', kind: 'stateful', replicas: Math.min(size, 3), volumes: 'zonal' },
      { mayHalt: !surgeReachesZones },
    ),
  'operator quorum': ({ deploy, random }) =>
    deploy({ name: 'quorum', kind: 'operator', replicas: 3, startMs: random.pick([4, 14]) * SECOND }),
  'spread by host': ({ deploy, size }) =>
    deploy({ name: 'spread', replicas: 2 * Math.min(size, 6), spread: { over: 'host', maxSkew: 1 } }),
  'spread by zone': ({ deploy, size }) =>
    deploy({ name: 'zoned', replicas: Math.min(size, 6), spread: { over: 'zone', maxSkew: 1 } }),
  'one pod a node': ({ deploy, size }) => deploy({ name: 'apart', replicas: size, onePer: 'host' }),
  'GPU pods': ({ deploy, size }) => deploy({ name: 'train', replicas: Math.ceil(size / 2), requests: { [GPU]: 1 } }),
  'a member that was failing': ({ deploy, random }) =>
    deploy({
      name: 'sickly',
      kind: 'stateful',
      replicas: 3,
      brokenMember: random.int(0, 2),
      ailment: random.pick(['flaps', 'crashes']),
    }),
  'a workload that was broken': ({ deploy, random }) =>
    deploy({
      name: 'broken',
      kind: random.pick(['managed', 'managed', 'daemon']),
      replicas: 2,
      ailment: random.pick(['crashes', 'never-ready', 'no-such-image']),
    }),
  'a release that was stuck': ({ deploy, cluster, random }) => {
    deploy({ name: 'shipped', replicas: 4 });
    cluster.release(cluster.workloads.get('shipped'), random.pick(['crashes', 'no-such-image']));
  },
  'do-not-disrupt for a time': ({ deploy }) => deploy({ name: 'batch', replicas: 1, doNotDisrupt: 30 * SECOND }),
  'a role of old': ({ cluster }) => {
    cluster.forbidden.add('daemonsets').add('persistentvolumes');
  },
};

/** Deploys the workloads of a run. Gives the names of its situations, and whether any may halt a good rollout. */
export function randomWorkloads({ cluster, group, policy }, random) {
  const size = group.desired;
  const drawn = { names: [], mayHalt: false };
  if (!cluster) return drawn;
  const deploy = (spec, { mayHalt = false } = {}) => {
    cluster.deploy({ graceMs: 5 * SECOND, ...spec });
    drawn.mayHalt ||= mayHalt;
  };
  deploy({ name: 'agent', kind: 'daemon', replicas: 0, startMs: random.pick([1, 1, 4]) * SECOND });
  deploy({ name: 'web', replicas: size + 1, budgets: random.chance(0.6) ? [size - Math.floor(size / 6)] : undefined });
  // The cloud launches into its emptiest zone, so one that has no old node may take all the surge.
  const zones = group.countByZone();
  const surgeReachesZones = policy.maxSurge !== 0 && Math.min(...zones.values()) > 0;
  const names = Array.from({ length: random.pick([0, 0, 1, 1, 1, 2, 3]) }, () => random.pick(Object.keys(SITUATIONS)));
  drawn.names = [...new Set(names)];
  for (const name of drawn.names) SITUATIONS[name]({ deploy, cluster, random, size, surgeReachesZones });
  // A volume that may not be read may be a local one.
  drawn.mayHalt ||= cluster.forbidden.size > 0 && [...cluster.pods.values()].some(({ volume }) => volume);
  return drawn;
}
