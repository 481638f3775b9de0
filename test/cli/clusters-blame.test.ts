import { workspace } from '../rigs/cli.ts';
import { until } from '../rigs/kubernetes/index.ts';
import { apart } from '../rigs/kubernetes/workloads.ts';
import { SHORT_DRAIN, situations } from '../rigs/situations.ts';

const WEB = { name: 'web', replicas: 6, budget: { minAvailable: 4 } };
const isCrashing = ({ status }) => status.containerStatuses?.[0].state.waiting?.reason === 'CrashLoopBackOff';

situations('a good image', (situation) => {
  situation('goes through with a member that crashed before, and crashes anywhere', async ({ pool, expect }) => {
    const workers = await pool({ node: { fate: ({ metadata }) => (metadata.name === 'db-1' ? 'crash' : undefined) } });
    const db = await workers.run('statefulSet', { name: 'db', replicas: 3, wait: false });
    await until('the members', () => db.ready() === 2 && db.pods().some(isCrashing));
    await workers.publish();
    await workers.succeeds();
    expect(await workers.quarantined()).toEqual([]);
  });

  situation('goes through with a DaemonSet that crashes on every node', async ({ pool, expect }) => {
    const workers = await pool({ size: 2 });
    const agent = await workers.run('daemonSet', { name: 'agent', image: 'crash', wait: false });
    await until('the crashes', () => agent.pods().filter(isCrashing).length === 2);
    await workers.publish();
    await workers.succeeds();
    expect(await workers.quarantined()).toEqual([]);
  });

  situation('goes through with a release that was crashing before', async ({ pool, expect }) => {
    const workers = await pool();
    const web = await workers.run('deploy', { ...WEB, spec: { strategy: { rollingUpdate: { maxUnavailable: 0 } } } });
    await web.release('crash');
    await until('a crash', () => web.pods().some(isCrashing));
    await workers.publish();
    const { log } = await workers.succeeds();
    expect(web.leastReady, log).toBeGreaterThanOrEqual(4);
  });

  situation('is not blamed for a release that crashes in mid-rollout', async ({ pool, expect }) => {
    const workers = await pool({ policy: { ...SHORT_DRAIN, batchSoak: '20s' } });
    const web = await workers.run('deploy', WEB);
    const { image } = await workers.publish();
    const ended = workers.cli('start', 'workers', '--json');
    await until('the first eviction', () => workers.evicted().length > 0);
    await web.release('crash');
    const { json, stderr } = await ended;
    expect(json.outcome, stderr).toBeOneOf(['succeeded', 'halted']);
    expect([await workers.quarantined(), await workers.images()], stderr).toEqual([
      [],
      expect.arrayContaining([image]),
    ]);
    expect(web.leastReady, stderr).toBeGreaterThanOrEqual(4);
  });

  situation(
    'halts for a new app that crashes on a new node, and `resume` accepts that',
    async ({ pool, estate, expect }) => {
      const workers = await pool({ size: 2, policy: { drain: { timeout: '80s' } } });
      const holder = await workers.run('deploy', {
        name: 'holder',
        replicas: 2,
        podSpec: apart('holder'),
        budget: { minAvailable: 2 },
      });
      await workers.publish('ok', { labels: { image: 'new' } });
      await workers.run('deploy', {
        name: 'novel',
        image: 'crash',
        podSpec: { nodeSelector: { image: 'new' } },
        wait: false,
      });
      const { reason } = await workers.endsAs('halted');
      expect([reason, await workers.quarantined()]).toEqual([expect.stringContaining('Ready on no old node'), []]);
      await estate.kube.api.delete(`/apis/policy/v1/namespaces/${workers.name}/poddisruptionbudgets/holder`);
      await workers.succeeds('resume');
      expect(holder.leastReady).toBe(1);
    },
  );

  // sentry-kubernetes/charts#2038, where the pull is asked for on every start.
  situation('is not blamed for a tag that has left the registry', async ({ pool, expect }) => {
    let running = [];
    const fate = ({ metadata }) => (running.length > 0 && !running.includes(metadata.uid) ? 'no-pull' : undefined);
    const workers = await pool({ node: { fate }, policy: SHORT_DRAIN });
    const web = await workers.run('deploy', WEB);
    running = web.uids();
    await workers.publish();
    const { log } = await workers.endsAs('halted');
    expect([await workers.quarantined(), await workers.kept(), web.leastReady], log).toEqual([[], 3, 4]);
  });

  // kubernetes/kops#2152
  situation('is not held up by Jobs that end or fail on new nodes', async ({ pool, expect }) => {
    const workers = await pool({ policy: { batchSoak: '8s' } });
    await workers.run('deploy', WEB);
    await workers.publish();
    const ended = workers.succeeds();
    await until('the first eviction', () => workers.evicted().length > 0);
    for (const image of ['complete', 'no-pull']) await workers.run('job', { name: image, image, wait: false });
    await ended;
    expect(await workers.quarantined()).toEqual([]);
  });

  situation('goes through under the first role, which is told what it cannot see', async ({ pool, expect }) => {
    const workers = await pool({ size: 2, user: 'first-role' });
    await Promise.all([workers.run('deploy', WEB), workers.run('daemonSet', { name: 'agent', replicas: 2 })]);
    await workers.publish();
    const said = [await workers.cli('doctor'), await workers.cli('plan', 'workers')];
    await workers.succeeds();
    const [{ rollout }] = (await workers.cli('history', 'workers', '--json')).json;
    said.push(await workers.cli('history', 'workers', '--rollout', rollout));
    for (const { code, stdout, stderr } of said) {
      expect(code, stdout + stderr).toBe(0);
      expect(stdout).toMatch(/cannot see which DaemonSets.*resources: \[daemonsets\]/s);
      expect(stdout).toMatch(/cannot see local volumes.*resources: \[persistentvolumes\]/s);
    }
  });

  situation('is told apart under the first role from one whose DaemonSet crashes', async ({ pool, expect }) => {
    const workers = await pool({ user: 'first-role' });
    await workers.run('daemonSet', { name: 'agent', replicas: 3 });
    await workers.publish('ok', { fate: 'crash' });
    const { log } = await workers.rollsBack();
    expect(await workers.ids(), log).toEqual(workers.originals);
    expect(await workers.quarantined()).toHaveLength(1);
  });

  situation(
    'replaces a pool with no `kubernetes`, and says that nothing is drained',
    async ({ pool, estate, expect }) => {
      const workers = await pool({ size: 1, joins: false, policy: { kubernetes: undefined } });
      await workers.publish();
      const init = await workspace(undefined, estate.env)('init', '--name', workers.name);
      const [{ stdout }, plan] = [await workers.cli('doctor'), await workers.cli('plan', 'workers')];
      const { log } = await workers.succeeds();
      for (const text of [init.stdout, stdout, plan.stdout, log]) expect(text).toContain('nothing is drained');
      expect(stdout).not.toContain('its cluster');
      expect(log).toMatch(/remove .* not drained/);
    },
  );
});
