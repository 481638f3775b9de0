import { until } from '../rigs/kubernetes/index.ts';
import { mounting } from '../rigs/kubernetes/volumes.ts';
import { apart, spread } from '../rigs/kubernetes/workloads.ts';
import { SHORT_DRAIN, situations } from '../rigs/situations.ts';

const ZONE = 'topology.kubernetes.io/zone';

situations('a drain', (situation) => {
  situation(
    'leaves an operator’s pods on their local disks, and its way out works',
    async ({ pool, estate, expect }) => {
      const workers = await pool();
      const namespace = workers.name;
      await Promise.all(
        workers.nodeNames().map((node, n) => estate.kube.localVolume({ namespace, claim: `disk-${n}`, node })),
      );
      let rebuilds = false;
      const memberSpec = (n) => (rebuilds ? {} : mounting(`disk-${n}`));
      const db = await workers.run('operator', { name: 'db', replicas: 3, memberSpec });
      const uids = db.uids();
      await workers.publish();
      const { stdout } = await workers.cli('plan', 'workers');
      for (const n of [0, 1, 2]) expect(stdout).toContain(`db-${n}`);
      const { reason, log } = await workers.endsAs('halted');
      expect([await workers.kept(), db.uids(), db.leastReady], log).toEqual([3, uids, 3]);
      expect(reason + log).toMatch(/localVolumes.*--reconfigure/s);

      rebuilds = true;
      workers.configure({ drain: { localVolumes: 'evict' } });
      await workers.succeeds('resume', '--reconfigure');
    },
  );

  // rancher/local-path-provisioner#215
  situation('spares the local disk of a StatefulSet that is scaled to zero', async ({ pool, estate, expect }) => {
    const workers = await pool();
    const [node] = workers.nodeNames();
    await estate.kube.localVolume({ namespace: workers.name, claim: 'data-db-0', node });
    await workers.run('statefulSet', { name: 'db', replicas: 0, claims: true });
    await workers.publish();
    expect((await workers.cli('plan', 'workers')).stdout).toContain('data-db-0');
    const { log } = await workers.endsAs('halted');
    expect([await workers.kept(), workers.nodeNames().includes(node)], log).toEqual([1, true]);
  });

  // topolvm/topolvm#194
  situation(
    'spares a CSI volume that is tied to its host by the driver’s own label',
    async ({ pool, estate, expect }) => {
      const key = 'topology.topolvm.io/node';
      const workers = await pool({ size: 2, node: ({ name }) => ({ labels: { [key]: name } }) });
      await estate.kube.csiVolume({ namespace: workers.name, claim: 'data-db-0', key, value: workers.nodeNames()[0] });
      const db = await workers.run('statefulSet', { name: 'db', claims: true });
      await workers.publish();
      const { log } = await workers.endsAs('halted');
      expect([await workers.kept(), db.leastReady, workers.evicted()], log).toEqual([1, 1, []]);
    },
  );

  situation('waits for a slow member of an operator’s own kind', async ({ pool, expect }) => {
    const workers = await pool({ policy: { maxSurge: 1 } });
    const etcd = await workers.run('operator', {
      name: 'etcd',
      replicas: 3,
      image: 'slow:14000',
      podSpec: apart('etcd'),
    });
    await workers.publish();
    const { log } = await workers.succeeds();
    expect(etcd.leastReady, log).toBe(2);
  });

  situation('goes through a hard spread over hosts', async ({ pool, expect }) => {
    const workers = await pool();
    const web = await workers.run('deploy', {
      name: 'web',
      replicas: 6,
      budget: { minAvailable: 4 },
      podSpec: spread('web'),
    });
    await workers.publish();
    await workers.succeeds();
    await until('six Ready pods', () => web.ready() === 6);
    expect(web.leastReady).toBeGreaterThanOrEqual(4);
  });

  situation('gives up an empty node whose replacement is its pod’s only room', async ({ pool, expect }) => {
    const workers = await pool({ policy: { maxSurge: 0, maxUnavailable: 1 } });
    const web = await workers.run('deploy', {
      name: 'web',
      replicas: 3,
      budget: { minAvailable: 2 },
      podSpec: apart('web'),
    });
    await workers.publish();
    const { log } = await workers.succeeds();
    expect(web.leastReady, log).toBe(2);
  });

  situation(
    'of zonal volumes halts where the cloud always picks one zone, and its advice works',
    async ({ pool, estate, expect }) => {
      const workers = await pool();
      const zones = workers.nodes().map(({ metadata }) => metadata.labels[ZONE]);
      await Promise.all(
        zones.map((zone, n) => estate.kube.zonalVolume({ namespace: workers.name, claim: `data-db-${n}`, zone })),
      );
      const db = await workers.run('statefulSet', {
        name: 'db',
        replicas: 3,
        claims: true,
        budget: { minAvailable: 2 },
      });
      await workers.publish();
      const { reason } = await workers.endsAs('halted');
      expect([await workers.kept(), db.ready()], reason).toEqual([2, 3]);
      workers.configure({ maxSurge: Number(/Set maxSurge: (\d+).*--reconfigure/.exec(reason)[1]) });
      const { log } = await workers.succeeds('resume', '--reconfigure');
      await until('three Ready members', () => db.ready() === 3);
      expect(db.leastReady, log).toBe(2);
    },
  );

  // kubernetes/kubernetes#56539
  situation('moves pods of which each zone may have one', async ({ pool, expect }) => {
    const workers = await pool();
    const web = await workers.run('deploy', {
      name: 'web',
      replicas: 3,
      budget: { minAvailable: 2 },
      podSpec: apart('web', ZONE),
    });
    await workers.publish();
    const { log } = await workers.succeeds();
    await until('three Ready pods', () => web.ready() === 3);
    expect(web.leastReady, log).toBe(2);
  });

  // kubernetes/kubernetes#116891
  situation('goes through a Deployment whose own update is stuck for want of a node', async ({ pool, expect }) => {
    const workers = await pool();
    const web = await workers.run('deploy', {
      name: 'web',
      replicas: 3,
      budget: { minAvailable: 2 },
      podSpec: apart('web'),
    });
    await web.release('app:2');
    await until('a pod with no Node', () => web.pods().length === 4);
    await workers.publish();
    const { log } = await workers.succeeds();
    expect(web.leastReady, log).toBeGreaterThanOrEqual(2);
  });

  situation('waits until a pod is as old as do-not-disrupt says', async ({ pool, estate, expect }) => {
    const workers = await pool({ size: 1 });
    const batch = await workers.run('deploy', { name: 'batch', annotations: { 'karpenter.sh/do-not-disrupt': '20s' } });
    const [{ metadata, status }] = batch.pods();
    await workers.publish();
    await workers.succeeds();
    const eviction = estate.kube
      .calls()
      .find(({ name, subresource }) => name === metadata.name && subresource === 'eviction');
    expect(eviction.at - Date.parse(status.startTime)).toBeGreaterThanOrEqual(20_000);
  });

  for (const [what, maker, workload, why] of [
    [
      'may not be evicted',
      'deploy',
      { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } },
      /safe-to-evict/,
    ],
    [
      'has a plea that cannot be read',
      'deploy',
      { annotations: { 'karpenter.sh/do-not-disrupt': '4 hours' } },
      /do-not-disrupt/,
    ],
    ['nothing would bring back', 'pod', {}, /barePods/],
    ['its budget cannot spare', 'deploy', { budget: { minAvailable: 1 } }, /PodDisruptionBudget/],
  ]) {
    situation(`halts at a pod that ${what}`, async ({ pool, expect }) => {
      const workers = await pool({ size: 1, policy: { drain: { timeout: '5s' } } });
      const app = await workers.run(maker, { name: 'app', ...workload });
      await workers.publish();
      const { reason, log } = await workers.endsAs('halted');
      expect([await workers.kept(), app.leastReady, workers.evicted()], log).toEqual([1, 1, []]);
      expect(reason + log).toMatch(why);
    });
  }

  situation('evicts no pod that needs a label which new nodes lack', async ({ pool, expect }) => {
    const policy = { ...SHORT_DRAIN, health: { bootTimeout: '15s' } };
    const workers = await pool({ size: 1, node: { labels: { disk: 'nvme' } }, policy });
    const app = await workers.run('deploy', { name: 'app', podSpec: { nodeSelector: { disk: 'nvme' } } });
    await workers.publish('ok', {});
    const { code, stdout } = await workers.cli('start', 'workers');
    expect([code > 2, await workers.kept(), app.leastReady], stdout).toEqual([true, 1, 1]);
    expect(stdout).toMatch(/disk/);
  });

  situation('restarts a single replica, which is never down', async ({ pool, estate, expect }) => {
    const workers = await pool({ size: 1, policy: { drain: { singleReplica: 'restart' } } });
    const app = await workers.run('deploy', { name: 'app', budget: { minAvailable: 1 } });
    await workers.publish();
    await workers.succeeds();
    const { annotations } = (await estate.kube.api.get(app.path)).spec.template.metadata;
    expect([app.leastReady, Object.keys(annotations)]).toEqual([1, ['kubectl.kubernetes.io/restartedAt']]);
  });

  situation(
    'cordons and excludes, spares DaemonSets, and ends the machine once its volume is off',
    async ({ pool, estate, expect }) => {
      const workers = await pool({ size: 1, zones: 1 });
      const [
        {
          metadata: { name, labels },
        },
      ] = workers.nodes();
      const volume = await estate.kube.zonalVolume({ namespace: workers.name, claim: 'data-db-0', zone: labels[ZONE] });
      const detach = await estate.kube.attach(volume, name);
      await workers.run('statefulSet', { name: 'db', claims: true });
      await workers.run('daemonSet', { name: 'agent' });
      await workers.publish();
      const ended = workers.succeeds();
      await until('the eviction', () => workers.evicted().length > 0);
      const looks = () => estate.kube.calls().filter(({ resource }) => resource === 'volumeattachments').length;
      const before = looks();
      await until('some looks at the volume', () => looks() > before + 3);
      expect([await workers.kept(), await estate.kube.api.get(`/api/v1/nodes/${name}`)]).toMatchObject([
        1,
        {
          spec: { unschedulable: true },
          metadata: { labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': 'true' } },
        },
      ]);
      await detach();
      await ended;
      expect([workers.evicted(), (await workers.standing()).nodes]).toEqual([['db-0'], 1]);
    },
  );
});
