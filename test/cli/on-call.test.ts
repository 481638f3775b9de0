import { readFileSync } from 'node:fs';
import { startHook } from '../rigs/checks.ts';
import { until } from '../rigs/kubernetes/index.ts';
import { isReady } from '../rigs/kubernetes/pod-status.ts';
import { situations } from '../rigs/situations.ts';

const ONE_IS_ENOUGH = { maxUnhealthyUpgraded: 0, health: { bootTimeout: '10s' } };
const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

situations('on call, on moto and a real API server:', (situation) => {
  situation(
    'explain shows the evidence, a failed machine is kept, and a lifted image is tried again',
    async ({ pool, expect, onTestFinished }) => {
      const notices = [];
      const url = await startHook(onTestFinished, ({ data }) => notices.push(data) && 204);
      const workers = await pool({ size: 2, zones: 1, replicas: 2, policy: { ...ONE_IS_ENOUGH, keepFailed: '1s' } });
      const { cli } = workers;
      cli.env.SECRET = 'sesame';
      cli.write(
        'noderoll.yaml',
        `${readFileSync(cli.path('noderoll.yaml'))}notify: [{webhook: {url: "${url}", secretEnv: SECRET}}]\n`,
      );
      const conditions = [
        { type: 'KernelDeadlock', status: 'True', reason: 'DockerHung', message: '\u001b[2Jtask blocked' },
      ];
      const { image } = await workers.publish('503', { conditions });
      await workers.endsAs('rolled-back');

      const { stdout } = await cli('explain', 'workers');
      expect(stdout).toMatch(
        /health port: HTTP 503 \{"healthy":false.* \(the old i-\w+: HTTP 200\)\n +condition KernelDeadlock=True: DockerHung, task blocked/,
      );
      expect(stdout).toMatch(new RegExp(`image +${workers.image} +-> +${image}`));
      const {
        evidence: [{ node, console: lines, gaps }],
      } = (await cli('explain', 'workers', '--json')).json;
      expect([stdout.includes(`last words\n  ${lines.slice(-8).join('\n  ')}`), lines.length > 3, gaps]).toEqual([
        true,
        true,
        [],
      ]);
      expect(stdout.split('\n').length).toBeLessThan(40);
      expect(notices.at(-1)).toMatchObject({
        kind: 'rolled-back',
        command: 'noderoll explain workers',
        evidence: [expect.stringContaining('HTTP 503'), expect.anything()],
      });
      expect(JSON.stringify(notices)).not.toContain(JSON.stringify(lines.at(-1)).slice(1, -1));

      const stateOf = async () => (await workers.look()).instances.find(({ id }) => id === node)?.state;
      const cordoned = () => workers.nodes().filter(({ spec }) => spec.unschedulable);
      expect([await stateOf(), cordoned().length, (await workers.look()).desired, stdout]).toEqual([
        'Standby',
        1,
        2,
        expect.stringContaining(`${node} (127.`),
      ]);
      expect((await cli('status', '--json')).json.pools.workers).toMatchObject({
        nodes: 2,
        outdated: 0,
        kept: { node },
      });
      await cli('sweep');
      await until('its Node to go', () => cordoned().length === 0);
      await until('it to end', async () => (await stateOf()) === undefined);
      expect(await workers.ids()).toEqual(workers.originals);

      await workers.endsAs('refused');
      expect((await cli('quarantine')).stdout).toMatch(new RegExp(`workers +.* v2 .* +${image} +20.*HTTP 503`));
      expect((await cli('quarantine', '--lift', 'ami-0')).code).toBe(2);
      expect((await cli('quarantine', 'workers', '--lift', image)).code).toBe(0);
      expect((await cli('quarantine', '--json')).json).toMatchObject({ quarantined: [], lifted: [{ by: 'ada' }] });
      expect((await workers.endsAs('rolled-back')).log).toContain('launched');
      await cli('release', 'workers');
      await until('the kept one to end', async () => (await workers.look()).instances.length === 2);
    },
  );

  situation(
    'start --node replaces that node and no other, and leaves a waiting revision alone',
    async ({ pool, expect }) => {
      const workers = await pool({ zones: 1, replicas: 3, policy: { automatic: false } });
      await workers.cli('sweep');
      await workers.publish();
      const [{ metadata, spec }] = workers.nodes();
      const { reason } = await workers.endsAs('refused', 'start', '--node', `${metadata.name}x`);
      expect(reason).toContain(`Did you mean ${metadata.name}?`);
      await workers.endsAs('succeeded', 'start', '--node', metadata.name);
      const now = await workers.ids();
      expect([workers.originals.filter((id) => !now.includes(id)), now.length, await workers.images()]).toEqual([
        [spec.providerID.split('/').at(-1)],
        3,
        [workers.image],
      ]);
      expect((await workers.describe()).LaunchTemplate.Version).toBe('$Latest');
    },
  );

  situation('skip and force each get past a blocking budget', async ({ pool, expect }) => {
    const workers = await pool({ size: 2, zones: 1, policy: { drain: { timeout: '20s' } } });
    const apps = [];
    for (const [index, nodeName] of workers.nodeNames().entries()) {
      const affinity = {
        nodeAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [
            {
              weight: 100,
              preference: { matchFields: [{ key: 'metadata.name', operator: 'In', values: [nodeName] }] },
            },
          ],
        },
      };
      apps.push(
        await workers.run('deploy', {
          name: `ledger-${index}`,
          replicas: 1,
          budget: { minAvailable: 1 },
          podSpec: { affinity },
        }),
      );
    }
    await workers.publish();
    expect([
      (await workers.cli('plan', 'workers', '--strict')).code,
      (await workers.cli('plan', 'workers')).code,
    ]).toEqual([4, 0]);
    await workers.endsAs('halted');
    const stuck = async () => /noderoll force workers (\S+)/.exec((await workers.cli('explain', 'workers')).stdout)[1];

    const first = await stuck();
    expect((await workers.endsAs('halted', 'skip', first)).reason).toContain('cannot drain');
    const second = await stuck();
    expect([second === first, workers.evicted()]).toEqual([false, []]);
    const { reason, log } = await workers.endsAs('halted', 'force', second);
    expect([reason, log]).toEqual([
      expect.stringContaining(`${first}: ada skipped it`),
      expect.stringContaining('because ada forced it'),
    ]);
    expect([(await workers.ids()).filter((id) => workers.originals.includes(id)), workers.evicted().length]).toEqual([
      [first],
      1,
    ]);
    expect((await workers.cli('status', '--json')).json.pools.workers).toMatchObject({ state: 'halted', outdated: 1 });
    await workers.succeeds('force', await stuck());
    expect(apps.map((app) => app.ready())).toEqual([1, 1]);
  });

  situation(
    'a policy that would take out three nodes of a control plane never has two out',
    async ({ pool, estate, expect }) => {
      const node = { labels: { [CONTROL_PLANE]: '' } };
      const workers = await pool({ zones: 1, node, policy: { maxSurge: 0, maxUnavailable: 3 } });
      await workers.publish();
      expect((await workers.cli('plan', 'workers')).stdout).toMatch(
        /does not manage etcd's membership.*hooks\.beforeDrain/,
      );

      await estate.kube.join({
        name: 'of-another-pool',
        zone: 'a',
        ready: false,
        ...node,
        taints: [{ key: CONTROL_PLANE, effect: 'NoSchedule' }],
      });
      const rolling = workers.succeeds();
      await workers.shows(/whose Node of-another-pool is cordoned or not Ready/);
      expect(workers.nodes().filter((one) => isReady(one) && !one.spec.unschedulable)).toHaveLength(3);
      await estate.kube.setReady('of-another-pool', 'True');
      await rolling;
      expect(workers.seen.leastServing).toBe(2);
    },
  );
});
