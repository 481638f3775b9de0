import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { doNotDisruptOf } from '../../../src/adapters/kubernetes/do-not-disrupt.ts';
import { kubernetesCluster, openApi } from '../../../src/adapters/kubernetes/index.ts';
import { systemClock } from '../../../src/adapters/local/clock.ts';
import { answerStatus } from '../../rigs/kubernetes/front.ts';
import { startKubernetes, until } from '../../rigs/kubernetes/index.ts';
import { mounting } from '../../rigs/kubernetes/volumes.ts';
import { programs } from '../../rigs/programs.ts';

const KARPENTER = 'karpenter.sh/do-not-disrupt';
const AUTOSCALER = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const HOUR_MS = 3_600_000;
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 100 });

it.each([
  [KARPENTER, '4h', 4 * HOUR_MS - 1, true],
  [KARPENTER, '4h', 4 * HOUR_MS, false],
  [KARPENTER, '1h30m', 1.4 * HOUR_MS, true],
  [KARPENTER, '1.5h', 1.6 * HOUR_MS, false],
  [KARPENTER, '500ms', 501, false],
  [KARPENTER, 'false', 0, false],
  ...['true', '', '4', '1d', '-1h', '4h ', 'yes'].map((value) => [KARPENTER, value, 1e12, true]),
  [AUTOSCALER, 'true', 0, false],
  ...['false', 'on-completion', 'no'].map((value) => [AUTOSCALER, value, 1e12, true]),
])('%s: "%s" on a pod of %i ms holds: %s', (key, value, ageMs, holds) => {
  expect(doNotDisruptOf({ [key]: value }, ageMs)).toBe(holds ? key : undefined);
});

describe.skipIf(!programs('kubernetes'))('what only a real cluster has:', () => {
  let rig;
  let count = 0;
  beforeAll(async () => {
    rig = await startKubernetes();
  });
  afterAll(() => rig?.stop());

  const clusterAt = async (path, clock = systemClock) =>
    kubernetesCluster(await openApi({ kind: 'file', path }, { clock, env: {} }), 'workers', clock);

  /** A Node and a namespace of one name. */
  async function place(traits) {
    const name = `place-${++count}`;
    const machine = { id: name, name, providerId: `gce://project/a/${name}` };
    await rig.join({ ...machine, zone: 'a', ...traits });
    const cluster = await clusterAt(rig.kubeconfig);
    const pods = async (through = cluster) => (await through.pods([name])).get(name);
    return {
      name,
      cluster,
      pods,
      node: async () => (await cluster.nodes([machine])).nodes.get(name),
      run: (maker, { podSpec, ...options }) =>
        rig[maker]({
          name: 'app',
          namespace: name,
          podSpec: { nodeSelector: { 'kubernetes.io/hostname': name }, ...podSpec },
          ...options,
        }),
    };
  }

  it.each([
    [
      'operator',
      { apiVersion: 'apps.kruise.io/v1beta1', kind: 'StatefulSet' },
      'StatefulSet.apps.kruise.io',
      'managed',
    ],
    ['operator', { apiVersion: 'apps.kruise.io/v1alpha1', kind: 'DaemonSet' }, 'DaemonSet.apps.kruise.io', 'daemon'],
    ['operator', { apiVersion: 'batch.volcano.sh/v1alpha1', kind: 'Job' }, 'Job.batch.volcano.sh', 'managed'],
    ['operator', { kind: 'constructor' }, 'constructor', 'managed'],
    ['replicationController', undefined, 'ReplicationController', 'managed'],
  ])('counts the pods of an %s with the owner %j', async (maker, owner, ownKind, kind) => {
    const { name, cluster, run, pods } = await place();
    await run(maker, { replicas: 2, owner });
    const key = `${ownKind}/${name}/app`;
    expect(await pods()).toMatchObject(Array(2).fill({ kind, workload: key }));
    expect((await cluster.workloads([key])).get(key)).toMatchObject({ desired: 2, ready: 2, counted: true });
  });

  it('lists a namespace once for all its unknown owners, and gives 0 of 0 for one with no pod', async () => {
    const { name, cluster, run } = await place();
    await run('operator', { name: 'a' });
    await run('operator', { name: 'b', image: 'app:2' });
    const keys = ['a', 'b', 'none'].map((owner) => `Database/${name}/${owner}`);
    const [workloads, peers] = [await cluster.workloads(keys), await cluster.peers(keys)];
    expect(keys.map((key) => workloads.get(key))).toMatchObject([1, 1, 0].map((n) => ({ desired: n, ready: n })));
    expect(peers.get(keys[0])[0].template).not.toBe(peers.get(keys[1])[0].template);
    await eventually(() => expect(rig.calls().filter(({ namespace }) => namespace === name)).toHaveLength(2));
  });

  it('selects peers by expressions', async () => {
    const { cluster, run, pods } = await place();
    const matchExpressions = [
      { key: 'app', operator: 'In', values: ['app', 'other'] },
      { key: 'app', operator: 'Exists' },
      { key: 'tier', operator: 'NotIn', values: ['db'] },
      { key: 'canary', operator: 'DoesNotExist' },
    ];
    await run('statefulSet', { spec: { selector: { matchExpressions } } });
    const [{ workload, uid }] = await pods();
    expect((await cluster.peers([workload])).get(workload)).toMatchObject([{ uid }]);
  });

  it('adds up requests as the scheduler does, which fits the pod into that much and no less', async () => {
    const asking = (name, cpu, more) => ({
      name,
      image: 'app',
      resources: { requests: { cpu, memory: '1e6' } },
      ...more,
    });
    const podSpec = {
      initContainers: [asking('sidecar', '100m', { restartPolicy: 'Always' }), asking('migrate', '1')],
      containers: [asking('app', '200m'), asking('proxy', '0.1')],
    };
    const [enough, short] = [await place({ offers: { cpu: '1100m' } }), await place({ offers: { cpu: '1099m' } })];
    await enough.run('pod', { podSpec });
    expect((await enough.pods())[0].requests).toEqual({ cpu: 1.1, memory: 3e6 });
    const { path } = await short.run('pod', { podSpec, wait: false });
    await eventually(async () =>
      expect(JSON.stringify((await rig.api.get(path)).status)).toContain('Insufficient cpu'),
    );
  });

  it('forgets crashes after a quarter of an hour', async () => {
    const { run, pods } = await place();
    await run('pod', { image: 'between-crashes' });
    expect(await pods()).toMatchObject([{ ready: true, crashing: undefined, crashedLately: true }]);
    const later = await clusterAt(rig.kubeconfig, { ...systemClock, now: () => Date.now() + 16 * 60_000 });
    expect(await pods(later)).toMatchObject([{ crashedLately: false }]);
  });

  it('expects the DaemonSets that the controller gives a pod', async () => {
    const taints = ['disk-pressure', 'network-unavailable'].map((key) => ({
      key: `node.kubernetes.io/${key}`,
      effect: 'NoSchedule',
    }));
    const { name, cluster, run, node } = await place({ labels: { cores: '8' }, taints });
    const affine = (...nodeSelectorTerms) => ({
      hostNetwork: true,
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
    });
    const cores = (operator, ...values) => ({ matchExpressions: [{ key: 'cores', operator, values }] });
    const specs = {
      'no-pod-network': {},
      'no-less': affine(cores('Lt', '8')),
      'no-absent': affine(cores('DoesNotExist')),
      'no-not-in': affine(cores('NotIn', '8')),
      'no-other-node': { hostNetwork: true, nodeName: 'elsewhere' },
      'yes-either': affine(cores('In', '4'), cores('Gt', '7')),
      'yes-field': affine({ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] }),
      'yes-tolerant': { tolerations: [{ operator: 'Exists' }] },
    };
    const given = [];
    for (const [daemon, podSpec] of Object.entries(specs)) {
      const { path } = await run('daemonSet', { name: daemon, podSpec, wait: false });
      const { status } = await until(daemon, () =>
        rig.api.get(path).then((set) => set.status.observedGeneration && set),
      );
      if (status.desiredNumberScheduled > 0) given.push(`DaemonSet/${name}/${daemon}`);
    }
    expect(given).toHaveLength(3);
    expect((await cluster.daemonsFor([await node()])).get(name)).toEqual(given);
  });

  it.each([
    ['topology.topolvm.io/node', true],
    ['openebs.io/nodename', true],
    ['openebs.io/nodeid', true],
    ['kubernetes.io/hostname', true],
    ['topology.kubernetes.io/region', false],
    ['example.com/nodepool', false],
  ])('takes a CSI volume that needs %s for local: %s', async (key, local) => {
    const value = `place-${count + 1}`;
    const { name, cluster, run, pods, node } = await place({ labels: { [key]: value } });
    const volume = await rig.csiVolume({ namespace: name, claim: 'data', key, value });
    await run('pod', { podSpec: mounting('data') });
    expect((await pods())[0].localVolumes).toEqual(local ? [volume] : []);
    expect((await cluster.localVolumes([await node()])).get(name)).toHaveLength(local ? 1 : 0);
  });

  it('takes a hostPath volume for local, and a generic ephemeral one for no loss', async () => {
    const { name, cluster, run, pods, node } = await place();
    const lasting = await rig.volume({ namespace: name, claim: 'data', source: { hostPath: { path: '/data' } } });
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const volumes = [...mounting('data').volumes, { name: 'scratch', ephemeral: { volumeClaimTemplate: { spec } } }];
    const { path } = await run('pod', { podSpec: { nodeName: name, volumes } });
    const { uid } = (await rig.api.get(path)).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', name: 'app', uid, controller: true }];
    const scratch = await rig.localVolume({ namespace: name, claim: 'app-scratch', node: name, ownerReferences });
    expect(await pods()).toMatchObject([{ volumes: [lasting, scratch], localVolumes: [lasting] }]);
    expect((await cluster.localVolumes([await node()])).get(name)).toEqual([]);
  });

  it('reports the claims of a started pod that lead to no volume, and not those of a waiting one', async () => {
    const { name, run, pods } = await place();
    const claims = { missing: undefined, unbound: {}, lost: { volumeName: 'deleted' } };
    const volumes = Object.keys(claims).map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } }));
    await run('pod', { name: 'started', podSpec: { nodeName: name, volumes } });
    await run('pod', {
      name: 'waiting',
      image: 'no-mount',
      wait: false,
      podSpec: { nodeName: name, volumes: volumes.slice(0, 2) },
    });
    for (const claim of ['unbound', 'lost']) {
      const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...claims[claim] };
      await rig.api.post(`/api/v1/namespaces/${name}/persistentvolumeclaims`, { metadata: { name: claim }, spec });
    }
    expect((await pods()).map(({ unreadClaims }) => unreadClaims)).toEqual([
      Object.keys(claims).map((claim) => `${name}/${claim}`),
      [],
    ]);
  });

  it('counts where a controller is forbidden, and fails as denied where budgets or attachments are', async () => {
    const { name, run, pods } = await place();
    await run('deploy', { replicas: 2 });
    const [{ workload }] = await pods();
    const front = await rig.front();
    front.intercept = ({ url }, response) => url.startsWith('/apis/') && !answerStatus(response, 403, 'forbidden');
    const cluster = await clusterAt(front.kubeconfig);
    expect((await cluster.workloads([workload])).get(workload)).toMatchObject({ desired: 2, ready: 2, counted: true });
    await expect(pods(cluster)).rejects.toMatchObject({ kind: 'denied' });
    await expect(cluster.attachments([name])).rejects.toMatchObject({ kind: 'denied' });
  });
});
