import { createInterface } from 'node:readline';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { seeded } from '../../src/simulator/random.ts';
import { realServers, startEstate } from '../rigs/estate.ts';

const TWELVE = { size: 12, replicas: 24, budget: { minAvailable: 20 } };
const BAD = { maxSurge: 3, health: { bootTimeout: '6s' } };

/** A rollback is over in a few decisions, so each kill has its own stage: counted ones could fall after the end. */
const ROLLBACK_STAGES = [
  ['started', 'grow', 'launched'],
  ['unhealthy', 'rolling-back', 'pinned'],
  ['drain', 'remove'],
];

const anyMoments = (random) =>
  Array.from({ length: 7 }, () => random.int(1, 3)).map((wanted) => (_event, count) => count === wanted);
const rollbackMoments = (random) =>
  ROLLBACK_STAGES.map((stage) => random.pick(stage)).map((wanted) => (event) => event === wanted);

/** Runs `start`, and kills it just after one of its decisions, when its calls are on their way. */
function killAt(cli, isMoment, delayMs) {
  const child = cli.launch('start', 'workers');
  let count = 0;
  createInterface({ input: child.stdout }).on('line', (line) => {
    count += 1;
    const [_time, _pool, event] = line.split(' ');
    if (isMoment(event, count)) setTimeout(() => child.kill('SIGKILL'), delayMs);
  });
  return child.ended;
}

describe.skipIf(!realServers).concurrent('start, on moto and a real API server,', { timeout: 540_000 }, () => {
  let estate;
  beforeAll(async () => {
    estate = await startEstate();
  });
  afterAll(() => estate?.stop());

  async function expectWhole(expect, pool, standing, image, outcome) {
    expect(await pool.images()).toEqual([image]);
    expect(await pool.standing()).toEqual(standing);
    expect((await pool.look()).mostRunning).toBe(15);
    expect(pool.seen.leastServing).toBe(12);
    expect(pool.seen.leastReadyPods).toBeGreaterThanOrEqual(20);
    expect((await pool.cli('history', 'workers', '--json')).json).toMatchObject([{ outcome }]);
  }

  it.for([
    [1, 'ok'],
    [2, 'ok'],
    [3, '503'],
    [4, 'hang'],
  ])(
    'ends the same after kill -9 at moments of seed %i, with an image that is %s',
    async ([seed, behaviour], { expect }) => {
      const good = behaviour === 'ok';
      const pool = await estate.pool(`killed-${seed}`, { ...TWELVE, policy: good ? { maxSurge: 3 } : BAD });
      const standing = await pool.standing();
      const { image } = await pool.publish(behaviour);
      const random = seeded(seed);
      for (const isMoment of good ? anyMoments(random) : rollbackMoments(random)) {
        const { signal, stdout, stderr } = await killAt(pool.cli, isMoment, random.int(0, 60));
        expect(signal, stdout + stderr).toBe('SIGKILL');
      }
      await pool.cli('start', 'workers');
      await expectWhole(expect, pool, standing, good ? image : pool.image, good ? 'succeeded' : 'rolled-back');
    },
  );

  it('replaces twelve nodes within both limits and a budget, and a second start shares the work', async ({
    expect,
  }) => {
    const pool = await estate.pool('good', { ...TWELVE, policy: { maxSurge: 3 } });
    const standing = await pool.standing();
    const { image } = await pool.publish();
    const [first, second] = await Promise.all([1, 2].map(() => pool.cli('start', 'workers', '--json')));
    expect(first, first.stderr).toMatchObject({
      code: 0,
      json: {
        pool: 'workers',
        outcome: 'succeeded',
        from: expect.stringContaining('good-node v1'),
        to: expect.stringContaining('good-node v2'),
      },
    });
    expect([second.code, second.json]).toEqual([0, first.json]);
    expect(Object.keys(first.json)).toEqual(['pool', 'rollout', 'outcome', 'reason', 'from', 'to']);
    await expectWhole(expect, pool, standing, image, 'succeeded');
    expect(pool.seen.leastReadyPods).toBeLessThan(24);
    expect(await pool.cli('start', 'workers', '--json')).toMatchObject({ code: 0, json: { outcome: 'up-to-date' } });
  });

  it.for(['503', 'refuse', 'hang'])('rolls back an image whose port does this: %s', async (behaviour, { expect }) => {
    const pool = await estate.pool(`bad-${behaviour}`, { ...TWELVE, policy: BAD });
    const [standing, ids] = [await pool.standing(), await pool.ids()];
    await pool.publish(behaviour);
    const { code, stdout } = await pool.cli('start', 'workers');
    expect([code, await pool.ids(), pool.seen.leastReadyPods], stdout).toEqual([3, ids, 24]);
    await expectWhole(expect, pool, standing, pool.image, 'rolled-back');

    await pool.update({ MaxSize: 13, DesiredCapacity: 13 });
    expect([(await pool.ids()).length, await pool.images()]).toEqual([13, [pool.image]]);
    expect(await pool.cli('start', 'workers')).toMatchObject({ code: 4, stdout: expect.stringContaining('--force') });
  });

  it.for([
    ['hang', 'firewall'],
    ['refuse', 'Cilium'],
  ])(
    'refuses before any change when port 10256 does this on every node: %s',
    async ([behaviour, cause], { expect }) => {
      const pool = await estate.pool(`deaf-${behaviour}`, { behaviour });
      await pool.publish();
      const refusal = { code: 4, stdout: expect.stringContaining(cause) };
      expect(await pool.cli('start', 'workers')).toMatchObject(refusal);
      expect(await pool.cli('doctor')).toMatchObject(refusal);
      expect(await pool.look()).toEqual(pool.before);
    },
  );
});
