import { until } from '../rigs/kubernetes/index.ts';
import { apart } from '../rigs/kubernetes/workloads.ts';
import { SHORT_BOOT, SHORT_DRAIN, situations } from '../rigs/situations.ts';

const GPU = 'nvidia.com/gpu';
const DEDICATED = { key: 'dedicated', value: 'web', effect: 'NoSchedule' };

situations('a rollout', (situation) => {
  situation(
    'accepts a new taint that pods tolerate by name, and waits for one that does not',
    async ({ pool, expect }) => {
      const workers = await pool({ size: 1, policy: { drain: { timeout: '10s' } } });
      await workers.run('deploy', { name: 'web', podSpec: { tolerations: [DEDICATED] } });
      const other = await workers.run('deploy', { name: 'other' });
      await workers.publish('ok', { taints: [DEDICATED] });
      const { reason, log } = await workers.endsAs('halted');
      expect([workers.evicted(), other.leastReady], log).toEqual([[expect.stringMatching(/^web-/)], 1]);
      expect(reason).toMatch(/other-.*does not tolerate the taint dedicated/);
    },
  );

  situation('with --force asks neither for the old GPUs nor for the old taints', async ({ pool, expect }) => {
    const policy = { drain: { timeout: '3s', onTimeout: 'force' } };
    const workers = await pool({ size: 1, node: { offers: { [GPU]: '1' } }, policy });
    await workers.run('job', { name: 'train', container: { resources: { limits: { [GPU]: '1' } } } });
    await workers.publish('ok', { taints: [DEDICATED] });
    await workers.succeeds('start', '--force');
    expect(await workers.quarantined()).toEqual([]);
  });

  situation(
    'with a threshold of 0 takes one failed node, but not one that the cloud took',
    async ({ pool, estate, expect }) => {
      const workers = await pool({ size: 1, policy: { maxUnhealthyUpgraded: 0 } });
      let ready = false;
      const { image } = await workers.publish('ok', () => ({ ready }));
      const ended = workers.succeeds();
      const { id } = await until('a new machine', async () =>
        (await workers.instances()).find((one) => one.image === image),
      );
      await until('its Node', () => workers.nodes().length === 2);
      ready = true;
      await estate.aws.ec2.terminateInstances({ InstanceIds: [id] });
      await ended;

      await workers.publish('ok', { conditions: [{ type: 'KernelDeadlock', status: 'True' }] });
      expect((await workers.endsAs('rolled-back')).reason).toMatch(/^1 node .*KernelDeadlock/);
    },
  );

  situation('halts on an alarm that rang before any new node was healthy', async ({ pool, estate, expect }) => {
    const workers = await pool({ size: 1, policy: { ...SHORT_BOOT, checks: [{ cloudwatch: { alarm: 'errors' } }] } });
    await estate.aws.alarm('errors', 'OK');
    await workers.publish('ok', { ready: false });
    const ended = workers.endsAs('halted');
    await until('a new Node', () => workers.nodes().length === 2);
    await estate.aws.alarm('errors', 'ALARM');
    const { reason } = await ended;
    expect([reason, await workers.quarantined(), await workers.kept()]).toEqual([
      expect.stringContaining('errors'),
      [],
      1,
    ]);
  });

  situation(
    'blames nothing when pods stop starting on an image on which they have started',
    async ({ pool, expect }) => {
      const workers = await pool({ policy: SHORT_DRAIN });
      const web = await workers.run('deploy', { name: 'web', replicas: 3, podSpec: apart('web') });
      let first;
      const fate = ({ metadata: { uid } }) => {
        first ??= uid;
        return uid === first ? undefined : 'no-pull';
      };
      await workers.publish('ok', { fate });
      const { reason, log } = await workers.endsAs('halted');
      expect([await workers.quarantined(), await workers.kept(), web.leastReady], log).toEqual([[], 2, 2]);
      expect(reason).toContain('have started on this revision');
    },
  );

  situation(
    'does not force a node that a pod names, nor one whose volume it may not read',
    async ({ pool, estate, expect }) => {
      const workers = await pool({
        size: 2,
        user: 'no-volumes',
        policy: { drain: { timeout: '1s', onTimeout: 'force' } },
      });
      const [nodeName, node] = workers.nodeNames();
      await estate.kube.localVolume({ namespace: workers.name, claim: 'data-db-0', node });
      await workers.run('deploy', { name: 'pinned', podSpec: { nodeName } });
      await workers.run('statefulSet', { name: 'db', claims: true });
      await workers.publish();
      const { stdout } = await workers.cli('plan', 'workers');
      const { reason, log } = await workers.endsAs('halted');
      expect([await workers.kept(), workers.evicted()], log).toEqual([2, []]);
      for (const text of [stdout, reason])
        expect(text).toMatch(/^(?=.*names this very node)(?=.*data-db-0 cannot be read)/s);
    },
  );

  situation('uncordons a node whose pods found no room, and they return to it', async ({ pool, expect }) => {
    const workers = await pool({ size: 1, policy: { drain: { timeout: '10s' } } });
    const web = await workers.run('deploy', { name: 'web', replicas: 3 });
    await workers.publish('ok', { pods: 2 });
    const { reason } = await workers.endsAs('halted');
    expect([await workers.kept(), reason]).toEqual([1, expect.stringContaining('Too many pods')]);
    await until('three Ready pods', () => web.ready() === 3);
  });

  situation(
    'with maxUnavailable lets a zonal volume wait for its node’s replacement',
    async ({ pool, estate, expect }) => {
      const workers = await pool({ size: 2, zones: 2, policy: { maxSurge: 0, maxUnavailable: 1 } });
      const zones = workers.nodes().map(({ metadata }) => metadata.labels['topology.kubernetes.io/zone']);
      await Promise.all(
        zones.map((zone, n) => estate.kube.zonalVolume({ namespace: workers.name, claim: `data-db-${n}`, zone })),
      );
      const db = await workers.run('statefulSet', { name: 'db', replicas: 2, claims: true });
      await workers.publish();
      const { log } = await workers.succeeds();
      expect(db.leastReady, log).toBe(1);
    },
  );
});
