import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { GPU } from '../../src/simulator/kubelets.ts';
import { seeded } from '../../src/simulator/random.ts';
import { filterFor } from '../../src/simulator/scheduler.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { World } from '../../src/simulator/world.ts';
import { startKubernetes, until } from '../rigs/kubernetes/index.ts';
import { programs } from '../rigs/programs.ts';

const [CASES, NODES] = [48, 4];
const TOPOLOGY_KEYS = { host: 'kubernetes.io/hostname', zone: 'topology.kubernetes.io/zone' };
const TAINTS = ['NoSchedule', 'NoExecute'].map((effect) => ({ key: 'dedicated', value: 'db', effect }));
const TOLERATIONS = [
  { key: 'dedicated', operator: 'Exists' },
  { key: 'dedicated', value: 'db', effect: 'NoSchedule' },
  { key: 'dedicated', value: 'web' },
];

/** A small simulated cluster in a random state, and one more pod of its workload. */
function drawCase(seed) {
  const random = seeded(seed);
  const sometimes = (probability, value) => (random.chance(probability) ? value : undefined);
  const firstZones = Array.from({ length: NODES }, () => random.pick(['a', 'b', 'c']));
  const { cluster, group } = new World(new VirtualClock(), { size: NODES, firstZones });
  const nodes = [...cluster.nodes.values()];
  const on = Array.from({ length: random.int(1, 4) }, () => random.pick(nodes).name);
  const workload = cluster.deploy({
    name: 'app',
    replicas: on.length,
    on,
    requires: sometimes(0.25, { tier: 'db' }),
    tolerations: sometimes(0.5, [random.pick(TOLERATIONS)]),
    toleratesCordon: random.chance(0.2),
    requests: sometimes(0.35, random.pick([{ cpu: 2 }, { cpu: 3 }, { [GPU]: 1 }])),
    onePer: sometimes(0.2, random.pick(['host', 'zone'])),
    spread: sometimes(0.5, { over: random.pick(['host', 'zone']), maxSkew: random.pick([1, 1, 2]) }),
    hostPort: sometimes(0.1, 8080),
  });
  for (const pod of workload.pods) if (random.chance(0.25)) pod.goneBy = Number.POSITIVE_INFINITY;
  for (const node of nodes) {
    if (random.chance(0.08)) group.afflict(node.machine, 'dead');
    if (random.chance(0.7)) node.labels.tier = 'db';
    if (random.chance(0.6)) node.offers = { ...node.offers, [GPU]: 1 };
    if (random.chance(0.2)) node.taints = [...node.taints, random.pick(TAINTS)];
    if (random.chance(0.35)) node.marks = [random.pick(['cordon', 'taint'])];
  }
  const volume = sometimes(0.25, random.pick([{ zone: random.pick(firstZones) }, { node: random.pick(nodes) }]));
  return { name: `case-${seed}`, cluster, nodes, workload, volume };
}

const asText = (resources) => Object.fromEntries(Object.entries(resources).map(([key, value]) => [key, `${value}`]));

function realNode({ name: id }, { name, labels, taints, marks, offers }) {
  // A pod is asked about one Node by tolerating that Node's own taint. A selector would change the spread's domains.
  const own = { key: 'only', value: name, effect: 'NoSchedule' };
  const soft = marks.includes('taint') ? [{ key: 'outdated', effect: 'PreferNoSchedule' }] : [];
  return {
    metadata: { name: `${id}-${name}`, labels: { ...labels, case: id, [TOPOLOGY_KEYS.host]: `${id}-${name}` } },
    spec: { unschedulable: marks.includes('cordon'), taints: [...taints, own, ...soft] },
    status: { capacity: asText(offers), allocatable: asText(offers) },
  };
}

function realPod({ name: id, workload }, metadata, { tolerations = [], ...spec }) {
  const { requires, requests = {}, onePer, spread, hostPort, toleratesCordon } = workload;
  const labelSelector = { matchLabels: { case: id } };
  const apart = onePer && [{ labelSelector, topologyKey: TOPOLOGY_KEYS[onePer] }];
  const ports = hostPort && [{ containerPort: hostPort, hostPort }];
  const ofCordon = toleratesCordon ? [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }] : [];
  return {
    metadata: { ...metadata, labels: { case: id } },
    spec: {
      containers: [{ name: 'app', image: 'app', ports, resources: { limits: asText(requests) } }],
      nodeSelector: { ...requires, case: id },
      tolerations: [...tolerations, ...(workload.tolerations ?? []), ...ofCordon],
      affinity: apart && { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } },
      topologySpreadConstraints: spread && [
        {
          labelSelector,
          topologyKey: TOPOLOGY_KEYS[spread.over],
          maxSkew: spread.maxSkew,
          whenUnsatisfiable: 'DoNotSchedule',
        },
      ],
      ...spec,
    },
  };
}

describe.skipIf(!programs('kubernetes'))('the simulated scheduler', () => {
  const PODS = '/api/v1/namespaces/default/pods';
  let rig;
  beforeAll(async () => {
    rig = await startKubernetes();
  });
  afterAll(() => rig?.stop());

  async function bindVolume({ name, volume }) {
    const [key, value] = volume.node
      ? [TOPOLOGY_KEYS.host, `${name}-${volume.node.name}`]
      : [TOPOLOGY_KEYS.zone, volume.zone];
    const [accessModes, size] = [['ReadWriteOnce'], { storage: '1Gi' }];
    const required = { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }] };
    await rig.api.post('/api/v1/persistentvolumes', {
      metadata: { name },
      spec: { accessModes, capacity: size, local: { path: '/data' }, nodeAffinity: { required } },
    });
    await rig.api.post('/api/v1/namespaces/default/persistentvolumeclaims', {
      metadata: { name, annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
      spec: { accessModes, resources: { requests: size }, volumeName: name },
    });
  }

  async function placePods(drawn) {
    for (const { name, node, goneBy } of drawn.workload.pods) {
      const metadata = { name: `${drawn.name}-${name}`, finalizers: ['example.com/stays'] };
      await rig.api.post(PODS, realPod(drawn, metadata, { nodeName: `${drawn.name}-${node.name}` }));
      if (goneBy) await rig.api.delete(`${PODS}/${metadata.name}`);
    }
  }

  /** Of each case, whether the real scheduler puts one more pod on its Node of this index. */
  async function ask(cases, index) {
    const nameOf = ({ name }) => `${name}-asks-${index}`;
    for (const drawn of cases) {
      const tolerations = [{ key: 'only', value: drawn.nodes[index].name }];
      const volumes = drawn.volume && [{ name: 'data', persistentVolumeClaim: { claimName: drawn.name } }];
      const spec = { tolerations, volumes, terminationGracePeriodSeconds: 0 };
      await rig.api.post(PODS, realPod(drawn, { name: nameOf(drawn) }, spec));
    }
    const verdicts = await until('a verdict on every pod', async () => {
      const pods = new Map((await rig.pods()).map((pod) => [pod.metadata.name, pod]));
      const asked = cases.map((drawn) => pods.get(nameOf(drawn)));
      const isRefused = ({ status }) => status.conditions?.some(({ reason }) => reason === 'Unschedulable');
      return asked.every((pod) => pod.spec.nodeName || isRefused(pod)) && asked.map(({ spec }) => !!spec.nodeName);
    });
    for (const drawn of cases) await rig.api.delete(`${PODS}/${nameOf(drawn)}`);
    return verdicts;
  }

  it('finds the same placements feasible as kube-scheduler', async () => {
    const cases = Array.from({ length: CASES }, (_, index) => drawCase(index + 1));
    for (const drawn of cases) {
      await Promise.all(drawn.nodes.map((node) => rig.api.post('/api/v1/nodes', realNode(drawn, node))));
      if (drawn.volume) await bindVolume(drawn);
    }
    await Promise.all(cases.map(placePods));

    const [real, simulated] = [{}, {}];
    for (let index = 0; index < NODES; index += 1) {
      const verdicts = await ask(cases, index);
      for (const [at, { name, cluster, nodes, workload, volume }] of cases.entries()) {
        const node = nodes[index];
        real[`${name} ${node.name}`] = verdicts[at];
        simulated[`${name} ${node.name}`] = filterFor({ workload, volume }, cluster.nodes)(node);
      }
    }
    expect(simulated).toEqual(real);
    const feasible = Object.values(real).filter(Boolean).length / (CASES * NODES);
    expect(Math.min(feasible, 1 - feasible)).toBeGreaterThan(0.2);
  });
});
