import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import pMap from 'p-map';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { kubernetesCluster, openApi, proxyProbe } from '../../../src/adapters/kubernetes/index.ts';
import { systemClock as clock } from '../../../src/adapters/local/clock.ts';
import { answerStatus } from '../../rigs/kubernetes/front.ts';
import { startKubernetes, until } from '../../rigs/kubernetes/index.ts';
import { freePort } from '../../rigs/network.ts';
import { programs } from '../../rigs/programs.ts';

const { signal } = new AbortController();
const open = (path) => openApi({ kind: 'file', path }, { clock, env: process.env });
const clusterAt = async (path) => kubernetesCluster(await open(path), 'workers', clock);
const KEEP = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
const PODS = '/api/v1/namespaces/default/pods';
const containers = [{ name: 'app', image: 'app' }];

describe.skipIf(!programs('kubernetes'))('Kubernetes, under the shipped role', () => {
  let rig;
  let front;
  let cluster;
  beforeAll(async () => {
    rig = await startKubernetes();
    front = await rig.front();
    cluster = await clusterAt(rig.kubeconfig);
  });
  afterEach(() => {
    front.intercept = undefined;
  });
  afterAll(() => rig?.stop());

  let count = 0;
  /** A Node of its own, and the pod spec that puts pods on it. */
  async function join(more) {
    const id = `i-${(++count).toString(16).padStart(8, '0')}`;
    const { metadata } = await rig.join({ name: id, providerId: `aws:///a/${id}`, address: '127.0.0.1', ...more });
    return {
      name: id,
      uid: metadata.uid,
      here: { nodeSelector: { 'kubernetes.io/hostname': id } },
      path: `/api/v1/nodes/${id}`,
      view: async () => (await cluster.nodes([{ id, providerId: id }])).nodes.get(id),
      pods: async () => (await cluster.pods([id])).get(id),
    };
  }
  const essence = ({ metadata: { labels, annotations }, spec }) => ({ labels, annotations, spec });

  describe('Nodes', () => {
    it('reports readiness, faults, departure and the labels of others', async () => {
      const [node] = [await join(), await join({ labels: { tier: 'db' } })];
      const conditions = [
        { type: 'Ready', status: 'False' },
        { type: 'DiskPressure', status: 'True' },
        { type: 'EtcdIsVoter', status: 'True' },
      ];
      await rig.api.patch(`${node.path}/status`, { status: { conditions } });
      await rig.api.patch(node.path, {
        spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] },
      });
      const view = await cluster.nodes([{ id: 'x', providerId: node.name }]);
      expect(view).toMatchObject({ name: 'rig', version: expect.stringMatching(/^v1\.\d+/), strays: [] });
      expect(view.nodes.get('x')).toMatchObject({
        ready: false,
        departing: true,
        faults: ['DiskPressure'],
        touched: false,
      });
      expect(view.foreignLabels).toContain('tier=db');
      expect(view.foreignLabels).not.toContain(`kubernetes.io/hostname=${node.name}`);
    });

    it('sets every mark, repeats nothing, and leaves no trace', async () => {
      const node = await join();
      const before = essence(await rig.api.get(node.path));
      const all = ['taint', 'keep', 'exclude', 'cordon'];
      await cluster.mark(node, all, signal);
      const marked = await rig.api.get(node.path);
      expect(essence(marked)).toMatchObject({
        labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': 'true' },
        annotations: { [KEEP]: 'true' },
        spec: {
          unschedulable: true,
          taints: [{ key: expect.stringMatching(/^status-taint\./), effect: 'PreferNoSchedule' }],
        },
      });
      expect(await node.view()).toMatchObject({ marks: all, cordoned: true, touched: true });
      expect((await cluster.nodes([])).strays.map(({ name }) => name)).toEqual([node.name]);
      await cluster.mark(node, all, signal);
      expect(rig.calls().filter(({ verb, name }) => verb === 'patch' && name === node.name)).toHaveLength(1);
      await cluster.mark(node, [], signal);
      expect(essence(await rig.api.get(node.path))).toEqual(before);
    });

    it('keeps what someone else set, and puts back a value that it replaced', async () => {
      const node = await join();
      const spec = { unschedulable: true, taints: [{ key: 'gpu', value: 'yes', effect: 'NoSchedule' }] };
      const before = essence(await rig.api.patch(node.path, { metadata: { annotations: { [KEEP]: 'false' } }, spec }));
      await cluster.mark(node, ['taint', 'keep', 'cordon'], signal);
      expect((await node.view()).marks).toEqual(['taint', 'keep', 'cordon']);
      await cluster.mark(node, ['keep'], signal);
      await cluster.mark(node, [], signal);
      expect(essence(await rig.api.get(node.path))).toEqual(before);
    });

    it('loses no taint that is added between its read and its write', async () => {
      const node = await join();
      const taints = [{ key: 'late', effect: 'NoSchedule' }];
      const stale = JSON.stringify(await rig.api.get(node.path));
      await rig.api.patch(node.path, { spec: { taints } });
      front.intercept = (_, response) => {
        front.intercept = undefined;
        return response.end(stale);
      };
      await (await clusterAt(front.kubeconfig)).mark(node, ['taint'], signal);
      expect((await rig.api.get(node.path)).spec.taints).toEqual([taints[0], expect.anything()]);
    });

    it('neither marks nor deletes a successor of the same name, nor writes after its lease', async () => {
      const node = await join();
      await cluster.mark({ ...node, uid: 'earlier' }, ['cordon'], signal);
      await cluster.deleteNode({ ...node, uid: 'earlier' }, signal);
      await expect(cluster.deleteNode(node, AbortSignal.abort())).rejects.toMatchObject({ kind: 'unanswered' });
      expect(await node.view()).toMatchObject({ cordoned: false });
      await cluster.deleteNode(node, signal);
      await cluster.deleteNode(node, signal);
      expect(await node.view()).toBeUndefined();
    });

    it('announces on the Node', async () => {
      const node = await join();
      await cluster.announce(node, { reason: 'Draining', message: 'for v8', warning: false });
      expect(await rig.api.list(`/api/v1/events?fieldSelector=involvedObject.uid=${node.uid}`)).toMatchObject([
        { reason: 'Draining', message: 'for v8', type: 'Normal' },
      ]);
    });
  });

  describe('pods', () => {
    it('tells the kinds apart, with all that a drain must know', async () => {
      const node = await join();
      const spec = { nodeName: node.name, containers };
      const inZone = { matchExpressions: [{ key: 'topology.ebs.csi.aws.com/zone', operator: 'In', values: ['a'] }] };
      const disk = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
      await rig.api.post('/api/v1/persistentvolumes', {
        metadata: { name: 'pv' },
        spec: {
          ...disk,
          capacity: { storage: '1Gi' },
          csi: { driver: 'ebs', volumeHandle: 'v' },
          nodeAffinity: { required: { nodeSelectorTerms: [inZone] } },
        },
      });
      await rig.api.post('/api/v1/namespaces/default/persistentvolumeclaims', {
        metadata: { name: 'data' },
        spec: { ...disk, volumeName: 'pv', resources: { requests: { storage: '1Gi' } } },
      });
      const attachments = '/apis/storage.k8s.io/v1/volumeattachments';
      await rig.api.post(attachments, {
        metadata: { name: 'va' },
        spec: { attacher: 'ebs', nodeName: node.name, source: { persistentVolumeName: 'pv' } },
      });
      await rig.api.patch(`${attachments}/va/status`, { status: { attached: true } });
      const tier = (value) => ({ key: 'tier', operator: 'In', values: [value] });
      const nodeSelectorTerms = [
        { matchExpressions: [tier('a'), ...inZone.matchExpressions] },
        { matchExpressions: [tier('b')] },
      ];
      await rig.api.post(PODS, {
        metadata: { name: 'bare', annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
        spec: {
          ...spec,
          tolerations: [{ operator: 'Exists' }],
          affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
          volumes: [
            { name: 'a', emptyDir: {} },
            { name: 'b', persistentVolumeClaim: { claimName: 'data' } },
          ],
        },
      });
      await rig.api.post(PODS, {
        metadata: { name: 'static', annotations: { 'kubernetes.io/config.mirror': 'x' } },
        spec,
      });
      const labels = { app: 'agent' };
      await rig.api.post('/apis/apps/v1/namespaces/default/daemonsets', {
        metadata: { name: 'agent' },
        spec: {
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: { containers, ...node.here } },
        },
      });
      rig.behaviour.crashes = (pod) => pod.metadata.labels?.app === 'agent';
      await until('a crash', async () => (await node.pods()).some(({ crashing }) => crashing));
      const pods = await node.pods();
      expect(pods).toMatchObject([
        { kind: 'daemon', workload: 'DaemonSet/default/agent', ready: false, crashing: 'CrashLoopBackOff' },
        { kind: 'bare', toleratesCordon: true, emptyDir: true, volumes: ['pv'], zonal: true, graceMs: 30_000 },
        { kind: 'mirror', toleratesCordon: false, emptyDir: false, doNotDisrupt: undefined },
      ]);
      expect([pods[1].requires, pods[1].doNotDisrupt]).toEqual([{ tier: ['a', 'b'] }, 'karpenter.sh/do-not-disrupt']);
      expect(await cluster.attachments([node.name, 'other'])).toEqual(
        new Map([
          [node.name, ['pv']],
          ['other', []],
        ]),
      );
    });

    it('evicts as far as a budget allows, and then gives its words and the scheduler’s', async () => {
      const node = await join();
      await rig.deploy({
        name: 'cart',
        namespace: 'shop',
        replicas: 2,
        budget: { minAvailable: 1 },
        podSpec: node.here,
      });
      await cluster.mark(node, ['cordon'], signal);
      const [first, second] = await node.pods();
      expect(first.budgets).toEqual([{ name: 'shop/cart', allowed: 1, healthy: 2, required: 1, expected: 2 }]);
      expect(await cluster.evict(first, signal)).toEqual({ kind: 'evicted' });
      expect(await cluster.evict(second, signal)).toEqual({ kind: 'later', words: expect.stringContaining('cart') });
      const read = async () => await cluster.workloads([first.workload, 'Job/shop/x', 'ReplicaSet/shop/gone']);
      await until('the scheduler', async () => (await read()).get(first.workload).unschedulable);
      expect([...(await read()).values()]).toEqual([
        {
          name: 'Deployment shop/cart',
          desired: 2,
          ready: 1,
          restartable: false,
          unschedulable: expect.stringMatching(/nodes are available/),
        },
      ]);
      expect(await cluster.evict(first, signal)).toEqual({ kind: 'evicted' });
      await cluster.deletePod(second, signal);
      await until('an empty node', async () => (await node.pods()).length === 0);
    });

    it('takes two budgets for "not now", and names both', async () => {
      const node = await join();
      await rig.deploy({ name: 'twice', budget: { maxUnavailable: 1 }, podSpec: node.here });
      await rig.api.post('/apis/policy/v1/namespaces/default/poddisruptionbudgets', {
        metadata: { name: 'wide' },
        spec: {
          maxUnavailable: 1,
          selector: { matchExpressions: [{ key: 'app', operator: 'In', values: ['twice'] }] },
        },
      });
      const [pod] = await node.pods();
      expect(pod.budgets.map(({ name }) => name)).toEqual(['default/twice', 'default/wide']);
      expect(await cluster.evict(pod, signal)).toEqual({
        kind: 'later',
        words: expect.stringMatching(/more than one/),
      });
    });

    it('spares a successor of the same name, and shows a pod that is stuck on a dead Node', async () => {
      const node = await join();
      await rig.deploy({ name: 'stuck', podSpec: node.here });
      const [pod] = await node.pods();
      expect(await cluster.evict({ ...pod, uid: 'an-earlier-uid' }, signal)).toEqual({ kind: 'evicted' });
      expect((await node.pods())[0].goneBy).toBeUndefined();
      await rig.kill(node.name);
      await until('an unready pod', async () => !(await node.pods())[0].ready);
      await cluster.evict(pod, signal);
      expect((await node.pods())[0].goneBy).toBeGreaterThan(Date.now());
    });

    it.each([400, 403, 404, 429])('takes a webhook’s %i for "not now"', async (code) => {
      const node = await join();
      const name = `guarded-${code}`;
      await rig.api.post(PODS, { metadata: { name }, spec: { nodeName: node.name, containers } });
      const webhook = createServer(rig.tls, async (request, response) => {
        const review = await json(request);
        const verdict = { uid: review.request.uid, allowed: false, status: { code, message: 'the operator moves it' } };
        response.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response: verdict }));
      }).listen(0, '127.0.0.1');
      await once(webhook, 'listening');
      const hooks = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
      await rig.api.post(hooks, {
        metadata: { name },
        webhooks: [
          {
            name: 'guard.example.com',
            admissionReviewVersions: ['v1'],
            sideEffects: 'None',
            matchConditions: [{ name: 'one', expression: `request.name == '${name}'` }],
            clientConfig: { url: `https://127.0.0.1:${webhook.address().port}`, caBundle: btoa(rig.tls.cert) },
            rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] }],
          },
        ],
      });
      onTestFinished(() => webhook.close().closeAllConnections());
      const trial = {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name },
        deleteOptions: { dryRun: ['All'] },
      };
      await until('the webhook', () => rig.api.post(`${PODS}/${name}/eviction`, trial).then(() => false, Boolean));
      const [pod] = await node.pods();
      expect(await cluster.evict(pod, signal)).toEqual({
        kind: 'later',
        words: expect.stringMatching(/operator moves it/),
      });
    });

    it('restarts a single replica once, however often it is asked', async () => {
      const node = await join();
      await rig.deploy({ name: 'only', budget: { minAvailable: 1 }, podSpec: node.here });
      const [pod] = await node.pods();
      expect((await cluster.workloads([pod.workload])).get(pod.workload).restartable).toBe(true);
      await cluster.restart(pod.workload, signal);
      await cluster.restart(pod.workload, signal);
      await until('a successor', async () => (await node.pods()).every(({ uid }) => uid !== pod.uid));
      await cluster.restart(pod.workload, signal);
      expect(rig.calls().filter(({ verb, name }) => verb === 'patch' && name === 'only')).toHaveLength(1);
    });
  });

  describe('failures', () => {
    const pod = { namespace: 'default', name: 'pdb', uid: 'u' };

    it('tells a missing permission, bad credentials and throttling from "not now"', async () => {
      const evictAs = async (token) => (await clusterAt(rig.kubeconfigFor({ token }))).evict(pod, signal);
      await expect(evictAs('nobody')).rejects.toMatchObject({
        kind: 'denied',
        message: expect.stringMatching(/pods\/eviction/),
      });
      await expect(evictAs('expired')).rejects.toMatchObject({ kind: 'credentials' });
      front.intercept = (_, response) => response.writeHead(429, { 'retry-after': '2' }).end('Too many requests');
      await expect((await clusterAt(front.kubeconfig)).evict(pod, signal)).rejects.toMatchObject({
        kind: 'throttled',
        retryAfterMs: 2000,
      });
    });

    it('lists the permissions that it lacks', async () => {
      expect(await cluster.lacks()).toEqual([]);
      const lacking = await (await clusterAt(rig.kubeconfigFor({ token: 'nobody' }))).lacks();
      expect(lacking).toEqual(expect.arrayContaining(['patch nodes', 'create pods/eviction', 'get replicasets.apps']));
    });

    it('does not take a gateway’s 404 for an eviction', async () => {
      front.intercept = (_, response) => response.writeHead(404).end('default backend');
      await expect((await clusterAt(front.kubeconfig)).evict(pod, signal)).rejects.toMatchObject({ kind: 'missing' });
    });

    it('names a server that is down and a context that is not there', async () => {
      const down = rig.kubeconfigFor({ token: 'x' }, `https://127.0.0.1:${await freePort()}`);
      await expect((await clusterAt(down)).nodes([])).rejects.toMatchObject({ kind: 'unanswered' });
      const other = openApi({ kind: 'file', context: 'prod' }, { clock, env: { KUBECONFIG: down } });
      await expect(other).rejects.toThrow(/no context prod. Its contexts are: rig/);
    });

    it('renews a plugin’s token after a 401 and before it expires, once for all callers', async () => {
      const runs = rig.file('runs', '');
      const plugin = rig.file(
        'plugin.cjs',
        `const fs = require('fs'), n = fs.readFileSync(process.env.RUNS).length;
         fs.appendFileSync(process.env.RUNS, 'x');
         if (n > 2 || !process.env.KUBERNETES_EXEC_INFO) { console.error('SSO session expired'); process.exit(1); }
         console.log(JSON.stringify({status: {token: n ? 'noderoll' : 'revoked', expirationTimestamp: new Date((n + 1) * 1e6)}}));`,
      );
      let now = 0;
      const path = rig.kubeconfigFor({
        exec: { command: process.execPath, args: [plugin], env: [{ name: 'RUNS', value: runs }] },
      });
      const api = await openApi({ kind: 'file', path }, { clock: { now: () => now }, env: {} });
      const read = () => kubernetesCluster(api, 'workers', clock).pods(['a', 'b', 'c']);
      await read();
      await read();
      expect(readFileSync(runs, 'utf8')).toBe('xx');
      now = 1_990_000;
      await read();
      expect(readFileSync(runs, 'utf8')).toBe('xxx');
      now = 4e6;
      await expect(read()).rejects.toMatchObject({
        kind: 'credentials',
        message: expect.stringMatching(/SSO session/),
      });
    });
  });

  describe('the probe through the node proxy', () => {
    const health = (port, timeoutMs = 10_000) => ({ port, path: '/healthz', timeoutMs });

    it.each([
      ['ok', (response) => response.end('{}')],
      ['failing', (response) => response.writeHead(503).end('{"healthy": false}')],
      ['ineligible', (response) => response.writeHead(503).end('{"healthy": true, "nodeEligible": false}')],
      ['failing', (response) => response.destroy()],
      ['silent', () => {}],
    ])('reads %s', async (kind, answer) => {
      const node = await join();
      const server = createHttpServer((_, response) => answer(response)).listen(0, '127.0.0.1');
      await once(server, 'listening');
      onTestFinished(() => server.close().closeAllConnections());
      const probe = proxyProbe(await open(front.kubeconfig));
      expect((await probe({ nodeName: node.name }, health(await freePort()))).kind).toBe('refused');
      const result = await probe(
        { nodeName: node.name },
        health(server.address().port, kind === 'silent' ? 500 : undefined),
      );
      expect(result.kind).toBe(kind);
    });

    it('blames no node for what the API server refuses', async () => {
      const node = await join();
      const ask = async (path) => proxyProbe(await open(path))({ nodeName: node.name }, health(await freePort()));
      expect(await ask(rig.kubeconfig)).toEqual({ kind: 'unmeasured', detail: 'address not allowed' });
      expect((await ask(rig.kubeconfigFor({ token: 'nobody' }))).kind).toBe('unmeasured');
      expect((await ask(rig.kubeconfigFor({}, `https://127.0.0.1:${await freePort()}`))).kind).toBe('unmeasured');
      front.intercept = (_, response) =>
        !answerStatus(response, 503, 'error trying to reach service: No agent available');
      expect((await ask(front.kubeconfig)).kind).toBe('unmeasured');
    });
  });

  it('reads Nodes by the page, over connections that it keeps', async () => {
    const machines = Array.from({ length: 510 }, (_, n) => ({
      id: `m${n}`,
      name: `m${n}`,
      providerId: `gce://p/z/m${n}`,
    }));
    await pMap(machines, (machine) => rig.join(machine), { concurrency: 8 });
    const viaFront = await clusterAt(front.kubeconfig);
    const [calls, connections] = [rig.calls().length, front.connections];
    for (let round = 0; round < 3; round++) expect((await viaFront.nodes(machines)).nodes.size).toBe(510);
    expect(rig.calls().length - calls).toBeLessThanOrEqual(3 * 3);
    expect(front.connections - connections).toBeLessThanOrEqual(2);
  });
});
