import { expect, it } from 'vitest';
import { fieldRecorder } from './cluster-fields.ts';

const { signal } = new AbortController();
const ZONE = 'topology.kubernetes.io/zone';
const GPU = 'nvidia.com/gpu';
const DEDICATED = { key: 'dedicated', value: 'db', effect: 'NoSchedule' };

/**
 * What every `Cluster` must do. Call it inside a `describe`.
 *
 * `open({taints, offers, noSandbox, blind, isControlPlane})` gives a new pool of three Nodes, in the zones a, b and c:
 * `{cluster, machines, namespace, now(), eventually(check), deploy(spec), release(name, ailment),
 * befall(machine, what)}`. A `spec` is in the simulator's words. `blind` may read neither DaemonSets nor volumes.
 * With `isControlPlane` the Nodes have that role, and the API server says that its etcd fails.
 *
 * `unmodelled` names the fields that an implementation has no notion of. It must fill every other one.
 */
export function clusterContract(open, { unmodelled = [] } = {}) {
  const recorder = fieldRecorder();
  const needing = (field) => it.skipIf(unmodelled.includes(field));

  async function start(options = {}) {
    const pool = await open(options);
    const cluster = recorder.watch(pool.cluster);
    const nodes = async () => {
      const view = await cluster.nodes(pool.machines);
      return pool.machines.map(({ id }) => view.nodes.get(id));
    };
    const names = (await nodes()).map(({ name }) => name);
    const pods = async (app) =>
      [...(await cluster.pods(names)).values()].flat().filter(({ name }) => name.startsWith(`${app}-`) || name === app);
    /** Waits until `read()` matches, and gives what it read. */
    const comesTo = (read, expected) =>
      pool.eventually(async () => {
        const value = await read();
        expect(value).toMatchObject(expected);
        return value;
      });
    /** Gives its pods, in the order of their Nodes, once each has a Node and matches. */
    async function run(spec, each = { ready: true }) {
      await pool.deploy({ replicas: 1, ...spec });
      return comesTo(() => pods(spec.name), Array(spec.replicas ?? 1).fill(each));
    }
    const workload = async (key) => (await cluster.workloads([key])).get(key);
    const peers = async (key) => (await cluster.peers([key])).get(key);
    const cordonAll = async () => {
      for (const node of await nodes()) await cluster.mark(node, ['cordon'], signal);
    };
    /** Within minutes of now, and so in milliseconds. */
    const recent = expect.toSatisfy((time) => Math.abs(time - pool.now()) < 600_000);
    return { ...pool, cluster, names, nodes, pods, comesTo, run, workload, peers, cordonAll, recent };
  }

  it('describes a Node, and gives none for a machine that has none', async () => {
    const { cluster, machines, nodes, now } = await start({ taints: [DEDICATED], offers: { [GPU]: 2, cpu: 3.5 } });
    const [node] = await nodes();
    expect(node).toMatchObject({
      ready: true,
      cordoned: false,
      departing: false,
      marks: [],
      touched: false,
      faults: [],
      kubeletVersion: expect.stringMatching(/^v1\.\d+\.\d+/),
      labels: { [ZONE]: 'a' },
      taints: [DEDICATED],
      offers: { [GPU]: 2, cpu: 3.5, pods: 110 },
    });
    expect(node.offers.memory).toBeGreaterThan(2 ** 30);
    expect(node.readySince).toBeLessThanOrEqual(now());
    const view = await cluster.nodes([...machines, { id: 'unjoined', providerId: 'unjoined' }]);
    expect([...view.nodes.keys()].sort()).toEqual(machines.map(({ id }) => id).sort());
  });

  it('shows a fault, a dead kubelet and someone else’s cordon', async () => {
    const { machines, nodes, befall, comesTo } = await start();
    for (const [index, what] of ['DiskPressure', 'dies', 'cordoned'].entries()) await befall(machines[index], what);
    await comesTo(nodes, [
      { ready: true, faults: ['DiskPressure'] },
      { ready: false, readySince: undefined },
      { cordoned: true, marks: [], touched: false, taints: [] },
    ]);
  });

  needing('ClusterNode.departing')('shows a Node that the autoscaler is about to delete', async () => {
    const { machines, nodes, befall, comesTo } = await start();
    await befall(machines[0], 'departs');
    await comesTo(nodes, [{ departing: true }, { departing: false }, { departing: false }]);
  });

  it('sets and clears marks, which are no taints of the Node’s own, and finds a stray by them', async () => {
    const { cluster, machines, nodes } = await start();
    const [node] = await nodes();
    const marks = ['taint', 'keep', 'exclude', 'cordon'];
    await cluster.mark(node, marks, signal);
    expect((await nodes())[0]).toMatchObject({ marks, cordoned: true, touched: true, taints: [] });
    expect((await cluster.nodes(machines.slice(1))).strays).toMatchObject([{ name: node.name }]);
    await cluster.mark(node, [], signal);
    expect((await nodes())[0]).toEqual(node);
  });

  it('deletes a Node, twice without complaint, and announces on one', async () => {
    const { cluster, nodes } = await start();
    const [first, ...others] = await nodes();
    await cluster.announce(first, { reason: 'Draining', message: 'for v2', warning: false });
    await cluster.deleteNode(first, signal);
    await cluster.deleteNode(first, signal);
    expect(await nodes()).toEqual([undefined, ...others]);
  });

  it('claims nothing of a plain pod', async () => {
    const { run, namespace, recent } = await start();
    const [pod, other] = await run({ name: 'web', replicas: 2 });
    expect(pod).toMatchObject({
      namespace,
      kind: 'managed',
      workload: other.workload,
      template: other.template,
      createdAt: recent,
      phase: 'running',
      graceMs: 30_000,
      budgets: [],
      volumes: [],
      localVolumes: [],
      unreadClaims: [],
    });
    expect(pod.uid).not.toBe(other.uid);
    const claims = [
      'unreadySince',
      'waiting',
      'crashing',
      'crashedLately',
      'goneBy',
      'doNotDisrupt',
      'toleratesCordon',
    ];
    claims.push('emptyDir', 'zonal', 'pinnedToNode', 'spreads', 'usesHostPort', 'mayComplete');
    expect(claims.filter((field) => pod[field])).toEqual([]);
  });

  it.each([
    [{ graceMs: 5000 }, { graceMs: 5000 }],
    [{ kind: 'bare' }, { kind: 'bare', workload: undefined }],
    [{ kind: 'job' }, { kind: 'managed', mayComplete: true }],
    [{ doNotDisrupt: true }, { doNotDisrupt: 'karpenter.sh/do-not-disrupt' }],
    [{ doNotDisrupt: 14_400_000 }, { doNotDisrupt: 'karpenter.sh/do-not-disrupt' }],
    [{ doNotDisrupt: 1 }, { doNotDisrupt: undefined }],
    [{ toleratesCordon: true }, { toleratesCordon: true }],
    [{ tolerations: [DEDICATED] }, { tolerations: expect.arrayContaining([expect.objectContaining(DEDICATED)]) }],
    [{ requires: { [ZONE]: 'b' } }, { requires: { [ZONE]: ['b'] } }],
    [{ requests: { cpu: 0.25, memory: 2 ** 20 } }, { requests: { cpu: 0.25, memory: 2 ** 20 } }],
    [{ spread: { over: 'host', maxSkew: 1 } }, { spreads: true }],
    [{ onePer: 'zone' }, { spreads: true }],
    [{ onePer: 'host' }, { spreads: false }],
    [{ hostPort: 8080 }, { usesHostPort: true }],
  ])('describes a pod with %j', async (spec, expected) => {
    const { run } = await start();
    expect(await run({ name: 'app', ...spec }, expected)).toHaveLength(1);
  });

  needing('Pod.emptyDir')('knows an emptyDir', async () => {
    const { run } = await start();
    expect(await run({ name: 'cache', emptyDir: true })).toMatchObject([{ emptyDir: true }]);
  });

  it('knows a pod whose template names its Node', async () => {
    const { run, names } = await start();
    expect(await run({ name: 'pinned', nodeName: names[1] })).toMatchObject([{ pinnedToNode: true }]);
  });

  it.each([
    ['crashes', { phase: 'running', crashing: 'CrashLoopBackOff', crashedLately: true, waiting: undefined }],
    ['no-such-image', { phase: 'pending', crashing: 'ImagePullBackOff', crashedLately: false, waiting: undefined }],
    ['never-ready', { phase: 'running', crashing: undefined, waiting: undefined }],
    ['no-sandbox', { phase: 'pending', crashing: undefined, waiting: 'ContainerCreating' }],
  ])('tells how a pod ails, on its Node and as a peer: %s', async (ailment, state) => {
    const noSandbox = ailment === 'no-sandbox';
    const { run, peers, recent, names } = await start({ noSandbox });
    const ailing = { ...state, ready: false, unreadySince: recent };
    const [{ workload, uid, template }] = await run({ name: 'app', ...(!noSandbox && { ailment }) }, ailing);
    expect(await peers(workload)).toMatchObject([{ ...ailing, uid, template, nodeName: expect.toBeOneOf(names) }]);
  });

  it('evicts as far as a budget allows, deletes past it, and shows successors that have no Node', async () => {
    const { cluster, run, pods, peers, workload, comesTo, cordonAll, namespace } = await start();
    const budgets = [{ name: `${namespace}/web`, allowed: 1, healthy: 2, required: 1, expected: 2 }];
    const [first, second] = await run({ name: 'web', replicas: 2, budgets: [1] }, { ready: true, budgets });
    await cordonAll();
    expect(await cluster.evict(first, signal)).toEqual({ kind: 'evicted' });
    expect(await cluster.evict(second, signal)).toEqual({ kind: 'later', words: expect.stringContaining('web') });
    await comesTo(() => workload(first.workload), { desired: 2, ready: 1, unschedulable: expect.any(String) });
    const homeless = async () => (await peers(first.workload)).filter(({ nodeName }) => !nodeName);
    await comesTo(homeless, [{ phase: 'pending', ready: false, template: first.template }]);
    await cluster.deletePod(second, signal);
    await comesTo(() => pods('web'), []);
    expect(await cluster.evict(first, signal)).toEqual({ kind: 'evicted' });
  });

  it('shows a pod that a dead kubelet cannot end, and spares one that only has its name', async () => {
    const { cluster, run, pods, peers, machines, befall, comesTo, recent } = await start();
    const [pod] = await run({ name: 'db', kind: 'stateful', requires: { [ZONE]: 'a' } });
    await cluster.evict({ ...pod, uid: 'an-earlier-uid' }, signal);
    await cluster.deletePod({ ...pod, uid: 'an-earlier-uid' }, signal);
    await befall(machines[0], 'dies');
    await comesTo(() => pods('db'), [{ uid: pod.uid, ready: false, goneBy: undefined }]);
    await cluster.evict(pod, signal);
    expect([...(await pods('db')), ...(await peers(pod.workload))]).toMatchObject([
      { goneBy: recent },
      { goneBy: recent },
    ]);
  });

  it.each([
    ['managed', /^Deployment \S+\/app$/],
    ['stateful', /^StatefulSet \S+\/app$/],
    ['daemon', /^DaemonSet \S+\/app$/],
    ['operator', /^\w+ \S+\/app$/],
  ])('counts and lists the pods of a workload that is %s', async (kind, name) => {
    const { run, workload, peers, comesTo } = await start();
    const pods = await run(
      { name: 'app', kind, replicas: 3 },
      { ready: true, kind: kind === 'daemon' ? kind : 'managed' },
    );
    await run({ name: 'bystander', kind, replicas: 3 });
    const [{ workload: key }] = pods;
    const counts = {
      name: expect.stringMatching(name),
      desired: 3,
      ready: 3,
      restartable: false,
      unschedulable: undefined,
    };
    expect((await comesTo(() => workload(key), counts)).counted ?? false).toBe(kind === 'operator');
    expect((await peers(key)).map(({ uid }) => uid).sort()).toEqual(pods.map(({ uid }) => uid).sort());
    expect(new Set(pods.map(({ template }) => template)).size).toBe(1);
  });

  it('leaves out a Job, and a workload that is gone', async () => {
    const { cluster, run, namespace } = await start();
    const [{ workload }] = await run({ name: 'batch', kind: 'job' });
    expect(await cluster.workloads([workload, `ReplicaSet/${namespace}/gone`])).toEqual(new Map());
  });

  it('keeps a release that crashes apart from the one before it', async () => {
    const { run, release, pods, workload, peers, comesTo } = await start();
    const [good] = await run({ name: 'web', replicas: 2 });
    await release('web', 'crashes');
    const [bad] = await comesTo(async () => (await pods('web')).filter(({ crashing }) => crashing), [{}]);
    expect(bad.template).not.toBe(good.template);
    const { name } = await comesTo(() => workload(good.workload), { desired: 2, ready: 2 });
    await comesTo(() => workload(bad.workload), { name, desired: 1, ready: 0 });
    expect(await peers(bad.workload)).toMatchObject([{ uid: bad.uid }]);
  });

  it('restarts a single replica', async () => {
    const { cluster, run, pods, workload, comesTo } = await start();
    const [pod] = await run({ name: 'only' });
    expect(await workload(pod.workload)).toMatchObject({ restartable: true });
    await cluster.restart(pod.workload, signal);
    await comesTo(() => pods('only'), [{ ready: true, uid: expect.not.stringMatching(`^${pod.uid}$`) }]);
    await comesTo(() => workload(pod.workload), { desired: 0, ready: 0 });
  });

  it('expects a DaemonSet on the Nodes that get its pods, cordoned or not', async () => {
    const { cluster, run, deploy, nodes, names, cordonAll } = await start({ taints: [DEDICATED] });
    await cordonAll();
    const daemon = { kind: 'daemon', tolerations: [{ key: DEDICATED.key, operator: 'Exists' }] };
    await deploy({ name: 'intolerant', kind: 'daemon', replicas: 0 });
    const [{ workload: all }] = await run({ ...daemon, name: 'all', replicas: 3 });
    const [{ workload: one }] = await run({ ...daemon, name: 'one', requires: { [ZONE]: 'b' } });
    const expected = await cluster.daemonsFor(await nodes());
    expect(names.map((name) => expected.get(name))).toEqual([[all], [all, one], [all]]);
  });

  it('tells a zonal volume from a local one, which it finds with no pod too', async () => {
    const { cluster, run, pods, nodes, names, cordonAll, comesTo, namespace } = await start();
    const member = { kind: 'stateful', requires: { [ZONE]: 'a' } };
    const [zonal] = await run({ ...member, name: 'queue', volumes: 'zonal', detachMs: 1000 });
    const [local] = await run({ ...member, name: 'db', volumes: 'local' });
    expect(zonal).toMatchObject({ volumes: [expect.any(String)], zonal: true, localVolumes: [] });
    expect(local).toMatchObject({ volumes: [expect.any(String)], zonal: false, localVolumes: local.volumes });
    const attached = await cluster.attachments(names);
    expect(names.map((name) => attached.get(name))).toEqual([zonal.volumes, [], []]);
    await cordonAll();
    await cluster.evict(local, signal);
    await comesTo(() => pods('db'), []);
    const found = await cluster.localVolumes(await nodes());
    const volume = { name: local.volumes[0], claim: `${namespace}/data-db-0` };
    expect(names.map((name) => found.get(name))).toEqual([[volume], [], []]);
    expect(await cluster.blindSpots()).toEqual([]);
  });

  it('says what it may not read, and never that there is none', async () => {
    const { cluster, run, nodes, workload, peers, comesTo, namespace } = await start({ blind: true });
    const [pod] = await run({ name: 'db', kind: 'stateful', volumes: 'local', requires: { [ZONE]: 'a' } });
    expect(pod).toMatchObject({ localVolumes: [], unreadClaims: [`${namespace}/data-db-0`] });
    expect(await cluster.localVolumes(await nodes())).toBeUndefined();
    expect(await cluster.daemonsFor(await nodes())).toBeUndefined();
    expect(await cluster.blindSpots()).toMatchObject([
      { what: expect.stringContaining('DaemonSets'), grant: expect.stringContaining('daemonsets') },
      { what: expect.stringContaining('volumes'), grant: expect.stringContaining('persistentvolumes') },
    ]);
    const [agent] = await run({ name: 'agent', kind: 'daemon', replicas: 3 });
    await comesTo(() => workload(agent.workload), { desired: 3, ready: 3, counted: true });
    expect(await peers(agent.workload)).toHaveLength(3);
  });

  needing('ClusterView.controlPlane')(
    'tells which of a control plane are out, and that its etcd is not ready',
    async () => {
      const { cluster, machines, names, befall } = await start({ isControlPlane: true });
      await befall(machines[1], 'cordoned');
      expect((await cluster.nodes(machines)).controlPlane).toEqual({
        out: [names[1]],
        unready: '/readyz answers 500 for etcd',
      });
    },
  );

  it('has filled, in the tests above, every field that the model declares', () => {
    expect(recorder.declared).toBeGreaterThan(80);
    expect(recorder.unfilled()).toEqual([...unmodelled].sort());
  });
}
