import { afterAll, beforeAll, describe, it } from 'vitest';
import { said, workspace } from '../rigs/cli.ts';
import { realServers, startEstate } from '../rigs/estate.ts';
import { programs } from '../rigs/programs.ts';
import { startPrometheus } from '../rigs/prometheus.ts';

const BLUE_GREEN = { strategy: 'blue-green', batchSize: '50%' };
const outcomeOf = ({ code, json, stderr }) => [code, json?.outcome ?? stderr];

describe.skipIf(!realServers).concurrent('on moto and a real API server,', { timeout: 300_000 }, () => {
  let estate;
  beforeAll(async () => {
    estate = await startEstate();
  });
  afterAll(() => estate?.stop());

  it('blue-green succeeds, and a failure in its soak is rolled back with no launch', async ({ expect }) => {
    const pool = await estate.pool('colours', {
      replicas: 6,
      budget: { minAvailable: 4 },
      policy: { ...BLUE_GREEN, poolSoak: '1h' },
    });
    const standing = await pool.standing();
    const good = await pool.publish();
    const first = pool.cli.launch('start', 'workers', '--json');
    await said(first, /soak +1h/);
    expect((await pool.ids()).length).toBe(6);
    await pool.cli('approve', 'workers');
    expect([outcomeOf(await first.ended), await pool.images()]).toEqual([[0, 'succeeded'], [good.image]]);

    const blue = await pool.ids();
    const late = await pool.publish();
    const second = pool.cli.launch('start', 'workers', '--json');
    await said(second, /soak +1h/);
    await estate.aws.behave(late.image, '503');
    const { stderr, ...ended } = await second.ended;
    expect([outcomeOf(ended), await pool.ids(), await pool.standing()], stderr).toEqual([
      [3, 'rolled-back'],
      blue,
      standing,
    ]);
    expect(stderr.slice(stderr.indexOf('rolling-back'))).not.toMatch(/launched|grow/);
    expect([(await pool.look()).mostRunning, pool.seen.leastReadyPods >= 4]).toEqual([6, true]);
  });

  it('an approval is waited for and given across processes, and history says by whom', async ({ expect }) => {
    const pool = await estate.pool('canary', {
      zones: 1,
      policy: { maxSurge: 2, checkpoints: [{ at: 1, approve: true }] },
    });
    const { image } = await pool.publish();
    const { cli } = pool;
    expect(await cli('approve', 'workers')).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('nothing to approve'),
    });
    expect(outcomeOf(await cli('start', 'workers', '--json'))).toEqual([4, 'halted']);
    expect(outcomeOf(await cli('start', 'workers', '--json'))).toEqual([4, 'halted']);
    expect((await cli('status', '--json')).json.pools.workers.rollout).toMatchObject({
      done: 1,
      total: 3,
      halt: { reason: 'approval' },
    });
    expect((await cli('gate')).code).toBe(4);

    const approval = cli.launch('approve', 'workers', '--json');
    await said(approval, /approve by ada/);
    approval.kill('SIGKILL');
    const { json } = await cli('start', 'workers', '--json');
    expect([json.outcome, await pool.images(), (await cli('gate')).code]).toEqual(['succeeded', [image], 0]);
    expect((await cli('history', 'workers', '--rollout', json.rollout)).stdout).toMatch(
      /\d\d:\d\d:\d\d workers command +approve by ada/,
    );
  });

  it('a blocking budget is foreseen, halts with its name, and resume finishes', async ({ expect }) => {
    const pool = await estate.pool('tight', {
      size: 2,
      zones: 1,
      replicas: 2,
      budget: { minAvailable: 2 },
      policy: { drain: { timeout: '12s' } },
    });
    const { image } = await pool.publish();
    const words = expect.stringContaining('PodDisruptionBudget tight/tight allows 0 disruptions');
    expect((await pool.cli('plan', 'workers', '--json')).json.blockers).toEqual([words]);
    expect(await pool.cli('start', 'workers', '--json')).toMatchObject({
      code: 4,
      json: { outcome: 'halted', reason: words },
    });
    await estate.kube.api.patch('/apis/policy/v1/namespaces/tight/poddisruptionbudgets/tight', {
      spec: { minAvailable: 1 },
    });
    expect([outcomeOf(await pool.cli('resume', 'workers', '--json')), await pool.images()]).toEqual([
      [0, 'succeeded'],
      [image],
    ]);
  });

  it('a dead node is repaired, and a pool-wide outage is not', async ({ expect }) => {
    const pool = await estate.pool('ailing', {
      zones: 1,
      policy: { repair: { gracePeriod: '1s' }, health: { bootTimeout: '15s' } },
    });
    const [ids, [dead]] = [await pool.ids(), await pool.instances()];
    await pool.cli('apply');
    await estate.aws.behave(dead.id, 'hang');
    await estate.kube.kill(dead.name);
    // A node is not repaired while it may still be booting.
    await expect
      .poll(async () => (await pool.cli('sweep')).stdout, { timeout: 240_000, interval: 5000 })
      .toContain('succeeded');
    const repaired = await pool.ids();
    expect([repaired.length, ids.filter((id) => !repaired.includes(id))]).toEqual([3, [dead.id]]);

    await estate.aws.behave(pool.image, '503');
    await pool.cli('sweep');
    expect([(await pool.cli('sweep')).stdout, await pool.ids()]).toEqual([
      expect.stringContaining('No node is repaired'),
      repaired,
    ]);
  });

  it.skipIf(!programs('prometheus'))(
    'a Prometheus query that turns bad rolls back, and release lifts the pin',
    async ({ expect, onTestFinished }) => {
      let errors = 0;
      const url = await startPrometheus(onTestFinished, () => `errors ${errors}`);
      const checks = [{ prometheus: { url, query: 'errors', max: 5 } }];
      const pool = await estate.pool('measured', { size: 1, zones: 1, policy: { checks, poolSoak: '1h' } });
      await pool.publish();
      const start = pool.cli.launch('start', 'workers', '--json');
      await said(start, /soak +1h/);
      errors = 9;
      expect(await start.ended).toMatchObject({
        code: 3,
        json: { reason: expect.stringContaining('check errors fails') },
      });
      expect([await pool.images(), (await pool.cli('gate')).code]).toEqual([[pool.image], 4]);
      expect([(await pool.cli('release', 'workers')).code, (await pool.describe()).LaunchTemplate.Version]).toEqual([
        0,
        '$Latest',
      ]);
    },
  );

  it('pause --all halts a rollout of another process, and abort cleans up', async ({ expect }) => {
    const pool = await estate.pool('paused', { zones: 1, policy: { batchSoak: '1h' } });
    const standing = await pool.standing();
    await pool.publish();
    const start = pool.cli.launch('start', 'workers', '--json');
    await said(start, /soak +1h/);
    const watch = pool.cli('status', '--watch');
    expect((await pool.cli('pause', '--all')).code).toBe(0);
    expect([outcomeOf(await start.ended), (await watch).stdout]).toEqual([
      [4, 'halted'],
      expect.stringContaining('Paused by ada'),
    ]);
    expect([outcomeOf(await pool.cli('abort', 'workers', '--json')), await pool.standing()]).toEqual([
      [0, 'aborted'],
      standing,
    ]);
    expect(await pool.cli('start', 'workers')).toMatchObject({
      code: 4,
      stdout: expect.stringContaining('resume --all'),
    });
  });

  it('init, doctor, plan, start and report work in that order, with no file edited', async ({ expect }) => {
    const pool = await estate.pool('shop-workers', {
      size: 2,
      zones: 1,
      replicas: 2,
      budget: { minAvailable: 1 },
      tags: { team: 'shop' },
    });
    const { image } = await pool.publish();
    const cli = workspace(undefined, estate.env);
    expect(await cli('init', '--tag', 'team=shop')).toMatchObject({
      code: 0,
      stderr: '',
      stdout: expect.stringMatching(/shop-workers +aws +2 +yes/),
    });
    expect(await cli('doctor')).toMatchObject({ code: 0, stdout: expect.stringContaining('ignore_changes') });
    const { json } = await cli('plan', 'shop-workers', '--json');
    expect(json).toMatchObject({
      changes: [{ what: 'image', from: pool.image, to: image }],
      extraNodes: 1,
      blockers: [],
    });
    expect([await pool.look(), (await pool.standing()).marks]).toEqual([pool.before, []]);
    const started = await cli('start', 'shop-workers', '--json');
    expect([outcomeOf(started), await pool.images()]).toEqual([[0, 'succeeded'], [image]]);
    expect((await cli('report', 'shop-workers', '-o', '-')).stdout).toContain(json.order[0].node);
    expect((await cli('plan', 'shop-workers', '--refresh', '--json')).json.timedBy).toBe(started.json.rollout);
  });

  it('init --from takes the names from the account and the policies from the files', async ({ expect }) => {
    const generated = 'quay-20270101120000000000000001';
    for (const name of [generated, 'quay-by-hand'])
      await estate.pool(name, { size: 1, zones: 1, tags: { team: 'quay' } });
    const cli = workspace(undefined, estate.env);
    const refresh = 'instance_refresh {\npreferences { min_healthy_percentage = var.least }\n}';
    const group = (label, name) => `resource "aws_autoscaling_group" "${label}" {\n${name}\n${refresh}\n}\n`;
    cli.write(
      'main.tf',
      `variable "least" {}\n${group('a', 'name_prefix = "quay-"')}${group('b', 'name = "not-applied"')}`,
    );
    cli.write('a.tfvars', 'least = 10');
    cli.write('b.tfvars', 'least = 75');
    const { json, stderr } = await cli(
      'init',
      'aws',
      '--tag',
      'team=quay',
      '--from',
      '.',
      '--var-file',
      'a.tfvars',
      '--var-file',
      'b.tfvars',
      '--json',
    );
    expect([json.unmatched, stderr]).toEqual([
      { inCloud: ['quay-by-hand'], inFiles: ['not-applied'] },
      expect.stringContaining('quay-by-hand: not matched'),
    ]);
    expect((await cli('validate', '--json')).json.pools).toMatchObject({
      [generated]: { maxSurge: 0, maxUnavailable: '25%' },
      'quay-by-hand': { maxSurge: 1, maxUnavailable: 0 },
    });
  });

  it('empty-version: starts nothing, and a copy of a quarantined version stays quarantined', async ({ expect }) => {
    const pool = await estate.pool('copies', {
      size: 1,
      zones: 1,
      policy: { debounce: '0s', maxUnhealthyUpgraded: 0, health: { bootTimeout: '3s' } },
    });
    const { cli } = pool;
    await cli('apply');
    cli.write('event.json', JSON.stringify((await pool.addVersion({ InstanceType: 'm6i.large' })).event));
    expect((await cli('event', 'event.json')).stdout).toContain('ignored: nothing new');
    expect((await cli('plan', 'workers')).stdout).toContain('no node differs in content');
    expect([outcomeOf(await cli('start', 'workers', '--json')), await pool.look()]).toEqual([
      [0, 'up-to-date'],
      pool.before,
    ]);

    cli.write('event.json', JSON.stringify((await pool.publish('503')).event));
    expect((await cli('event', 'event.json')).code).toBe(3);
    await pool.addVersion({ InstanceType: 'm6i.large' });
    expect(await cli('start', 'workers')).toMatchObject({ code: 4, stdout: expect.stringContaining('quarantined') });
  });

  it('no-node-object: a context of another cluster is refused by name', async ({ expect }) => {
    const pool = await estate.pool('elsewhere', { joins: false });
    await pool.publish();
    expect(await pool.cli('start', 'workers')).toMatchObject({
      code: 4,
      stdout: expect.stringContaining('is a Node of rig'),
    });
    expect(await pool.look()).toEqual(pool.before);
  });
});
